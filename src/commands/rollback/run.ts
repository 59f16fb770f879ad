// Takes a release back through the pipeline, with its Helm hooks around that.

import { type Mode, runPipeline } from "../../engine/pipeline.ts";
import { type PipelineResult, resultOf } from "../../engine/result.ts";
import { asRollback } from "../../engine/undo.ts";
import { warnOf } from "../../kube/runtime.ts";
import { type Key, keyOf } from "../../model/object.ts";
import type { Head, StoredRevision } from "../../model/record.ts";
import type { KeepRule } from "../../plan/removals.ts";
import { keptByRollback } from "../../plan/rollback-rules.ts";
import { type Exemption, undoManifests } from "../../plan/undo-input.ts";
import type { ReleaseSession } from "../../release/access.ts";
import { type Author, authorOf, loginOf } from "../../release/author.ts";
import type { RevisionUpdate } from "../../release/ledger.ts";
import { recording, type ReleaseRecord } from "../../release/record.ts";
import { currentJudging, judgingChanges, nextNumber, summarise } from "../../release/revisions.ts";
import { memberOf } from "../environments/member.ts";
import type { RollbackOptions } from "../options.ts";
import { deployProfile } from "../profile.ts";
import { announced } from "../release/announce.ts";
import { exemptionsFor } from "../release/exemptions.ts";
import { hooksOf } from "../release/hooks.ts";
import { silenced } from "../release/precedence.ts";
import { ledgerOver, manifestsOfRevision, readRelease, readUndo, recordedInput } from "../release/recorded.ts";
import type { PartialResult } from "../session.ts";
import { policyOf } from "../validate.ts";
import { chooseTarget, chosenAmongOthers, refuseSecondRollback } from "./target.ts";

type RolledBack = PipelineResult & { target: StoredRevision; head: Head };

/** What an automatic rollback of this revision would have left on the new version. */
async function exemptionsAfter(
  session: ReleaseSession,
  record: ReleaseRecord,
  change: StoredRevision,
): Promise<Map<Key, Exemption>> {
  const [{ undo = [] }, { live }] = await Promise.all([record.store.contentsOf(change), readRelease(session, record)]);
  return exemptionsFor(session, undo, live, change.judging?.health);
}

export async function runRollback(
  session: ReleaseSession,
  record: ReleaseRecord,
  options: RollbackOptions,
  mode: Mode,
  postponeSuccess?: (update: RevisionUpdate) => void,
): Promise<RolledBack> {
  if (!options.toRevision && !memberOf(options)?.rollbackTarget) await refuseSecondRollback(session, record.head);
  const author: Author = mode === "run" ? await authorOf(session, options.message) : { user: "" };
  const { toRevision, change } = chosenAmongOthers(record.head, options);
  const { target, isUndo } = chooseTarget(record.head, toRevision);
  const isAutomatic = memberOf(options)?.isAutomatic;
  const exempt = change && isAutomatic ? await exemptionsAfter(session, record, change) : new Map<Key, Exemption>();
  const pending = isUndo ? await readUndo(session, record) : undefined;
  const manifests = pending
    ? undoManifests(pending.undo, pending.live, exempt, pending.neverGood)
    : (await manifestsOfRevision(record, target)).map((one) => {
        const skipReason = exempt.get(keyOf(one.object))?.reason;
        return skipReason ? { ...one, skipReason } : one;
      });

  const ledger = ledgerOver(session, record, async (proposal) => {
    const changes = [
      ...judgingChanges(currentJudging(record.head.revisions), target.judging),
      ...summarise(proposal.changes, proposal.removals),
    ];
    const hint = toRevision ? undefined : "Roll back again to go further back.";
    if (changes.length === 0 && !proposal.changes.some(({ wasRefused }) => wasRefused))
      warnOf(session, [
        { code: "already-restored", message: `revision ${target.revision} was already in place`, hint },
      ]);
    const revision = {
      revision: nextNumber(record.head.revisions),
      time: new Date(session.clock.now()).toISOString(),
      outcome: "deploying" as const,
      good: false,
      ...author,
      login: author.actor ? undefined : loginOf(process.env),
      changes,
      restores: target.revision,
      images: target.images,
      digest: target.digest,
      charts: target.charts,
      encrypted: target.encrypted,
      inherited: target.inherited,
      judging: target.judging,
      hooks: target.hooks,
      ...(isUndo && { isUndo }),
      contentsIn: target.contentsIn ?? target.revision,
    };
    const attempt = recording(record, revision.revision, [{ revision }]);
    const save: typeof attempt.save = (inventory, update) => {
      if (!postponeSuccess || update?.outcome !== "succeeded") return attempt.save(inventory, update);
      postponeSuccess(update);
      return attempt.save(inventory);
    };
    return { ...attempt, save, unproven: target.unproven };
  });
  const keep: KeepRule = (live, { adoptedIn = 0, addedIn = 0 }) =>
    keptByRollback(live) ??
    exempt.get(keyOf(live))?.reason ??
    (isAutomatic && addedIn <= target.revision ? "the deploy that is taken back did not create it" : undefined) ??
    (adoptedIn > target.revision ? "it was there before the release took it over" : undefined);
  const profile = { ...asRollback(deployProfile(ledger, options), ledger, policyOf(options)), keep };
  return {
    ...(await runPipeline(session, recordedInput(session, manifests, target.judging), profile, mode)),
    target,
    head: record.head,
  };
}

export async function rollBackWithHooks(
  locked: ReleaseSession,
  record: ReleaseRecord,
  options: RollbackOptions,
): Promise<PartialResult> {
  const { target } = chooseTarget(record.head, chosenAmongOthers(record.head, options).toRevision);
  const action = { command: "rollback", message: options.message, restores: target.revision } as const;
  const work = async (postponeSuccess?: (update: RevisionUpdate) => void): Promise<PartialResult> =>
    resultOf(announced(locked, action, await runRollback(locked, record, options, "run", postponeSuccess)));
  const hooks = await hooksOf(locked, record, target, "rollback", options);
  if (!hooks) return { ...(await work()), restored: target.revision };

  // A hook may do what cannot be undone, so none runs for a rollback that would be refused.
  await runRollback(silenced(locked), record, options, "check");
  // Until its post hooks have passed, a rollback is one to try again, and no place from which to go further back.
  let success: RevisionUpdate | undefined;
  const result = await hooks.around(() => work((update) => (success = update)));
  const { outcome, revision } = result;
  if (success && outcome !== "unknown") {
    const update = outcome === "succeeded" ? success : { outcome: outcome === "refused" ? "failed" : outcome };
    await record.save((head) => ({
      ...head,
      revisions: head.revisions.map((one) => (one.revision === revision ? { ...one, ...update } : one)),
    }));
  }
  return { ...result, restored: target.revision };
}
