// The step in which new versions are judged with all of their traffic: the drain and the watch period.

import type { StagedWork } from "../plan/steps.ts";
import type { Strategy } from "../plan/strategy.ts";
import { type ApplyPolicy, type Change, keysOf } from "../plan/types.ts";
import { watchPeriodOf } from "../plan/watch-period.ts";
import { drainOf } from "./versions/steps.ts";
import type { TrafficSwitch } from "./versions/switches.ts";
import type { Canary } from "./canary/canaries.ts";
import { evidenceWaitFor, plannedChecks } from "./planned-checks.ts";

/** The drain and the watch periods of `changes`. They are one step, so that a failure in either finds the old versions running. */
export function observeWork(
  switches: readonly TrafficSwitch[],
  canaries: readonly Canary[],
  changes: readonly Change[],
  policy: ApplyPolicy,
): StagedWork[] {
  const drain = drainOf(switches);
  const drained = switches.filter(({ from }) => from).map(({ to }) => to);
  const periodOf = (change: Change): number => watchPeriodOf(change, policy, drained.includes(change));
  const watched = changes.filter((change) => periodOf(change) > 0);
  if (drain === undefined && watched.length === 0) return [];

  const judged = [...new Set([...drained, ...watched])];
  const canaryOf = (change: Change): Canary | undefined => canaries.find(({ to }) => to === change);
  const checks = judged.flatMap((change) =>
    plannedChecks(change, {
      service: canaryOf(change)?.backends[0]?.canary,
      isAsked: change.settings.observe !== undefined,
    }),
  );
  const duration = Math.max(drain ?? 0, ...watched.map(periodOf));
  // A canary's steps have given their evidence, and a drain is too short to be asked for more.
  const hasTakenSteps = (canary: Canary | undefined): boolean =>
    canary !== undefined &&
    (policy.promoting === "full" ? (canary.mark?.share ?? 0) > 0 : canary.steps.some((step) => step !== "hold"));
  const isProven = judged.every(
    (change) => !change.checks || (hasTakenSteps(canaryOf(change)) && !watched.includes(change)),
  );
  return [
    {
      type: "observe",
      stage: watched.length > 0 ? "observe" : "drain",
      keys: keysOf(judged),
      for: duration,
      checks,
      evidence: isProven ? "optional" : "wanted",
      evidenceWait: isProven ? 0 : evidenceWaitFor(checks, duration),
    },
  ];
}

/** The watch period alone, for the commands that keep no versions side by side. */
export const watchPeriod: Strategy = {
  work: ({ changes }, policy) => ({ afterTasks: observeWork([], [], changes, policy) }),
};
