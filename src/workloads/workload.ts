// Reading and editing a Deployment, StatefulSet or DaemonSet that someone else may be editing too.
import { hasCode } from "../kube/api-error.ts";
import type { Address, CallOptions, Cluster, Patch, WriteOptions } from "../kube/types.ts";
import { onlyKind, type Pod } from "../model/kinds.ts";
import { EDIT_MANAGER } from "../model/marks.ts";
import { groupKindOf, type KubeObject, type ObjectId } from "../model/object.ts";
import { about, type Problem, Refusal } from "../model/problem.ts";
import { type ResourceType, TYPES } from "../model/resource-type.ts";
import { formatSelector, selectorOf } from "../model/selector.ts";
import { type Fields, withValue } from "../util/data.ts";

export const WORKLOAD_TYPES: readonly ResourceType[] = [TYPES.Deployment, TYPES.StatefulSet, TYPES.DaemonSet];
/** The types whose images can be set. A CronJob has no rollout, so its new image is for its later Jobs. */
export const IMAGE_TYPES: readonly ResourceType[] = [...WORKLOAD_TYPES, TYPES.CronJob];

/** `object` is the server's reply, or what was read when there was nothing to change. */
export type Edit = { object: KubeObject; changed: boolean };

export function workloadTypeOf(id: ObjectId): ResourceType {
  const type = IMAGE_TYPES.find((known) => groupKindOf(known) === groupKindOf(id));
  if (type) return type;
  throw new Refusal({ code: "usage", ...about(id), message: "it is not a Deployment, StatefulSet or DaemonSet" });
}

export function workloadAddressOf(id: ObjectId): Address {
  return { type: workloadTypeOf(id), namespace: id.namespace, name: id.name };
}

export function notFound(id: ObjectId): Problem {
  return { code: "workload-not-found", ...about(id), message: `it does not exist in namespace ${id.namespace}` };
}

export async function readWorkload(
  cluster: Pick<Cluster, "get">,
  id: ObjectId,
  { signal }: CallOptions = {},
): Promise<KubeObject> {
  const workload = await cluster.get(workloadAddressOf(id), { signal });
  if (workload) return workload;
  throw new Refusal(notFound(id));
}

/** The objects of a type that match the workload's selector, whoever owns them. */
export function listSelected(
  cluster: Pick<Cluster, "list">,
  workload: KubeObject,
  type: ResourceType,
  { signal }: CallOptions = {},
): Promise<KubeObject[]> {
  const labelSelector = formatSelector(selectorOf(workload) ?? []);
  return cluster.list({ type, namespace: workload.metadata.namespace, labelSelector }, { signal });
}

export async function listPods(
  cluster: Pick<Cluster, "list">,
  workload: KubeObject,
  options?: CallOptions,
): Promise<Pod[]> {
  return onlyKind(await listSelected(cluster, workload, TYPES.Pod, options), "Pod");
}

/** A merge patch, in which null removes a field, or the steps of a JSON Patch. */
export type PatchBody = Fields | unknown[];

/** The change that gives a workload this one's annotations and spec. */
export function becoming({ metadata, spec }: KubeObject): PatchBody {
  return [
    { op: "add", path: "/metadata/annotations", value: metadata.annotations ?? {} },
    { op: "replace", path: "/spec", value: spec },
  ];
}

/** A controller writes status many times a second during a rollout, and each write is a conflict. */
const ATTEMPTS = 20;

function guarded(change: PatchBody, resourceVersion: string | undefined): Patch {
  if (!Array.isArray(change)) {
    return { type: "merge", body: withValue(change, ["metadata", "resourceVersion"], resourceVersion) };
  }
  // Replacing the version gives a 409 when it is stale, where a failed `test` would look like any invalid patch.
  const guard = { op: "replace", path: "/metadata/resourceVersion", value: resourceVersion };
  return { type: "json", body: [guard, ...change] };
}

/** Writes what `decide` makes of the live workload, and asks it again if the workload changed in between. */
export async function editWorkload(
  cluster: Cluster,
  id: ObjectId,
  decide: (live: KubeObject) => PatchBody | undefined | Promise<PatchBody | undefined>,
  options: WriteOptions = {},
  manager = EDIT_MANAGER,
): Promise<Edit> {
  for (let attempt = 1; ; attempt++) {
    const live = await readWorkload(cluster, id, options);
    const change = await decide(live);
    if (!change) return { object: live, changed: false };
    try {
      const patch = guarded(change, live.metadata.resourceVersion);
      return {
        object: await cluster.patch(workloadAddressOf(id), patch, { ...options, manager }),
        changed: true,
      };
    } catch (error) {
      if (!hasCode(error, 409) || attempt === ATTEMPTS) throw error;
    }
  }
}
