// Finds the manifests that a release's objects are meant to have now.
import { type Key, keyOf } from "../model/object.ts";
import type { Contents, Entry, Head, RecordedManifest, StoredRevision } from "../model/record.ts";
import type { Recorded } from "../plan/drift/release.ts";
import { digestOf } from "../util/json.ts";
import { currentOf, hasPassed } from "./revisions.ts";

/** Resolves to undefined where a revision's contents cannot be had. */
export type ContentsReader = (revision: StoredRevision) => Promise<Contents | undefined>;

/** The revision that is running. After a rollback that did not succeed, that is the one which it tried to undo. */
export function runningRevision({ revisions }: Head): StoredRevision | undefined {
  return currentOf(revisions) ?? revisions.at(-1);
}

/**
 * The manifests of these entries. Other revisions are read only for an object that the running one did not write.
 * Undefined when the running revision's contents cannot be had.
 */
export async function recordedFor(
  head: Head,
  entries: readonly Entry[],
  read: ContentsReader,
): Promise<Recorded | undefined> {
  const running = runningRevision(head);
  const contents = running && (await read(running));
  if (!running || !contents) return undefined;
  const current = new Map(contents.manifests.map((manifest) => [keyOf(manifest.object), manifest]));
  const isUnderWay = !hasPassed(running);
  const applied = new Map<Key, RecordedManifest>();
  const sought = new Map(
    entries.filter((entry) => isUnderWay || current.has(keyOf(entry))).map((entry) => [keyOf(entry), entry.digest]),
  );
  for (const revision of new Set([running, ...head.revisions.toReversed()])) {
    if (sought.size === 0) break;
    for (const manifest of (revision === running ? contents : await read(revision))?.manifests ?? []) {
      const key = keyOf(manifest.object);
      // An object whose write is in doubt has no digest, and goes by its latest manifest.
      const digest = sought.get(key);
      if ((digest === undefined || digest === digestOf(manifest.object)) && sought.delete(key))
        applied.set(key, manifest);
    }
  }
  // The revision that an object is from may have expired.
  for (const key of isUnderWay ? [] : sought.keys()) {
    const manifest = current.get(key);
    if (manifest) applied.set(key, manifest);
  }
  return { current, applied, isUnderWay };
}
