import { expect, test } from "vitest";
import { parseQuantity } from "./quantity.ts";

test.each([
  ["2", 2],
  ["0.5", 0.5],
  ["500m", 0.5],
  ["3k", 3000],
  ["2Ki", 2048],
  ["128Mi", 2 ** 27],
  ["1.5Gi", 1.5 * 2 ** 30],
  ["1e3", 1000],
  ["1E", 1e18],
  ["", Number.NaN],
  ["Mi", Number.NaN],
  ["1GB", Number.NaN],
  ["1.2.3", Number.NaN],
])("%j is %d", (text, value) => {
  expect(parseQuantity(text)).toBe(value);
});
