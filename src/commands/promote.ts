// The two ways to end a held deploy. Both go by the record, so they work from any machine.

import { runPipeline } from "../engine/pipeline.ts";
import { resultOf } from "../engine/result.ts";
import { exemptionFactsOf } from "../engine/undo-rounds.ts";
import { asRollback } from "../engine/undo.ts";
import { isKind } from "../model/kinds.ts";
import { ACTIVE, PREVIEW_OF } from "../model/marks.ts";
import { keyOf, type KubeObject } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import type { StoredRevision, UndoEntry } from "../model/record.ts";
import type { Result } from "../model/result.ts";
import { exemptionsOf } from "../plan/exemptions.ts";
import type { Live } from "../plan/types.ts";
import { undoManifests } from "../plan/undo-input.ts";
import { existingStoreOf, inRelease, withLock } from "../release/access.ts";
import { deployLedger } from "../release/deploy-ledger.ts";
import type { Attempt, RevisionUpdate } from "../release/ledger.ts";
import { recording, recordOf, type ReleaseRecord } from "../release/record.ts";
import { isUnfinished, lastPassed } from "../release/revisions.ts";
import { isVersioned, selectsPodsOf } from "../strategies/blue-green/switches.ts";
import type { AbortOptions, PromoteOptions } from "./options.ts";
import { deployProfile } from "./profile.ts";
import { ledgerOver, readUndo, recordedInput } from "./release/recorded.ts";
import { operate } from "./session.ts";
import { onFailureOf, waitOptionsOf } from "./validate.ts";

/** A promotion or an abort that failed or was cut short leaves its revision unfinished, and can be run again. */
async function heldIn({ store, head }: ReleaseRecord, action: string): Promise<StoredRevision> {
  const latest = head.revisions.at(-1);
  if (latest?.outcome === "held") return latest;
  if (
    latest &&
    isUnfinished(latest) &&
    latest.restores === undefined &&
    (await store.contentsOf(latest)).manifests.some(({ object }) => isVersioned(object))
  )
    return latest;
  const message = `there is no held deploy to ${action}${latest ? `: revision ${latest.revision} ended as ${latest.outcome}` : ""}`;
  throw new Refusal({ code: "not-held", message, hint: "A blue-green deploy is held by --no-promote." });
}

/** Verifies the held version again, switches traffic to it, and removes the old one. */
export function promote(options: PromoteOptions): Promise<Result> {
  return operate(options, {}, (plain) => {
    onFailureOf(options.onFailure);
    return withLock(inRelease(plain, options.release), "promote", waitOptionsOf(options).timeout, async (session) => {
      const record = recordOf(await existingStoreOf(session));
      const resumes = await heldIn(record, "promote");
      const input = recordedInput(session, (await record.store.contentsOf(resumes)).manifests);
      const ledger = deployLedger(session, Promise.resolve(record), { resumes });
      // The held deploy has already been transformed, and has passed the guard against a wrong -f.
      const profile = { ...deployProfile(ledger, { ...options, promote: true, yes: true }), transforms: [] };
      return resultOf(await runPipeline(session, input, profile));
    });
  });
}

/** What an abort may remove when there is no earlier revision: the versions that never had traffic, and the previews. */
function withdrawable(undo: readonly UndoEntry[], live: Live): UndoEntry[] {
  const isPreview = ({ metadata }: KubeObject): boolean => metadata.annotations?.[PREVIEW_OF] !== undefined;
  const services = [...live.values()].filter((object) => isKind(object, "Service") && !isPreview(object));
  // A first deploy that failed has given its version traffic, without marking it.
  const isIdle = (deployment: KubeObject): boolean =>
    deployment.metadata.annotations?.[ACTIVE] !== "true" &&
    !services.some((service) => selectsPodsOf(service, deployment));
  return undo.filter(({ id, object: before }) => {
    const object = live.get(keyOf(id));
    return (
      object && !before && (isPreview(object) || (isVersioned(object) && (id.kind !== "Deployment" || isIdle(object))))
    );
  });
}

/** Removes the held version, and puts back whatever else its deploy changed. */
export function abort(options: AbortOptions): Promise<Result> {
  return operate(options, {}, (plain) =>
    withLock(inRelease(plain, options.release), "abort", waitOptionsOf(options).timeout, async (session) => {
      const record = recordOf(await existingStoreOf(session));
      const { revision } = await heldIn(record, "abort");
      const target = lastPassed(record.head.revisions, revision);
      const { undo, live } = await readUndo(session, record);
      const entries = target ? undo : withdrawable(undo, live);
      const facts = await exemptionFactsOf(session, entries, live);
      const reasons = exemptionsOf({ ...facts, failed: new Set(), brokenByRollback: new Map() });
      const manifests = undoManifests(entries, live, new Map([...reasons].map(([key, reason]) => [key, { reason }])));

      const writes = recording(record, revision);
      const aborted: RevisionUpdate = {
        outcome: "aborted",
        rollback: target && { toRevision: target.revision, outcome: "succeeded" },
      };
      const save: Attempt["save"] = (inventory, update) =>
        writes.save(inventory, update?.outcome === "succeeded" ? aborted : {});
      const ledger = ledgerOver(session, record, async () => ({ ...writes, save }));
      const profile = asRollback(deployProfile(ledger, options), ledger, { wait: options.wait });
      return {
        ...resultOf(await runPipeline(session, recordedInput(session, manifests), profile)),
        restored: target?.revision,
      };
    }),
  );
}
