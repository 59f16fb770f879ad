// Ends a deploy that has not finished, and undoes it. It goes by the record, so it works from any machine.

import { runPipeline } from "../engine/pipeline.ts";
import { resultOf } from "../engine/result.ts";
import { exemptionFactsOf } from "../engine/undo-rounds.ts";
import { asRollback } from "../engine/undo.ts";
import { isKind } from "../model/kinds.ts";
import { ACTIVE, PREVIEW_OF } from "../model/marks.ts";
import { keyOf, type KubeObject } from "../model/object.ts";
import type { UndoEntry } from "../model/record.ts";
import type { Result } from "../model/result.ts";
import { exemptionsOf } from "../plan/exemptions.ts";
import type { Live } from "../plan/types.ts";
import { undoManifests } from "../plan/undo-input.ts";
import { existingStoreOf, inRelease, withLock } from "../release/access.ts";
import type { Attempt, RevisionUpdate } from "../release/ledger.ts";
import { recording, recordOf } from "../release/record.ts";
import { lastPassed } from "../release/revisions.ts";
import { isVersioned, selectsPodsOf } from "../strategies/blue-green/switches.ts";
import type { AbortOptions } from "./options.ts";
import { deployProfile } from "./profile.ts";
import { heldIn } from "./release/held.ts";
import { ledgerOver, readUndo, recordedInput } from "./release/recorded.ts";
import { operate } from "./session.ts";
import { waitOptionsOf } from "./validate.ts";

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
      const { revision, judging } = await heldIn(record, "abort");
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
        ...resultOf(
          await runPipeline(session, recordedInput(session, manifests, target ? target.judging : judging), profile),
        ),
        restored: target?.revision,
      };
    }),
  );
}
