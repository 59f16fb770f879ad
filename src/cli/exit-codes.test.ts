import { expect, test } from "vitest";
import { exitCodeOf, rollbackExitCode } from "./exit-codes.ts";

const result = (outcome, rollback?) => ({
  outcome,
  resources: [],
  problems: [],
  warnings: [],
  rollback: rollback && { outcome: rollback, toRevision: 1, resources: [], problems: [] },
});

test.each([
  ["succeeded", undefined, 0],
  ["failed", undefined, 1],
  ["failed", "succeeded", 1],
  ["refused", undefined, 2],
  ["failed", "failed", 3],
  ["failed", "timed-out", 3],
  ["failed", "refused", 3],
  ["timed-out", "failed", 3],
  ["timed-out", undefined, 70],
  ["timed-out", "succeeded", 70],
  ["unknown", undefined, 75],
  ["failed", "unknown", 75],
  ["interrupted", undefined, 143],
  ["failed", "interrupted", 143],
])("%s with a rollback that is %s exits %i", (outcome, rollback, code) => {
  expect(exitCodeOf(result(outcome, rollback), "SIGTERM")).toBe(code);
});

test("SIGINT exits 130", () => {
  expect(exitCodeOf(result("interrupted"), "SIGINT")).toBe(130);
});

test.each([
  ["succeeded", 0],
  ["refused", 2],
  ["failed", 3],
  ["timed-out", 3],
  ["unknown", 75],
])("a rollback command that is %s exits %i", (outcome, code) => {
  expect(rollbackExitCode(result(outcome), exitCodeOf(result(outcome)))).toBe(code);
});
