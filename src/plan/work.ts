// Builds the work that changes call for, and gives steps their deadlines.

import { isJudged } from "./changes.ts";
import type { Dependency, StagedWork, Step } from "./steps.ts";
import { type Change, keysOf } from "./types.ts";

/** Writes these, after deleting what they cannot stand beside. */
export function writeWork(stage: string, changes: readonly Change[]): StagedWork[] {
  const writes = changes.filter(({ write }) => write);
  const predecessors = [...new Set(writes.flatMap((change) => change.predecessors ?? []))];
  return [
    ...(predecessors.length > 0 ? [{ type: "delete" as const, keys: predecessors }] : []),
    ...(writes.length > 0 ? [{ type: "apply" as const, stage, keys: keysOf(writes) }] : []),
  ];
}

export function dependencyWork(
  stage: string,
  dependents: readonly Change[],
  dependencies: Dependency[] = [],
): StagedWork[] {
  return dependencies.length > 0 ? [{ type: "await-dependencies", stage, keys: keysOf(dependents), dependencies }] : [];
}

export function awaitWork(changes: readonly Change[]): StagedWork[] {
  const judged = changes.filter(isJudged);
  return judged.length > 0 ? [{ type: "await", keys: keysOf(judged) }] : [];
}

/**
 * Gives each step that waits for a verdict its deadline. The time of the `observe` steps that lead to it is added,
 * because a wait that the user asked for does not count against the timeout.
 */
export function withStepDeadlines(steps: readonly Step[], timeout: number | undefined): Step[] {
  if (timeout === undefined) return [...steps];
  const observed = new Map<string, number>();
  return steps.map((step) => {
    const before = Math.max(0, ...step.after.map((id) => observed.get(id) ?? 0));
    const total = before + (step.type === "observe" ? step.for : 0);
    observed.set(step.id, total);
    return ["await", "await-tasks", "await-dependencies", "observe", "replace-pods", "scale"].includes(step.type)
      ? { ...step, deadline: timeout + total }
      : step;
  });
}
