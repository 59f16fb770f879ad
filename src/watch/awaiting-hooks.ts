// A chart's workload may be unable to start until a post hook has run. This tells when it is stuck, so that the hook may go first.

import { containersIn } from "../health/container.ts";
import type { ProgressTracker } from "../health/deadlines.ts";
import type { Health, RelatedObjects } from "../health/types.ts";
import type { Emit } from "../model/events.ts";
import { isWorkload } from "../model/kinds.ts";
import { type KubeObject, nameOf } from "../model/object.ts";
import { podsOf } from "./starting-backends.ts";

/** What is held against a workload while post hooks are still to run. */
export type HookWait = {
  /** Its crashes, and the lack of something that its pods name, do not count. */
  isExcused: boolean;
  /** Since when a container has run without being ready, and how long its probes are put off. */
  unready?: { since: number; delay: number };
};

/** For how long containers may run without progress before they count as stuck. */
export const STUCK_AFTER = 30_000;

/** Brings up to date since when the workload has had a container that runs and is not ready. */
export function withUnready(wait: HookWait, workload: KubeObject, related: RelatedObjects, now: number): HookWait {
  const unready = podsOf(workload, related)
    .flatMap((pod) => containersIn(pod))
    .filter(({ status }) => status.state?.running && !status.ready);
  const delays = unready.flatMap(({ spec }) => [spec.startupProbe, spec.readinessProbe]);
  const delay = delays.reduce((longest, probe) => Math.max(longest, probe?.initialDelaySeconds ?? 0), 0) * 1000;
  return { ...wait, unready: unready.length > 0 ? { since: wait.unready?.since ?? now, delay } : undefined };
}

export function lacksReference({ stalled, cause }: Health): boolean {
  return stalled === true && cause?.code === "missing-reference";
}

type Watched = {
  stored: KubeObject;
  hookWait?: HookWait;
  health?: Health;
  tracker?: ProgressTracker;
  isCrashing?: boolean;
};

/** When a waiting workload counts as stuck, as things stand. With a `deadline`, half of the time is left for the hooks. */
function stuckFrom({ hookWait, health, tracker, isCrashing }: Watched, grace: number, deadline: number): number {
  if (!hookWait || !health || !tracker) return Infinity;
  if (hookWait.isExcused && isCrashing) return 0;
  if (hookWait.isExcused && lacksReference(health)) return (tracker.stall?.since ?? Infinity) + grace;
  if (!hookWait.unready) return Infinity;
  const since = Math.max(hookWait.unready.since, tracker.progressAt);
  return since + Math.min(STUCK_AFTER + hookWait.unready.delay, (deadline - since) / 2);
}

/** When all the workloads among these count as stuck. One that is still starting may be what the hooks need. */
export function allStuckFrom(waiting: readonly Watched[], grace: number, deadline: number): number {
  const times = waiting.filter(({ stored }) => isWorkload(stored)).map((one) => stuckFrom(one, grace, deadline));
  return times.length > 0 ? Math.max(...times) : Infinity;
}

/** Excuses the stuck workloads while the hooks run, and says so. */
export function yieldToHooks(waiting: readonly Watched[], emit: Emit): void {
  const stuck = waiting.filter(({ hookWait }) => hookWait);
  for (const one of stuck) one.hookWait = { ...one.hookWait, isExcused: true };
  const names = stuck.map(({ stored }) => nameOf(stored)).join(", ");
  emit({ type: "note", message: `the post hooks run now, since these may need them to become ready: ${names}` });
}
