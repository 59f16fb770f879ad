// What a container's last run says: why it ended, and whether the present one has done any better.
import type { ContainerStateTerminated, Probe } from "kubernetes-types/core/v1.js";
import type { ClusterEvent, Pod } from "../model/kinds.ts";
import { containersIn, type PodContainer, terminationHint, terminationText } from "./container.ts";
import type { Cause } from "./types.ts";

/** How long a crash counts as recent. The kubelet resets its back-off after the same time. */
export const RECENT = 600_000;

/** The exit codes of a program that was told to stop: a clean exit, SIGKILL and SIGTERM. */
const STOPPED = [0, 137, 143];

/** How long a run lasted, in milliseconds. One that could not be started has the epoch for its start, and gives 0. */
export function lengthOf(run: ContainerStateTerminated | undefined): number {
  const startedAt = Date.parse(run?.startedAt ?? "");
  return startedAt > 0 ? Date.parse(run?.finishedAt ?? "") - startedAt || 0 : 0;
}

/** The probe or hook for which the kubelet stopped this run. The exit code alone would blame the program. */
function killerOf(
  { spec }: PodContainer,
  run: ContainerStateTerminated,
  events: readonly ClusterEvent[],
): { name: string; hint: string } | undefined {
  if (!STOPPED.includes(run.exitCode) || run.reason === "OOMKilled") return undefined;
  // Events arrive later than status. So for a run that a signal ended, those of earlier runs are evidence too.
  const since = run.exitCode === 0 ? (run.startedAt ?? "") : "";
  const own = events.filter(
    ({ involvedObject, lastTimestamp }) =>
      involvedObject?.fieldPath?.endsWith(`{${spec.name}}`) && (lastTimestamp ?? "") >= since,
  );
  if (own.some(({ reason }) => reason === "FailedPostStartHook"))
    return { name: "postStart hook", hint: "Check that the hook's command or request succeeds in this image." };

  const gaveUp = (probe: Probe | undefined, prefix: string): boolean => {
    if (!probe) return false;
    const { failureThreshold = 3, periodSeconds = 10 } = probe;
    const failures = own.filter(({ message }) => message?.startsWith(prefix));
    return (
      failures.reduce((sum, { count = 1 }) => sum + count, 0) >= failureThreshold &&
      lengthOf(run) >= (failureThreshold - 1) * periodSeconds * 1000
    );
  };
  if (gaveUp(spec.livenessProbe, "Liveness probe failed")) {
    const hint = "Check that this version answers the probe. If it is only slow to start, give it a startupProbe.";
    return { name: "liveness probe", hint };
  }
  const hint = "Check that this version answers the probe. If it is only slow to start, raise failureThreshold.";
  return gaveUp(spec.startupProbe, "Startup probe failed") ? { name: "startup probe", hint } : undefined;
}

export function endCause(
  pod: Pod,
  container: PodContainer,
  code: Cause["code"],
  events: readonly ClusterEvent[] = [],
): Cause {
  const { spec, status } = container;
  const end = status.state?.terminated ?? status.lastState?.terminated;
  const killer = end && killerOf(container, end, events);
  const ending = killer ? `was killed because its ${killer.name} failed` : end && terminationText(end);
  return {
    code,
    message: `container ${spec.name} ${ending ?? "was restarted"}`,
    hint: killer?.hint ?? (end && terminationHint(end)),
    pod,
    container: spec.name,
    previous: status.state?.terminated === undefined,
  };
}

/** The first container that ended badly, for a task's pod. */
export function failedRunOf(pod: Pod, containers = containersIn(pod)): Cause | undefined {
  const culprit = containers.find(
    ({ status, mayFinish }) =>
      mayFinish && ((status.state?.terminated ?? status.lastState?.terminated)?.exitCode ?? 0) !== 0,
  );
  return culprit && endCause(pod, culprit, "task-failed");
}

/**
 * How long a restarted container must run to show that it has recovered: twice as long as the run that ended. Until
 * then it may only be between two crashes. An end after a long run, as at a node's reboot, asks for nothing.
 */
export function recoveryTimeOf({ status }: PodContainer): number {
  const length = lengthOf(status.lastState?.terminated);
  return length < RECENT ? 2 * length : 0;
}
