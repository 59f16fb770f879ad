// The list of a release's revisions: which one is live, which to go back to, and which to keep.
import { isDeepStrictEqual } from "node:util";
import type { Judging } from "../model/judging.ts";
import { type KubeObject, type Manifest, nameOf } from "../model/object.ts";
import { containersOf } from "../model/pod-template.ts";
import type { Head, StoredRevision } from "../model/record.ts";
import type { ChartVersion, Revision } from "../model/result.ts";
import { isChanging } from "../plan/changes.ts";
import type { Change, Desired, Removal } from "../plan/types.ts";
import { textAt } from "../util/data.ts";
import { digestOf } from "../util/json.ts";

export const KEPT_REVISIONS = 10;
export const LISTED_CHANGES = 20;
export const LISTED_IMAGES = 50;

export function digestOfAll(desired: readonly Desired[]): string {
  return digestOf(
    desired
      .filter(({ unmanaged }) => !unmanaged)
      .map(({ digest }) => digest)
      .toSorted()
      .join(),
  );
}

function lastGood(revisions: readonly StoredRevision[]): StoredRevision | undefined {
  return revisions.findLast(({ good }) => good);
}

/** Whether its command exited 0 with it in place, or it is what a first deploy found. */
export function hasPassed({ outcome }: Pick<Revision, "outcome">): boolean {
  return outcome === "succeeded" || outcome === "found";
}

/** The revision that was running before the attempts which led to `number`. */
export function lastPassed<T extends Omit<StoredRevision, "parts">>(
  revisions: readonly T[],
  number: number,
): T | undefined {
  return revisions.findLast((one) => one.revision < number && hasPassed(one) && !one.unjudged);
}

/** How long a version that was rolled back still shows in the recent past that a new one is compared with. */
const AFTERMATH = 30 * 60_000;

/** When the latest attempts began that are still in place, or were rolled back only a short while before the next. */
export function unsettledSince(revisions: readonly StoredRevision[], now: number): number | undefined {
  let since: number | undefined;
  for (const revision of revisions.toReversed()) {
    const time = Date.parse(revision.time);
    const isGone = revision.rollback?.outcome === "succeeded";
    if (hasPassed(revision) || (isGone && (since ?? now) - time > AFTERMATH)) break;
    since = time;
  }
  return since;
}

export function nextNumber(revisions: readonly StoredRevision[]): number {
  return (revisions.at(-1)?.revision ?? 0) + 1;
}

export function isUnfinished({ outcome }: StoredRevision): boolean {
  return ["deploying", "interrupted", "unknown", "held"].includes(outcome);
}

/** The revision whose manifests were applied last. */
export function currentOf(revisions: readonly StoredRevision[]): StoredRevision | undefined {
  const latest = revisions.at(-1);
  if (!latest?.rollback) return latest;
  return latest.rollback.outcome === "succeeded"
    ? revisions.find(({ revision }) => revision === latest.rollback?.toRevision)
    : undefined;
}

/** The health rules and checks of what is running. After an automatic rollback, they are those of its target. */
export function currentJudging(revisions: readonly StoredRevision[]): Judging | undefined {
  const latest = revisions.at(-1);
  return (revisions.find(({ revision }) => revision === latest?.rollback?.toRevision) ?? latest)?.judging;
}

/** Tells one set of delete and rollback hooks from another. The empty set has none. */
export function digestOfHooks(hooks: readonly Manifest[] = []): string | undefined {
  return hooks.length > 0 ? digestOf(hooks.map(({ object }) => digestOf(object)).toSorted()) : undefined;
}

/** How two such sets differ, as a line for the history. */
export function hookChanges(before: string | undefined, after: string | undefined): string[] {
  return before === after
    ? []
    : [`${after ? (before ? "updated" : "added") : "removed"} the delete and rollback hooks`];
}

/** What differs between two revisions' judging, as lines for the history. */
export function judgingChanges(before: Judging = {}, after: Judging = {}): string[] {
  const parts = [
    ["health", "the health rules"],
    ["checks", "the checks"],
    ["prometheus", "the Prometheus address"],
  ] as const;
  return parts
    .filter(([part]) => !isDeepStrictEqual(before[part], after[part]))
    .map(([part, words]) => `${after[part] ? (before[part] ? "updated" : "added") : "removed"} ${words}`);
}

/**
 * Where `rollback` goes: the latest earlier revision that passed, and one in which nothing was seen to run only as a
 * last resort. Each rollback moves a place back, so a second one never returns to what the first abandoned.
 */
export function rollbackTarget(revisions: readonly StoredRevision[]): StoredRevision | undefined {
  const latest = revisions.at(-1);
  if (!latest) return undefined;
  const byNumber = (number: number): StoredRevision | undefined =>
    revisions.find(({ revision }) => revision === number);
  const originOf = (revision: StoredRevision): number => {
    const restored = revision.restores === undefined ? undefined : byNumber(revision.restores);
    return restored ? originOf(restored) : (revision.restores ?? revision.revision);
  };
  if (latest.restores !== undefined && !hasPassed(latest)) return byNumber(latest.restores);

  const wasAbandoned = ({ revision }: StoredRevision): boolean =>
    revisions.some(
      (later) =>
        later.restores !== undefined &&
        later.revision > revision &&
        later.revision <= originOf(latest) &&
        originOf(later) < revision,
    );
  const candidates = revisions.filter(
    (candidate) =>
      hasPassed(candidate) &&
      candidate.revision < originOf(latest) &&
      !(hasPassed(latest) && candidate.digest === latest.digest) &&
      !wasAbandoned(candidate),
  );
  return candidates.findLast(({ seenRunning, good }) => seenRunning ?? good) ?? candidates.at(-1);
}

/** A new revision ends a hold, and shows that whoever left one `deploying` is dead. */
export function superseded(revisions: readonly StoredRevision[]): StoredRevision[] {
  const ends: Partial<Record<StoredRevision["outcome"], StoredRevision["outcome"]>> = {
    held: "aborted",
    deploying: "interrupted",
  };
  return revisions.map((revision) => ({ ...revision, outcome: ends[revision.outcome] ?? revision.outcome }));
}

/** The revisions that a `rollback` would read, both now and once the attempts after the last that passed are undone. */
function neededByRollback({ revisions, inventory }: Pick<Head, "revisions" | "inventory">): Set<number | undefined> {
  const passed = lastPassed(revisions, Infinity);
  const earlier = rollbackTarget(revisions.filter(({ revision }) => revision <= (passed?.revision ?? 0)));
  const targets = [passed, earlier, rollbackTarget(revisions)].flatMap((one) => one?.revision ?? []);
  // A deploy that was killed may not have stored its undo, and then the one before it holds.
  const undos = revisions.filter(({ hasUndo, revision }) => hasUndo && revision > (passed?.revision ?? 0)).slice(-2);
  // These hold the objects that they took over, as those were found.
  const adoptions = inventory.flatMap(({ adoptedIn = 0 }) => (adoptedIn > Math.min(...targets) ? [adoptedIn] : []));
  const needed = new Set([
    ...targets,
    ...adoptions,
    ...undos.map(({ revision }) => revision),
    revisions.at(-1)?.revision,
  ]);
  // Where a rollback goes depends on where those before it went.
  for (const { revision, restores } of revisions.toReversed()) if (needed.has(revision)) needed.add(restores);
  return needed;
}

/** The last `historyMax`, and always the last good one, what a rollback needs, and any whose contents a kept one uses. */
export function retained(head: Pick<Head, "revisions" | "inventory" | "historyMax">): StoredRevision[] {
  const { revisions, historyMax = KEPT_REVISIONS } = head;
  const needed = neededByRollback(head).add(lastGood(revisions)?.revision);
  const keptWith = (isKept: (one: StoredRevision) => boolean): StoredRevision[] => {
    const kept = revisions.filter(
      (one, index) => index >= revisions.length - historyMax || needed.has(one.revision) || isKept(one),
    );
    return revisions.filter((one) => kept.some((other) => other === one || other.contentsIn === one.revision));
  };
  const fewest = keptWith(() => false);
  const target = rollbackTarget(revisions);
  // Without the rollback that abandoned it, a kept revision could become the next one's target.
  return rollbackTarget(fewest) === target ? fewest : keptWith(({ revision }) => revision >= (target?.revision ?? 0));
}

/** The revision that a rollback of any kind has returned to between these two views of the history, if one has. */
export function restoredSince(before: readonly StoredRevision[], now: readonly StoredRevision[]): number | undefined {
  const restoredBy = (one: StoredRevision | undefined): number | undefined => {
    if (one?.rollback?.outcome === "succeeded") return one.rollback.toRevision;
    return one && hasPassed(one) ? one.restores : undefined;
  };
  const latest = now.at(-1);
  const wasDone = restoredBy(before.find(({ revision }) => revision === latest?.revision)) !== undefined;
  return wasDone ? undefined : restoredBy(latest);
}

/** The images that these objects run, with those first that are not among the `earlier` ones. */
export function imagesOf(objects: readonly KubeObject[], earlier: readonly string[] = []): string[] {
  const images = [...new Set(objects.flatMap(containersOf).flatMap((container) => textAt(container, "image") ?? []))];
  const isNew = (image: string): boolean => !earlier.includes(image);
  return [...images.filter(isNew), ...images.filter((image) => !isNew(image))].slice(0, LISTED_IMAGES);
}

export function summarise(changes: readonly Change[], removals: readonly Removal[]): string[] {
  const lines = [
    ...changes.filter(isChanging).map(({ action, object }) => `${action} ${nameOf(object)}`),
    ...removals.filter(({ keep }) => !keep).map(({ id }) => `removed ${nameOf(id)}`),
  ];
  return lines.length > LISTED_CHANGES
    ? [...lines.slice(0, LISTED_CHANGES), `and ${lines.length - LISTED_CHANGES} more`]
    : lines;
}

/** Charts without their digests, against which a guess at a value could be tested. */
export function chartVersionsOf(charts: readonly ChartVersion[] = []): ChartVersion[] {
  return charts.map(({ name, chart, version }) => ({ name, chart, version }));
}

/** A revision without what only the record needs. */
export function publicRevision(stored: StoredRevision): Revision {
  const {
    digest: _digest,
    encrypted: _encrypted,
    inherited: _inherited,
    parts: _parts,
    contentsIn: _in,
    hasUndo: _undo,
    hooks: _hooks,
    noPrune: _noPrune,
    isUndo: _isUndo,
    seenRunning: _seen,
    unjudged: _unjudged,
    unproven: _unproven,
    batch: _batch,
    stoppedHolder: _holder,
    login: _login,
    judging: _judging,
    ...rest
  } = stored;
  return rest.charts ? { ...rest, charts: chartVersionsOf(rest.charts) } : rest;
}
