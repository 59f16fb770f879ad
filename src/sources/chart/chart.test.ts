import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { folderWith } from "../../../test/support/input.ts";
import { withCharts } from "../../cli/chart-flags.ts";
import { loadManifests } from "../load.ts";
import { withAssignments } from "./assignments.ts";
import { helmProblem } from "./errors.ts";
import { sourceOfTemplate } from "./location.ts";
import { inChart, mergeValues } from "./values.ts";

test.each([
  ["a=1,b.c=x", { a: 1n, b: { c: "x" } }],
  ["a=007,b=1.0,c=False,d=NULL,e=", { a: "007", b: "1.0", c: false, d: null, e: "" }],
  [String.raw`a\.b=c\,d,e=f=g,`, { "a.b": "c,d", e: "f=g" }],
  ["a={1,x},b[1].c=y,d[0][1]=z", { a: [1n, "x"], b: [null, { c: "y" }], d: [[null, "z"]] }],
  ["__proto__.a=x", JSON.parse('{"__proto__": {"a": "x"}}')],
])("--set %s", (text, values) => {
  expect(withAssignments({}, text, "--set")).toEqual(values);
});

test.each([
  "hunter2",
  "a=x,hunter2",
  "=hunter2",
  "a..b=hunter2",
  "a[hunter2]=1",
  "a[99999]=hunter2",
  "a={hunter2",
  "a[0]hunter2=1",
])("--set %s is refused without being quoted", (text) => {
  expect(() => withAssignments({}, text, "--set")).toThrow(/^--set (?!.*hunter2).*at character \d+$/);
});

test("files, then set, then --set, then --set-string", () => {
  const files = [{ a: { file: 1, set: 1 }, list: [1, 2] }, { a: { later: 2 } }].map((value) => ({ value, source: "" }));
  const chart = { chart: "", set: { a: { set: 3 } }, assignments: ["list[1]=4,text=5"], stringAssignments: ["text=6"] };
  expect(mergeValues(files, chart)).toEqual({ a: { file: 1, later: 2, set: 3n }, list: [1, 4n], text: "6" });
  expect(() => mergeValues([{ value: ["a"], source: "v.yaml:1" }], chart)).toThrow(
    "v.yaml:1: A chart's values must be",
  );
});

test("an encrypted number is also known as a template prints it", () => {
  const encrypted = ["12345678", "true", "12"].map((value) => ({ value, source: "" }));
  expect(inChart(encrypted, ["ConfigMap/a"])).toMatchObject([
    { value: "12345678" },
    { value: "1.2345678e+07" },
    { value: "12", objects: ["ConfigMap/a"] },
  ]);
});

test.each([
  ["coalesce.go:1: warning: map[a:unknown-value]\nError: no", "chart", "no"],
  [
    "Error: execution error at (shop/templates/a.yaml:1:4): shop hunter2\n\nUse --debug flag to",
    "<shop/templates/a.yaml>:1",
    "execution error at (shop/templates/a.yaml:1:4): *** ***",
  ],
  [
    "Error: template: shop/templates/a.yaml:3:1: include: shop/charts/b/templates/_c.tpl:9:2: aHVudGVyMg==",
    "<shop/charts/b/templates/_c.tpl>:9",
    ": ***",
  ],
  [
    "Error: YAML parse error on shop/templates/a.yaml: line 1: cannot unmarshal !!str `hunt...`",
    "<shop/templates/a.yaml>",
    "line 1: cannot unmarshal !!str ***",
  ],
  [
    "Error: values don't meet the specifications:\n- at '/pin': minimum: got 1, want 5",
    "chart",
    "at '/pin': minimum: got ***, want 5",
  ],
  ['Error: Get "http://127.0.0.1:4000/0a1b2c/version": EOF', "chart", 'Get "/version": EOF'],
])("helm's error %j", (stderr, source, ending) => {
  const problem = helmProblem(stderr, {
    chart: "chart",
    values: ["hunter2", "shop", "1"],
    sourceOf: (path) => `<${path}>`,
  });
  expect([problem.source, problem.message.slice(-ending.length)]).toEqual([source, ending]);
  expect(problem.message).not.toMatch(/hunt|unknown-value/);
});

test("a template's source starts with something that can be opened", () => {
  const folder = folderWith({
    "templates/a.yaml": "",
    "charts/db/templates/b.yaml": "",
    "charts/redis-ha-1.2.3.tgz": "",
  });
  const sources = ["templates/a", "charts/db/templates/b", "charts/redis-ha/templates/c", "charts/alias/templates/d"];
  expect(sources.map((path) => sourceOfTemplate(folder, `shop/${path}.yaml`))).toEqual([
    join(folder, "templates/a.yaml"),
    join(folder, "charts/db/templates/b.yaml"),
    join(folder, "charts/redis-ha-1.2.3.tgz (redis-ha/templates/c.yaml)"),
    join(folder, "Chart.yaml (shop/charts/alias/templates/d.yaml)"),
  ]);
  expect(sourceOfTemplate("repo/shop", "shop/templates/a.yaml")).toBe("repo/shop (shop/templates/a.yaml)");
});

test("the flags add to the file's chart that they name, and any other chart replaces the file's", () => {
  const [cache, web] = [{ chart: "repo/redis", name: "cache", values: ["a"] }, { chart: "web" }];
  const chartsOf = (flags: object) => withCharts({ charts: [cache, web], ...flags }).charts;
  expect(chartsOf({ chart: "cache", values: ["b"] })).toEqual([{ ...cache, values: ["a", "b"] }, web]);
  expect(chartsOf({ chart: "./web", set: ["a=1"] })).toMatchObject([cache, { chart: "web", assignments: ["a=1"] }]);
  expect(chartsOf({ charts: [web], chartVersion: "2" })).toMatchObject([{ chart: "web", version: "2" }]);
  expect(chartsOf({ chart: "other" })).toMatchObject([{ chart: "other" }]);
  expect(() => chartsOf({ set: ["a=1"] })).toThrow("several charts");
  expect(() => chartsOf({ charts: [], set: ["a=1"] })).toThrow("go with --chart");
});

test("an empty pipe of values is refused, and an empty file or a no-break space draws a warning", async () => {
  const folder = folderWith({ "empty.yaml": "", "comment.yaml": "# none", "pasted.yaml": "image:\n  tag:\u00A0v1" });
  const values = [...["empty", "comment", "pasted"].map((name) => join(folder, `${name}.yaml`)), "-"];
  expect(await loadManifests({ charts: [{ chart: folder, values }], stdin: Readable.from([""]) })).toMatchObject({
    problems: [{ source: "stdin", message: "There are no values in the input" }],
    warnings: [{ source: values[0] }, { source: `${values[2]}:1`, message: expect.stringContaining("no-break") }],
  });
});
