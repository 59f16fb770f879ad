import { type ClusterEvent, isKind, isTask, type Pod } from "../model/kinds.ts";
import { itemsAt, textAt } from "../util/data.ts";
import { formatDuration } from "../util/duration.ts";
import { conditionOf, failed, holds } from "./conditions.ts";
import {
  containersIn,
  terminationText,
  endsOf,
  terminationHint,
  missingCause,
  missingIn,
  type PodContainer,
  startTrouble,
  type Trouble,
} from "./container.ts";
import type { Cause, Context, Health } from "./types.ts";

/** How one pod is doing. `settledAt` is when a ready pod's containers will have stayed up for long enough. */
export type PodAssessment = { ready: boolean; settledAt: number; trouble?: Trouble; restarted?: Cause };

/**
 * Whether the pod is terminating or has ended. One that was deleted, evicted or preempted says nothing about the
 * rollout.
 */
export function isLeaving(pod: Pod): boolean {
  return (
    pod.metadata.deletionTimestamp !== undefined || pod.status?.phase === "Failed" || pod.status?.phase === "Succeeded"
  );
}

export function isReady(pod: Pod): boolean {
  return holds(pod, "Ready") !== undefined;
}

function endCause(pod: Pod, { spec, status }: PodContainer, code: Cause["code"]): Cause {
  const end = status.state?.terminated ?? status.lastState?.terminated;
  return {
    code,
    message: `container ${spec.name} ${end ? terminationText(end) : "was restarted"}`,
    hint: end && terminationHint(end),
    pod,
    container: spec.name,
    previous: status.state?.terminated === undefined,
  };
}

/** The first container that ended badly, for a task's pod. */
export function failedRunOf(pod: Pod): Cause | undefined {
  const culprit = containersIn(pod).find(
    ({ status, mayFinish }) =>
      mayFinish && ((status.state?.terminated ?? status.lastState?.terminated)?.exitCode ?? 0) !== 0,
  );
  return culprit && endCause(pod, culprit, "task-failed");
}

function mountTrouble(pod: Pod, message: string): Trouble {
  const [, volumeName, key] =
    /volume "([^"]+)".*references non-existent (?:config|secret) key: (\S+)/.exec(message) ?? [];
  const volume = itemsAt(pod, "spec", "volumes").find(({ name }) => name === volumeName);
  const holder = [volume, ...itemsAt(volume, "projected", "sources")]
    .flatMap((source) => [
      { kind: "ConfigMap" as const, source: source?.configMap },
      { kind: "Secret" as const, source: source?.secret },
    ])
    .find(({ source }) => itemsAt(source, "items").some((item) => item.key === key));
  const name = textAt(holder?.source, "name") ?? textAt(holder?.source, "secretName");
  const missing = holder && name ? missingCause({ kind: holder.kind, name, key }) : missingIn(message);
  return missing
    ? { severity: "blocked", cause: missing }
    : { severity: "slow", cause: { code: "mount-failing", message } };
}

/** What holds up a pod that has no container to blame. */
function podTrouble(
  pod: Pod,
  containers: readonly PodContainer[],
  events: readonly ClusterEvent[],
): Trouble | undefined {
  const scheduled = conditionOf(pod, "PodScheduled");
  if (scheduled?.status === "False") {
    const missing = missingIn(scheduled.message);
    if (missing) return { severity: "blocked", cause: missing };
    const message = `no node can take the pod: ${scheduled.message.replace(/\.? (no new claims|preemption:).*/s, "")}`;
    const hint = "Compare the pod's requests, selectors and tolerations with the nodes.";
    return { severity: "slow", cause: { code: "unschedulable", message, hint } };
  }
  const latest = (...reasons: string[]): string | undefined =>
    events.findLast(({ reason = "" }) => reasons.includes(reason))?.message;
  const hasSandbox = holds(pod, "PodReadyToStartContainers") ?? containers.find(({ status }) => status.containerID);
  if (!hasSandbox) {
    const mount = latest("FailedMount", "FailedAttachVolume");
    if (mount) return mountTrouble(pod, mount);
    const sandbox = latest("FailedCreatePodSandBox");
    return sandbox ? { severity: "slow", cause: { code: "container-not-created", message: sandbox } } : undefined;
  }
  const probe = latest("Unhealthy");
  const unready = containers.find(({ status }) => status.state?.running && !status.ready);
  if (!probe || !unready) return undefined;
  const hint = "Check that the probe's path, port or command is one that this version answers.";
  return {
    severity: "slow",
    cause: { code: "probe-failing", message: probe.trim(), hint, container: unready.spec.name },
  };
}

export const TROUBLE_SEVERITIES = ["doomed", "blocked", "slow"] as const;

export function worstOf(troubles: readonly (Trouble | undefined)[]): Trouble | undefined {
  for (const severity of TROUBLE_SEVERITIES) {
    const found = troubles.find((trouble) => trouble?.severity === severity);
    if (found) return found;
  }
  return undefined;
}

/** The ID of the old container that must stop, for a bare Pod that our write gave a new image. */
function replacedRunOf({ spec }: PodContainer, { before }: Context): string | undefined {
  const earlier =
    before && isKind(before, "Pod") ? containersIn(before).find((other) => other.spec.name === spec.name) : undefined;
  return earlier?.status.state?.running && earlier.spec.image !== spec.image ? earlier.status.containerID : undefined;
}

/**
 * Judges one pod. `maxRestarts` is Infinity where something else, such as a Job's backoff limit, decides when to give
 * up.
 */
export function assessPod(
  pod: Pod,
  context: Context,
  maxRestarts = context.policy.maxRestarts,
  hasMinReady = false,
): PodAssessment {
  const { policy, surroundings } = context;
  const containers = containersIn(pod);
  const isUp = (container: PodContainer): boolean =>
    container.mayFinish ||
    (container.status.state?.running !== undefined &&
      (replacedRunOf(container, context) ?? null) !== container.status.containerID);
  const ready = isReady(pod) && containers.every(isUp);
  const events = ready ? [] : (surroundings?.eventsOf(pod) ?? []);
  const troubles: (Trouble | undefined)[] = [];
  let restarted: Cause | undefined;
  let settledAt = 0;

  for (const container of containers) {
    const { name, readinessProbe } = container.spec;
    const history = surroundings?.historyOf(pod, name);
    // With no history, a ready container's restarts are not counted. It may have crashed weeks ago.
    const endsBefore = history?.endsBefore ?? (container.status.ready ? Infinity : 0);
    const ends = endsOf(container) - endsBefore - (replacedRunOf(container, context) ? 1 : 0);
    if (ends > maxRestarts) {
      const cause = endCause(pod, container, "crash-loop");
      troubles.push({
        severity: "doomed",
        cause: { ...cause, message: `${cause.message}${ends > 1 ? ", and keeps failing" : ""}` },
      });
    } else if (ends > 0) restarted = endCause(pod, container, "container-restarted");

    const start = startTrouble(container, () => events.map(({ message = "" }) => message));
    if (start) troubles.push({ ...start, cause: { ...start.cause, container: name } });
    if (history && !container.mayFinish && (policy.settleAll || (!readinessProbe && !hasMinReady))) {
      settledAt = Math.max(settledAt, history.upSince + policy.settle);
    }
  }
  if (!ready) {
    if (restarted && containers.some(({ status }) => status.name === restarted.container && !status.state?.running)) {
      troubles.push({ severity: "slow", cause: restarted });
    }
    troubles.push(podTrouble(pod, containers, events));
  }
  const worst = worstOf(troubles);
  const trouble = worst && { ...worst, cause: { ...worst.cause, pod } };
  return { ready: ready && trouble?.severity !== "doomed", settledAt, trouble, restarted };
}

export function healthFromTrouble({ severity, cause }: Trouble): Health {
  return severity === "doomed"
    ? failed(cause)
    : { state: "waiting", detail: cause.message, cause, stalled: severity === "blocked" };
}

export function settlingDetail({ policy }: Context): string {
  return `checking that it stays up for ${formatDuration(policy.settle)}`;
}

/** The health of a bare Pod, which is either a task or one that should keep running. */
export function podHealth(pod: Pod, context: Context): Health {
  const { phase, reason, message } = pod.status ?? {};
  if (phase === "Succeeded" && isTask(pod)) return { state: "ready", detail: "completed" };
  if (phase === "Failed" || phase === "Succeeded") {
    const stopped: Cause = {
      code: "task-failed",
      message: [reason ?? (isTask(pod) ? "failed" : "it has stopped, and should keep running"), message]
        .filter(Boolean)
        .join(": "),
      pod,
    };
    const run = failedRunOf(pod);
    return failed(reason ? { ...run, ...stopped } : (run ?? stopped));
  }
  const { ready, settledAt, trouble, restarted } = assessPod(pod, context);
  const warnings = restarted ? [restarted] : [];
  if (trouble) return { ...healthFromTrouble(trouble), warnings };
  if (!ready || (pod.spec?.restartPolicy ?? "Always") !== "Always") {
    return { state: "waiting", detail: phase === "Running" ? "running" : "starting", warnings };
  }
  if (settledAt > context.now)
    return { state: "waiting", detail: settlingDetail(context), recheckAt: settledAt, warnings };
  return { state: "ready", detail: "running", warnings };
}
