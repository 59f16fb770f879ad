import { describe, expect, test } from "vitest";
import { createAnswerRule } from "./answers.ts";
import { createBoundRule } from "./bound.ts";
import { describeForecast, lowestRateCaught } from "./forecast.ts";
import { shareFailed, simulateMany } from "../../test/support/simulation.ts";

describe("a number against its bounds", () => {
  /** Each value is held for that many seconds. */
  function judged(held: readonly (readonly [value: number, seconds: number])[], stable?: number) {
    const rule = createBoundRule({ min: 0, max: 1 });
    held
      .flatMap(([value, seconds]) => Array<number>(seconds).fill(value))
      .forEach((value, i) => rule.record(i * 1000, value, stable));
    return rule;
  }

  test.each([
    ["on its bound", [[1, 5]], "passing"],
    [
      "outside for one scrape of a minute",
      [
        [0.5, 5],
        [9, 60],
        [0.5, 1],
      ],
      "passing",
    ],
    [
      "outside for now",
      [
        [0.5, 5],
        [9, 5],
      ],
      "no-evidence",
    ],
    [
      "outside for three quick scrapes",
      [
        [2, 1],
        [3, 1],
        [4, 1],
        [0.5, 1],
      ],
      "passing",
    ],
    [
      "outside for three scrapes and 15 s",
      [
        [2, 15],
        [3, 15],
        [4, 1],
        [0.5, 1],
      ],
      "failed",
    ],
    ["stuck below", [[-1, 66]], "failed"],
    [
      "outside more often than not",
      [
        [2, 40],
        [0.5, 10],
        [2, 40],
      ],
      "failed",
    ],
    ["never read", [], "no-evidence"],
  ] as const)("%s", (_, held, state) => expect(judged(held).judgement().state).toBe(state));

  test("says when both versions are outside, and needs a value in each step", () => {
    expect(judged([[2, 66]], 3).judgement().detail).toBe(
      "new 2, stable 3 (both versions are outside the bound); it must be at least 0 and at most 1, and was not for 1m5s",
    );
    const rule = judged([[0.5, 5]]);
    rule.beginStep();
    expect(rule.judgement().state).toBe("no-evidence");
  });
});

describe("the answers of a pod", () => {
  /** `.` is 200, `r` a redirect, `x` 500, and `?` an error of the API server. */
  function judged(answers: string, expected?: number) {
    const rule = createAnswerRule("GET /", expected);
    const statuses: Record<string, number> = { ".": 200, r: 302, x: 500 };
    for (const mark of answers.split("")) {
      const status = statuses[mark];
      rule.record(
        ["a", "b"],
        [{ pod: "a", status: expected ?? 200 }, status ? { pod: "b", status } : { pod: "b", unanswered: "down" }],
      );
    }
    return rule;
  }

  test.each([
    ["", "no-evidence"],
    [".r", "passing"],
    ["..x", "no-evidence"],
    ["xxxx...", "passing"],
    ["xxxxx.....", "failed"],
    ["x.x.x.x.x", "failed"],
    ["x...".repeat(20), "passing"],
    ["??????????", "no-evidence"],
    ["..??", "passing"],
    ["..???", "no-evidence"],
  ])("%j is %s", (answers, state) => expect(judged(answers).judgement().state).toBe(state));

  test("an expected status is the only right one, and each step needs answers of its own", () => {
    expect(judged(".....", 204).judgement().detail).toBe(
      "Pod/b answered GET / with 200, not 204, in 5 of its last 5 answers",
    );
    const rule = judged("...");
    expect(rule.judgement()).toMatchObject({ detail: "6 of 6 answers to GET / were right, from 2 pods" });
    rule.beginStep();
    expect(rule.judgement()).toMatchObject({ state: "no-evidence", new: { requests: 0 } });
  });
});

describe("the forecast", () => {
  const traffic = (rate: number) => ({
    requests: rate * 600,
    errors: rate * 0.6,
    duration: 600_000,
    scrapeInterval: 15_000,
  });
  const step = (share: number, minutes: number) => ({ share, duration: minutes * 60_000 });

  test.each([
    [
      200,
      [step(0.1, 2), step(0.5, 2)],
      /^Today's traffic is 200 requests a second, of which 0.1% fail, so the new version will get about 14,000\. That catches an error rate of \S+% or more/,
    ],
    [200, [step(1, 1)], /only a gross failure/],
    [0.2, [step(0.1, 2)], /about 2\. That is too few/],
    [0, [step(1, 5)], /^No requests were counted/],
  ])("at %d requests a second for %j", (rate, steps, text) =>
    expect(describeForecast(traffic(rate), steps)).toMatch(text),
  );

  test.each([200, 20])("promises a rate that is then caught, at %d requests a second", (rate) => {
    const candidate = lowestRateCaught(traffic(rate), [step(0.1, 5)]);
    expect(shareFailed(simulateMany({ rate, base: 0.001, candidate, duration: 300 }, 50))).toBeGreaterThanOrEqual(0.85);
  });
});
