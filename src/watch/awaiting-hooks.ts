// A chart's workload may be unable to start until a post hook has run. This tells when it is stuck, so that the hook may go first.

import { progressDeadlineOf } from "../health/assess.ts";
import { containersIn, crashCountOf, type PodContainer } from "../health/container.ts";
import type { ProgressTracker } from "../health/deadlines.ts";
import type { Health } from "../health/types.ts";
import type { ObjectSettings } from "../model/annotations.ts";
import type { Emit } from "../model/events.ts";
import { isWorkload, type Pod } from "../model/kinds.ts";
import { type KubeObject, nameOf } from "../model/object.ts";

/** What is known of a workload's new pods while post hooks are still to run. */
export type HookWait = {
  /** Its crashes, and the lack of something that its pods name, do not count. */
  isExcused: boolean;
  isCrashing?: boolean;
  /** It fails in a way that no hook can mend. */
  isBroken?: boolean;
  /** Since when a container has run without being ready, and how long its probes give it to start. */
  unready?: { since: number; delay: number };
};

/** For how long containers may run without progress before they count as stuck. */
export const STUCK_AFTER = 30_000;

/** Whether the container lacks its image, its command or enough memory. */
function isBeyondHooks({ status: { ready, state, lastState } }: PodContainer): boolean {
  const { reason = "", exitCode } = state?.terminated ?? lastState?.terminated ?? {};
  const cannotRun = /^(OOMKilled|StartError|ContainerCannotRun)$/.test(reason) || exitCode === 126 || exitCode === 127;
  return !ready && (cannotRun || /Image|Registry|Signature/.test(state?.waiting?.reason ?? ""));
}

function secondsToStart({ spec: { startupProbe, readinessProbe }, status }: PodContainer): number {
  if (!startupProbe || status.started) return readinessProbe?.initialDelaySeconds ?? 0;
  const { initialDelaySeconds = 0, periodSeconds = 10, failureThreshold = 3 } = startupProbe;
  return initialDelaySeconds + periodSeconds * failureThreshold;
}

/** Brings the wait up to date. Only the new version's pods are given, since the old one's troubles say nothing of it. */
export function withNewPods(wait: HookWait, pods: readonly Pod[], now: number): HookWait {
  const containers = pods.filter(({ metadata }) => !metadata.deletionTimestamp).flatMap((pod) => containersIn(pod));
  const unready = containers.filter(({ status }) => status.state?.running && !status.ready);
  const delay = unready.reduce(
    (longest, one) => Math.max(longest, secondsToStart(one) * 1000),
    wait.unready?.delay ?? 0,
  );
  return {
    isExcused: wait.isExcused,
    isCrashing: containers.some((one) => !one.status.ready && crashCountOf(one) > 0),
    isBroken: containers.some(isBeyondHooks),
    unready: unready.length > 0 ? { since: wait.unready?.since ?? now, delay } : undefined,
  };
}

export function isExcused(wait: HookWait | undefined): boolean {
  return wait?.isExcused === true && !wait.isBroken;
}

export function lacksReference({ stalled, cause }: Health): boolean {
  return stalled === true && cause?.code === "missing-reference";
}

type Watched = {
  stored: KubeObject;
  settings: ObjectSettings;
  hookWait?: HookWait;
  hasYielded?: boolean;
  health?: Health;
  tracker?: ProgressTracker;
};

/** When a waiting workload counts as stuck, as things stand. That is at the latest halfway to its first deadline. */
function stuckFrom({ stored, settings, hookWait, health, tracker }: Watched, grace: number, deadline: number): number {
  if (!hookWait || hookWait.isBroken || !health || !tracker) return Infinity;
  if (hookWait.isCrashing) return hookWait.isExcused ? 0 : Infinity;
  if (health.stalled)
    return hookWait.isExcused && lacksReference(health) ? (tracker.stall?.since ?? Infinity) + grace : Infinity;
  if (!hookWait.unready) return Infinity;
  const since = Math.max(hookWait.unready.since, tracker.progressAt);
  const own =
    settings.timeout === undefined
      ? tracker.progressAt + progressDeadlineOf(stored)
      : tracker.startedAt + settings.timeout;
  // A hook that no install runs is seldom needed to start, and may remove what the old version uses.
  const stuckAfter = hookWait.isExcused ? STUCK_AFTER + hookWait.unready.delay : Infinity;
  return since + Math.min(stuckAfter, (Math.min(deadline, own) - since) / 2);
}

/** When all the workloads among these count as stuck. One that is still starting may be what the hooks need. */
export function allStuckFrom(waiting: readonly Watched[], grace: number, deadline: number): number {
  const times = waiting.filter(({ stored }) => isWorkload(stored)).map((one) => stuckFrom(one, grace, deadline));
  return times.length > 0 ? Math.max(...times) : Infinity;
}

/** Excuses the stuck workloads while the hooks run, and says so. */
export function yieldToHooks(waiting: readonly Watched[], emit: Emit): void {
  const stuck = waiting.filter(({ hookWait }) => hookWait);
  for (const one of stuck) Object.assign(one, { hookWait: { ...one.hookWait, isExcused: true }, hasYielded: true });
  const names = stuck.map(({ stored }) => nameOf(stored)).join(", ");
  emit({ type: "note", message: `the post hooks run now, since these may need them to become ready: ${names}` });
}
