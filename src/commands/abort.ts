// Ends a deploy that has not finished, and undoes it. It goes by the record, so it works from any machine.

import { type Mode, runPipeline } from "../engine/pipeline.ts";
import { type PipelineResult, resultOf } from "../engine/result.ts";
import { asRollback } from "../engine/undo.ts";
import { warnOf } from "../kube/runtime.ts";
import { isKind } from "../model/kinds.ts";
import { ACTIVE, PREVIEW_OF } from "../model/marks.ts";
import { keyOf, type KubeObject } from "../model/object.ts";
import { type Problem, Refusal } from "../model/problem.ts";
import type { StoredRevision, UndoEntry } from "../model/record.ts";
import type { Result } from "../model/result.ts";
import type { Live } from "../plan/types.ts";
import { undoManifests } from "../plan/undo-input.ts";
import { existingStoreOf, inRelease, type ReleaseSession, storeOf } from "../release/access.ts";
import type { Attempt, RevisionUpdate } from "../release/ledger.ts";
import { recording, recordOf, type ReleaseRecord } from "../release/record.ts";
import { isUnfinished, lastPassed } from "../release/revisions.ts";
import { isVersioned, selectsPodsOf } from "../strategies/versions/switches.ts";
import type { AbortOptions } from "./options.ts";
import { deployProfile } from "./profile.ts";
import { announced } from "./release/announce.ts";
import { exemptionsFor } from "./release/exemptions.ts";
import {
  aheadOfDeploys,
  type Intervention,
  isAsBefore,
  noteStop,
  refuseIfFutile,
  restoredMeanwhile,
} from "./release/precedence.ts";
import { ledgerOver, readUndo, recordedInput } from "./release/recorded.ts";
import { operate, type PartialResult } from "./session.ts";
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

/** The revision that is held, running, or was cut short. An abort that failed leaves it so, and can be run again. */
function unfinishedIn({ head }: ReleaseRecord): StoredRevision | undefined {
  const latest = head.revisions.at(-1);
  return latest && isUnfinished(latest) && latest.restores === undefined ? latest : undefined;
}

function nothingToAbort({ head }: ReleaseRecord): Problem {
  const latest = head.revisions.at(-1);
  const ending = latest?.restores === undefined ? `ended as ${latest?.outcome}` : "is a rollback";
  const message = `there is no unfinished deploy to abort${latest ? `: revision ${latest.revision} ${ending}` : ""}`;
  return { code: "not-held", message, hint: "To go back from a deploy that has ended, run tiderun rollback." };
}

async function runAbort(
  session: ReleaseSession,
  record: ReleaseRecord,
  { revision, judging }: StoredRevision,
  options: AbortOptions,
  mode: Mode,
): Promise<PipelineResult & { restored?: number }> {
  const target = lastPassed(record.head.revisions, revision);
  const { undo, live } = await readUndo(session, record);
  const entries = target ? undo : withdrawable(undo, live);
  const manifests = undoManifests(entries, live, await exemptionsFor(session, entries, live, judging?.health));
  if (!target && entries.length === 0) {
    const message = "nothing was rolled back, because there is no good revision to return to";
    warnOf(session, [{ code: "not-rolled-back", message, hint: "To remove its objects, run tiderun delete." }]);
  }

  const writes = recording(record, revision);
  const aborted: RevisionUpdate = {
    outcome: "aborted",
    rollback: target && { toRevision: target.revision, outcome: "succeeded" },
  };
  const save: Attempt["save"] = (inventory, update) =>
    writes.save(inventory, update?.outcome === "succeeded" ? aborted : {});
  const ledger = ledgerOver(session, record, async () => ({ ...writes, save }));
  const profile = asRollback(deployProfile(ledger, options), ledger, { wait: options.wait });
  const input = recordedInput(session, manifests, target ? target.judging : judging);
  return { ...(await runPipeline(session, input, profile, mode)), restored: target?.revision };
}

/** The result when the deploy that was stopped has no unfinished revision: it had not begun to write, or had ended. */
function stoppedOutsideRevision(
  session: ReleaseSession,
  before: readonly StoredRevision[],
  record: ReleaseRecord,
): PartialResult {
  if (!isAsBefore(before, record)) return { outcome: "refused", problems: [nothingToAbort(record)] };
  session.emit({ type: "note", message: "the deploy had made no revision, so there is nothing to undo" });
  return { outcome: "succeeded" };
}

/** Ends a deploy that is held, running or was cut short, and puts back what it changed. */
export function abort(options: AbortOptions): Promise<Result> {
  return operate(options, {}, (plain) => {
    const { message } = options;
    async function rehearse(session: ReleaseSession): Promise<void> {
      const record = recordOf(await storeOf(session, "release"));
      const revision = unfinishedIn(record);
      if (revision) refuseIfFutile(await runAbort(session, record, revision, options, "check"));
    }
    const intervention: Intervention = { command: "abort", message, timeout: waitOptionsOf(options).timeout, rehearse };
    return aheadOfDeploys(inRelease(plain, options.release), intervention, async (session, before) => {
      const record = recordOf(await (session.takeover ? storeOf : existingStoreOf)(session, "release"));
      const done = restoredMeanwhile(session, before, record);
      if (done !== undefined) return { outcome: "succeeded", restored: done };
      const revision = unfinishedIn(record);
      if (!revision && session.takeover) return stoppedOutsideRevision(session, before ?? [], record);
      if (!revision) throw new Refusal(nothingToAbort(record));
      noteStop(session, record);
      const { restored, ...result } = await runAbort(session, record, revision, options, "run");
      return { ...resultOf(announced(session, { command: "abort", message, restores: restored }, result)), restored };
    });
  });
}
