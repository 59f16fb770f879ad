// The figures that docs/checks.md promises. `npm run simulate` prints the fuller tables.
import { expect, test } from "vitest";
import { type Scenario, shareFailed, simulateMany } from "../../test/support/simulation.ts";

const outage = { share: 0.3, lasts: 300 };
const HARMLESS: [string, Partial<Scenario>, runs: number][] = [
  ["no change", {}, 40],
  ["a shared outage", { outage }, 40],
  ["a total outage, with slow scrapes", { outage: { share: 1, lasts: 120 }, scrapeInterval: 60, stablePods: 1 }, 200],
  ["bursts of 15 s in single pods", { bursts: { last: 15 } }, 100],
  ["bursts of a minute in single pods", { bursts: { last: 60 } }, 300],
  ["no change in a watch period", { watchPeriod: true }, 40],
];

test.each(HARMLESS)("false alarms are at most one in twenty with %s", (_, scenario, runs) => {
  expect(shareFailed(simulateMany({ rate: 200, base: 0.02, ...scenario }, runs))).toBeLessThanOrEqual(0.05);
});

test.each([
  [0.001, 200],
  [0.02, 5],
])("the same holds at an error rate of %d and %d requests a second", (base, rate) => {
  for (const scenario of [{}, { outage }, { bursts: { last: 60 } }])
    expect(shareFailed(simulateMany({ rate, base, ...scenario }, 40))).toBeLessThanOrEqual(0.05);
});

test.each([
  [0.001, {}],
  [0.02, {}],
  [0.001, { scrapeInterval: 60 }],
  [0.001, { from: 240 }],
  [0.001, { watchPeriod: true }],
])("nineteen in twenty tenfold regressions from %d are caught at 200 requests a second: %o", (base, scenario) => {
  const outcomes = simulateMany({ rate: 200, base, candidate: 10 * base, ...scenario }, 60);
  expect(shareFailed(outcomes)).toBeGreaterThanOrEqual(0.95);
});

test.each([
  [30, 1, 1],
  [30, 1, 15],
  [200, 1, 15],
  [200, 0.5, 1],
])(
  "at %d requests a second, failing %d of them ends within 15 s of showing (%d s scrapes)",
  (rate, candidate, scrapeInterval) => {
    const outcomes = simulateMany({ rate, base: 0.001, candidate, scrapeInterval, duration: 60 }, 100);
    expect(Math.max(...outcomes.map(({ failedAt = Infinity, shownAt = 0 }) => failedAt - shownAt))).toBeLessThanOrEqual(
      15,
    );
  },
);

test("a version that fails everything costs at most 60 requests, with 3 s to move the traffic back", () => {
  const outcomes = simulateMany({ rate: 30, base: 0.001, candidate: 1, scrapeInterval: 1, duration: 60 }, 100);
  expect(Math.max(...outcomes.map(({ errors }) => errors)) + 3 * 3).toBeLessThanOrEqual(60);
});
