// Turns a deploy's undo into the manifests of its rollback.

import { isTask } from "../model/kinds.ts";
import { type Key, keyOf, type KubeObject } from "../model/object.ts";
import type { UndoEntry } from "../model/record.ts";
import { withValue } from "../util/data.ts";
import { manifestOf } from "./live-to-manifest.ts";
import type { InputManifest, Live } from "./types.ts";
import { isAsItWas } from "./undo.ts";

/** An object that a rollback leaves on the new version. One that is `awaited` has had no verdict yet. */
export type Exemption = { reason: string; awaited?: boolean };

/** The manifest that puts an object back. One that is still as it was needs only its entry back. */
export function restoring(undo: UndoEntry, live: KubeObject | undefined): InputManifest[] {
  const { object, entry, replicas, inSync, unmanaged } = undo;
  if (!object) return [];
  // One that has to be created again starts at its count.
  if (!live && replicas !== undefined)
    return [
      { object: withValue(object, ["spec", "replicas"], replicas), restores: { entry }, outOfSync: true, unmanaged },
    ];
  return [{ object, restores: { entry, replicas }, outOfSync: !inSync, unmanaged, untouched: isAsItWas(undo, live) }];
}

/**
 * A manifest for each live object and each deleted one, apart from those that the undo removes. Whatever is not in
 * `undo` is `untouched`, so that nothing else can be written or pruned. Of those, the `failed` ones get a verdict.
 */
export function undoManifests(
  undo: readonly UndoEntry[],
  live: Live,
  exemptions: ReadonlyMap<Key, Exemption> = new Map(),
  failed: readonly Key[] = [],
): InputManifest[] {
  const undone = new Set(undo.map(({ id }) => keyOf(id)));
  const restored = undo.flatMap((one): InputManifest[] => {
    const current = live.get(keyOf(one.id));
    const exemption = exemptions.get(keyOf(one.id));
    if (!current || !exemption) return restoring(one, current);
    return [{ object: manifestOf(current), restores: {}, skipReason: exemption.reason, awaited: exemption.awaited }];
  });
  const others = [...live].filter(([key]) => !undone.has(key));
  return [
    ...restored,
    ...others.map(([key, object]) => ({
      object: manifestOf(object),
      untouched: true,
      awaited: failed.includes(key) && !isTask(object),
    })),
  ];
}
