import { type Key, keyOf } from "../model/object.ts";
import type { RecordedManifest } from "../model/record.ts";
import { contentsIfWhole } from "./pending-undo.ts";
import type { Store } from "./store.ts";

/** Each object's manifest in the latest revision that has it. No more revisions are read than that takes. */
export async function lastManifestsIn(store: Store, keys: readonly Key[]): Promise<Map<Key, RecordedManifest>> {
  const missing = new Set(keys);
  const found = new Map<Key, RecordedManifest>();
  for (const revision of store.head.revisions.toReversed()) {
    if (missing.size === 0) break;
    for (const manifest of (await contentsIfWhole(store, revision))?.manifests ?? [])
      if (missing.delete(keyOf(manifest.object))) found.set(keyOf(manifest.object), manifest);
  }
  return found;
}
