import { expect, test } from "vitest";
import { createComparison, type Reference } from "./comparison.ts";
import { highestPlausibleRate } from "./tally.ts";
import { likelihoodRatio } from "./sequential.ts";
import { formatRate } from "./wording.ts";

/** Requests and errors in a second. */
type Rates = [requests: number, errors: number];

/** A rollout whose counters are scraped each second. */
function rollout(reference?: Reference, tests = 1) {
  const comparison = createComparison(tests);
  const pods = { new: { requests: 0, errors: 0 }, stable: { requests: 5000, errors: 4000 } };
  let now = 0;
  const record = () =>
    comparison.record(
      now,
      new Map([["a", { ...pods.new }]]),
      reference ?? { beside: new Map([["b", { ...pods.stable }]]) },
    );
  record();
  return {
    beginStep: () => comparison.beginStep(now),
    serve: (seconds: number, candidate: Rates, stable: Rates = [0, 0]) => {
      for (let left = seconds; left > 0; left--) {
        for (const [pod, [requests, errors]] of [
          [pods.new, candidate],
          [pods.stable, stable],
        ] as const) {
          pod.requests += requests;
          pod.errors += errors;
        }
        now += 1000;
        record();
      }
      return comparison.judgement();
    },
  };
}

const before = { before: { requests: 100_000, errors: 100 } };

test.each<[Reference | undefined, number, Rates, Rates, string, string]>([
  [
    undefined,
    100,
    [30, 0.03],
    [270, 0.27],
    "passing",
    "new 0.1% (3 of 3,000), stable 0.1% (27 of 27,000); the new version's error rate is under 0.3%, with 95% confidence",
  ],
  [undefined, 300, [10, 3], [90, 27], "passing", "both versions are failing, and the new one is not shown to be worse"],
  [undefined, 300, [10, 10], [90, 90], "passing", "both versions are failing"],
  [undefined, 10, [10, 10], [90, 18], "failed", "both versions are failing, but the new one fails far more often"],
  [
    undefined,
    110,
    [20, 1],
    [180, 0],
    "failed",
    "the new version fails more than 1.5 times as often, with 95% confidence",
  ],
  [undefined, 600, [1000, 14], [9000, 90], "passing", "new 1.4% "],
  [undefined, 60, [0, 0], [90, 0], "no-evidence", "no request to the new version has been counted"],
  [
    undefined,
    4,
    [1, 1],
    [90, 0],
    "no-evidence",
    "new 100% (4 of 4), stable 0% (0 of 360): it is too early to tell why",
  ],
  [undefined, 60, [10, 0.1], [0, 0], "no-evidence", "no request to the stable version was counted"],
  [undefined, 60, [10, 0], [0, 0], "passing", "nothing to compare with"],
  ["first-deploy", 60, [10, 0.1], [0, 0], "passing", "there is no stable version, so there is nothing to compare with"],
  ["first-deploy", 60, [10, 3], [0, 0], "no-evidence", "new 30% (180 of 600); there is no stable version"],
  ["first-deploy", 60, [10, 10], [0, 0], "failed", "it fails most requests"],
  [{ before: { requests: 0, errors: 0 } }, 60, [10, 10], [0, 0], "failed", "it fails most requests"],
  [before, 300, [100, 0.1], [0, 0], "passing", "before the deploy 0.1% (100 of 100,000)"],
  [before, 110, [100, 1], [0, 0], "failed", "more than 1.5 times"],
  [before, 2, [10, 10], [0, 0], "failed", "far more often"],
  [{ before: { requests: 20, errors: 0 } }, 600, [100, 2], [0, 0], "passing", "before the deploy 0% (0 of 20)"],
])("beside %o, %d s of %j and %j is %s", (reference, seconds, candidate, stable, state, detail) => {
  expect(rollout(reference).serve(seconds, candidate, stable)).toMatchObject({
    state,
    detail: expect.stringContaining(detail),
  });
});

test("each step needs requests of its own, and what speaks against the version carries over", () => {
  const { serve, beginStep } = rollout();
  expect(serve(70, [20, 1], [180, 0]).state).toBe("passing");
  beginStep();
  expect(serve(5, [0, 0], [180, 0])).toMatchObject({ state: "no-evidence", new: { requests: 0 } });
  expect(serve(45, [100, 5], [100, 0]).state).toBe("failed");
  beginStep();
  expect(serve(300, [100, 0], [100, 0]).state).toBe("failed");
});

test("an outage that comes with a larger share is not blamed on the new version", () => {
  const { serve, beginStep } = rollout();
  serve(300, [10, 0], [190, 0]);
  beginStep();
  expect(serve(300, [180, 54], [20, 6]).state).toBe("passing");
});

test("a step with all the traffic is compared with what the stable version served before", () => {
  const { serve, beginStep } = rollout();
  serve(60, [20, 0], [180, 0]);
  beginStep();
  expect(serve(15, [200, 200])).toMatchObject({
    state: "failed",
    detail: expect.stringContaining("while it had traffic"),
  });
});

test("several checks share the chance of a false alarm", () => {
  expect([1, 2].map((tests) => rollout(undefined, tests).serve(110, [20, 1], [180, 0]).state)).toEqual([
    "failed",
    "passing",
  ]);
});

test("the plot has each version's recent rates, and gaps where there were no requests", () => {
  const { serve } = rollout();
  serve(5, [10, 1], [10, 0]);
  expect(serve(5, [0, 0], [10, 2]).recent).toEqual({ new: [0.1, null], stable: [0, 0.2] });
});

test("the arithmetic agrees with values worked out by hand", () => {
  const ratio = likelihoodRatio({ requests: 1200, errors: 12 }, { requests: 10_800, errors: 11 }, 9);
  expect(Math.log(ratio)).toBeCloseTo(12 * Math.log(6) + 23 * Math.log(12_600 / 21_600));
  expect(highestPlausibleRate({ requests: 96, errors: 0 })).toBeCloseTo(0.04);
  expect([0, 0.0000123, 0.1, 0.256, 0.9999, 1].map((rate) => formatRate(rate))).toEqual([
    "0%",
    "0.0012%",
    "10%",
    "26%",
    "99%",
    "100%",
  ]);
});
