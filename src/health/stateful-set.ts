import type { Pod, StatefulSet } from "../model/kinds.ts";
import { REVISION_HASH, sameTemplate, templateOf } from "../model/pod-template.ts";
import { pauseInForce } from "../model/strategy-pause.ts";
import { at } from "../util/data.ts";
import { isMisfit, nextMisfitOf, ordinalOf } from "./adopted-pods.ts";
import { isObserved, UNOBSERVED } from "./conditions.ts";
import { failedPodsOf } from "./failed-pods.ts";
import { isReady } from "./pod.ts";
import { notRolledOut, ON_DELETE, pausedHealth, podsOf, rejectionByEvent, rolloutHealth, scaled } from "./rollout.ts";
import type { Cause, HealthContext, Health } from "./types.ts";

const revisionOf = ({ metadata }: Pod): string | undefined => metadata.labels?.[REVISION_HASH];

/**
 * The unready old pods that block the rollout. The controller waits for an unready pod before it replaces any, even
 * that one. Under `Parallel` it does so only where the feature MaxUnavailableStatefulSet is on.
 */
function stuckPodsOf({ spec, status }: StatefulSet, outdated: readonly Pod[], updated: readonly Pod[]): Pod[] {
  if (spec?.updateStrategy?.type === "OnDelete") return [];
  const isCurrent = (pod: Pod): boolean => revisionOf(pod) === status?.currentRevision;
  const unready = outdated.filter((pod) => !isReady(pod));
  if (spec?.podManagementPolicy === "Parallel") {
    // A pod of `currentRevision` goes only in its turn, which is when a controller without that feature would take it.
    const last = (spec.ordinals?.start ?? 0) + (spec.replicas ?? 1) - 1;
    const isNext = (pod: Pod): boolean =>
      updated.filter((other) => isReady(other) && ordinalOf(other) > ordinalOf(pod)).length === last - ordinalOf(pod);
    return unready.filter((pod) => !isCurrent(pod) || isNext(pod));
  }
  // A pod of `currentRevision` beside ready ones may be recovering, so it is left alone.
  const currentWorks = outdated.some((pod) => isCurrent(pod) && isReady(pod));
  return unready.filter((pod) => !(currentWorks && isCurrent(pod)));
}

/** Names an unready old pod that is left alone, for a rollout that has nothing else to wait for. */
function blockedBy(pod: Pod): Cause {
  return {
    code: "not-rolled-out",
    message: `the old pod ${pod.metadata.name} is not ready, and the update waits for it`,
    hint: "Delete that pod if it will not recover.",
    pod,
  };
}

/**
 * Whether the status still names the revision of the set that this one replaced. The controller retries a status update
 * by name, so the old set's last one can land on the new set, where it would make the old pods look up to date.
 */
function hasStatusOfReplaced(set: StatefulSet, { replaced }: HealthContext): boolean {
  return (
    replaced !== undefined &&
    isObserved(replaced) &&
    set.status?.updateRevision === at(replaced, "status", "updateRevision") &&
    !sameTemplate(templateOf(replaced), templateOf(set))
  );
}

export function statefulSetHealth(set: StatefulSet, context: HealthContext): Health {
  const { spec, status } = set;
  if (pauseInForce(set)) return pausedHealth(set);
  if (!status || !isObserved(set) || hasStatusOfReplaced(set, context)) return UNOBSERVED;

  const all = podsOf(set, context) ?? [];
  const replicas = spec?.replicas ?? 1;
  const updatedReplicas = status.updatedReplicas ?? 0;
  const isUpdate = status.currentRevision !== status.updateRevision || updatedReplicas < status.replicas;
  if (
    spec?.updateStrategy?.type === "OnDelete" &&
    !context.settings.requiredRollout &&
    (updatedReplicas < status.replicas || all.some((pod) => isMisfit(pod, set)))
  )
    return ON_DELETE;

  const isOutdated = (pod: Pod): boolean => revisionOf(pod) !== status.updateRevision || isMisfit(pod, set);
  // A set that has replaced another knows only one revision, though the pods that it adopted may have another.
  const partition =
    status.currentRevision === status.updateRevision && !all.some(isOutdated)
      ? 0
      : Math.min(replicas, spec?.updateStrategy?.rollingUpdate?.partition ?? 0);
  const desired = replicas - partition;
  if (desired === 0 && replicas > 0 && isUpdate) {
    return notRolledOut(
      "its partition holds back every pod",
      "Lower spec.updateStrategy.rollingUpdate.partition to start the rollout.",
    );
  }

  const first = spec?.ordinals?.start ?? 0;
  const inRange = podsOf(set, context)?.filter((pod) => {
    const index = ordinalOf(pod) - first;
    return index >= partition && index < replicas;
  });
  const pods = inRange?.filter((pod) => !isOutdated(pod));
  const outdated = inRange?.filter(isOutdated);
  const notUpdated = Math.max(0, status.replicas - updatedReplicas);
  // Status counts available pods of all revisions together, so take away those that are not ours.
  const othersAvailable = podsOf(set, context)?.filter((pod) => isOutdated(pod) && isReady(pod)).length ?? notUpdated;
  const rollout = {
    desired,
    updated: pods?.length ?? updatedReplicas,
    available: Math.max(0, (status.availableReplicas ?? 0) - othersAvailable),
    old: outdated?.length ?? Math.max(0, notUpdated - partition),
    maxUnavailable: Math.max(
      1,
      scaled(at(spec, "updateStrategy", "rollingUpdate", "maxUnavailable"), replicas, Math.floor),
    ),
    pods,
    failedPods: failedPodsOf(set, context).filter((pod) => revisionOf(pod) === status.updateRevision),
    rejection: (inRange?.length ?? 0) < desired ? rejectionByEvent(set, context) : undefined,
  };
  const health = rolloutHealth(set, rollout, context);
  if (health.state === "waiting") {
    const stuckPods = [...stuckPodsOf(set, outdated ?? [], pods ?? []), ...nextMisfitOf(set, all, partition)];
    const blocker = outdated?.find((pod) => !isReady(pod));
    if (!blocker || stuckPods.length > 0 || health.cause || !pods?.every(isReady)) return { ...health, stuckPods };
    const cause = blockedBy(blocker);
    return { ...health, detail: `${health.detail}; ${cause.message}`, cause, stuckPods };
  }
  if (health.state === "failed" || partition === 0 || updatedReplicas >= replicas) return health;
  return { ...health, detail: `${health.detail}; the partition holds back ${partition}`, partial: true };
}
