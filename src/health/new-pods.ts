// Which of a workload's pods have its present template.

import { isKind, onlyKind, type Pod } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { REVISION_HASH } from "../model/pod-template.ts";
import { textAt } from "../util/data.ts";
import { currentHashOf, hasTemplateGeneration } from "./daemon-set.ts";
import { currentReplicaSet } from "./deployment.ts";
import type { RelatedObjects } from "./types.ts";

export function newPodsOf(workload: KubeObject, { childrenOf }: Pick<RelatedObjects, "childrenOf">): Pod[] {
  const children = childrenOf(workload);
  if (isKind(workload, "Deployment.apps")) {
    const current = currentReplicaSet(workload, children);
    return current ? onlyKind(childrenOf(current), "Pod") : [];
  }
  const pods = onlyKind(children, "Pod");
  const hash = isKind(workload, "DaemonSet.apps")
    ? currentHashOf(workload, children)
    : textAt(workload, "status", "updateRevision");
  return pods.filter((pod) => pod.metadata.labels?.[REVISION_HASH] === hash || hasTemplateGeneration(workload, pod));
}

/** Whether a Service would send it requests. */
export function isServingPod({ metadata, status }: Pod): boolean {
  return (
    !metadata.deletionTimestamp &&
    (status?.conditions ?? []).some((one) => one.type === "Ready" && one.status === "True")
  );
}
