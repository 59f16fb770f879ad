import fc from "fast-check";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import { trickyText, trickyValue } from "../../test/support/input.ts";
import { parseDocuments } from "../sources/yaml.ts";
import { toYaml, toYamlDocuments } from "./yaml-text.ts";

test.each([
  ["busybox:1.37", "busybox:1.37"],
  ["--port=80", "--port=80"],
  ["500m", "500m"],
  ["10.0.0.1", "10.0.0.1"],
  ["Grüß Gott", "Grüß Gott"],
  ["", '""'],
  ["no", '"no"'],
  ["y", '"y"'],
  ["0644", '"0644"'],
  ["1_000", '"1_000"'],
  ["1e3", '"1e3"'],
  ["2024-01-31", '"2024-01-31"'],
  ["12:30", '"12:30"'],
  ["a: b", '"a: b"'],
  ["*/5 * * * *", '"*/5 * * * *"'],
  ["\u001B[2J\u009B\n", '"\\u001b[2J\\u009b\\n"'],
  ["a\nb\n", "|\n  a\n  b"],
  ["a\n\nb", "|-\n  a\n\n  b"],
  ["a\n\n", "|+\n  a\n"],
  [" a\nb\n", "|2\n   a\n  b"],
  [2n ** 63n - 1n, "9223372036854775807"],
  [1e19, "1e+19"],
  [null, "null"],
  [{ unset: undefined }, "{}"],
])("prints %o", (value, text) => {
  expect(toYaml({ key: value })).toBe(`key: ${text}\n`);
});

test("lays out documents as kubectl does, with no anchors", () => {
  const labels = { app: "web" };
  expect(toYamlDocuments([{ b: labels, a: [{ labels, args: ["x", []] }] }, { on: true }])).toBe(
    'b:\n  app: web\na:\n- labels:\n    app: web\n  args:\n  - x\n  - []\n---\n"on": true\n',
  );
});

test("what is printed reads back the same", () => {
  fc.assert(
    fc.property(fc.array(trickyValue, { maxLength: 3 }), (values) => {
      const { documents, problems, warnings } = parseDocuments(toYamlDocuments(values), "printed");
      expect([...problems, ...warnings]).toEqual([]);
      expect(documents.map(({ value }) => value)).toEqual(values);
    }),
    { seed: 1, numRuns: 3000, examples: [[[{ ["k".repeat(2000)]: { a: [1] } }]]] },
  );
});

test("a stock parser reads printed strings as the same strings", () => {
  fc.assert(
    fc.property(trickyText, (text) => {
      expect(load(toYaml({ list: [text] }))).toEqual({ list: [text] });
    }),
    { seed: 2, numRuns: 3000 },
  );
});
