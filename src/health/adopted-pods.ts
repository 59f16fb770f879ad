// Pods that a StatefulSet has adopted from the one that it replaced, and that its controller will never update.

import type { Pod, StatefulSet } from "../model/kinds.ts";
import { REVISION_HASH } from "../model/pod-template.ts";
import { isReady } from "./pod.ts";

export const ordinalOf = ({ metadata: { name } }: Pod): number => Number(name.slice(name.lastIndexOf("-") + 1));

/** The controller stops at such a pod, since it tries to add the volume and the server refuses. */
function lacksClaim(pod: Pod, { spec }: StatefulSet): boolean {
  const claims = new Set(pod.spec?.volumes?.map(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName));
  return spec?.volumeClaimTemplates?.some((one) => !claims.has(`${one.metadata?.name}-${pod.metadata.name}`)) ?? false;
}

/** Whether an adopted pod lacks one of the set's claims, or has another service's name. A revision covers neither. */
export function isMisfit(pod: Pod, set: StatefulSet): boolean {
  const [born, setBorn] = [pod.metadata.creationTimestamp, set.metadata.creationTimestamp];
  if (!born || !setBorn || born > setBorn || !pod.spec?.hostname) return false;
  const isUpToDate = pod.metadata.labels?.[REVISION_HASH] === set.status?.updateRevision;
  return lacksClaim(pod, set) || (isUpToDate && (pod.spec.subdomain ?? "") !== (set.spec?.serviceName ?? ""));
}

/** The misfit to delete now, if any. They go one at a time and lowest first, which is how the controller makes pods. */
export function nextMisfitOf(set: StatefulSet, pods: readonly Pod[], partition: number): Pod[] {
  const { spec, status } = set;
  const indexOf = (pod: Pod): number => ordinalOf(pod) - (spec?.ordinals?.start ?? 0);
  const isHeldBack = (pod: Pod): boolean => indexOf(pod) >= 0 && indexOf(pod) < partition;
  const misfits = pods.filter((pod) => isMisfit(pod, set)).toSorted((a, b) => indexOf(a) - indexOf(b));
  const next = misfits.find((pod) => !isHeldBack(pod) || lacksClaim(pod, set));
  // Behind a pod that stops the controller, a deleted one would not come back.
  if (!next || isHeldBack(next) || spec?.updateStrategy?.type === "OnDelete") return [];
  const serving = pods.filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp);
  const isSettled =
    pods.every((pod) => serving.includes(pod) || (misfits.includes(pod) && !pod.metadata.deletionTimestamp)) &&
    serving.filter((pod) => indexOf(pod) < indexOf(next)).length >= indexOf(next) &&
    (status?.availableReplicas ?? 0) >= serving.length;
  return isSettled ? [next] : [];
}
