// The Events that the controller writes on a workload.
import { eventAbout, involvedObjectOf } from "../model/cluster-events.ts";
import { CONTROLLER_MANAGER, releaseMarkOf } from "../model/marks.ts";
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

const LONGEST_DETAIL = 600;

/**
 * Adds a detail that may quote the workload's template. A release's workload gets none: SOPS may have decrypted a value
 * into any field of it, and only the release's record, which this account cannot read, says which.
 */
export function withDetail(workload: KubeObject, summary: string, detail: string): string {
  return releaseMarkOf(workload) ? summary : `${summary}: ${detail.slice(0, LONGEST_DETAIL)}`;
}

export function rejectionText(workload: KubeObject, revision: number, { message }: Error): string {
  return withDetail(workload, `The rollback to revision ${revision} was rejected`, message);
}

export function eventFor(workload: KubeObject, notice: Notice, time: Date): KubeObject {
  const content = { ...notice, type: isNormal(notice) ? "Normal" : "Warning" } as const;
  return eventAbout(involvedObjectOf(workload), content, time, CONTROLLER_MANAGER);
}
