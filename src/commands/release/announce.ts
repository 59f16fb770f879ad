// Leaves Events on a release's workloads, for event exporters to carry to chat and audit logs.
import { randomUUID } from "node:crypto";
import type { ComponentResult, PipelineResult } from "../../engine/result.ts";
import { withTimeLimit } from "../../kube/abort.ts";
import { authorText } from "../../model/author.ts";
import { eventAbout, type EventContent, type InvolvedObject, involvedObjectOf } from "../../model/cluster-events.ts";
import { isWorkload } from "../../model/kinds.ts";
import { keyOf } from "../../model/object.ts";
import type { Entry } from "../../model/record.ts";
import { TYPES } from "../../model/resource-type.ts";
import { isChanging } from "../../plan/changes.ts";
import type { ReleaseSession } from "../../release/access.ts";
import { authorOf } from "../../release/author.ts";

/** `summary` says what happened, and who did it is added to that. */
export type Announcement = Pick<EventContent, "type" | "reason"> & { summary: string; workloads: InvolvedObject[] };

/** Which command ran. `restores` is the revision that a rollback or an abort returns to. */
export type AnnouncedCommand = {
  command: "deploy" | "promote" | "rollback" | "abort";
  message?: string;
  restores?: number;
};

/** How long Events may hold up the end of a command. */
const TIME_LIMIT = 3000;

const SUCCESS_REASONS = { deploy: "Deployed", promote: "Promoted", rollback: "RolledBack", abort: "Aborted" };
const FAILURE_REASONS = {
  deploy: "DeployFailed",
  promote: "DeployFailed",
  rollback: "RollbackFailed",
  abort: "RollbackFailed",
};

/** What one component's run is announced as. Of its problems only the codes are given, as their text may quote a log. */
function announcementsOf(
  subject: string,
  { command, restores }: AnnouncedCommand,
  run: ComponentResult,
): Announcement[] {
  const { outcome, held, rollback, journal } = run;
  const changed = [
    ...run.changes.filter(isChanging).flatMap(({ key }) => journal.stored.get(key) ?? []),
    ...run.removals.flatMap(({ key, live }) => (journal.deleted.has(key) ? [live] : [])),
  ].filter(isWorkload);
  const workloads = changed.map(involvedObjectOf);
  const opening = `${command} of ${subject}${restores === undefined ? "" : `, back to revision ${restores},`}`;
  if (outcome === "succeeded") {
    const [reason, ending] = held ? ["DeployHeld", "is held"] : [SUCCESS_REASONS[command], "succeeded"];
    return [{ type: "Normal", reason, summary: `${opening} ${ending}`, workloads }];
  }
  const codes = [...new Set(run.problems.map(({ code }) => code))].join(", ");
  const summary = `${opening} ended as ${outcome} (${codes})`;
  const failure: Announcement = { type: "Warning", reason: FAILURE_REASONS[command], summary, workloads };
  if (!rollback) return [failure];
  const left = new Set(rollback.resources.filter(({ action }) => action === "kept").map(keyOf));
  const automatic = `automatic rollback of ${subject}, back to revision ${rollback.toRevision},`;
  return [
    failure,
    rollback.outcome === "succeeded"
      ? {
          type: "Normal",
          reason: "RolledBack",
          summary: `${automatic} succeeded`,
          workloads: changed.filter((object) => !left.has(keyOf(object))).map(involvedObjectOf),
        }
      : { type: "Warning", reason: "RollbackFailed", summary: `${automatic} ended as ${rollback.outcome}`, workloads },
  ];
}

/** The workloads among a release's objects. */
export function workloadsIn(inventory: readonly Entry[]): InvolvedObject[] {
  return inventory
    .map(({ group, kind, namespace, name, uid }) => ({
      apiVersion: group ? `${group}/v1` : "v1",
      kind,
      metadata: { namespace, name, uid },
    }))
    .filter((object) => isWorkload(object) && object.metadata.uid !== undefined)
    .map(involvedObjectOf);
}

/** Never rejects, and says nothing of an Event that is refused: the account need not be allowed to write one. */
export async function announce(
  session: ReleaseSession,
  announcements: readonly Announcement[],
  message: string | undefined,
): Promise<void> {
  const { cluster, clock, redactor } = session;
  // The command's own signal is not heeded, since an interruption is announced too.
  async function send(signal: AbortSignal): Promise<unknown> {
    const origin = `. By ${authorText(await authorOf({ ...session, signal }, message))}${message ? `: ${message}` : ""}`;
    const events = announcements.flatMap(({ workloads, summary, ...rest }) => {
      const content = { ...rest, id: randomUUID(), message: redactor.text(summary + origin) };
      return workloads.map((workload) => eventAbout(workload, content, new Date(clock.now())));
    });
    return Promise.allSettled(events.map((event) => cluster.create(TYPES.Event, event, { signal })));
  }
  await withTimeLimit({ clock }, TIME_LIMIT, send).catch(() => undefined);
}

/** Announces a run of the pipeline while its lock is being released, so that the Events cost no round trip. */
export function announced<T extends PipelineResult>(locked: ReleaseSession, action: AnnouncedCommand, result: T): T {
  const stop = locked.takeover ? ", after stopping a running deploy" : "";
  const announcements = result.components
    .flatMap((run) => {
      const subject = `${[locked.release.name, run.name].filter(Boolean).join("/")} revision ${result.attempt.revision}`;
      return run.outcome === "unknown" ? [] : announcementsOf(subject, action, run);
    })
    .filter(({ workloads }) => workloads.length > 0)
    .map((one) => ({ ...one, summary: one.summary + stop }));
  if (announcements.length > 0) locked.whileReleasing?.((session) => announce(session, announcements, action.message));
  return result;
}
