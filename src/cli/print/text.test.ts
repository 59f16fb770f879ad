import fc from "fast-check";
import { expect, test } from "vitest";
import { loadManifests } from "../../sources/load.ts";
import { wantsColor } from "./output.ts";
import { manifestsText } from "./report.ts";
import { aligned, jsonText, renderLine, styled, withoutColors } from "./text.ts";

const pieces = ["\u001b[2J", "\u009b", "\u007f", "\r", "\n", "\u0085", "\u2028", "\u202e", "\u2066", "\u00a0"];
const text = fc.string({
  unit: fc.constantFrom(...pieces, " ", "\t", ":", "::", "#", "##", "[", "\\", "vso", "a", "😀"),
});
const settings = { seed: 1, numRuns: 500 };

function expectHarmless(line: string) {
  expect(line.replaceAll("\t", "")).not.toMatch(/[\p{Cc}\u2028\u202e\u2066]/u);
  expect(line).not.toMatch(/^\s*::|##(vso)?\[/);
}

test("no line can drive a terminal or a runner, however its spans are split or cut", () => {
  const width = fc.option(fc.nat(20), { nil: undefined });
  fc.assert(
    fc.property(fc.array(text), width, (spans, most) =>
      expectHarmless(renderLine(spans, { color: false, width: most })),
    ),
    settings,
  );
});

test("JSON is harmless, and keeps its value", () => {
  fc.assert(
    fc.property(text, text, (key, value) => {
      const json = jsonText({ [key]: [value] }, 2);
      json.split("\n").forEach(expectHarmless);
      expect(JSON.parse(json)).toEqual({ [key]: [value] });
    }),
    settings,
  );
});

test("manifests printed for a runner are harmless, and load as they were", async () => {
  const objects = ["plain", "a\n::error::x\n", "##[group]", "\u202eabc"].map((value, index) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `c${index}` },
    data: { value },
  }));
  for (const order of [objects, objects.toReversed()]) {
    const yaml = manifestsText(order, true);
    yaml.split("\n").forEach(expectHarmless);
    const stdin = (async function* () {
      yield yaml;
    })();
    const { manifests } = await loadManifests({ files: ["-"], stdin }, {});
    expect(manifests.map(({ object }) => object)).toEqual(order);
  }
});

test.each([
  ["naïve 日本語\tשלום std::vector a[0]", undefined, "naïve 日本語\tשלום std::vector a[0]"],
  ["a\u001b[2Jb", undefined, String.raw`a\u001b[2Jb`],
  ["abcdef", 4, "abc…"],
  ["ab😀cd", 4, "ab…"],
])("%j at width %s", (line, width, shown) => {
  expect(renderLine(line, { color: false, width })).toBe(shown);
});

test("colour is ours alone", () => {
  expect(renderLine([styled("red", withoutColors("\u001b[1;32mok\u001b[0m\r"))], { color: true })).toBe(
    "\u001b[31mok\u001b[39m",
  );
});

test.each([
  [true, {}, true],
  [false, {}, false],
  [true, { NO_COLOR: "1" }, false],
  [true, { NO_COLOR: "" }, true],
  [true, { TERM: "dumb" }, false],
  [false, { FORCE_COLOR: "1" }, true],
  [true, { FORCE_COLOR: "0" }, false],
])("on a terminal: %s, with %j, colour is %s", (isTerminal, env, color) => {
  expect(wantsColor(isTerminal, env)).toBe(color);
});

test("columns line up, with no space at the end", () => {
  const lines = aligned([
    ["a", "b", "c"],
    ["long", "d", ""],
  ]);
  expect(lines.map((line) => renderLine(line, { color: false }))).toEqual(["a     b  c", "long  d"]);
});
