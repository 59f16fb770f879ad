// Finds what the objects that are on trial return to. That is stored with the revision that last tried them.

import { isTask } from "../model/kinds.ts";
import { keyOf, type KubeObject } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import { type Contents, type Head, isOnTrial, type StoredRevision, type UndoEntry } from "../model/record.ts";
import { digestOf } from "../util/json.ts";
import type { ReleaseRecord } from "./record.ts";
import { hasPassed } from "./revisions.ts";
import type { Store } from "./store.ts";

/** A revision's contents, or undefined where a kill or a deletion has left them incomplete. */
export async function contentsIfWhole(store: Store, revision: StoredRevision): Promise<Contents | undefined> {
  try {
    return await store.contentsOf(revision);
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

/** How the objects were that later revisions took over. They were there before, so going back must not delete them. */
export async function foundSince(store: Store, target: StoredRevision, { manifests }: Contents): Promise<KubeObject[]> {
  const recorded = new Set(manifests.map(({ object }) => keyOf(object)));
  const adopted = store.head.inventory.filter(
    (entry) => (entry.adoptedIn ?? 0) > target.revision && !recorded.has(keyOf(entry)),
  );
  const lists = await Promise.all(
    store.head.revisions.map(async (revision) => {
      const keys = new Set(adopted.filter(({ adoptedIn }) => adoptedIn === revision.revision).map(keyOf));
      const contents = keys.size > 0 ? await contentsIfWhole(store, revision) : undefined;
      return contents?.found?.filter((object) => keys.has(keyOf(object))) ?? [];
    }),
  );
  return lists.flat();
}

/** Whether the record ends in an attempt that was stored with no undo, as 0.1.0 stored them all. */
function lacksUndo({ role, revisions, inventory }: Head): boolean {
  const latest = revisions.findLast((one) => !one.isUndo || hasPassed(one));
  if (!latest || latest.hasUndo || latest.contentsIn !== undefined) return false;
  if (role === "addons") return inventory.some(({ good, digest }) => !digest || good !== digest);
  return !hasPassed(latest) && latest.rollback?.outcome !== "succeeded";
}

/** The undo of such an attempt, made from the manifests of the last revision that passed. */
async function migratedUndo({ store, head }: ReleaseRecord): Promise<UndoEntry[]> {
  // Each revision of the add-ons held every object as it was when it was last good.
  const target = head.role === "addons" ? head.revisions.at(-1) : head.revisions.findLast(hasPassed);
  const contents = target ? await contentsIfWhole(store, target) : { manifests: [] };
  if (!contents) return [];
  const found = new Map((target ? await foundSince(store, target, contents) : []).map((one) => [keyOf(one), one]));
  const manifests = new Map(contents.manifests.map((manifest) => [keyOf(manifest.object), manifest]));
  const isHeld = head.revisions.at(-1)?.outcome === "held";
  return head.inventory.flatMap((entry): UndoEntry | [] => {
    const { group, kind, namespace, name, addedIn = 0, adoptedIn } = entry;
    const id = { group, kind, namespace, name };
    const manifest = manifests.get(keyOf(id));
    const object = found.get(keyOf(id));
    if (object) return { id, object, unmanaged: true };
    if (!manifest) {
      const isNew = head.role === "addons" ? entry.good === undefined : addedIn > (target?.revision ?? 0);
      return isNew && adoptedIn === undefined ? { id } : [];
    }
    const digest = digestOf(manifest.object);
    // A hold may have tied a Service to the old version, and that edit is in no entry.
    const isChanged = entry.digest !== digest || (isHeld && kind === "Service");
    if (!isChanged || manifest.dormant || isTask(manifest.object)) return [];
    return { id, object: manifest.object, entry: { ...entry, digest, good: digest, config: manifest.config } };
  });
}

/** Puts on trial the objects of an attempt that was stored with no undo, and resolves to the undo of all that are. */
export async function pendingUndo(record: ReleaseRecord): Promise<UndoEntry[]> {
  const { store, head } = record;
  if (lacksUndo(head)) {
    const undo = await migratedUndo(record);
    const keys = new Set(undo.map(({ id }) => keyOf(id)));
    const attempt = head.revisions.at(-1)?.revision;
    record.head = {
      ...head,
      inventory: head.inventory.map((one) => (keys.has(keyOf(one)) ? { ...one, attempt } : one)),
    };
    return undo;
  }
  if (!head.inventory.some(isOnTrial)) return [];
  // A deploy that was killed before its contents were stored had written nothing, so the undo before it still holds.
  for (const revision of head.revisions.toReversed()) {
    const isSpent = (hasPassed(revision) && !revision.unjudged) || revision.rollback?.outcome === "succeeded";
    if (head.role !== "addons" && isSpent) break;
    const contents = revision.hasUndo ? await contentsIfWhole(store, revision) : undefined;
    if (contents) return contents.undo ?? [];
  }
  return [];
}
