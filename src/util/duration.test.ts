import fc from "fast-check";
import { expect, test } from "vitest";
import { SEEDED } from "../../test/support/recorded.ts";
import { formatDuration, parseDuration } from "./duration.ts";

test.each([
  ["0", 0],
  ["250ms", 250],
  ["90s", 90_000],
  ["5m", 300_000],
  ["1h30m", 5_400_000],
  ["1.5h", 5_400_000],
  ["PT5M", 300_000],
  ["P1DT1S", 86_401_000],
  ["pt0,5s", 500],
])("%s is %i ms", (text, milliseconds) => {
  expect(parseDuration(text)).toBe(milliseconds);
});

test.each(["", "5", "-5s", "s", "5 m", "30m1h", "P", "PT", "P1DT", "P1M", "P1Y", "1e3s"])(
  "%j is no duration",
  (text) => {
    expect(parseDuration(text)).toBeUndefined();
  },
);

test("whole seconds read back as they were printed", () => {
  fc.assert(
    fc.property(fc.nat(1e6), (seconds) => parseDuration(formatDuration(seconds * 1000)) === seconds * 1000),
    SEEDED,
  );
});

test("any text gives a whole number of milliseconds, or nothing", () => {
  const text = fc.string({ unit: fc.constantFrom(..."0199.,-PTWDhms ".split("")), maxLength: 8 });
  fc.assert(
    fc.property(text, (input) => {
      const milliseconds = parseDuration(input) ?? 0;
      return Number.isInteger(milliseconds) && milliseconds >= 0;
    }),
    { ...SEEDED, numRuns: 3000 },
  );
  expect(parseDuration("1".repeat(1e6))).toBeUndefined();
});
