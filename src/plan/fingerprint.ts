// Tells whether a live object is still as we left it, without comparing its contents.
import { hash } from "node:crypto";
import { isOwnedElsewhere, type ReleaseId } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import type { Entry } from "../model/record.ts";
import { toJson } from "../util/json.ts";
import type { Desired, LiveState } from "./types.ts";

const fingerprints = new WeakMap<object, string>();

/** A digest of the object's generation and field owners. Any edit from outside changes one of those. */
export function fingerprintOf({ metadata }: KubeObject): string {
  const known = fingerprints.get(metadata);
  if (known) return known;
  const owners = metadata.managedFields?.filter(({ subresource }) => subresource !== "status");
  const fingerprint = hash("sha256", toJson([metadata.generation, metadata.deletionTimestamp, owners])).slice(0, 16);
  fingerprints.set(metadata, fingerprint);
  return fingerprint;
}

/** Whether the live object has the UID and the fingerprint that the entry records. */
export function hasFingerprint(entry: Entry | undefined, live: KubeObject | undefined): boolean {
  return live !== undefined && entry?.uid === live.metadata.uid && entry?.fingerprint === fingerprintOf(live);
}

/**
 * Whether the live object is the one that the entry records, and nobody has edited it since. Another release writes as
 * the same field manager, so it leaves the fingerprint as it was if it came within the same second.
 */
export function isInSync(
  entry: Entry | undefined,
  live: KubeObject | undefined,
  release: ReleaseId | undefined,
): boolean {
  return hasFingerprint(entry, live) && !isOwnedElsewhere(live, release);
}

/** Whether this very manifest was applied last, and nobody has edited the object since. */
export function isAsRecorded(
  { key, digest }: Desired,
  { release, inventory, live }: Pick<LiveState, "release" | "inventory" | "live">,
): boolean {
  const entry = inventory.get(key);
  return entry?.digest === digest && isInSync(entry, live.get(key), release);
}
