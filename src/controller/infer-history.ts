// Infers, from what the cluster still shows, how rollouts ended while no controller was watching.
import { conditionOf, isObserved } from "../health/conditions.ts";
import { isReady } from "../health/pod.ts";
import { isKind, type Pod } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { at, itemsAt, numberAt, textAt } from "../util/data.ts";
import type { WorkloadRevision } from "../workloads/revisions.ts";

/** The age from which a pod's readiness is trusted. A crash loop shows sooner, even across a change of leader. */
const TRUSTED_POD_AGE = 300_000;

/**
 * Whether readiness says that the revision works. Without a probe, a container is ready for a moment before each crash.
 */
function isReadinessReliable(workload: KubeObject, { template, pods }: WorkloadRevision, now: number): boolean {
  return (
    (numberAt(workload, "spec", "minReadySeconds") ?? 0) > 0 ||
    itemsAt(template, "spec", "containers").every(({ readinessProbe }) => readinessProbe) ||
    pods.some(({ metadata }) => now - Date.parse(metadata.creationTimestamp ?? "") > TRUSTED_POD_AGE)
  );
}

/**
 * Whether the pod is or was ready. The kubelet sets Ready to false at the start, so a later transition means it was
 * true.
 */
function wasEverReady(pod: Pod): boolean {
  const changed = pod.status?.conditions?.find(({ type }) => type === "Ready")?.lastTransitionTime;
  return isReady(pod) || Date.parse(changed ?? "") - Date.parse(pod.status?.startTime ?? "") > 1000;
}

/**
 * The reason of the Progressing condition, if that is about this revision. The condition outlives its rollout, but
 * names the ReplicaSet.
 */
export function progressReasonOf(deployment: KubeObject, revision: WorkloadRevision | undefined): string | undefined {
  const condition = conditionOf(deployment, "Progressing");
  return revision && condition?.message.includes(`"${revision.record.metadata.name}"`) ? condition.reason : undefined;
}

/** Whether the current revision's rollout once completed, whatever state it is in now. */
export function hadCompleted(workload: KubeObject, revisions: readonly WorkloadRevision[], now: number): boolean {
  const current = revisions.find((revision) => revision.current);
  if (!current || !isObserved(workload) || !isReadinessReliable(workload, current, now)) return false;
  if (revisions.some((other) => other !== current && other.pods.length > 0)) return false;
  if (isKind(workload, "Deployment.apps")) return progressReasonOf(workload, current) === "NewReplicaSetAvailable";
  if (isKind(workload, "DaemonSet.apps")) return current.pods.length > 0 && current.pods.every(wasEverReady);
  // A new StatefulSet's first revision is called current from the start.
  const isCurrent = textAt(workload, "status", "currentRevision") === current.record.metadata.name;
  return isCurrent && (revisions.length > 1 || current.pods.some(wasEverReady));
}

/** The one revision that a rollout is replacing, if its pods show that it was complete. */
export function completePredecessor(
  workload: KubeObject,
  revisions: readonly WorkloadRevision[],
  now: number,
): WorkloadRevision | undefined {
  const [only, ...others] = revisions.filter(({ current, pods }) => !current && pods.length > 0);
  if (!only || others.length > 0 || only.failure || !isReadinessReliable(workload, only, now)) return undefined;
  const wanted = at(workload, "spec", "replicas") ?? at(workload, "status", "desiredNumberScheduled");
  return only.pods.every(isReady) && only.pods.length >= Number(wanted) ? only : undefined;
}
