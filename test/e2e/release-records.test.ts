import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { configMap, expect, service, test } from "../support/index.ts";
import { ask, codesOf, exits, historyOf, namesOf, passes, versionOf } from "../support/verdicts.ts";

const base64 = (data: string | Buffer) => Buffer.from(data).toString("base64");
const maps = (...names: string[]) => names.map((name) => configMap({ name }));

test("3 MiB of incompressible manifests are recorded and restored", async ({ sandbox, deploy, get }) => {
  const blobs = "abcdef".split("").map((name) => ({
    ...configMap({ name, data: {} }),
    binaryData: { blob: base64(randomBytes(2 ** 19)) },
  }));
  await passes(deploy(blobs));
  await passes(deploy(maps("a"), "--yes"));
  await passes(ask(sandbox, ["rollback", "app"]));
  for (const { metadata, binaryData } of blobs)
    expect((await get(`ConfigMap/${metadata.name}`)).binaryData.blob === binaryData.blob, metadata.name).toBe(true);
});

const CHANGING = [
  ["rollback", "app"],
  ["delete", "app", "--yes"],
];

test.for([
  { code: "record-damaged", data: { record: base64("not gzip") } },
  { code: "record-too-new", data: { format: base64("2") } },
])("a head that gives $code is refused, and nothing is deleted", async ({ code, data }, { sandbox, deploy }) => {
  await passes(deploy(maps("a", "b")));
  await passes(deploy(maps("a", "b", "c")));
  const { metadata } = await sandbox.patch("Secret/tiderun.app", { data });

  const commands = [() => deploy(maps("a")), ...CHANGING.map((args) => () => ask(sandbox, args))];
  for (const command of commands)
    expect((await exits(2, command())).problems).toMatchObject([{ code, object: "Secret/tiderun.app" }]);
  expect((await sandbox.get("Secret/tiderun.app")).metadata.resourceVersion).toBe(metadata.resourceVersion);

  // The way out that the hint gives.
  await sandbox.remove("Secret/tiderun.app");
  await passes(deploy(maps("a")));
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["a", "b", "c"]);
});

test("damaged contents are reported, and no rollback to them deletes anything", async ({ sandbox, deploy, get }) => {
  await passes(deploy(maps("a")));
  await passes(deploy(maps("a", "b")));
  const { record } = (await get("Secret/tiderun.app.v1.1")).data;
  await sandbox.patch("Secret/tiderun.app.v1.1", { data: { record: record.slice(0, 40) } });
  expect(codesOf((await exits(2, ask(sandbox, ["rollback", "app"]))).problems)).toEqual(["record-damaged"]);

  await sandbox.remove("Secret/tiderun.app.v2.1");
  // An automatic rollback goes by its own deploy's undo, so it needs no earlier revision's contents.
  const { rollback } = await exits(1, deploy([...maps("a", "c"), service()]));
  expect(rollback).toMatchObject({ outcome: "succeeded", problems: [] });
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["a", "b"]);
  await passes(deploy(maps("a", "b")));
});

test("a release stored in format 1 is opened, and rolled back", async ({ sandbox, get, namespace }) => {
  const sample = JSON.parse(readFileSync(new URL("../fixtures/format-1.json", import.meta.url), "utf8"));
  // Only its namespace is changed, so that the test can have one of its own.
  for (const stored of sample.items) {
    const text = gunzipSync(Buffer.from(stored.data.record, "base64")).toString();
    const record = base64(gzipSync(text.replaceAll(stored.metadata.namespace, namespace)));
    await sandbox.apply({ ...stored, metadata: { ...stored.metadata, namespace }, data: { ...stored.data, record } });
  }
  expect(await historyOf(sandbox)).toMatchObject([
    { revision: 1, outcome: "found" },
    { revision: 2, outcome: "succeeded", message: "First" },
    { revision: 3, outcome: "failed", rollback: { toRevision: 2, outcome: "succeeded" } },
    { revision: 4, outcome: "succeeded", message: "Second" },
  ]);

  expect(await passes(ask(sandbox, ["rollback", "app"]))).toMatchObject({ revision: 5, restored: 2 });
  expect(versionOf(await get("Deployment/web"))).toBe("v1");
  expect((await get("ConfigMap/settings")).data).toEqual({ greeting: "héllo" });
  expect((await get("Secret/credentials")).data).toEqual({ password: base64("sample-password") });
  expect(await namesOf(sandbox, "Service")).toEqual(["web"]);
  expect(await get("Job/migrate")).toBeUndefined();
});
