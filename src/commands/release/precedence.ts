// How `rollback` and `abort` get the lock: ahead of every deploy, and without undoing twice what another has undone.

import type { PipelineResult } from "../../engine/result.ts";
import { warnOf } from "../../kube/runtime.ts";
import { authorText } from "../../model/author.ts";
import { headNameOf } from "../../model/marks.ts";
import type { KubeObject } from "../../model/object.ts";
import { Refusal, refuseIfAny } from "../../model/problem.ts";
import type { StoredRevision } from "../../model/record.ts";
import { TYPES } from "../../model/resource-type.ts";
import { isChanging } from "../../plan/changes.ts";
import { type ReleaseSession, storeOf, withLock } from "../../release/access.ts";
import { authorOf } from "../../release/author.ts";
import { holderNoteOf, holderOf, isDeploying } from "../../release/lease.ts";
import { noteOnRevision, type ReleaseRecord } from "../../release/record.ts";
import { isUnfinished, restoredSince } from "../../release/revisions.ts";
import { poll } from "../../util/clock.ts";
import { textAt } from "../../util/data.ts";
import type { PartialResult } from "../session.ts";

export type Intervention = {
  command: "rollback" | "abort";
  message?: string;
  timeout: number | undefined;
  /** It stops no deploy, and waits for the lock as any other command does. */
  waitsForDeploys?: boolean;
  /** Checks the command, and writes nothing. It is run before a deploy is stopped. */
  rehearse: (session: ReleaseSession, before: readonly StoredRevision[]) => Promise<unknown>;
};

/** `before` is the release's history without the revision of the lock's holder, if the command found the lock held. */
export type Intervening = (locked: ReleaseSession, before?: readonly StoredRevision[]) => Promise<PartialResult>;

/** A session for a rehearsal. The real run repeats its notes and warnings. */
export function silenced(session: ReleaseSession): ReleaseSession {
  return { ...session, emit: () => {} };
}

/** Refuses a rehearsed rollback of which the server would accept no write, as for an account that may only read. */
export function refuseIfFutile({ plan }: PipelineResult): void {
  const isUseful = Object.values(plan.changes).some((change) => isChanging(change) && !change.wasRefused);
  if (!isUseful) refuseIfAny(plan.skipped.filter(({ code }) => code === "forbidden"));
}

/** A refusal promises that nothing was changed, so one that follows a change is a failure. */
function asFailure(error: unknown): PartialResult {
  if (!(error instanceof Refusal)) throw error;
  return { outcome: "failed", problems: [...error.problems] };
}

/**
 * The history without the holder's own revision, which may have ended already, as before a post hook. One clock gave
 * the time of that revision and of the Lease. A promotion goes on with the latest.
 */
function withoutOwnRevision(lease: KubeObject, revisions: readonly StoredRevision[]): readonly StoredRevision[] {
  const isOwn =
    holderOf(lease)?.startsWith("tiderun promote ") ||
    Date.parse(revisions.at(-1)?.time ?? "") >= Date.parse(textAt(lease, "spec", "acquireTime") ?? "");
  return isOwn ? revisions.slice(0, -1) : revisions;
}

/** How long a deploy that has the lock is given to record its revision. */
const RECORDING_TIME = 10_000;

/** The release's history, once it shows any deploy that is running. */
export async function historyWithRunningDeploy(session: ReleaseSession): Promise<StoredRevision[]> {
  const { name, namespace } = session.release;
  let revisions: StoredRevision[] = [];
  await poll(session, RECORDING_TIME, async () => {
    const lease = await session.cluster.get({ type: TYPES.Lease, namespace, name: headNameOf(name) }, session);
    ({ revisions } = (await storeOf(session, "release")).head);
    return !lease || !isDeploying(lease) || withoutOwnRevision(lease, revisions).length < revisions.length;
  });
  return revisions;
}

export function aheadOfDeploys(
  session: ReleaseSession,
  { command, message, timeout, rehearse, waitsForDeploys }: Intervention,
  body: Intervening,
): Promise<PartialResult> {
  let before: readonly StoredRevision[] | undefined;

  async function consider(lease: KubeObject): Promise<string | undefined> {
    const [{ head }, author] = await Promise.all([storeOf(session, "release"), authorOf(session, message)]);
    before ??= withoutOwnRevision(lease, head.revisions);
    // A holder of version 0.1.0 says only in the record that it is rolling back.
    const isRollingBack = !holderNoteOf(lease) && head.revisions.at(-1)?.rollback?.outcome === "unknown";
    if (!isDeploying(lease) || isRollingBack) return undefined;
    await rehearse(silenced(session), before);
    return `tiderun ${command}, run by ${authorText(author)}${message ? `: ${message}` : ""}`;
  }

  const run = (locked: ReleaseSession): Promise<PartialResult> =>
    locked.takeover ? body(locked, before).catch(asFailure) : body(locked, before);
  return withLock(session, command, timeout, run, waitsForDeploys ? undefined : { consider });
}

/** The revision that another command went back to while this one waited. To go on would be to go back too far. */
export function restoredMeanwhile(
  session: ReleaseSession,
  before: readonly StoredRevision[] | undefined,
  { head }: ReleaseRecord,
): number | undefined {
  const restored = before && restoredSince(before, head.revisions);
  if (restored === undefined) return undefined;
  const message = `another command went back to revision ${restored} while this one waited for the lock`;
  const hint = "To go further back, run tiderun rollback with --to-revision.";
  warnOf(session, [{ code: "already-restored", message, hint }]);
  return restored;
}

/** Whether no revision has been made, and none has ended, since `before`. */
export function isAsBefore(before: readonly StoredRevision[], { head }: ReleaseRecord): boolean {
  const [was, latest] = [before.at(-1), head.revisions.at(-1)];
  return was?.revision === latest?.revision && was?.outcome === latest?.outcome;
}

/** Notes who stopped the latest revision's deploy, if this command did. It is stored with the record's next write. */
export function noteStop({ takeover }: ReleaseSession, record: ReleaseRecord): void {
  const latest = record.head.revisions.at(-1);
  if (takeover && latest && isUnfinished(latest) && latest.restores === undefined)
    noteOnRevision(record, latest.revision, { stoppedBy: takeover.by, stoppedHolder: takeover.from });
}
