// Decides where a `rollback` goes, and when it should go nowhere.

import { whoText } from "../../model/author.ts";
import { Refusal } from "../../model/problem.ts";
import type { Head, StoredRevision } from "../../model/record.ts";
import type { ReleaseSession } from "../../release/access.ts";
import { authorOf, loginOf } from "../../release/author.ts";
import type { ReleaseRecord } from "../../release/record.ts";
import { currentOf, hasPassed, lastPassed, rollbackTarget } from "../../release/revisions.ts";
import { memberOf } from "../environments/member.ts";
import { findRevision } from "../history.ts";
import type { RollbackOptions } from "../options.ts";
import { isAsBefore } from "../release/precedence.ts";

/** After an automatic rollback, `rollback` could mean "finish that" or "go further", and either guess can do harm. */
function alreadyRolledBack(revisions: readonly StoredRevision[], { revision }: StoredRevision, to: number): Refusal {
  const further = rollbackTarget(revisions.filter((one) => one.revision <= to));
  const restore = `To put back every object as revision ${to} recorded it, give --to-revision ${to}.`;
  return new Refusal({
    code: "already-rolled-back",
    message: `revision ${revision} was already rolled back, to revision ${to}`,
    hint: further ? `To go further back, give --to-revision ${further.revision}. ${restore}` : restore,
  });
}

/** How long a person's rollback is taken to be for the same incident as another person's. */
const SAME_INCIDENT = 30 * 60_000;

/** Refuses to go on from a rollback that someone else has just made. Both most likely meant the same one. */
export async function refuseSecondRollback(session: ReleaseSession, { revisions }: Head): Promise<void> {
  const latest = revisions.at(-1);
  if (latest?.restores === undefined || !hasPassed(latest)) return;
  const age = session.clock.now() - Date.parse(latest.time);
  if (age > SAME_INCIDENT) return;
  const isSameLogin = latest.login === undefined || latest.login === loginOf(process.env);
  if (isSameLogin && whoText(latest) === whoText(await authorOf(session, undefined))) return;
  const who = whoText({ user: latest.user, actor: latest.actor ?? latest.login });
  const further = rollbackTarget(revisions);
  throw new Refusal({
    code: "already-rolled-back",
    message: `${who} rolled back to revision ${latest.restores} at ${latest.time.replace(/\.\d+Z$/, "Z")}`,
    hint: further && `To go further back, give --to-revision ${further.revision}.`,
  });
}

/** Where to go, and whether that is to undo a deploy which failed or never finished. */
export function chooseTarget(
  { revisions }: Head,
  toRevision: number | undefined,
): { target: StoredRevision; isUndo: boolean } {
  if (toRevision) return { target: findRevision(revisions, toRevision), isUndo: false };
  const latest = revisions.at(-1);
  if (latest?.rollback?.outcome === "succeeded") throw alreadyRolledBack(revisions, latest, latest.rollback.toRevision);
  const isAttempt = latest !== undefined && !hasPassed(latest) && latest.restores === undefined;
  const target = isAttempt ? lastPassed(revisions, latest.revision) : undefined;
  if (target) return { target, isUndo: true };
  // A rollback that did not succeed is tried again, in the same way.
  const earlier = rollbackTarget(revisions);
  if (earlier) return { target: earlier, isUndo: latest?.isUndo === true && !hasPassed(latest) };
  const hint = "See tiderun history, and choose one with --to-revision.";
  throw new Refusal({ code: "revision-not-found", message: "there is no earlier good revision to go back to", hint });
}

/** In one of several environments, the command as a whole says whether and where this one goes back. */
export function chosenAmongOthers(
  { revisions }: Head,
  options: RollbackOptions,
): { toRevision?: number; change?: StoredRevision } {
  const chosen = memberOf(options)?.rollbackTarget?.(revisions) ?? { toRevision: options.toRevision };
  if ("reason" in chosen) throw new Refusal({ code: "not-changed", message: chosen.reason });
  return chosen;
}

/** The revision that stays, when a deploy has made none and no earlier one is left to undo. To stop it is to undo it. */
export function untouchedRevision(
  record: ReleaseRecord,
  options: RollbackOptions,
  before: readonly StoredRevision[] | undefined,
): number | undefined {
  const chosen = memberOf(options)?.rollbackTarget?.(record.head.revisions);
  if (options.toRevision || (chosen && "change" in chosen) || !before || !isAsBefore(before, record)) return undefined;
  const current = currentOf(record.head.revisions);
  return current && hasPassed(current) ? current.revision : undefined;
}
