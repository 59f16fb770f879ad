// Relates the histories of several environments: which revisions are one change, and what taking it back means in each.
import { repositoryOf } from "../model/image.ts";
import type { Batch, StoredRevision } from "../model/record.ts";
import { currentOf, hasPassed, judgingChanges } from "./revisions.ts";

type History = readonly StoredRevision[];

/**
 * A deploy that changed a release, and the revision that had passed before it. `images` are those that it brought, and
 * `isRevert` says that they had been replaced by an earlier deploy.
 */
export type ReleaseChange = { made: StoredRevision; before?: StoredRevision; images: string[]; isRevert: boolean };

/** Where a rollback goes, or why there is none. With no `toRevision` it undoes the deploy that has not passed. */
export type BatchRollbackTarget = { change: StoredRevision; toRevision?: number } | { reason: string };

/** The latest revision that a command made and that passed, or 0. */
export function settledAt(revisions: History): number {
  return revisions.findLast(({ outcome }) => outcome === "succeeded")?.revision ?? 0;
}

/** Whether the environment was due to get the batch's change, and nothing has passed there since. */
export function isStillDue({ from }: Batch, environment: string, revisions: History): boolean {
  return from[environment] === settledAt(revisions);
}

/**
 * The batch of a deploy. `due` has the histories of the environments that it changes, and `done` of the others. A deploy
 * that only finishes an earlier one keeps that one's batch, so that a rollback takes the two back together.
 */
export function batchFor(
  due: ReadonlyMap<string, History>,
  done: readonly History[],
  fresh: Omit<Batch, "from">,
): Batch {
  const unfinished = done
    .flatMap((revisions) => currentOf(revisions)?.batch ?? [])
    .find((batch) => [...due].every(([name, revisions]) => isStillDue(batch, name, revisions)));
  const from = Object.fromEntries([...due].map(([name, revisions]) => [name, settledAt(revisions)]));
  return { ...fresh, id: unfinished?.id ?? fresh.id, from: unfinished?.from ?? from };
}

function isSameVersion(a: StoredRevision, b: StoredRevision | undefined): boolean {
  return a.digest === b?.digest && judgingChanges(a.judging, b.judging).length === 0;
}

/** The latest deploy that brought another version. One that only repaired drift does not count. */
export function lastChange(revisions: History): ReleaseChange | undefined {
  const change = revisions
    .map((made, index) => ({ made, before: revisions.slice(0, index).findLast(hasPassed) }))
    .findLast(
      ({ made, before }) => made.restores === undefined && made.outcome !== "found" && !isSameVersion(made, before),
    );
  if (!change) return undefined;
  const { made, before } = change;
  const images = (made.images ?? []).filter((image) => before?.images?.includes(image) === false);
  // To deploy again what a rollback has taken away is to go forward.
  const runsSince = before?.restores ?? before?.revision ?? 0;
  const older = revisions.filter((one) => one.revision < runsSince && hasPassed(one));
  return { made, before, images, isRevert: older.some((one) => images.every((image) => one.images?.includes(image))) };
}

export function newestChange(histories: readonly History[]): ReleaseChange | undefined {
  const changes = histories.flatMap((revisions) => lastChange(revisions) ?? []);
  return changes.toSorted((a, b) => Date.parse(a.made.time) - Date.parse(b.made.time)).at(-1);
}

/**
 * Whether one command made both, or `own` brought all the images that `newest` did, as when each has its own CI job. A
 * revert is not the deploy that first brought its images, which another environment may have run ever since.
 */
function isSameChange(own: ReleaseChange, newest: ReleaseChange): boolean {
  const identityOf = ({ batch, time, digest }: StoredRevision): string => batch?.id ?? `${time} ${digest}`;
  const hasImages = newest.images.length > 0 && newest.images.every((image) => own.images.includes(image));
  return identityOf(own.made) === identityOf(newest.made) || (hasImages && own.isRevert === newest.isRevert);
}

/** Whether the environment has a deploy that came after `newest`, and is another one. */
export function isAheadOf(revisions: History, newest: ReleaseChange | undefined): boolean {
  const own = lastChange(revisions);
  if (!own || !newest) return own !== undefined;
  return !isSameChange(own, newest) && Date.parse(own.made.time) > Date.parse(newest.made.time);
}

function rollbackTargetOfChange({ made, before }: ReleaseChange, revisions: History): BatchRollbackTarget {
  const latest = revisions.at(-1) ?? made;
  const isPending = !hasPassed(latest) && latest.rollback?.outcome !== "succeeded";
  if (isPending && (latest === made || latest.restores !== undefined)) return { change: made };
  if (!isPending && !isSameVersion(made, currentOf(revisions)))
    return { reason: `revision ${made.revision} was already rolled back` };
  return { change: made, toRevision: before?.revision };
}

/** How an environment takes back the newest change. One that never got it, or has gone back already, stays as it is. */
export function rollbackTargetOfNewest(revisions: History, newest: ReleaseChange | undefined): BatchRollbackTarget {
  const own = lastChange(revisions);
  if (own && newest && isSameChange(own, newest)) return rollbackTargetOfChange(own, revisions);
  return { reason: "it never got the latest deploy" };
}

/** How an environment takes back the revision that this command made, unless anyone has done anything there since. */
export function rollbackTargetOfOwn(revisions: History, revision: number | undefined): BatchRollbackTarget {
  const [latest, own] = [revisions.at(-1), lastChange(revisions)];
  if (!latest || latest.revision !== revision) return { reason: "another command has changed it since" };
  if (own?.made !== latest) return { reason: "the deploy only repaired what it was running already" };
  return own.before ? rollbackTargetOfChange(own, revisions) : { reason: "it has no earlier revision to return to" };
}

/**
 * An image that a held deploy brings, and that an earlier environment has never passed although it runs that repository.
 * Manifests differ between environments, so images are all that two separate commands can be compared by.
 */
export function untriedImage(held: History, earlier: History): string | undefined {
  const change = lastChange(held);
  // What the earlier one still holds is promoted first.
  const passed = earlier.filter((one) => hasPassed(one) || (one === earlier.at(-1) && one.outcome === "held"));
  if (change?.made.batch && passed.some(({ batch }) => batch?.id === change.made.batch?.id)) return undefined;
  const tried = passed.flatMap(({ images = [] }) => images);
  const repositories = new Set(tried.flatMap((image) => repositoryOf(image) ?? []));
  return change?.images.find((image) => !tried.includes(image) && repositories.has(repositoryOf(image) ?? ""));
}
