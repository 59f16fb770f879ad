// Checks whether what a pod was missing has appeared. The kubelet retries slowly, so its complaint outlives the cause.
import type { MissingDependency } from "../health/types.ts";
import { hasCode, ifAllowed } from "../kube/api-error.ts";
import { addressOf, type ReadOnlyRuntime } from "../kube/runtime.ts";
import type { KubeObject } from "../model/object.ts";
import { parseQuantity } from "../model/quantity.ts";
import { TYPES } from "../model/resource-type.ts";
import { at, textAt } from "../util/data.ts";

function hasRoom(quota: KubeObject, requested: string): boolean {
  return requested.split(",").every((request) => {
    const [resource = "", amount = ""] = request.split("=");
    const hard = textAt(quota, "spec", "hard", resource);
    return (
      hard === undefined ||
      parseQuantity(textAt(quota, "status", "used", resource) ?? "0") + parseQuantity(amount) <= parseQuantity(hard)
    );
  });
}

/** Whether what was missing exists now, or is quota that terminating pods are about to free. */
export async function isHealing(
  runtime: ReadOnlyRuntime,
  missing: MissingDependency,
  namespace: string | undefined,
): Promise<boolean> {
  const { cluster } = runtime;
  let object: KubeObject | undefined;
  try {
    object = await cluster.get(addressOf(TYPES[missing.kind], { namespace, name: missing.name }), runtime);
  } catch (error) {
    if (hasCode(error, 403)) return missing.kind === "ResourceQuota" && hasTerminatingPods(runtime, namespace);
    throw error;
  }
  if (missing.kind === "ResourceQuota")
    return !object || hasRoom(object, missing.requested) || hasTerminatingPods(runtime, namespace);
  const key = "key" in missing ? missing.key : undefined;
  return (
    object !== undefined &&
    (key === undefined || (at(object, "data", key) ?? at(object, "binaryData", key)) !== undefined)
  );
}

async function hasTerminatingPods(runtime: ReadOnlyRuntime, namespace: string | undefined): Promise<boolean> {
  const fieldSelector = "status.phase!=Succeeded,status.phase!=Failed";
  const pods = await ifAllowed(
    runtime.cluster.list({ type: TYPES.Pod, namespace, fieldSelector, metadataOnly: true, cached: true }, runtime),
  );
  return pods?.some(({ metadata }) => metadata.deletionTimestamp) ?? false;
}
