import { type Permission, TYPES } from "../model/resource-type.ts";
import { needs } from "../plan/permissions.ts";
import { WORKLOAD_TYPES } from "../workloads/workload.ts";

/**
 * The permissions that the controller needs, in one namespace or in all. Those for its own Lease are granted by name,
 * so they are found out by trying.
 */
export function controllerPermissions(namespace: string | undefined): Permission[] {
  return [
    ...WORKLOAD_TYPES.flatMap((type) => needs(["get", "list", "watch", "patch"], type, namespace)),
    ...needs(["list", "watch", "patch"], TYPES.ReplicaSet, namespace),
    ...needs(["list", "watch", "patch"], TYPES.ControllerRevision, namespace),
    ...needs(["list", "watch"], TYPES.Pod, namespace),
    ...needs(["list", "watch", "create"], TYPES.Event, namespace),
    ...needs(["get"], TYPES.Lease, namespace),
  ];
}
