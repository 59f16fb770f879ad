// Tells whether a live object is still as we left it, without comparing its contents.
import { hash } from "node:crypto";
import type { KubeObject } from "../model/object.ts";
import type { Entry } from "../model/record.ts";
import { toJson } from "../util/json.ts";
import type { Desired } from "./types.ts";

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

/** Whether the live object is the one that the entry records, and nobody has edited it since. */
export function isInSync(entry: Entry | undefined, live: KubeObject | undefined): boolean {
  return live !== undefined && entry?.uid === live.metadata.uid && entry?.fingerprint === fingerprintOf(live);
}

/** Whether this very manifest was applied last, and nobody has edited the object since. */
export function isAsRecorded({ digest }: Desired, entry: Entry | undefined, live: KubeObject | undefined): boolean {
  return entry?.digest === digest && isInSync(entry, live);
}
