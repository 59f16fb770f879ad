// Works out, before a deploy writes anything, what each object would return to if the deploy were undone.

import { isKind, isTask, isWorkload } from "../model/kinds.ts";
import { ACTIVE, applySetIdOf, LAST_APPLIED, PART_OF, VERSION, VERSION_OF } from "../model/marks.ts";
import { idOf, type Key, keyOf, type KubeObject, withAnnotations } from "../model/object.ts";
import { isOnTrial, type UndoEntry } from "../model/record.ts";
import { at, isPartOf, numberAt, withValue } from "../util/data.ts";
import { isChanging } from "./changes.ts";
import { alsoIn, pick, setCovering, setOf, union } from "./field-set.ts";
import { hasFingerprint, isInSync } from "./fingerprint.ts";
import { manifestFrom, manifestOf } from "./live-to-manifest.ts";
import { hasAppliedReplicas, isOurApply } from "./managers.ts";
import { settledKeys } from "./settled.ts";
import type { Changes } from "./strategy.ts";
import { takeoverFor } from "./takeover.ts";
import { type Change, keysOf, type LiveState } from "./types.ts";

/** The part of a live object that a change overwrites or drops, as a manifest. Applying it reverses the change. */
export function overwrittenBy({ toApply, action, takeover }: Change, live: KubeObject): KubeObject {
  const owners = takeoverFor(live, toApply, false, takeover)?.managedFields ?? live.metadata.managedFields ?? [];
  const entries = owners.filter(({ subresource }) => subresource !== "status");
  const isComparable = entries.length > 0 && entries.every(({ apiVersion }) => apiVersion === live.apiVersion);
  if (action === "replaced" || !isComparable) return asFound(live);
  // Others' fields count only where the change sets them too, so that an undo leaves their later values alone.
  const fields = entries.map((entry) => (isOurApply(entry) ? setOf(entry) : alsoIn(setOf(entry), toApply)));
  // Keys that were written as a Secret's stringData have no owner.
  const data = alsoIn(setCovering({ data: at(live, "data") }), toApply);
  return withLastAppliedOf(live, manifestFrom(live, pick(live, union(...fields, data))));
}

/** kubectl and krane prune by this annotation, so an object that had it gets it back. */
function withLastAppliedOf(live: KubeObject, manifest: KubeObject): KubeObject {
  const lastApplied = live.metadata.annotations?.[LAST_APPLIED];
  return lastApplied ? withAnnotations(manifest, { [LAST_APPLIED]: lastApplied }) : manifest;
}

function asFound(live: KubeObject): KubeObject {
  return withLastAppliedOf(live, manifestOf(live));
}

/** The count that a change overwrites, where no manifest of ours had set it. */
function overwrittenCount({ toApply }: Change, live: KubeObject): number | undefined {
  return isWorkload(live) && !hasAppliedReplicas(live) && at(toApply, "spec", "replicas") !== undefined
    ? numberAt(live, "spec", "replicas")
    : undefined;
}

/** Whether an object still holds what it would return to. Two writes within a second can share a fingerprint. */
export function isAsItWas({ entry, object }: UndoEntry, live: KubeObject | undefined): boolean {
  if (!live || !hasFingerprint(entry, live)) return false;
  return live.metadata.generation !== undefined || isPartOf(object, live);
}

/**
 * What each object that the draft writes or deletes would return to. `earlier` is the undo of the attempts that failed
 * or never finished. What they wrote is no state to return to, so their entries are carried over, apart from the
 * objects that have settled since. Tasks are left out, since a run cannot be undone.
 */
export function planUndo(draft: Changes, state: LiveState, earlier: readonly UndoEntry[]): UndoEntry[] {
  const { release, inventory } = state;
  const inherited = new Map(earlier.map((undo) => [keyOf(undo.id), undo]));
  const settled = earlier.length > 0 ? settledKeys(state) : new Set();
  const carriedOver = (key: Key): UndoEntry | undefined =>
    isOnTrial(inventory.get(key)) && !settled.has(key) ? inherited.get(key) : undefined;
  const current = (key: Key, live: KubeObject, object: KubeObject): UndoEntry => {
    const entry = inventory.get(key);
    const isOurs = !release || live.metadata.labels?.[PART_OF] === applySetIdOf(release);
    return {
      id: idOf(live),
      object,
      ...(entry && { entry: { ...entry, attempt: undefined } }),
      ...(isInSync(entry, state.live.get(key), release) && { inSync: true }),
      ...(!isOurs && { unmanaged: true }),
    };
  };

  const written = draft.changes.flatMap((change): UndoEntry | [] => {
    const { key, live, object, digest } = change;
    if (isTask(object)) return [];
    const carried = carriedOver(key);
    if (carried || !(isChanging(change) || change.steered)) return carried ?? [];
    if (live) {
      const replicas = change.action === "replaced" ? undefined : overwrittenCount(change, live);
      const before = overwrittenBy(change, live);
      return replicas === undefined
        ? current(key, live, before)
        : { ...current(key, live, withValue(before, ["spec", "replicas"], undefined)), replicas };
    }
    // Putting back an object that someone had deleted is a repair, and no part of the new version.
    return inventory.get(key)?.digest === digest ? [] : { id: idOf(object) };
  });
  // A version that an earlier deploy left draining has no traffic, so it is nothing to return to. Nor is its own Service.
  const versionOf = (live: KubeObject): unknown =>
    live.metadata.labels?.[VERSION] ?? at(live, "spec", "selector", VERSION);
  const draining = draft.removals.filter(({ live }) => live.metadata.annotations?.[ACTIVE] === "draining");
  const isIdle = (live: KubeObject): boolean =>
    live.metadata.annotations?.[VERSION_OF] !== undefined &&
    draining.some((one) => versionOf(one.live) === versionOf(live));
  const removed = draft.removals.flatMap(({ key, live, keep }): UndoEntry | [] =>
    isTask(live) ? [] : (carriedOver(key) ?? (keep || isIdle(live) ? [] : current(key, live, asFound(live)))),
  );
  const planned = new Set(keysOf([...draft.changes, ...draft.removals]));
  const unplanned = [...inherited.keys()].flatMap((key) => (planned.has(key) ? [] : (carriedOver(key) ?? [])));
  return [...written, ...removed, ...unplanned];
}

/** Whether any of these objects was there before the attempts that `undo` covers. A Namespace alone is nothing to return to. */
export function ranBefore({ changes, removals }: Changes, undo: readonly UndoEntry[], addon?: string): boolean {
  // An old version that an earlier attempt has stopped is in no plan.
  if (
    undo.some(
      ({ object, entry }) => object && addon !== undefined && entry?.addon === addon && !isKind(object, "Namespace"),
    )
  )
    return true;
  const earlier = new Map(undo.map(({ id, object }) => [keyOf(id), { object }]));
  return [...changes, ...removals].some(({ key, live }) => {
    const { object } = earlier.get(key) ?? { object: live };
    return object !== undefined && !isTask(object) && !isKind(object, "Namespace");
  });
}
