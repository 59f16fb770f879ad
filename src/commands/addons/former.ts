// What a failed add-on returns to.
import { isComplete } from "../../health/assess.ts";
import { isWorkload } from "../../model/kinds.ts";
import type { KubeObject } from "../../model/object.ts";
import type { RecordedManifest } from "../../model/record.ts";
import { manifestOf } from "../../plan/live-to-manifest.ts";
import { asRecorded } from "../../plan/resolve.ts";
import type { Change, Inventory } from "../../plan/types.ts";
import { areVersions } from "../../strategies/addon-versions.ts";
import type { Addon } from "./components.ts";

export type Past = {
  /** Each object as it was when its add-on was last good, by key. */
  good: ReadonlyMap<string, RecordedManifest>;
  /** The record as it was before this pass. */
  inventory: Inventory;
  /** The keys of what this pass has deleted. */
  dropped: ReadonlySet<string>;
};

/** `undone` are the changes whose objects are to be removed. An object that is in neither list is left as it is. */
export type Former = { manifests: RecordedManifest[]; undone: Change[] };

const hasVersionAmong = (object: KubeObject, others: readonly KubeObject[]): boolean =>
  others.some((other) => areVersions(object, other));

/** A pass that was killed records no manifests, so what it left in working order is known only from the cluster. */
function asFound(change: Change, inventory: Inventory): RecordedManifest | undefined {
  const { key, live, adopted, write } = change;
  const entry = inventory.get(key);
  const wasSound = adopted || entry?.adoptedIn !== undefined || entry?.good !== undefined;
  if (!live || !(wasSound || (isWorkload(live) && isComplete(live)))) return undefined;
  // One that is as recorded may have been read without its contents.
  return write ? { object: manifestOf(live) } : asRecorded(change);
}

export function formerOf({ name, changes, removals }: Addon, { good, inventory, dropped }: Past): Former {
  const own = changes.filter(({ unmanaged }) => !unmanaged);
  const wanted = own.map(({ object }) => object);
  const leaving = removals.map(({ live }) => live);
  const working = leaving.filter((live) => isWorkload(live) && isComplete(live));
  const known = new Set([...changes, ...removals].map(({ key }) => key));
  // An old version that was stopped first, by a pass that was then cut short.
  const stopped = [...good]
    .filter(([key, { object }]) => !known.has(key) && hasVersionAmong(object, wanted))
    .flatMap(([, manifest]) => (hasVersionAmong(manifest.object, working) ? [] : [manifest]));
  const revived = stopped.map(({ object }) => object);

  const isOnTrial = ({ key, object, differsFromLastGood, adopted }: Change): boolean =>
    differsFromLastGood && !adopted && !good.has(key) && hasVersionAmong(object, [...leaving, ...revived]);
  const found = new Map(
    own.map((change) => [change, isOnTrial(change) ? undefined : (good.get(change.key) ?? asFound(change, inventory))]),
  );
  const deleted = removals.map(
    ({ key, live }) =>
      good.get(key) ?? (dropped.has(key) && !hasVersionAmong(live, revived) ? { object: manifestOf(live) } : undefined),
  );
  return {
    manifests: [...found.values(), ...deleted, ...stopped].flatMap((manifest) =>
      manifest ? [{ ...manifest, addon: name }] : [],
    ),
    undone: own.filter((change) => !found.get(change) && (!change.live || isOnTrial(change))),
  };
}
