import fc from "fast-check";
import { expect, test } from "vitest";
import { SEEDED } from "../../test/support/recorded.ts";
import { digestOf, fromJson, toJson } from "./json.ts";

test.each([
  ['{"a":9223372036854775807}', { a: 9_223_372_036_854_775_807n }],
  ["[-9007199254740993,9007199254740991]", [-9_007_199_254_740_993n, 9_007_199_254_740_991]],
  [String.raw`{"a":"\":9223372036854775807"}`, { a: '":9223372036854775807' }],
  ["-9007199254740993", -9_007_199_254_740_993n],
  ["9007199254740991", 9_007_199_254_740_991],
  ["[0.1234567890123456]", [0.1234567890123456]],
])("%s is read and written exactly", (text, value) => {
  expect(fromJson(text)).toEqual(value);
  expect(toJson(value)).toBe(text);
});

test("beside a 64-bit integer, any JSON reads back as the same text", () => {
  fc.assert(
    fc.property(fc.json({ stringUnit: "binary" }), (json) => {
      const text = `[${json},9223372036854775807]`;
      expect(toJson(fromJson(text))).toBe(text);
    }),
    SEEDED,
  );
});

test("a digest depends on values, types and the order of lists, but not on the order of keys", () => {
  expect(digestOf({ a: 1, b: [{ c: 1, d: 2 }] })).toBe(digestOf({ b: [{ d: 2, c: 1 }], a: 1 }));
  const different = [1, "1", [1, 2], [2, 1], {}, [], { a: null }, 2n ** 60n, 2n ** 60n + 1n];
  expect(new Set(different.map(digestOf)).size).toBe(different.length);
});
