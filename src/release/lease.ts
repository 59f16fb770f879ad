// What a lock's Lease says: who holds it, whom it was taken from, and who is to have it next.
import type { Author } from "../model/author.ts";
import { jsonAnnotation } from "../model/json-annotation.ts";
import type { KubeObject } from "../model/object.ts";
import { at, numberAt, textAt } from "../util/data.ts";

export const LAPSE_SECONDS = 15;

export const HOLDER_NOTE = "tiderun.dev/holder";
export const TAKEOVER = "tiderun.dev/takeover";
export const NEXT_HOLDER = "tiderun.dev/next";

/** What the holder says of itself. One that is `rollingBack` keeps the lock until it has finished. */
export type HolderNote = Partial<Omit<Author, "message">> & { rollingBack?: boolean };

/**
 * The lock was taken `from` a holder that may still be running. That holder answers with the number of its `writes`
 * that are still under way, and counts its `answers`, so that it can be told from one that has died.
 */
export type LockTakeover = { from: string; by: string; writes?: number; answers?: number };

export const holderOf = (lease: KubeObject | undefined): string | undefined =>
  textAt(lease, "spec", "holderIdentity") || undefined;

/** How long the Lease must go unchanged before its holder counts as dead, in milliseconds. */
export const lapseOf = (lease: KubeObject | undefined): number =>
  (numberAt(lease, "spec", "leaseDurationSeconds") ?? LAPSE_SECONDS) * 1000;

export const nextHolderOf = (lease: KubeObject | undefined): string | undefined =>
  lease?.metadata.annotations?.[NEXT_HOLDER];

/** Undefined for a holder of version 0.1.0, which knows none of these annotations and drops them when it renews. */
export function holderNoteOf(lease: KubeObject | undefined): HolderNote | undefined {
  const note = lease && jsonAnnotation(lease, HOLDER_NOTE);
  if (note === undefined) return undefined;
  const [user, actor, commit, pipeline] = ["user", "actor", "commit", "pipeline"].map((field) => textAt(note, field));
  return { user, actor, commit, pipeline, rollingBack: at(note, "rollingBack") === true };
}

export function takeoverOf(lease: KubeObject | undefined): LockTakeover | undefined {
  const takeover = lease && jsonAnnotation(lease, TAKEOVER);
  const [from, by] = [textAt(takeover, "from"), textAt(takeover, "by")];
  if (from === undefined || by === undefined) return undefined;
  return { from, by, writes: numberAt(takeover, "writes"), answers: numberAt(takeover, "answers") };
}

/** Whether the holder is moving the release forward. Only such a holder can be stopped. */
export function isDeploying(lease: KubeObject | undefined): boolean {
  return /^tiderun (deploy|promote) on /.test(holderOf(lease) ?? "") && !holderNoteOf(lease)?.rollingBack;
}

/** A copy of the Lease with this annotation, or without it. */
export function annotated(lease: KubeObject, key: string, text: string | undefined): KubeObject {
  const { [key]: _replaced, ...others } = lease.metadata.annotations ?? {};
  const annotations = text === undefined ? others : { ...others, [key]: text };
  return { ...lease, metadata: { ...lease.metadata, annotations } };
}
