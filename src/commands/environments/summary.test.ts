import { expect, test } from "vitest";
import { summedUp } from "./summary.ts";

const resultOf = (outcome: string, actions: string[] = []) => ({
  outcome,
  resources: actions.map((action) => ({ action })),
  problems: [],
  warnings: [],
});

test.each([
  ["changed nothing", false, ["unchanged"], "refused"],
  ["made a revision", true, ["updated"], "failed"],
  ["only pruned", false, ["unchanged", "pruned"], "failed"],
])("a refusal after an environment that %s", (_, changed, actions, outcome) => {
  const environments = [{ changed, result: resultOf("succeeded", actions) }, { result: resultOf("refused") }] as never;
  expect(summedUp({ environments }, { writes: true, isInterrupted: false }).outcome).toBe(outcome);
});
