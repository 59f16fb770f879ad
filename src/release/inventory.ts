// The list of what a release owns: widened before the first write, and reconciled after the last.

import { healthAlone, isComplete, settingsUnder } from "../health/assess.ts";
import { healthRuleFor } from "../health/rules.ts";
import type { HealthRule } from "../model/judging.ts";
import { isKind, isRolling, isTask, isWorkload } from "../model/kinds.ts";
import { idOf, type Key, keyOf, type KubeObject } from "../model/object.ts";
import { RESTARTED_AT, templateOf } from "../model/pod-template.ts";
import { type Entry, isOnTrial } from "../model/record.ts";
import { fingerprintOf, hasFingerprint } from "../plan/fingerprint.ts";
import type { Changes } from "../plan/strategy.ts";
import type { Change, Inventory, Live } from "../plan/types.ts";
import { extended, withValue } from "../util/data.ts";
import { digestOf } from "../util/json.ts";

/** What a run has done so far, by key. */
export type Journal = {
  /** The server's reply to each write. */
  stored: Map<Key, KubeObject>;
  /** Objects whose write or deletion was begun, so that it may have taken effect. */
  attempted: Set<Key>;
  /** Tasks that succeeded, or that are marked not to be waited for. */
  ran: Set<Key>;
  deleted: Set<Key>;
};

export function inventoryOf(entries: readonly Entry[]): Inventory {
  return new Map(entries.map((entry) => [keyOf(entry), entry]));
}

export function templateDigestOf(object: KubeObject): string | undefined {
  if (!isRolling(object)) return undefined;
  const { spec, metadata } = withValue(templateOf(object) ?? {}, ["metadata", "annotations", RESTARTED_AT], undefined);
  return digestOf([spec, digestOf({ annotations: {}, ...Object(metadata) })]);
}

/**
 * Enters every object that may be written, so that a deploy that is killed leaves nothing unaccounted for. The
 * objects in `undoable` go on trial.
 */
export function widen(
  inventory: Inventory,
  { changes, removals }: Changes,
  revision: number,
  undoable: ReadonlySet<Key>,
): Inventory {
  const widened = new Map(inventory);
  for (const { key, object, action, write, live, adopted, config, addon, untouched } of changes) {
    if (!write || untouched) continue;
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
      addon: addon ?? previous?.addon,
      attempt: undoable.has(key) ? revision : previous?.attempt,
    });
  }
  for (const { key, id, live } of removals.filter((removal) => undoable.has(removal.key)))
    widened.set(key, { ...(inventory.get(key) ?? { ...id, uid: live.metadata.uid }), attempt: revision });
  return widened;
}

/** The entry of an object that is as its change wanted it. Undefined when it is not the release's afterwards. */
function entryAfter(change: Change, entry: Entry, stored: KubeObject | undefined): Entry | undefined {
  const { unmanaged, restores, outOfSync, digest, config, addon, file } = change;
  if (unmanaged) return undefined;
  const seen = stored && {
    uid: stored.metadata.uid,
    fingerprint: outOfSync ? undefined : fingerprintOf(stored),
    template: (hasFingerprint(entry, stored) && entry.template) || templateDigestOf(stored),
  };
  if (restores) return { ...(restores.entry ?? entry), ...seen, attempt: entry.attempt };
  return extended(entry, { ...seen, digest, config, addon, file });
}

/**
 * Enters what has been written, and what was found in place. Objects outside `undoable` are no longer on
 * trial, but one that a rollback has put back is until that rollback passes.
 */
export function reconcile(
  inventory: Inventory,
  changes: readonly Change[],
  journal: Journal,
  undoable: ReadonlySet<Key>,
): Inventory {
  const next = new Map(inventory);
  for (const change of changes) {
    const { key, object, action, write, live, taskRunId, untouched, restores } = change;
    const stored = write ? journal.stored.get(key) : live;
    const known = inventory.get(key);
    if ((write && !stored) || (untouched && !restores)) continue;
    if (action === "kept") {
      if (change.unmanaged && change.dormant) next.delete(key);
      // What a rollback leaves on purpose is what runs from now on.
      else if (known && restores && change.skipReason) next.set(key, { ...known, attempt: undefined });
      continue;
    }
    const entry = entryAfter(change, known ?? idOf(object), stored);
    const ran = journal.ran.has(key) ? taskRunId : entry?.ran;
    if (entry)
      next.set(key, extended(entry, { ran, attempt: undoable.has(key) || restores ? entry.attempt : undefined }));
    else next.delete(key);
  }
  return next;
}

/** Puts back the entries of the objects that a finished run never tried to write or delete. */
export function narrow(
  inventory: Inventory,
  before: Inventory,
  { changes, removals }: Changes,
  journal: Journal,
): Inventory {
  const next = new Map(inventory);
  for (const { key } of [...changes.filter(({ write }) => write), ...removals]) {
    if (journal.attempted.has(key)) continue;
    const previous = before.get(key);
    if (previous) next.set(key, previous);
    else next.delete(key);
  }
  return next;
}

/** A copy in which the entries under `keys` are amended, or dropped where `amend` gives nothing. */
export function amended(
  inventory: Inventory,
  keys: Iterable<Key>,
  amend: (entry: Entry) => Entry | undefined,
): Inventory {
  const next = new Map(inventory);
  for (const key of keys) {
    const known = inventory.get(key);
    const entry = known && amend(known);
    if (entry) next.set(key, entry);
    else next.delete(key);
  }
  return next;
}

/** Whether everything that was applied since the last good revision has finished rolling out, as it was applied. */
export function hasCompleted(inventory: Inventory, live: Live, rules?: readonly HealthRule[]): boolean {
  return [...inventory].every(([key, entry]) => {
    if (entry.good === entry.digest) return true;
    const object = live.get(key);
    if (!object) return entry.ran !== undefined;
    if (isKind(object, "PersistentVolumeClaim")) return true;
    return (
      object.metadata.uid === entry.uid &&
      (isTask(object) || templateDigestOf(object) === entry.template) &&
      isComplete(object, rules)
    );
  });
}

/** Whether every workload on trial, and all that a rule is for, would pass, going by its own status. */
export function wouldPass(inventory: Inventory, live: Live, rules?: readonly HealthRule[]): boolean {
  return [...live].every(
    ([key, object]) =>
      !isOnTrial(inventory.get(key)) ||
      !(isWorkload(object) || healthRuleFor(object, rules)) ||
      ["ready", "unverified"].includes(healthAlone(object, settingsUnder(rules, object)).state),
  );
}
