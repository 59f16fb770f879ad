// Applies a deploy's health rules to a single moment. What a deploy learns by waiting is read from timestamps.
import { settingsOf } from "../../model/annotations.ts";
import { isKind, isTask, isWorkload, onlyKind, type Pod } from "../../model/kinds.ts";
import type { KubeObject } from "../../model/object.ts";
import { formatDuration } from "../../util/duration.ts";
import { healthOf, progressDeadlineOf, settingsUnder } from "../assess.ts";
import { containersIn, crashCountOf, terminationHint, terminationText } from "../container.ts";
import { lengthOf, RECENT } from "../crashes.ts";
import { DEFAULT_HEALTH_OPTIONS } from "../defaults.ts";
import { assessPod, isLeaving, isReady, worstOf } from "../pod.ts";
import type { Cause, ContainerHistory, Health, HealthContext } from "../types.ts";
import { isPresent } from "./references.ts";
import type { Diagnosis, SnapshotIndex } from "./snapshot-index.ts";

/** How long a restarted container with no passing probe must stay up to count as recovered. */
const RECOVERY = 60_000;

const timeOf = (timestamp: string | undefined): number => Date.parse(timestamp ?? "");

function historyOf(pod: Pod, name: string, now: number): ContainerHistory {
  const container = containersIn(pod).find(({ spec }) => spec.name === name);
  if (!container) return { crashesBefore: 0, upSince: now };
  const { state, lastState, ready } = container.status;
  const upSince = Math.min(now, timeOf(state?.running?.startedAt) || now);
  const hasRecovered = state?.running
    ? now - upSince >= RECOVERY || (ready && container.spec.readinessProbe !== undefined)
    : container.mayFinish && state?.terminated?.exitCode === 0;
  if (hasRecovered) return { crashesBefore: Infinity, upSince };
  const ranLong = lengthOf(state?.terminated ?? lastState?.terminated) > RECENT;
  return { crashesBefore: ranLong ? crashCountOf(container) - 1 : 0, upSince };
}

function kindsUnder(object: KubeObject): string[] {
  if (isKind(object, "Deployment.apps")) return ["Pod", "ReplicaSet"];
  return isKind(object, "DaemonSet.apps") ? ["Pod", "ControllerRevision"] : ["Pod"];
}

function contextFor(object: KubeObject, snapshot: SnapshotIndex): HealthContext {
  const { now, childrenOf } = snapshot;
  const related = {
    childrenOf,
    eventsOf: (subject: KubeObject) =>
      onlyKind(snapshot.eventsAbout(subject), "Event").filter(
        ({ type }) => type === "Warning" || isKind(subject, "PersistentVolumeClaim"),
      ),
    historyOf: (pod: Pod, container: string) => historyOf(pod, container, now),
    nodes: isKind(object, "DaemonSet.apps")
      ? new Map(onlyKind(snapshot.objects, "Node").map((node) => [node.metadata.name, node]))
      : undefined,
  };
  const seesAll = kindsUnder(object).every((kind) => snapshot.isListed(kind, object.metadata.namespace));
  return {
    now,
    policy: { ...DEFAULT_HEALTH_OPTIONS, settle: 0 },
    // `required-rollout` is ignored. It lets a deploy end early, but does not make the other pods healthy.
    settings: { ...settingsUnder(snapshot.rulesOf?.(object), object), requiredRollout: undefined },
    related: seesAll ? related : undefined,
    definition: snapshot.definitionOf?.(object),
  };
}

export function healthIn(object: KubeObject, snapshot: SnapshotIndex): Health {
  const health = healthOf(object, contextFor(object, snapshot));
  const age = snapshot.now - timeOf(object.metadata.creationTimestamp);
  return health.fallback && age >= health.fallback.after ? health.fallback.health : health;
}

function unreadySince({ metadata, status }: Pod): number {
  return timeOf(
    status?.conditions?.find(({ type }) => type === "Ready")?.lastTransitionTime ?? metadata.creationTimestamp,
  );
}

/** Diagnoses an object that is not ready yet. That is a warning until its deadline, provided that some pod serves. */
function diagnoseWaiting(object: KubeObject, { cause, detail }: Health, snapshot: SnapshotIndex): Diagnosis[] {
  const pods = snapshot.podsUnder(object).filter((pod) => !isLeaving(pod));
  const progressDeadline = settingsOf(object).timeout ?? progressDeadlineOf(object);
  const waitsSince = isKind(object, "PersistentVolumeClaim")
    ? [timeOf(object.metadata.creationTimestamp)]
    : pods.filter((pod) => (isTask(object) ? pod.status?.phase === "Pending" : !isReady(pod))).map(unreadySince);
  const isOverdue = waitsSince.some((since) => snapshot.now - since > progressDeadline);
  const isDown = !isTask(object) && pods.length > 0 && !pods.some(isReady);
  if (cause) return [{ ...cause, severity: isOverdue || isDown ? "error" : "warning" }];
  const message = `not ready for more than ${formatDuration(progressDeadline)}: ${detail}`;
  return isOverdue ? [{ severity: "error", code: "progress-deadline", message }] : [];
}

/**
 * Whether the missing dependency exists by now. The kubelet and the controllers retry slowly, so their complaints
 * outlive it.
 */
function isHealed({ missing }: Cause, { metadata }: KubeObject, snapshot: SnapshotIndex): boolean {
  return missing !== undefined && isPresent(missing, metadata.namespace, snapshot) === true;
}

export function diagnoseHealth(object: KubeObject, health: Health, snapshot: SnapshotIndex): Diagnosis[] {
  const { state, cause, stalled } = health;
  const diagnoses: Diagnosis[] = [];
  if (cause && (state === "failed" || stalled)) {
    if (!stalled || !isHealed(cause, object, snapshot)) diagnoses.push({ ...cause, severity: "error" });
  } else if (state === "waiting") diagnoses.push(...diagnoseWaiting(object, health, snapshot));
  else if (cause) diagnoses.push({ ...cause, severity: "warning" });

  if (isWorkload(object) && !diagnoses.some(({ severity }) => severity === "error")) {
    // All pods are checked too. The health rule looks only at the new revision's, and at none while a rollout is
    // paused.
    const context = contextFor(object, snapshot);
    const pods = snapshot.podsUnder(object).filter((pod) => !isLeaving(pod));
    const worst = worstOf(pods.map((pod) => assessPod(pod, context).trouble));
    if (worst && worst.severity !== "slow" && !isHealed(worst.cause, object, snapshot))
      diagnoses.push({ ...worst.cause, severity: "error" });
  }
  const warnings = (health.warnings ?? []).filter(({ code }) => code !== "container-restarted");
  return [...diagnoses, ...warnings.map((warning): Diagnosis => ({ ...warning, severity: "warning" }))];
}

/** Warns of recent restarts: one for each container's name, about its latest. */
export function diagnoseRestarts(podOwner: KubeObject, snapshot: SnapshotIndex): Diagnosis[] {
  const restarts = snapshot
    .podsUnder(podOwner)
    .filter((pod) => !isLeaving(pod))
    .flatMap((pod) =>
      containersIn(pod).flatMap(({ status: { name, restartCount, lastState } }) => {
        const end = lastState?.terminated;
        const at = timeOf(end?.finishedAt);
        return end && restartCount > 0 && snapshot.now - at < RECENT ? [{ pod, name, restartCount, end, at }] : [];
      }),
    )
    .toSorted((a, b) => a.at - b.at);
  return [...new Map(restarts.map((restart) => [restart.name, restart])).values()].map(
    ({ pod, name, restartCount, end }) => ({
      severity: "warning",
      code: "recent-restart",
      message: `container ${name} ${terminationText(end)} at ${end.finishedAt}, and was restarted (${restartCount} in all)`,
      hint: terminationHint(end),
      pod,
      container: name,
      previous: true,
    }),
  );
}
