// What the workload commands that write share: checks, the engine's steps, and what follows a failure.

import { execute, type Execution } from "../../engine/execute.ts";
import { markRollout } from "../../engine/mark-rollout.ts";
import { NO_RECOVERY, type OnFailure, type Recovery } from "../../engine/profile.ts";
import { recover } from "../../engine/recover.ts";
import { resultOf } from "../../engine/result.ts";
import { isIncomplete } from "../../engine/run.ts";
import { orRejected } from "../../kube/outcome.ts";
import { type Session, warnOf } from "../../kube/runtime.ts";
import { isRolling } from "../../model/kinds.ts";
import { releaseMarkOf } from "../../model/marks.ts";
import type { KubeObject } from "../../model/object.ts";
import { sameTemplate, templateOf } from "../../model/pod-template.ts";
import { about, type Problem } from "../../model/problem.ts";
import type { Permission } from "../../model/resource-type.ts";
import { EARLIER_STATE } from "../../model/record.ts";
import type { RollbackResult } from "../../model/result.ts";
import { planPatches, type WorkloadEdit } from "../../plan/patches.ts";
import { needsFor, watchPermissions } from "../../plan/permissions.ts";
import { UNRECORDED } from "../../release/ledger.ts";
import type { WorkloadSnapshot } from "../../watch/snapshot.ts";
import type { WaitOptions } from "../../watch/watcher.ts";
import { previewPatch, writePatch } from "../../workloads/patch.ts";
import type { WorkloadRevision } from "../../workloads/revisions.ts";
import { lastGoodRevision } from "../../workloads/undo.ts";
import type { PartialResult } from "../session.ts";
import { badOption } from "../validate.ts";
import { dryRunOutcome, type Preview } from "./dry-run.ts";
import { requirePermissions, watchedObjectOf } from "./find.ts";
import type { RolloutOptions, RolloutResult } from "./options.ts";

/** One workload's patch. `needs` are the rights that it needs beyond patching and watching the workload. */
export type Patching = Omit<WorkloadEdit, "type"> & { needs?: Permission[] };

export type WorkloadRollbackTarget = Pick<WorkloadRevision, "template" | "changeCause"> & { number?: number };

/** What follows a failure, and the revision that each workload returns to in a rollback. */
export type WorkloadRecovery = {
  onFailure: OnFailure;
  targetOf: (live: KubeObject) => WorkloadRollbackTarget | undefined;
};

export function rollbackTargetOf({ live, revisions, failing }: WorkloadSnapshot): WorkloadRevision | undefined {
  return lastGoodRevision(live, revisions, failing !== undefined);
}

/** What to note on the revision that a patch ends: that it is failing, or that it turned out well after all. */
export function leaving({ health, failing }: Pick<WorkloadSnapshot, "health" | "failing">): Patching["leaves"] {
  return failing || (health.state === "ready" && !health.partial) ? { failing } : undefined;
}

async function runPatches(
  session: Session,
  patches: readonly Patching[],
  waits: WaitOptions,
  wait: boolean,
): Promise<Execution> {
  const edits = patches.map((one) => ({ ...one, type: watchedObjectOf(one.live).type }));
  const [execution] = await Promise.all(
    execute(session, planPatches(edits, wait, waits.timeout), { policy: { wait }, waits }),
  );
  if (!execution) throw new Error("a plan of patches has one component");
  for (const [key, workload] of execution.journal.stored) {
    const health = execution.health.get(key);
    if (isRolling(workload) && health?.state === "ready" && !health.partial)
      await markRollout(session, workload, undefined);
  }
  return execution;
}

async function rollBack(
  session: Session,
  { changes, journal, health, problems }: Execution,
  waits: WaitOptions,
  { targetOf }: WorkloadRecovery,
): Promise<RollbackResult | string | undefined> {
  if (journal.attempted.size === 0) return "this command changed nothing";
  const undos = changes.flatMap(({ key, object, settings: { healthRule } }) => {
    const written = journal.stored.get(key);
    if (!written || !journal.attempted.has(key)) return [];
    const target = targetOf(object);
    if (target && !sameTemplate(target.template, templateOf(written))) return [{ key, written, target, healthRule }];
    const message = "it was not rolled back, because there is no good revision to return to";
    warnOf(session, [{ code: "not-rolled-back", ...about(written), message }]);
    return [];
  });
  if (undos.length === 0) return undefined;
  const toRevision = undos.find(({ target }) => target.number !== undefined)?.target.number ?? EARLIER_STATE;
  session.emit({ type: "rolling-back", toRevision });
  const patches = undos.map(({ key, written, healthRule, target: { template, changeCause, number } }): Patching => ({
    live: written,
    healthRule,
    patch: { type: "template", template, changeCause },
    reason: number === undefined ? "back to its earlier template" : `back to revision ${number}`,
    // One that had no verdict yet is given up for the same cause.
    leaves: isIncomplete(health.get(key)) ? { failing: problems[0]?.code } : undefined,
  }));
  const undone = await runPatches(session, patches, { ...waits, waitForAll: true }, true);
  const outcome = undone.outcome === "refused" ? "failed" : undone.outcome;
  return { toRevision, outcome, resources: undone.resources, problems: undone.problems };
}

function releaseWarning({ live, patch }: Patching): Problem[] {
  const release = releaseMarkOf(live)?.replace(/^.*\//, "");
  // A deploy respects the pause of a Deployment.
  if (release === undefined || (patch.type === "pause" && live.kind === "Deployment")) return [];
  const message = `it belongs to the release ${release}, whose next deploy wins over anything changed here`;
  return [
    { code: "release-managed", ...about(live), message, hint: "To make a change last, put it in the manifests." },
  ];
}

function permissionsOf({ live, healthRule, needs: more = [] }: Patching, wait: boolean): Permission[] {
  const { type } = watchedObjectOf(live);
  return [
    ...needsFor(["patch"], type, live.metadata),
    ...more,
    ...(wait ? watchPermissions({ object: live, type, settings: { healthRule } }) : []),
  ];
}

/** Without `recovery`, a failure or an interruption leaves the workloads as they are. */
export async function patchWorkloads(
  session: Session,
  { dryRun = false, wait = true }: RolloutOptions,
  patches: readonly Patching[],
  waits: WaitOptions,
  recovery?: WorkloadRecovery,
): Promise<PartialResult<RolloutResult>> {
  const { cluster, signal } = session;
  if (![true, false, "server", "client"].includes(dryRun)) throw badOption("--dry-run", dryRun, "server or client");
  const tryOut = async ({ live, patch, reason }: Patching): Promise<Preview> => ({
    live,
    detail: reason,
    ...(await (dryRun === "client"
      ? previewPatch(cluster, live, patch, session)
      : orRejected("invalid-manifest", live, writePatch(cluster, live, patch, { dryRun: true, signal })))),
  });
  warnOf(session, patches.flatMap(releaseWarning));
  if (dryRun) return dryRunOutcome(session, await Promise.all(patches.map(tryOut)));

  await requirePermissions(
    session,
    patches.flatMap((one) => permissionsOf(one, wait)),
  );
  // One rejected write must not leave the others half done.
  if (patches.length > 1) await Promise.all(patches.map(tryOut));
  const execution = await runPatches(session, patches, waits, wait);
  const policy: Recovery = recovery ? { onFailure: recovery.onFailure, onInterrupt: "pause" } : NO_RECOVERY;
  const recovered = await recover(
    session,
    execution,
    policy,
    async () => recovery && rollBack(session, execution, waits, recovery),
  );
  return resultOf({ attempt: UNRECORDED, components: [{ ...execution, ...recovered }] });
}
