import { hasCode } from "../kube/api-error.ts";
import { rejectionOf } from "../kube/outcome.ts";
import { addressOf, beforeWrite, type Runtime } from "../kube/runtime.ts";
import type { Patch } from "../kube/types.ts";
import { EDIT_MANAGER } from "../model/marks.ts";
import { asId, type KubeObject, type ObjectId } from "../model/object.ts";
import { about, type Problem } from "../model/problem.ts";
import { type ResourceType, TYPES } from "../model/resource-type.ts";

export type TrafficEdit = { type: ResourceType; object: KubeObject | ObjectId; patch: Patch; manager?: string };

/** A refusal is returned and not thrown, so that the other objects are still put right. */
export async function editTraffic(
  runtime: Runtime,
  { type, object, patch, manager = EDIT_MANAGER }: TrafficEdit,
): Promise<Problem[]> {
  try {
    await runtime.cluster.patch(addressOf(type, asId(object)), patch, { manager, beforeSend: beforeWrite(runtime) });
    return [];
  } catch (error) {
    if (!hasCode(error, 404)) return [rejectionOf("switch-failed", object, error)];
    // Only a Service has to be there for traffic to flow.
    return type === TYPES.Service ? [{ code: "switch-failed", ...about(object), message: error.message }] : [];
  }
}
