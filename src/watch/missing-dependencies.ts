// The kubelet and the controllers retry slowly, so their complaints outlive the cause. This looks for itself.
import type { MissingDependency } from "../health/types.ts";
import { hasCode, ifAllowed } from "../kube/api-error.ts";
import { addressOf, type Runtime } from "../kube/runtime.ts";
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

/** Whether what was lacking exists now, or is quota that terminating pods are about to free. */
export async function isHealing(
  runtime: Runtime,
  lack: MissingDependency,
  namespace: string | undefined,
): Promise<boolean> {
  const { cluster } = runtime;
  let object: KubeObject | undefined;
  try {
    object = await cluster.get(addressOf(TYPES[lack.kind], { namespace, name: lack.name }), runtime);
  } catch (error) {
    if (hasCode(error, 403)) return lack.kind === "ResourceQuota" && hasTerminatingPods(runtime, namespace);
    throw error;
  }
  if (lack.kind === "ResourceQuota")
    return !object || hasRoom(object, lack.requested) || hasTerminatingPods(runtime, namespace);
  const key = "key" in lack ? lack.key : undefined;
  return (
    object !== undefined &&
    (key === undefined || (at(object, "data", key) ?? at(object, "binaryData", key)) !== undefined)
  );
}

async function hasTerminatingPods(runtime: Runtime, namespace: string | undefined): Promise<boolean> {
  const fieldSelector = "status.phase!=Succeeded,status.phase!=Failed";
  const pods = await ifAllowed(
    runtime.cluster.list({ type: TYPES.Pod, namespace, fieldSelector, metadataOnly: true, cached: true }, runtime),
  );
  return pods?.some(({ metadata }) => metadata.deletionTimestamp) ?? false;
}
