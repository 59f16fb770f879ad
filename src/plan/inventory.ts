// The record of what a release owns: widened before the first write, and brought up to date after the last.
import { hash } from "node:crypto";
import { isComplete } from "../health/assess.ts";
import { isKind, isRolling, isTask } from "../model/kinds.ts";
import { idOf, keyOf, type KubeObject } from "../model/object.ts";
import { RESTARTED_AT, templateOf } from "../model/pod-template.ts";
import type { Entry } from "../model/record.ts";
import { withValue } from "../util/data.ts";
import { digestOf, toJson } from "../util/json.ts";
import type { Change, Desired, Inventory, Live } from "./types.ts";

export function inventoryOf(entries: readonly Entry[]): Inventory {
  return new Map(entries.map((entry) => [keyOf(entry), entry]));
}

const fingerprints = new WeakMap<object, string>();

/** Any edit from outside moves the generation or changes who owns a field. */
function fingerprintOf({ metadata }: KubeObject): string {
  const known = fingerprints.get(metadata);
  if (known) return known;
  const owners = metadata.managedFields?.filter(({ subresource }) => subresource !== "status");
  const fingerprint = hash("sha256", toJson([metadata.generation, metadata.deletionTimestamp, owners])).slice(0, 16);
  fingerprints.set(metadata, fingerprint);
  return fingerprint;
}

function templateDigestOf(object: KubeObject): string | undefined {
  if (!isRolling(object)) return undefined;
  const { spec, metadata } = withValue(templateOf(object) ?? {}, ["metadata", "annotations", RESTARTED_AT], undefined);
  return digestOf([spec, digestOf({ annotations: {}, ...Object(metadata) })]);
}

export function isAsRecorded({ digest }: Desired, entry: Entry | undefined, live: KubeObject | undefined): boolean {
  return (
    live !== undefined &&
    entry?.digest === digest &&
    entry.uid === live.metadata.uid &&
    entry.fingerprint === fingerprintOf(live)
  );
}

/** Enters every object that may be written, so that a deploy that is killed leaves nothing unaccounted for. */
export function widen(inventory: Inventory, changes: readonly Change[], revision: number): Inventory {
  const widened = new Map(inventory);
  for (const { key, object, action, write, live, adopted, config } of changes) {
    if (!write) continue;
    const previous = inventory.get(key);
    const isNew = action === "created" || action === "replaced";
    widened.set(key, {
      ...idOf(object),
      uid: isNew ? undefined : live?.metadata.uid,
      // What is written has to prove itself again, even if the same manifest once did.
      good: action === "unchanged" ? previous?.good : undefined,
      addedIn: previous ? previous.addedIn : revision,
      config,
      ran: isNew ? undefined : previous?.ran,
      adoptedIn: previous ? previous.adoptedIn : adopted ? revision : undefined,
    });
  }
  return widened;
}

/** What a run has done so far, by key. */
export type Journal = {
  /** The server's reply to each write. */
  stored: Map<string, KubeObject>;
  /** Objects whose write was begun, so that it may have been stored. */
  attempted: Set<string>;
  /** Tasks that succeeded, or that are marked not to be waited for. */
  ran: Set<string>;
  /** Objects that are gone, or that are no longer the release's. */
  dropped: Set<string>;
};

/** With `before`, the inventory from before the widening, the run is over and what it never tried to write is as it was. */
export function reconcile(
  inventory: Inventory,
  changes: readonly Change[],
  journal: Journal,
  before?: Inventory,
): Inventory {
  const next = new Map(inventory);
  for (const { key, object, action, write, live, digest, config, taskRunId, unmanaged } of changes) {
    const stored = write ? journal.stored.get(key) : live;
    const entry = inventory.get(key) ?? idOf(object);
    if (write && !stored) {
      const previous = before?.get(key);
      if (!before || journal.attempted.has(key)) continue;
      if (previous) next.set(key, previous);
      else next.delete(key);
    } else if (unmanaged) next.delete(key);
    else if (action !== "kept") {
      const seen = stored && {
        uid: stored.metadata.uid,
        fingerprint: fingerprintOf(stored),
        template: templateDigestOf(stored),
      };
      next.set(key, { ...entry, ...seen, digest, config, ...(journal.ran.has(key) && { ran: taskRunId }) });
    }
  }
  for (const key of journal.dropped) next.delete(key);
  return next;
}

/** `left` are the keys of objects that the revision did not put in place, and so cannot vouch for. */
export function markGood(inventory: Inventory, left: ReadonlySet<string> = new Set()): Inventory {
  return new Map([...inventory].map(([key, entry]) => [key, left.has(key) ? entry : { ...entry, good: entry.digest }]));
}

/** Whether everything that was applied since the last good revision has finished rolling out, as it was applied. */
export function hasCompleted(inventory: Inventory, live: Live): boolean {
  return [...inventory].every(([key, entry]) => {
    if (entry.good === entry.digest) return true;
    const object = live.get(key);
    if (!object) return entry.ran !== undefined;
    if (isKind(object, "PersistentVolumeClaim")) return true;
    return (
      object.metadata.uid === entry.uid &&
      (isTask(object) || templateDigestOf(object) === entry.template) &&
      isComplete(object)
    );
  });
}
