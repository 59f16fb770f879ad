// What a command that goes by the record gives to the pipeline: an earlier revision, or the undo of the latest.

import { readLiveState } from "../../engine/live-state.ts";
import type { Input } from "../../engine/profile.ts";
import type { Session } from "../../kube/runtime.ts";
import type { Judging } from "../../model/judging.ts";
import { isWorkload } from "../../model/kinds.ts";
import { type Key, keyOf } from "../../model/object.ts";
import { isOnTrial, type StoredRevision, type UndoEntry } from "../../model/record.ts";
import { secretValuesOf } from "../../model/secret-values.ts";
import type { InputManifest, Live, LiveState } from "../../plan/types.ts";
import { existingStoreOf, type ReleaseSession } from "../../release/access.ts";
import type { Ledger } from "../../release/ledger.ts";
import { foundSince, pendingUndo } from "../../release/pending-undo.ts";
import { ledgerBasics, recordOf, type ReleaseRecord } from "../../release/record.ts";

/** The ledger of a command that keeps the record as it finds it, apart from what `attempt` writes. */
export function ledgerOver(session: ReleaseSession, record: ReleaseRecord, attempt: Ledger["attempt"]): Ledger {
  return { ...ledgerBasics(session, Promise.resolve(record)), attempt };
}

/** Reads every object of the release. That also brings the record's view of its latest revision up to date. */
export async function readRelease(session: ReleaseSession, record: ReleaseRecord): Promise<LiveState> {
  return readLiveState(session, [], ledgerBasics(session, Promise.resolve(record)));
}

/** The record as it stands now. Only a revision that passed early needs a look at the cluster. */
export async function presentRecord(session: ReleaseSession, purpose?: "release"): Promise<ReleaseRecord> {
  const record = recordOf(await existingStoreOf(session, purpose));
  const latest = record.head.revisions.at(-1);
  if (latest?.outcome === "succeeded" && !latest.good) await readRelease(session, record);
  return record;
}

export function recordedInput({ redactor }: Session, manifests: readonly InputManifest[], judging?: Judging): Input {
  redactor.learn(manifests.flatMap(({ object }) => secretValuesOf(object)));
  return { manifests, judging, isChecked: true };
}

/** A revision's manifests, and the objects that later revisions took over, as they were found. */
export async function manifestsOfRevision({ store }: ReleaseRecord, target: StoredRevision): Promise<InputManifest[]> {
  const contents = await store.contentsOf(target);
  const found = await foundSince(store, target, contents);
  return [...contents.manifests, ...found.map((object) => ({ object, unmanaged: true }))];
}

/** What the objects on trial return to, the live state of the whole release, and its workloads that have not passed as they are. */
export async function readUndo(
  session: ReleaseSession,
  record: ReleaseRecord,
): Promise<{ undo: UndoEntry[]; live: Live; neverGood: Key[] }> {
  const pending = await pendingUndo(record);
  const { live, inventory } = await readRelease(session, record);
  const neverGood = [...live]
    .filter(([key, object]) => isWorkload(object) && inventory.get(key)?.good === undefined)
    .map(([key]) => key);
  return { undo: pending.filter(({ id }) => isOnTrial(inventory.get(keyOf(id)))), live, neverGood };
}
