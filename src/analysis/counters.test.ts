import { expect, test } from "vitest";
import { createCounterLog, trafficIn } from "./counters.ts";

/** `a=10/1 b=5/0` is a reading of two targets, each with its requests and errors. */
function totalsOf(reading: string) {
  const entries = [...reading.matchAll(/(\w+)=(\d+)\/(\d+)/g)];
  return new Map(
    entries.map(([, name = "", requests, errors]) => [name, { requests: Number(requests), errors: Number(errors) }]),
  );
}

function logOf(readings: readonly string[], targetsAreNew = false) {
  const log = createCounterLog({ targetsAreNew });
  readings.forEach((reading, second) => log.record(second * 1000, totalsOf(reading)));
  return log;
}

test.each([
  ["errors from before the first look", ["a=900/500", "a=910/500"], "10/0"],
  ["a restart", ["a=900/500", "a=3/0", "a=13/1"], "10/1"],
  ["a restart that has passed the old number of requests", ["a=9/5", "a=30/0", "a=40/0"], "10/0"],
  ["a pod that goes", ["a=10/0 b=900/500", "a=20/0", "a=30/0"], "20/0"],
  ["a pod that misses a scrape", ["a=10/0 b=900/500", "a=20/0", "a=30/0 b=920/501"], "40/1"],
  ["an old pod that missed the first look", ["a=10/0", "a=20/0 b=900/500", "a=20/0 b=905/500"], "15/0"],
  ["a sum that a pod leaves and rejoins", ["s=1000/500", "s=110/0", "s=120/0", "s=1050/500", "s=1060/501"], "20/1"],
])("only what was served is counted, with %s", (_, readings, counted) => {
  const { requests, errors } = logOf(readings).touching(-1, Infinity);
  expect(`${requests}/${errors}`).toBe(counted);
});

test("a new pod whose series appear with its first requests is counted from zero", () => {
  expect(logOf(["", "a=4/4"], true).touching(-1, Infinity)).toEqual({ requests: 4, errors: 4 });
  expect(logOf(["a=4/4", "a=4/4"], true).touching(-1, Infinity)).toEqual({ requests: 0, errors: 0 });
});

test("a scrape is spread over the time since the one before", () => {
  const log = logOf(
    Array.from({ length: 31 }, (_, second) => `a=${Math.floor(second / 10) * 100}/${second < 30 ? 0 : 10}`),
  );
  expect(log.scrapeInterval()).toBe(10_000);
  expect(log.within(15_000, 25_000)).toEqual({ requests: 100, errors: 5 });
  expect(log.touching(15_000, 25_000)).toEqual({ requests: 200, errors: 10 });
  expect([log.startOf(15_000), log.lastRise(30_000)]).toEqual([10_000, 20_000]);
});

test("history is counted over the time that it covers", () => {
  const readings = ["a=100/9", "a=150/9", "a=200/10"].map((it, i) => ({ time: i * 5000, totals: totalsOf(it) }));
  expect(trafficIn(readings)).toEqual({ requests: 100, errors: 1, duration: 10_000, scrapeInterval: 5000 });
  expect(trafficIn([])).toMatchObject({ requests: 0, duration: 0 });
});
