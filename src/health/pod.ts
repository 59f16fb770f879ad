import { type ClusterEvent, isKind, isTask, type Pod } from "../model/kinds.ts";
import { itemsAt, textAt } from "../util/data.ts";
import { formatDuration } from "../util/duration.ts";
import { conditionOf, failed, holds } from "./conditions.ts";
import {
  containersIn,
  creationTrouble,
  crashCountOf,
  missingCause,
  missingIn,
  type PodContainer,
  type Trouble,
} from "./container.ts";
import { endCause, failedRunOf, recoveryTimeOf } from "./crashes.ts";
import { failedPodCause, hasFailedWhole } from "./failed-pods.ts";
import { imageTrouble } from "./image-pull.ts";
import { heldPodOf, heldTaskHealth } from "./injected.ts";
import type { Cause, HealthContext, Health } from "./types.ts";

/** How one pod is doing. */
export type PodAssessment = {
  ready: boolean;
  /** When a ready pod's containers will have stayed up for long enough, and how long that is. */
  settledAt: number;
  settle: number;
  trouble?: Trouble;
  restarted?: Cause;
  /** Why a pod that is ready may only be between two crashes. */
  unstable?: Cause;
};

/** The longest that a restarted container is watched for its recovery, unless `--settle` is longer. */
const LONGEST_RECOVERY = 60_000;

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
  const gates = pod.spec?.schedulingGates?.map(({ name }) => name) ?? [];
  if (gates.length > 0) {
    const message = `the scheduling gate ${gates.join(", ")} holds the pod`;
    const hint = "The controller that owns the gate must remove it. Check that it runs, and what it is waiting for.";
    return { severity: "slow", cause: { code: "scheduling-gated", message, hint } };
  }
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
function replacedRunOf({ spec }: PodContainer, { before }: HealthContext): string | undefined {
  const earlier =
    before && isKind(before, "Pod") ? containersIn(before).find((other) => other.spec.name === spec.name) : undefined;
  return earlier?.status.state?.running && earlier.spec.image !== spec.image ? earlier.status.containerID : undefined;
}

/**
 * Judges one pod. `maxRestarts` is Infinity where something else, such as a Job's backoff limit, decides when to give
 * up.
 */
export function assessPod(pod: Pod, context: HealthContext, maxRestarts = context.policy.maxRestarts): PodAssessment {
  const { now, policy, related, before } = context;
  const containers = containersIn(pod);
  const isUp = (container: PodContainer): boolean =>
    container.mayFinish ||
    (container.status.state?.running !== undefined &&
      (replacedRunOf(container, context) ?? null) !== container.status.containerID);
  const ready = isReady(pod) && containers.every(isUp);
  const hasRestarted = containers.some(({ status }) => status.restartCount > 0);
  const events = ready && !hasRestarted ? [] : (related?.eventsOf(pod) ?? []);
  const troubles: (Trouble | undefined)[] = [];
  let restarted: Cause | undefined;
  let unstable: Cause | undefined;
  let settling = { settledAt: 0, settle: policy.settle };

  for (const container of containers) {
    const { name } = container.spec;
    const history = related?.historyOf(pod, name);
    // With no history, a ready container's restarts are not counted. It may have crashed weeks ago.
    const crashesBefore = history?.crashesBefore ?? (container.status.ready ? Infinity : 0);
    const ends = crashCountOf(container) - crashesBefore - (replacedRunOf(container, context) ? 1 : 0);
    if (ends > maxRestarts) {
      const cause = endCause(pod, container, "crash-loop", events);
      troubles.push({
        severity: "doomed",
        cause: { ...cause, message: `${cause.message}${ends > 1 ? ", and keeps failing" : ""}` },
      });
    } else if (ends > 0) restarted = endCause(pod, container, "container-restarted", events);

    const start = imageTrouble(pod, container, events) ?? creationTrouble(container);
    if (start) troubles.push({ ...start, cause: { ...start.cause, container: name } });
    if (!history || container.mayFinish) continue;

    // A run that we stopped ourselves, to change a bare Pod's image, was no crash.
    const recovery = replacedRunOf(container, context) ? 0 : recoveryTimeOf(container);
    // Crashes from before our write are not waited out, since that write did not cause them.
    const awaitsRecovery = policy.settle > 0 && (ends > 0 || !before);
    const settle = Math.max(policy.settle, awaitsRecovery ? Math.min(recovery, LONGEST_RECOVERY) : 0);
    if (history.upSince + settle > settling.settledAt) settling = { settledAt: history.upSince + settle, settle };
    if (ready && container.status.restartCount > 1 && now < history.upSince + recovery) {
      const cause = endCause(pod, container, "recent-restart", events);
      const count = `${container.status.restartCount} restarts in all`;
      unstable = { ...cause, message: `${cause.message}, and may only be between two crashes (${count})` };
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
  return { ready: ready && trouble?.severity !== "doomed", ...settling, trouble, restarted, unstable };
}

export function healthFromTrouble({ severity, cause }: Trouble): Health {
  return severity === "doomed"
    ? failed(cause)
    : { state: "waiting", detail: cause.message, cause, stalled: severity === "blocked" };
}

export function settlingDetail({ settle }: PodAssessment): string {
  return `checking that it stays up for ${formatDuration(settle)}`;
}

/** Turns a pass into an unverified one if a pod may only be between two crashes. */
export function unlessUnstable(health: Health, pods: readonly PodAssessment[]): Health {
  const cause = pods.find(({ unstable }) => unstable)?.unstable;
  if (!cause) return health;
  return { ...health, state: "unverified", detail: `${health.detail}; ${cause.message}`, cause, warnings: [] };
}

/** The health of a bare Pod, which is either a task or one that should keep running. */
export function podHealth(pod: Pod, context: HealthContext): Health {
  const { phase, reason, message } = pod.status ?? {};
  if (phase === "Succeeded" && isTask(pod)) return { state: "ready", detail: "completed" };
  if (phase === "Failed" || phase === "Succeeded") {
    const stopped: Cause = {
      code: "task-failed",
      message: [reason ?? (isTask(pod) ? "failed" : "it has stopped, and should keep running"), message]
        .filter(Boolean)
        .join(": "),
      hint: hasFailedWhole(pod) ? failedPodCause(pod).hint : undefined,
      pod,
    };
    const run = failedRunOf(pod);
    return failed(reason ? { ...run, ...stopped, hint: stopped.hint ?? run?.hint } : (run ?? stopped));
  }
  const held = isTask(pod) && context.manifest ? heldPodOf(pod, context.manifest) : undefined;
  if (held) return heldTaskHealth([held], false);
  const assessment = assessPod(pod, context);
  const { ready, settledAt, trouble, restarted } = assessment;
  const warnings = restarted ? [restarted] : [];
  if (trouble) return { ...healthFromTrouble(trouble), warnings };
  if (!ready || (pod.spec?.restartPolicy ?? "Always") !== "Always") {
    return { state: "waiting", detail: phase === "Running" ? "running" : "starting", warnings };
  }
  if (settledAt > context.now)
    return { state: "waiting", detail: settlingDetail(assessment), recheckAt: settledAt, warnings };
  return unlessUnstable({ state: "ready", detail: "running", warnings }, [assessment]);
}
