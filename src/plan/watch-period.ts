// The watch period: how long a workload is still judged after it is ready, and before anything is pruned.

import { isRolling } from "../model/kinds.ts";
import { numberAt } from "../util/data.ts";
import { isJudged } from "./changes.ts";
import { rollsPods } from "./rolls.ts";
import type { ApplyPolicy, Change } from "./types.ts";

/** The watch period of a workload that has checks, and nothing else that would give them time to run. */
const FOR_CHECKS = { http: 5000, queries: 60_000 };

/** Whether the deploy gives it pods that have not been through a deploy that passed. */
export function hasNewPods(change: Change): boolean {
  const { object, deferred, wasOnTrial, toApply, live, dryRunResult = toApply } = change;
  if (!isRolling(object) || !isJudged(change) || numberAt(dryRunResult, "spec", "replicas") === 0) return false;
  return wasOnTrial === true || !live || deferred === true || rollsPods(change);
}

/** How long a workload is watched, or 0. `isDrained` says that a drain already gives its checks time. */
export function watchPeriodOf(change: Change, { judgesTraffic }: ApplyPolicy, isDrained: boolean): number {
  const { settings, checks } = change;
  if (judgesTraffic === false || !hasNewPods(change)) return 0;
  if (settings.observe !== undefined || !checks || isDrained) return settings.observe ?? 0;
  // A first deploy has had no traffic to wait for.
  if (checks.before && checks.list.some((check) => !("http" in check))) return FOR_CHECKS.queries;
  return checks.list.some((check) => "http" in check) ? FOR_CHECKS.http : 0;
}
