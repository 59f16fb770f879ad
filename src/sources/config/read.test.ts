import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { Ajv } from "ajv";
import { load } from "js-yaml";
import { afterAll, expect, test } from "vitest";
import { render } from "../../commands/render.ts";
import { listFiles } from "../../compat/krane/files.ts";
import type { Problem, Refusal } from "../../model/problem.ts";
import { parseConfig } from "./parse.ts";
import { readConfig } from "./read.ts";

const root = mkdtempSync(join(tmpdir(), "tiderun-config-"));
afterAll(() => rmSync(root, { recursive: true }));

function checkout(files: Record<string, string>): (path?: string) => string {
  const folder = mkdtempSync(join(root, "checkout-"));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return (path = "tiderun.yaml") => join(folder, path);
}

const map = (name: string, more = "") => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}${more}}\n`;
const problemsIn = (text: string): Promise<readonly Problem[]> =>
  parseConfig(text, "tiderun.yaml").then(
    () => [],
    (error: Refusal) => error.problems,
  );
const fitsSchema = new Ajv({ allowUnionTypes: true }).compile(JSON.parse(readFileSync("schema/tiderun.json", "utf8")));

const FULL = `release: shop
namespace: shop
sources:
  - files: [k8s/, /etc/shop.yaml]
  - files: [../more]
    recursive: true
  - kustomize: base
  - chart: charts/redis
    name: cache
    version: 1.2.3
    values: [redis.yaml]
    set: {replicas: 1, auth: {enabled: false}}
  - chart: example/redis
  - chart: oci://registry.example.com/redis
  - chart: old/redis.tgz
images: {web: "shop:1.4", proxy: "envoy:1"}
overrides:
  - match: {kind: APIService}
    annotations: {tiderun.dev/wait: "false"}
health:
  - match: {group: example.com, kind: Db}
    ready: status.mode == "serving"
checks:
  - {name: latency, target: Deployment/web, query: up, max: 0.3}
environments:
  staging:
    context: staging
    sources: [{kustomize: overlays/staging}]
    checks: []
  eu:
    after: [staging]
    release: shop-eu
    images: {web: "shop:1.3"}
    prometheus: {service: "monitoring/prometheus:9090"}
`;

test("the file becomes options, with paths from its own folder", async () => {
  const at = checkout({ "tiderun.yaml": FULL, "charts/redis/Chart.yaml": "" });
  const { environments, ...common } = await readConfig(at());
  const set = { replicas: 1, auth: { enabled: false } };
  expect(common).toStrictEqual({
    release: "shop",
    namespace: "shop",
    configFile: at(),
    files: [at("k8s/"), "/etc/shop.yaml", at("../more")],
    recursive: [at("../more")],
    kustomize: [at("base")],
    charts: [
      { chart: at("charts/redis"), name: "cache", version: "1.2.3", values: [at("redis.yaml")], set },
      { chart: "example/redis" },
      { chart: "oci://registry.example.com/redis" },
      { chart: at("old/redis.tgz") },
    ],
    images: { web: "shop:1.4", proxy: "envoy:1" },
    overrides: [{ match: { kind: "APIService" }, annotations: { "tiderun.dev/wait": "false" }, source: `${at()}:18` }],
    health: [{ match: { group: "example.com", kind: "Db" }, ready: 'status.mode == "serving"' }],
    checks: [{ name: "latency", target: "Deployment/web", query: "up", max: 0.3 }],
  });
  expect(environments).toStrictEqual({
    staging: { ...common, context: "staging", after: [], kustomize: [at("base"), at("overlays/staging")], checks: [] },
    eu: {
      ...common,
      after: ["staging"],
      release: "shop-eu",
      images: { web: "shop:1.3", proxy: "envoy:1" },
      prometheus: { service: "monitoring/prometheus:9090" },
    },
  });
  expect(fitsSchema(load(FULL))).toBe(true);
});

test("a given release wins, and is needed when the file has none", async () => {
  const at = checkout({ "tiderun.yaml": "namespace: a", "named.yaml": "release: a" });
  await expect(readConfig(at())).rejects.toThrow("tiderun.yaml:1: The file names no release");
  for (const file of [at(), at("named.yaml")]) expect((await readConfig(file, { release: "b" })).release).toBe("b");
});

test.each([
  ["release: a\nnamspace: b", 2, "namspace is not a known key Did you mean namespace?"],
  ["# a\n\nRelease: a", 3, "Did you mean release?"],
  ["release: a\r\n\r\nimage: {}", 3, "Did you mean images?"],
  ["colour: red", 1, "It can be one of: release, namespace, sources"],
  ["sources:\n  - kustomize: a\n  # b\n  - file: [b]", 4, "sources[1].file is not a known key Did you mean files?"],
  ["sources:\n- chart: a\n  values:\n  - b\n\n  - 3\n  - c", 6, "sources[0].values[1] must be text"],
  ["sources:\n  - k8s/", 2, "sources[0] must be a mapping"],
  ["sources:\n  - files: k8s/", 2, "must be a list Put it in [brackets]"],
  ["sources:\n  - files: []", 2, "sources[0].files is empty"],
  ["sources:\n  - chart: a\n    version: 1.10", 3, "must be text that is not blank Put the value in quotes."],
  ["sources:\n  - kustomize: a\n    chart: b", 2, "has kustomize and chart, and can have only one"],
  ["sources:\n  - kustomize: a\n    recursive: true", 3, "sources[0].recursive goes only with files"],
  ["release: a\nnamespace:\nsources: []", 2, "namespace has no value"],
  ["release: My_Shop", 1, "at most 63 lower-case"],
  ['images:\n  a: b\n  web: "shop:"', 3, "images.web must be an image"],
  ["overrides:\n- match: {kind: A}\n  annotations:\n    tiderun.dev/wiat: a", 4, "Did you mean tiderun.dev/wait?"],
  ["overrides:\n- match: {kind: A}\n  annotations:\n    tiderun.dev/wait: false", 4, "Put the value in quotes."],
  ["overrides:\n- match: {}\n  annotations: {tiderun.dev/prune: never}", 2, "overrides[0].match is empty"],
  ['{\n"release": "a",\n"helth": []\n}', 3, "Did you mean health?"],
  ["environments:\n  a:\n    contxt: b", 3, "environments.a.contxt is not a known key Did you mean context?"],
  ["environments:\n  a:\n    sources: [{flies: [b]}]", 3, "Did you mean files?"],
  ["environments:\n  a b: {}", 2, "must have a name of"],
  ["- release: a", 1, "the top level must be a mapping"],
  ["constructor: 1", 1, "constructor is not a known key"],
])("both we and the schema refuse %j", async (text, line, words) => {
  const problems = await problemsIn(text);
  expect(problems).toMatchObject([{ code: "invalid-config", source: `tiderun.yaml:${line}` }]);
  expect(`${problems[0]?.message} ${problems[0]?.hint}`).toContain(words);
  expect(fitsSchema(load(text))).toBe(false);
});

const query = "checks: [{name: a, target: Deployment/a, query: b, max: 1}]";

test.each([
  ["sources: []\nrelease: a\nsources: []", 3, 'The key "sources" is repeated from tiderun.yaml:1'],
  ["release: a\n---\nrelease: b", 3, "A second document"],
  ["release: a\n\tnamespace: b", 2, "Not valid YAML"],
  ["health:\n- match: {kind: A}\n  ready: status.up\n  failed: >\n    status.a &&", 4, "failed is not valid CEL"],
  [map("a"), 1, "This is a manifest"],
  ["health:\n- match: {kind: A}\n  ready: !has(status.error) && true", 3, "is a YAML tag"],
  ["overrides:\n- match: {kind: A}\n  annotations:\n    tiderun.dev/prune: always", 4, "Valid values: never."],
  [`release: a\n${query}`, 2, "checks[0] has a query, and there is no Prometheus"],
  [`${query}\nenvironments: {a: {}, b: {}}`, 1, "checks[0] has a query"],
  [`environments:\n  a:\n    ${query}`, 3, "environments.a.checks[0] has a query"],
  ["environments:\n  staging: {}\n  eu:\n    after:\n    - stagign", 5, "no environment Did you mean staging?"],
  ["environments:\n  a: {after: [constructor]}", 2, "no environment"],
  ["environments:\n  a: {after: [a]}", 2, "makes a cycle: a after a"],
  ["environments:\n  a: {after: [b]}\n  b: {after: [c]}\n  c: {after: [b]}", 3, "makes a cycle: b after c after b"],
])("%j is refused", async (text, line, words) => {
  const problems = await problemsIn(text);
  expect(problems).toMatchObject([{ source: `tiderun.yaml:${line}` }]);
  expect(`${problems[0]?.message} ${problems[0]?.hint}`).toContain(words);
});

test("every mistake is reported, in the order of the lines, and no value is repeated", async () => {
  const problems = await problemsIn("release: Hunter2\nprometheus: {url: hunter2}\ntoken: hunter2");
  expect(problems.map(({ source }) => source)).toEqual([1, 2, 3].map((line) => `tiderun.yaml:${line}`));
  expect(JSON.stringify(problems)).not.toMatch(/hunter2/i);
});

test("environments may share keys through an anchor, and form a diamond", async () => {
  const text = "environments:\n  a: {}\n  b: &late {after: [a]}\n  c: {<<: *late}\n  d: {after: [b, c]}";
  expect((await parseConfig(text, "tiderun.yaml")).file.environments?.c).toEqual({ after: ["a"] });
});

const namesOf = async (options: Parameters<typeof render>[0]) => {
  const { manifests, problems } = await render(options);
  return [...manifests.map(({ metadata }) => metadata.name), ...problems.map(({ code }) => code)];
};

test("recursive holds for its own source only, and the file is no manifest under any name", async () => {
  const at = checkout({
    "prod.yaml": "release: a\nsources: [{files: [.]}, {files: [deep], recursive: true}]",
    "top.yaml": map("top"),
    "flat/unread.yaml": map("unread"),
    "deep/er/deep.yaml": map("deep"),
  });
  expect(await namesOf(await readConfig(at("prod.yaml")))).toEqual(["top", "deep"]);
});

test("a tiderun.yaml among manifests is left out, even a broken one, unless it is a manifest", async () => {
  const at = checkout({
    "a.yaml": map("a"),
    "tiderun.yaml": "release: a\nhealth: [{match: {kind: Db}}]",
    "b/tiderun.yaml": "release: [",
    "c/tiderun.yaml": map("controller"),
  });
  expect(await namesOf({ files: [at(".")], recursive: true })).toEqual(["a", "controller"]);
  expect(await namesOf({ files: [at("a.yaml"), at()] })).toEqual(["a"]);
  expect(await listFiles({ files: [at(".")], recursive: true })).toEqual([at("a.yaml"), at("c/tiderun.yaml")]);
  expect((await render({ files: [at()] })).problems[0]?.hint).toContain("--config");
});

test("overrides annotate what fits all of a match, the last wins, and an idle one is named", async () => {
  const at = checkout({
    "maps.yaml": [map("a", ", annotations: {own: kept, tiderun.dev/stage: main}"), map("b", ", namespace: other")].join(
      "---\n",
    ),
    "tiderun.yaml": `release: a
namespace: shop
sources: [{files: [maps.yaml]}]
overrides:
  - {match: {group: "", kind: ConfigMap}, annotations: {tiderun.dev/stage: before}}
  - {match: {namespace: shop}, annotations: {tiderun.dev/prune: never}}
  - {match: {name: b}, annotations: {tiderun.dev/stage: after}}
  - {match: {group: apps, name: b}, annotations: {tiderun.dev/wait: "false"}}`,
  });
  const { manifests, warnings } = await render(await readConfig(at()));
  expect(manifests.map(({ metadata }) => metadata.annotations)).toEqual([
    { own: "kept", "tiderun.dev/stage": "before", "tiderun.dev/prune": "never" },
    { "tiderun.dev/stage": "after" },
  ]);
  const message = 'the override has no effect, because no object has group "apps" and name "b"';
  expect(warnings).toMatchObject([{ code: "unmatched-override", source: `${at()}:8`, message }]);
  const bad = [{ match: { name: "a" }, annotations: { "example.com/a": "b" } }];
  expect(await namesOf({ files: [at("maps.yaml")], overrides: bad })).toEqual(["usage"]);
});
