// The Events that the controller writes on a workload.
import { eventAbout, involvedObjectOf } from "../model/cluster-events.ts";
import { CONTROLLER_MANAGER } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";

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

export function isNormal({ reason }: Notice): boolean {
  return NORMAL_REASONS.some((good) => good === reason);
}

export function eventFor(workload: KubeObject, notice: Notice, time: Date): KubeObject {
  const content = { ...notice, type: isNormal(notice) ? "Normal" : "Warning" } as const;
  return eventAbout(involvedObjectOf(workload), content, time, CONTROLLER_MANAGER);
}
