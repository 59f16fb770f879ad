import type { Pod, StatefulSet } from "../model/kinds.ts";
import { REVISION_HASH } from "../model/pod-template.ts";
import { at } from "../util/data.ts";
import { isObserved, UNOBSERVED } from "./conditions.ts";
import { isReady } from "./pod.ts";
import {
  isHeldByPause,
  notRolledOut,
  ON_DELETE,
  pausedHealth,
  podsOf,
  rejectionByEvent,
  rolloutHealth,
  scaled,
} from "./rollout.ts";
import type { Context, Health } from "./types.ts";

const revisionOf = ({ metadata }: Pod): string | undefined => metadata.labels?.[REVISION_HASH];

/**
 * The unready old pods that block the rollout. The controller waits for an unready pod before it replaces any, even
 * that one. One of `currentRevision` beside ready ones may be recovering, so it is left alone.
 */
function stuckPodsOf({ spec, status }: StatefulSet, outdated: readonly Pod[]): Pod[] {
  if (spec?.podManagementPolicy === "Parallel" || spec?.updateStrategy?.type === "OnDelete") return [];
  const settledWorks = outdated.some((pod) => revisionOf(pod) === status?.currentRevision && isReady(pod));
  return outdated.filter((pod) => !isReady(pod) && !(settledWorks && revisionOf(pod) === status?.currentRevision));
}

export function statefulSetHealth(set: StatefulSet, context: Context): Health {
  const { spec, status } = set;
  if (isHeldByPause(set)) return pausedHealth(set);
  if (!status || !isObserved(set)) return UNOBSERVED;

  const replicas = spec?.replicas ?? 1;
  const updatedReplicas = status.updatedReplicas ?? 0;
  const isUpdate = status.currentRevision !== status.updateRevision || updatedReplicas < status.replicas;
  if (
    spec?.updateStrategy?.type === "OnDelete" &&
    !context.settings.requiredRollout &&
    updatedReplicas < status.replicas
  )
    return ON_DELETE;

  const partition =
    status.currentRevision === status.updateRevision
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
  const inRange = podsOf(set, context)?.filter(({ metadata: { name } }) => {
    const index = Number(name.slice(name.lastIndexOf("-") + 1)) - first;
    return index >= partition && index < replicas;
  });
  const pods = inRange?.filter((pod) => revisionOf(pod) === status.updateRevision);
  const outdated = inRange?.filter((pod) => revisionOf(pod) !== status.updateRevision);
  const notUpdated = Math.max(0, status.replicas - updatedReplicas);
  // Status counts available pods of all revisions together, so take away those that are not ours.
  const othersAvailable =
    podsOf(set, context)?.filter((pod) => revisionOf(pod) !== status.updateRevision && isReady(pod)).length ??
    notUpdated;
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
    rejection: (inRange?.length ?? 0) < desired ? rejectionByEvent(set, context) : undefined,
  };
  const health = rolloutHealth(set, rollout, context);
  if (health.state === "waiting") return { ...health, stuckPods: stuckPodsOf(set, outdated ?? []) };
  if (health.state !== "ready" || partition === 0 || updatedReplicas >= replicas) return health;
  return { ...health, detail: `${health.detail}; the partition holds back ${partition}`, partial: true };
}
