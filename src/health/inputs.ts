import type { ObjectSettings } from "../model/annotations.ts";
import { isKind, isTask, isWorkload } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { type ResourceType, TYPES } from "../model/resource-type.ts";
import { textAt } from "../util/data.ts";
import { hasHealthRule } from "./assess.ts";

// What the health rule of each kind reads, and so what must be watched.
export function hasPods(object: KubeObject): boolean {
  return isWorkload(object) || isTask(object) || isKind(object, "Pod");
}

/** The kinds, other than its own and events, that an object's verdict reads. */
export function childTypesOf(object: KubeObject): ResourceType[] {
  if (isKind(object, "Deployment.apps")) return [TYPES.ReplicaSet, TYPES.Pod];
  if (isKind(object, "DaemonSet.apps")) return [TYPES.ControllerRevision, TYPES.Pod];
  return hasPods(object) && !isKind(object, "Pod") ? [TYPES.Pod] : [];
}

/** Whether an object's health can change after its write. For the others, the server's reply is all there is to know. */
export function needsWatching(object: KubeObject, settings?: ObjectSettings): boolean {
  if (settings?.healthRule) return true;
  if (isKind(object, "Service")) return textAt(object, "spec", "type") === "LoadBalancer";
  return hasHealthRule(object) && !isKind(object, "CronJob.batch");
}

export function needsEvents(object: KubeObject): boolean {
  return hasPods(object) || isKind(object, "PersistentVolumeClaim");
}
