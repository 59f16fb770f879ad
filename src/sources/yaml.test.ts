import { describe, expect, test } from "vitest";
import { parseDocuments } from "./yaml.ts";

const parse = (text) => parseDocuments(text, "f");
const valuesOf = (text) => parse(text).documents.map(({ value }) => value);

test.each([
  ["[y, Yes, ON, n, No, off, yEs]", [true, true, true, false, false, false, "yEs"]],
  ["[0644, 0o644, 0x1F, 0b11, 089, 1_000, -0]", [420, 420, 31, 3, 89, 1000, 0]],
  ["[1e3, 1.10, .5, 1., 1e400, 1.2.3]", [1000, 1.1, 0.5, 1, "1e400", "1.2.3"]],
  ["[9007199254740991, 9007199254740993]", [9007199254740991, 9007199254740993n]],
  ["[2024-01-31, 12:30, ~, '1', !!str 1, !!int '1', !!binary aGk=]", ["2024-01-31", "12:30", null, "1", "1", 1, "hi"]],
  ["{on: a, 0x10: b}", { true: "a", 16: "b" }],
  ["{a: 1, <<: {a: 2, b: 2}, b: 3}", { a: 2, b: 3 }],
  ["{<<: [{a: 1}, {a: 2, b: 2}]}", { a: 1, b: 2 }],
  ["{'<<': {a: 1}}", { "<<": { a: 1 } }],
  [`[cat, -, "it\\'s", -]`, ["cat", "-", "it's", "-"]],
])("%s means what it means to kubectl", (text, value) => {
  expect(parse(`v: ${text}`)).toMatchObject({ problems: [], warnings: [] });
  expect(valuesOf(`v: ${text}`)).toEqual([{ v: value }]);
});

test("__proto__ is a key like any other", () => {
  const [value] = valuesOf("a: &a {__proto__: {x: 1}}\nb: {<<: *a}");
  expect(JSON.stringify(value)).toBe('{"a":{"__proto__":{"x":1}},"b":{"__proto__":{"x":1}}}');
});

test("an alias gives a copy", () => {
  const [value] = valuesOf("a: &a {list: [1]}\nb: *a");
  value.a.list.push(2);
  expect(value.b).toEqual({ list: [1] });
});

test.each([
  ["comments and empty documents", "# a\n---\n---\n# b\n--- # c\n\nkind: A\n---   \nkind: B\n---", [7, 9]],
  ["a marker inside text", "kind: A\ntext: |\n  ---\n---\nkind: B", [1, 5]],
  ["CRLF", "kind: A\r\n---\r\n\r\nkind: B\r\n", [1, 4]],
  ["a directive and end markers", "%YAML 1.1\n---\nkind: A\n...\n---#c\nkind: B\n...\n", [3, 6]],
  ["joined files with byte order marks", "\uFEFFkind: A\n\uFEFF---\nkind: B\n---\n\uFEFFkind: C", [1, 3, 5]],
  ["JSON objects in a row", '{"kind": "}{\\""}\n\n{\n\t"kind": "B"\n}{"kind": "C"}', [1, 3, 5]],
  ["JSON after a marker", '--- {"kind": "A"}\n---\n{"kind": "B"}', [1, 3]],
])("finds each document's line among %s", (_, text, lines) => {
  const { documents, problems } = parse(text);
  expect(problems).toEqual([]);
  expect(documents.map(({ source }) => source)).toEqual(lines.map((line) => `f:${line}`));
  expect(documents.every(({ value }) => "kind" in value)).toBe(true);
});

test.each([
  ["a: 1\nb:\n  c: 1\n  c: 2\n", "f:4", { a: 1, b: { c: 2 } }],
  ['{"a": 1,\n "a": 2}', "f:2", { a: 2 }],
  ["a: 1\na: [-]", "f:2", { a: ["-"] }],
])("a repeated key warns once, and the last wins: %j", (text, source, value) => {
  expect(parse(text).warnings).toMatchObject([{ code: "repeated-key", source }]);
  expect(valuesOf(text)).toEqual([value]);
});

test("a value that is taken for a tag warns, without being shown", () => {
  const { warnings } = parse("password: !hunter2\n");
  expect(warnings).toMatchObject([{ code: "ignored-tag", source: "f:1" }]);
  expect(JSON.stringify(warnings)).not.toContain("hunter2");
});

test.each([
  ["a:\n\tb: hunter2", 2, /tab/],
  ['a: "hunter2\nb: 1\n', 2, /never closed/],
  ["a: 1\nb: *hunter2", 2, /starts with \*/],
  ["a: !hunter2!x y", 1, /starts with !/],
  ["a: !hunter2^ y", 1, /starts with !/],
  ["a: !hunter2%zz y", 1, /starts with !/],
  ["a: !!int hunter2", 1, /tag/],
  ['a: "hunter2\\q"', 1, /backslash/],
  ["a: hunter2: b", 1, /quote/],
  ["a:\n  b: {{ hunter2 }}", 2, /not rendered/],
  ["a:\n  b: {{ hunter2 }}-x", 2, /not rendered/],
  ["a: 1\n<% if hunter2 %>\nb: 1", 3, /\.erb/],
  ["a: 1\n<<<<<<< hunter2\nb: 1", 3, /merge conflict/],
  ["```yaml\na: hunter2\n```", 1, /Markdown/],
  ["a:\u00A0hunter2\nb: 1", 2, /no-break space/],
  ['// hunter2\n{\n"a": 1\n}', 3, /no comments/],
  ["a: .inf", 1, /infinity/],
  ["a: &hunter2 [*hunter2]", 1, /own anchor/],
  ["a\0:\0", 1, /UTF-16/],
  ['{"a": "hunter2"\n "b": 1}', 2, /JSON/],
  ["kind: A\nmetadata: {}\nkind: B\nmetadata: {}", 3, /--- between/],
])("%j is refused with its line and cause, and none of its text", (text, line, cause) => {
  const { problems } = parse(text);
  expect(problems).toMatchObject([{ code: "syntax-error", source: `f:${line}` }]);
  expect(`${problems[0].message} ${problems[0].hint}`).toMatch(cause);
  expect(JSON.stringify(problems)).not.toContain("hunter2");
});

test("one broken document does not hide the others", () => {
  const { documents, problems } = parse("a: [\n---\nb: 1\n---\nc: *x\n");
  expect(problems.map(({ source }) => source)).toEqual(["f:1", "f:5"]);
  expect(documents).toMatchObject([{ value: { b: 1 }, source: "f:3" }]);
});

describe("limits", () => {
  const levels = (count, first, next) =>
    [`l0: &l0 ${first}`, ...Array.from({ length: count }, (_, i) => `l${i + 1}: &l${i + 1} ${next(`*l${i}`)}`)].join(
      "\n",
    );
  const tenfold = (alias) => `[${Array(10).fill(alias).join(", ")}]`;

  test.each([
    ["aliases of lists", () => levels(9, "[x]", tenfold), /aliases.*3 million values/],
    ["aliases of text", () => levels(4, "x".repeat(100_000), tenfold), /aliases.*128 MiB/],
    ["merges", () => levels(30, "{a: 1}", (alias) => `{x: {<<: ${alias}}, z: {<<: ${alias}}}`), /3 million values/],
    ["nesting", () => "[".repeat(100_000), /100 levels/],
    ["nesting through aliases", () => levels(200, "[x]", (alias) => `[${alias}]`), /100 levels/],
    ["documents", () => "1\n---\n".repeat(50_001), /50,000 objects/],
    ["lines", () => "\n".repeat(3_000_001), /3 million lines/],
    ["keys", () => Array.from({ length: 200_001 }, (_, i) => `k${i}:\n`).join(""), /200,000 keys/],
  ])("too much of %s", (_, text, limit) => {
    expect(parse(text()).problems).toMatchObject([{ code: "limit-exceeded", message: expect.stringMatching(limit) }]);
  });

  test("heavy but honest use of merges is within them", () => {
    const base = Array.from({ length: 50 }, (_, i) => `k${i}: 1`).join(", ");
    expect(valuesOf(`base: &base {${base}}\nuses:\n${"- <<: *base\n".repeat(1000)}`)[0].uses[999].k49).toBe(1);
  });
});
