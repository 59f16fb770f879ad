import { symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { describe, expect, test } from "vitest";
import { folderWith, loadText, yamlOf } from "../../test/support/input.ts";
import { loadManifests } from "./load.ts";

const config = (name, rest?) => yamlOf("ConfigMap", name, rest);
const namesIn = ({ manifests }) => manifests.map(({ object }) => object.metadata.name);
const matching = (pattern) => expect.stringMatching(pattern);
const pod = (container) => yamlOf("Pod", "p", `spec: {containers: [{name: app, ${container}}]}`);

describe("files", () => {
  const files = {
    "b.YML": config("b"),
    "a.yaml": config("a"),
    "c.json": '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}',
    "._a.yaml": "\0",
    "README.md": "# Notes",
    "sub/d.yaml": config("d"),
    "..data/a.yaml": config("a"),
  };

  test("a folder gives its manifests by name, and a file reached twice is read once", async () => {
    const folder = folderWith(files);
    const loaded = await loadManifests({ files: [folder, join(folder, "a.yaml")] });
    expect(loaded.problems).toEqual([]);
    expect(namesIn(loaded)).toEqual(["a", "b", "c"]);
    expect(loaded.manifests[0].source).toBe(`${join(folder, "a.yaml")}:1`);
  });

  test("recursion follows links, but not in circles", async () => {
    const folder = folderWith(files);
    symlinkSync(folder, join(folder, "sub", "loop"), "junction");
    symlinkSync(folderWith({ "e.yaml": config("e") }), join(folder, "to"), "junction");
    expect(namesIn(await loadManifests({ files: [folder], recursive: true }))).toEqual(["a", "b", "c", "d", "e"]);
  });

  test("every bad path is reported, beside what did load", async () => {
    const folder = folderWith({ ...files, "only/deep/x.yaml": config("x"), "huge.txt": "" });
    truncateSync(join(folder, "huge.txt"), 65 * 2 ** 20);
    const paths = ["missing.yaml", "only", "a.yaml"].map((name) => join(folder, name));
    const loaded = await loadManifests({ files: paths });
    expect(namesIn(loaded)).toEqual(["a"]);
    expect(loaded.problems).toMatchObject([
      { code: "no-objects", source: paths[1], hint: matching(/-R/) },
      { code: "unreadable-input", source: paths[0] },
    ]);
    const { problems } = await loadManifests({ files: [join(folder, "huge.txt")] });
    expect(problems).toMatchObject([{ code: "limit-exceeded", message: matching(/64 MiB/) }]);
  });

  const greeting = `\uFEFF${config("a", "data:\n  text: |\n    Grüß\n    こんにちは\n")}`.replaceAll("\n", "\r\n");
  test.each([
    ["UTF-8", Buffer.from(greeting)],
    ["UTF-16LE", Buffer.from(greeting, "utf16le")],
    ["UTF-16BE", Buffer.from(greeting, "utf16le").swap16()],
  ])("%s from Windows", async (_, bytes) => {
    expect((await loadText(bytes)).manifests[0].object.data).toEqual({ text: "Grüß\nこんにちは\n" });
  });

  test("another encoding is refused", async () => {
    const { problems } = await loadText(Buffer.from(config("a", "data: {a: é}"), "latin1"));
    expect(problems).toMatchObject([{ code: "unreadable-input", message: matching(/not UTF-8/) }]);
  });

  test("no objects is a problem, and so is an empty stdin beside other files", async () => {
    const folder = folderWith({ "a.yaml": config("a"), "empty.yaml": "# none\n---\n" });
    expect((await loadManifests({})).problems).toMatchObject([{ code: "no-objects" }]);
    expect((await loadManifests({ files: [join(folder, "empty.yaml")] })).problems).toMatchObject([
      { code: "no-objects" },
    ]);
    expect((await loadManifests({ files: [folder] })).problems).toEqual([]);
    expect((await loadText("", { files: [folder, "-"] })).problems).toMatchObject([
      { code: "no-objects", source: "stdin" },
    ]);
  });

  test("an endless stdin is cut off", async () => {
    const stdin = (async function* () {
      for (;;) yield Buffer.alloc(2 ** 20);
    })();
    expect((await loadManifests({ files: ["-"], stdin })).problems).toMatchObject([{ code: "limit-exceeded" }]);
  });

  test("a signal ends the wait for stdin", async () => {
    const controller = new AbortController();
    const stdin = new PassThrough().once("newListener", () => setImmediate(() => controller.abort(new Error("stop"))));
    await expect(loadManifests({ files: ["-"], stdin }, { signal: controller.signal })).rejects.toThrow("stop");
  });
});

describe("objects", () => {
  test("Lists are opened, and each item has its own line", async () => {
    const { manifests } = await loadText(`apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: ConfigMapList
  items:
  - metadata: {name: a, labels: &labels {x: z}}
  -
    # The second.
    metadata: {name: b, labels: *labels}
- {apiVersion: example.com/v1, kind: AllowList, metadata: {name: c}, items: [1]}
- {apiVersion: v1, kind: List, items: null}
`);
    expect(manifests.map(({ object, source }) => `${object.apiVersion} ${object.kind} ${source}`)).toEqual([
      "v1 ConfigMap stdin:7",
      "v1 ConfigMap stdin:10",
      "example.com/v1 AllowList stdin:11",
    ]);
  });

  test("Helm's comment names the source", async () => {
    const { manifests } = await loadText(
      `---\n# Source: shop/templates/a.yaml\n${config("a")}---\n# Source: the wiki\n${config("b")}`,
    );
    expect(manifests.map(({ source }) => source)).toEqual(["shop/templates/a.yaml", "stdin:8"]);
  });

  test("one object twice names both lines, whatever its version or way of naming the namespace", async () => {
    const text = [
      yamlOf("Deployment", "a", "", "apps/v1"),
      yamlOf("Deployment", "a, namespace: other", "", "apps/v1"),
      yamlOf("Deployment", "a, namespace: prod", "", "extensions/v1beta1"),
    ].join("---\n");
    const { problems, manifests } = await loadText(text, {}, { namespace: "prod" });
    expect(problems).toMatchObject([{ code: "duplicate-object", message: matching(/stdin:1 and stdin:9/) }]);
    expect(manifests.map(({ object }) => object.metadata.namespace)).toEqual([undefined, "other"]);
  });

  test("objects with generateName have an empty name, and may repeat", async () => {
    const text = "apiVersion: v1\nkind: Pod\nmetadata: {generateName: task-}\n---\n";
    expect(namesIn(await loadText(text + text))).toEqual(["", ""]);
  });

  test("what the server owns is dropped", async () => {
    const uid = { "batch.kubernetes.io/controller-uid": "1" };
    const metadata = { name: "a", uid: "1", resourceVersion: "2", generation: 3, managedFields: [], labels: uid };
    const annotations = { "kubectl.kubernetes.io/last-applied-configuration": "{}" };
    const spec = { selector: { matchLabels: uid }, template: { metadata: { labels: { ...uid, app: "a" } } } };
    const saved = { apiVersion: "batch/v1", kind: "Job", metadata: { ...metadata, annotations }, spec, status: {} };
    const before = structuredClone(saved);
    expect((await loadManifests({ objects: [saved] })).manifests).toEqual([
      {
        source: "objects[0]",
        object: {
          apiVersion: "batch/v1",
          kind: "Job",
          metadata: { name: "a" },
          spec: { template: { metadata: { labels: { app: "a" } } } },
        },
      },
    ]);
    expect(saved).toEqual(before);
  });

  test("a null is unset, except in an annotation or a list", async () => {
    const text = yamlOf("A", "a, labels: {x: null}, annotations: {x: null}", "spec: {a: null, b: [null, {c: null}]}");
    const { metadata, spec } = (await loadText(text)).manifests[0].object;
    expect(metadata).toEqual({ name: "a", labels: {}, annotations: { x: "" } });
    expect(spec).toEqual({ b: [null, {}] });
  });

  test("objects written in code become plain data, or a problem", async () => {
    const withSpec = (spec) => ({ apiVersion: "v1", kind: "A", metadata: { name: "a" }, spec });
    const objects = [{ at: new Date(0), unset: undefined }, { a: [Number.NaN] }, { a: new Map() }].map(withSpec);
    const { manifests, problems } = await loadManifests({ objects });
    expect(manifests[0].object.spec).toStrictEqual({ at: "1970-01-01T00:00:00.000Z" });
    expect(problems).toMatchObject([
      { source: "objects[1]", message: matching(/^spec\.a\.0 /) },
      { source: "objects[2]", message: matching(/^spec\.a /) },
    ]);
    const cycle = withSpec({});
    cycle.spec.self = cycle;
    expect((await loadManifests({ objects: [cycle] })).problems).toMatchObject([{ code: "limit-exceeded" }]);
  });

  test.each([
    ["hunter2", /single value/],
    ["- hunter2", /is a list/],
    ["password: hunter2", /no apiVersion and no kind and no metadata.name/],
    ["apiVersion: v1\nkind: List\nitem: []", /needs items/],
    ["apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization", /-k/],
    ["apiVersion: v1\nkind: list\nitems: []", /kind is not List/],
    [config("1"), /metadata.name is not a string.*quotes/],
    [config("../secrets/a"), /metadata.name may not/],
    [yamlOf("A", "a", "", "v1/../x"), /apiVersion/],
    [config("a", "data: {country: NO}"), /data.country .* boolean.*quotes/],
    [config("a, labels: {version: 1.10}"), /metadata.labels.version .* number/],
    [yamlOf("Secret", "a", "stringData: {pin: 99044712}"), /stringData.pin .* number/],
    [yamlOf("Secret", "a", "stringData: {a: {hunter2: 1}}"), /stringData.a .* mapping/],
    [yamlOf("Secret", "a", "stringData:\n  password:hunter2"), /stringData must be a mapping/],
    [yamlOf("Secret", "a", "data: {a: hunter2}"), /data.a is not base64.*stringData/],
    [yamlOf("Secret", "a", "sops: {mac: hunter2}"), /SOPS/],
    [pod("env: [{name: PIN, value: 99044712}]"), /env PIN in container app .* number/],
    [
      yamlOf("CronJob", "a", "spec: {jobTemplate: {spec: {template: {metadata: {labels: {a: 1}}}}}}", "batch/v1"),
      /labels.a/,
    ],
    [yamlOf("Deployment", "a", "spec: {rollbackTo: {revision: 0}}", "apps/v1"), /tiderun rollout undo/],
    [yamlOf("Deployment", "a, annotations: {deprecated.deployment.rollback.to: '0'}", "", "apps/v1"), /rollout undo/],
  ])("%j is refused, and no value is shown", async (text, cause) => {
    const { problems, manifests } = await loadText(text);
    expect(manifests).toEqual([]);
    expect(problems).toMatchObject([{ code: "invalid-manifest", source: "stdin:1" }]);
    expect(`${problems[0].message} ${problems[0].hint}`).toMatch(cause);
    expect(JSON.stringify(problems)).not.toMatch(/hunter2|99044712/);
  });
});

describe("a repeated env name", () => {
  const envOf = (text) => text.split(" ").map((pair) => ({ name: pair[0], value: pair.slice(2) }));

  test.each([
    ["A=a B=b A=c", "B=b A=c"],
    ["A=a B=$(A) A=c C=$(A)", "B=a A=c C=$(A)"],
    ["P=/bin P=$(P):/opt P=$(P):$$(P)", "P=/bin:/opt:$$(P)"],
  ])("%s gives the container what it would have had", async (written, kept) => {
    const { manifests, warnings } = await loadText(pod(`env: ${JSON.stringify(envOf(written))}`));
    expect(manifests[0].object.spec.containers[0].env).toEqual(envOf(kept));
    expect(warnings).toMatchObject([{ code: "repeated-env", object: "Pod/p", source: "stdin:1" }]);
  });

  test.each([
    ["is not in the manifest", [{ name: "A", valueFrom: {} }, ...envOf("A=$(A)x")]],
    ["doubles without end", envOf(`A=x${" A=$(A)$(A)".repeat(60)}`)],
  ])("is refused when the earlier value is used and %s", async (_, env) => {
    const { problems } = await loadText(pod(`env: ${JSON.stringify(env)}`));
    expect(problems).toMatchObject([{ message: matching(/earlier value/) }]);
  });
});

describe("images", () => {
  const text = yamlOf(
    "Pod",
    "p",
    "spec: {initContainers: [{name: init, image: a}], containers: [{name: app, image: a}]}",
  );

  test("are set by container name", async () => {
    const { manifests } = await loadText(text, { images: { init: "b:2" } });
    expect(manifests[0].object.spec).toMatchObject({
      initContainers: [{ image: "b:2" }],
      containers: [{ image: "a" }],
    });
  });

  test("need a container and a whole name", async () => {
    expect((await loadText(text, { images: { ap: "b", app: "b:" } })).problems).toMatchObject([
      { code: "unknown-container", hint: "The containers are: init, app." },
      { code: "usage" },
    ]);
  });

  test("are not blamed for a document that did not parse", async () => {
    expect((await loadText("a: [", { images: { app: "b" } })).problems).toMatchObject([{ code: "syntax-error" }]);
  });
});
