// A new attempt at the current revision. Controllers never stop trying, but they back off for minutes.
import { isReady } from "../health/pod.ts";
import type { Address, Cluster, WriteOptions } from "../kube/types.ts";
import { isKind, type Pod } from "../model/kinds.ts";
import { EDIT_MANAGER } from "../model/marks.ts";
import { idOf, type KubeObject } from "../model/object.ts";
import { TYPES } from "../model/resource-type.ts";
import type { Retry } from "../model/workload-patch.ts";
import { numberAt } from "../util/data.ts";
import type { WorkloadRevision } from "./revisions.ts";
import { workloadAddressOf } from "./workload.ts";

export function planRetry(workload: KubeObject, revisions: readonly WorkloadRevision[]): Retry {
  const current = revisions.find((revision) => revision.current);
  const pods = current?.pods.filter((pod) => !isReady(pod)) ?? [];
  if (pods.length > 0) return { by: "pods", pods };
  if (!current || !isKind(current.record, "ReplicaSet.apps")) return { by: "wake", owner: workload };
  const keepsNumber = current.number === (revisions.at(-2)?.number ?? 0) + 1;
  const isEmpty = current.pods.length === 0 && !numberAt(current.record, "status", "replicas");
  return { by: isEmpty && keepsNumber ? "replica-set" : "wake", owner: current.record };
}

export function removePod(cluster: Cluster, { metadata }: Pod, options?: WriteOptions): Promise<boolean> {
  const { namespace, name, uid } = metadata;
  return cluster.remove({ type: TYPES.Pod, namespace, name }, { ...options, uid });
}

const WAKE_LABEL = "tiderun.dev/retry";

/** Adds a label and takes it off again. Any change to an object puts it at the front of its controller's queue. */
export async function wakeController(cluster: Cluster, address: Address, options?: WriteOptions): Promise<void> {
  for (const value of ["now", null]) {
    const body = { metadata: { labels: { [WAKE_LABEL]: value } } };
    await cluster.patch(address, { type: "merge", body }, { ...options, manager: EDIT_MANAGER });
  }
}

export async function retryWorkload(cluster: Cluster, retry: Retry, options?: WriteOptions): Promise<void> {
  if (retry.by === "pods") {
    await Promise.all(retry.pods.map((pod) => removePod(cluster, pod, options)));
    return;
  }
  const { namespace, name, uid } = retry.owner.metadata;
  const address = isKind(retry.owner, "ReplicaSet.apps")
    ? { type: TYPES.ReplicaSet, namespace, name }
    : workloadAddressOf(idOf(retry.owner));
  if (retry.by === "replica-set") await cluster.remove(address, { ...options, uid });
  else await wakeController(cluster, address, options);
}
