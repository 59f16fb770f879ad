// The Events that the controller writes on a workload.
import { CONTROLLER_MANAGER } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { digestOf } from "../util/json.ts";

const NORMAL_REASONS = ["RolledBack", "RollbackComplete", "RollbackTemplateUnchanged"] as const;

export const REASONS = [
  ...NORMAL_REASONS,
  "AutoRollback",
  "RollbackFailed",
  "RollbackAbandoned",
  "RollbackRevisionNotFound",
  "RollbackRequestInvalid",
] as const;

export type Reason = (typeof REASONS)[number];

/** The content of an Event. Notices with the same reason and `id` are one Event, whichever leader writes it. */
export type Notice = { id: string; reason: Reason; message: string };

const MAX_MESSAGE_LENGTH = 1024;

export function isNormal({ reason }: Notice): boolean {
  return NORMAL_REASONS.some((good) => good === reason);
}

export function eventFor(workload: KubeObject, notice: Notice, time: Date): KubeObject {
  const { apiVersion, kind } = workload;
  const { name, namespace, uid } = workload.metadata;
  const { id, reason, message } = notice;
  const stamp = time.toISOString().replace(/\.\d+/, "");
  return {
    apiVersion: "v1",
    kind: "Event",
    metadata: { namespace, name: `${name.slice(0, 200).replace(/[.-]+$/, "")}.${digestOf([uid, reason, id])}` },
    involvedObject: { apiVersion, kind, namespace, name, uid },
    type: isNormal(notice) ? "Normal" : "Warning",
    reason,
    message: message.slice(0, MAX_MESSAGE_LENGTH),
    source: { component: CONTROLLER_MANAGER },
    reportingComponent: CONTROLLER_MANAGER,
    firstTimestamp: stamp,
    lastTimestamp: stamp,
    count: 1,
  };
}
