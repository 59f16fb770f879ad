// Sums up the environments' results as the command's own.
import type { EnvironmentResult, EnvironmentsResult } from "../../model/environments.ts";
import type { Problem } from "../../model/problem.ts";
import type { Outcome, Result } from "../../model/result.ts";
import { outcomeAmong } from "../../plan/waves.ts";
import type { Endings } from "./group.ts";

function resultsIn({ result, takenBack }: EnvironmentResult): Result[] {
  return [result, takenBack].filter((one) => one !== undefined);
}

/** A deploy that makes no revision may still prune what `--no-prune` had kept. */
function hasWritten({ result, changed = true }: EnvironmentResult): boolean {
  if (result?.outcome !== "succeeded") return result?.freeze !== undefined;
  return changed || result.resources.some(({ action }) => action === "pruned");
}

export function summedUp<R extends Result>(
  { environments, problems: own = [], ...rest }: Endings<R>,
  { writes, isInterrupted }: { writes: boolean; isInterrupted: boolean },
): EnvironmentsResult<R> {
  const gathered = (field: "problems" | "warnings"): Problem[] =>
    environments.flatMap((ending) =>
      resultsIn(ending).flatMap((result) => result[field].map((one) => ({ ...one, environment: ending.environment }))),
    );
  const wasCutShort = isInterrupted && environments.some(({ state }) => state === "not-started");
  const outcomes: Outcome[] = [
    ...environments.flatMap(resultsIn).map(({ outcome }) => outcome),
    ...own.map(({ code }) => (code === "no-evidence" ? "failed" : "refused") as Outcome),
    ...(wasCutShort ? (["interrupted"] as const) : []),
  ];
  return {
    outcome: outcomeAmong(outcomes, writes && environments.some(hasWritten)),
    resources: [],
    problems: [...own, ...gathered("problems")],
    warnings: gathered("warnings"),
    ...(environments.some(({ state, takenBack }) => state === "held" && !takenBack) && { held: true }),
    ...rest,
    environments,
  };
}
