// Checks whether what a pod was missing has appeared. The kubelet retries slowly, so its complaint outlives the cause.
import type { MissingDependency } from "../health/types.ts";
import { ifAllowed } from "../kube/api-error.ts";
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

/** What a look-up found. `coming` is quota that terminating pods are about to free, and `unknown` may not be read. */
type Availability = "there" | "coming" | "lacking" | "unknown";

function supplies(object: KubeObject | undefined, missing: MissingDependency): boolean {
  if (missing.kind === "ResourceQuota") return !object || hasRoom(object, missing.requested);
  const key = "key" in missing ? missing.key : undefined;
  return (
    object !== undefined &&
    (key === undefined || (at(object, "data", key) ?? at(object, "binaryData", key)) !== undefined)
  );
}

export async function availabilityOf(
  runtime: ReadOnlyRuntime,
  missing: MissingDependency,
  namespace: string | undefined,
): Promise<Availability> {
  const address = addressOf(TYPES[missing.kind], { namespace, name: missing.name });
  const isThere = await ifAllowed(runtime.cluster.get(address, runtime).then((found) => supplies(found, missing)));
  if (isThere) return "there";
  if (missing.kind === "ResourceQuota" && (await hasTerminatingPods(runtime, namespace))) return "coming";
  return isThere === undefined ? "unknown" : "lacking";
}

async function hasTerminatingPods(runtime: ReadOnlyRuntime, namespace: string | undefined): Promise<boolean> {
  const fieldSelector = "status.phase!=Succeeded,status.phase!=Failed";
  const pods = await ifAllowed(
    runtime.cluster.list({ type: TYPES.Pod, namespace, fieldSelector, metadataOnly: true, cached: true }, runtime),
  );
  return pods?.some(({ metadata }) => metadata.deletionTimestamp) ?? false;
}
