// Releases as 0.1.0 left them, part of the way through. Each sample has the live objects and the records.
import { readFileSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import { applySetIdOf } from "../../src/model/marks.ts";
import { digestOf } from "../../src/util/json.ts";
import { versionsIn } from "../support/blue-green.ts";
import { deployment, expect, IMAGE, type Json, type Sandbox, test } from "../support/index.ts";
import { ask, exits, historyOf, MISSING_IMAGE, namesOf, passes, versionOf } from "../support/verdicts.ts";

/** Stores a sample in the sandbox. Only what follows from its namespace and from the objects' UIDs is changed. */
async function restore({ api, namespace }: Sandbox, name: string): Promise<void> {
  const { items } = JSON.parse(readFileSync(new URL(`../fixtures/${name}.json`, import.meta.url), "utf8"));
  const former = items[0].metadata.namespace;
  const swaps = [[former, namespace], [former, namespace].map((one) => applySetIdOf({ name: "app", namespace: one }))];
  const swapped = (text: string): string => swaps.reduce((all, [from, to]) => all.replaceAll(from, to), text);
  const unpacked = ({ data }: Json): string => gunzipSync(Buffer.from(data.record, "base64")).toString();
  async function create({ metadata: { uid, ...metadata }, ...rest }: Json): Promise<void> {
    const base = rest.apiVersion === "v1" ? "/api/v1" : `/apis/${rest.apiVersion}`;
    const object = JSON.parse(swapped(JSON.stringify({ ...rest, metadata })));
    swaps.push([
      uid,
      (await api("POST", `${base}/namespaces/${namespace}/${rest.kind.toLowerCase()}s`, object)).metadata.uid,
    ]);
  }

  const records = items.filter(({ data }: Json) => data?.record);
  for (const object of items) if (!records.includes(object)) await create(object);
  for (const { object } of records.flatMap((record: Json) => JSON.parse(unpacked(record)).manifests ?? []))
    swaps.push([digestOf(object), digestOf(JSON.parse(swapped(JSON.stringify(object))))]);
  for (const record of records)
    await create({
      ...record,
      data: { ...record.data, record: gzipSync(swapped(unpacked(record))).toString("base64") },
    });
}

const levelIn = async ({ get }: Sandbox): Promise<string> => (await get("ConfigMap/settings")).data.level;

test.for([
  { command: "promote", version: "v2", outcome: "succeeded" },
  { command: "abort", version: "v1", outcome: "aborted" },
])(
  "a blue-green release that was held can be given $command",
  async ({ command, version, outcome }, { sandbox, get, list }) => {
    await restore(sandbox, "held");
    expect(await historyOf(sandbox)).toMatchObject([{ outcome: "succeeded" }, { outcome: "held" }]);
    await passes(ask(sandbox, [command, "app"]));
    expect([await versionsIn(sandbox), await levelIn(sandbox), (await historyOf(sandbox)).at(-1).outcome]).toEqual([
      [version],
      version,
      outcome,
    ]);
    const [serving] = await list("Deployment");
    expect((await get("Service/web")).spec.selector).toEqual(serving.spec.selector.matchLabels);
  },
);

test("a release can be frozen and unfrozen, and its history shows images", async ({ sandbox, deploy, get }) => {
  await restore(sandbox, "failed");
  const { data } = await get("Secret/tiderun.app");
  await passes(ask(sandbox, ["freeze", "app", "-m", "audit"]));
  expect((await exits(2, deploy(deployment()))).problems).toMatchObject([{ code: "frozen" }]);
  await passes(ask(sandbox, ["unfreeze", "app"]));
  expect((await get("Secret/tiderun.app")).data).toEqual(data);
  expect(await historyOf(sandbox)).toMatchObject([{ images: [IMAGE] }, { images: [MISSING_IMAGE] }]);
});

test.for(["by hand", "after another failure"])(
  "a failure that was left in place is undone %s",
  async (how, { sandbox, deploy, get }) => {
    await restore(sandbox, "failed");
    await (how === "by hand"
      ? passes(ask(sandbox, ["rollback", "app"]))
      : exits(1, deploy(deployment({ version: "v3", image: MISSING_IMAGE }))));
    expect([
      versionOf(await get("Deployment/web")),
      await levelIn(sandbox),
      await namesOf(sandbox, "ConfigMap"),
    ]).toEqual(["v1", "v1", ["settings"]]);
  },
);
