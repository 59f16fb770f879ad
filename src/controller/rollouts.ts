// Judges a new revision, rolls it back when it fails, and verifies the rollback.
import pLimit from "p-limit";
import { watchedObjectOf } from "../commands/rollout/find.ts";
import { remediesFor } from "../engine/remedies.ts";
import type { Health } from "../health/types.ts";
import { isRejected } from "../kube/api-error.ts";
import { settingsOf } from "../model/annotations.ts";
import { idOf, keyOf, nameOf } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import { MASK } from "../model/redact.ts";
import { currentDigest, templateDigest } from "../model/template-digest.ts";
import { takeSnapshot, type WorkloadSnapshot } from "../watch/snapshot.ts";
import type { Verdict } from "../watch/verdict.ts";
import type { WatchSpec } from "../watch/watch-state.ts";
import { createWatcher, deadlineFor } from "../watch/watcher.ts";
import { listRevisions, markOutcome } from "../workloads/revisions.ts";
import { readWorkload } from "../workloads/workload.ts";
import { isCompleteWithPods, specDigest } from "./decide.ts";
import { completePredecessor, hadCompleted, progressReasonOf } from "./infer-history.ts";
import { rejectionText, withDetail } from "./notices.ts";
import {
  type ReconcileContext,
  recordEvent,
  recordRollback,
  rollBackTo,
  saveState,
  waitForReleaseLock,
  writeDespiteAbort,
} from "./reconcile-context.ts";
import {
  type ControllerState,
  MAX_ROLLBACKS,
  type PendingRollback,
  timesRolledBack,
  withGood,
  withRolledBack,
} from "./state.ts";

/** Limits concurrent snapshots. At start-up every annotated workload gets one, and each holds its pods in memory. */
const limitSnapshots = pLimit(8);

function snapshotOf(context: ReconcileContext): Promise<WorkloadSnapshot> {
  return limitSnapshots(() => takeSnapshot(context, context.live, context.waits.health));
}

/** Watches the rollout until it has a verdict. With `passive`, stuck pods are not deleted. */
async function watch(
  context: ReconcileContext,
  { live, current }: WorkloadSnapshot,
  passive: boolean,
): Promise<Verdict & { health?: Health }> {
  // A Progressing condition left by the previous revision must not fail this one.
  const isNewAttempt = live.kind === "Deployment" && progressReasonOf(live, current) === undefined;
  const write = isNewAttempt ? { at: context.clock.now() } : undefined;
  const spec: WatchSpec = {
    ...watchedObjectOf(live),
    stored: live,
    settings: settingsOf(live),
    followsNewTemplate: passive,
    write,
    isNewAttempt,
  };
  const watcher = createWatcher(context, context.waits, passive ? undefined : remediesFor(context));
  context.metrics.rollouts++;
  try {
    context.log("info", "watching its rollout", { revision: current?.number });
    await watcher.track([spec]);
    const verdict = await watcher.wait([keyOf(live)], { deadline: deadlineFor(context, context.waits) });
    return { ...verdict, health: watcher.healthOf(keyOf(live)) };
  } finally {
    context.metrics.rollouts--;
    watcher.close();
  }
}

type Judgement = { failure?: Problem; complete: boolean };

/** Waits for the rollout's verdict. Undefined when the workload has changed since, or a rollback would not help. */
async function judgementOf(
  context: ReconcileContext,
  snapshot: WorkloadSnapshot,
  passive: boolean,
): Promise<Judgement | undefined> {
  if (isCompleteWithPods(snapshot.health)) return { complete: true };
  const { problems, noRollbackReason, health } = await watch(context, snapshot, passive);
  if (noRollbackReason !== undefined || (await waitForReleaseLock(context))) return undefined;
  const fresh = await readWorkload(context.cluster, idOf(context.live), context);
  if (fresh.metadata.uid !== context.live.metadata.uid || specDigest(fresh) !== specDigest(context.live))
    return undefined;
  return { failure: problems[0], complete: health !== undefined && isCompleteWithPods(health) };
}

function causeText({ live }: ReconcileContext, { code, message }: Problem): string {
  return withDetail(live, code, message.replace(` (${MASK})`, ""));
}

async function noteComplete(context: ReconcileContext, state: ControllerState): Promise<void> {
  await markOutcome(context.cluster, context.live, undefined, writeDespiteAbort(context));
  await saveState(context, withGood(state, currentDigest(context.live)));
  context.log("info", "its revision is complete");
}

async function actOnFailure(context: ReconcileContext, failure: Problem): Promise<void> {
  const { cluster, live } = context;
  const { state } = context.memory;
  const template = currentDigest(live);
  const revisions = await listRevisions(cluster, live, context);
  const number = revisions.find(({ current }) => current)?.number;
  const what = `${number ? `Revision ${number}` : "The new revision"} failed (${causeText(context, failure)}).`;
  const target = revisions.findLast((revision) => templateDigest(revision.template) === state.good);
  const times = timesRolledBack(state, template);
  await markOutcome(cluster, live, failure.code, writeDespiteAbort(context));

  const leave = async (
    reason: "RollbackAbandoned" | "RollbackRevisionNotFound" | "RollbackFailed",
    why: string,
  ): Promise<void> => {
    if (times <= MAX_ROLLBACKS) await recordEvent(context, { id: template, reason, message: `${what} ${why}` });
    await saveState(context, {
      ...(reason === "RollbackAbandoned" ? withRolledBack(state, template) : state),
      left: template,
    });
  };
  if (times >= MAX_ROLLBACKS) {
    const why = `This template was rolled back ${MAX_ROLLBACKS} times and keeps being applied, so it now stays.`;
    return leave("RollbackAbandoned", `${why} Fix it where it comes from.`);
  }
  if (!target) {
    const why = state.good ? "the last complete revision is no longer in its history" : "no revision was seen complete";
    return leave("RollbackRevisionNotFound", `It stays, because ${why}.`);
  }
  const message = `${what} Rolling back to revision ${target.number}.`;
  const id = live.metadata.resourceVersion ?? "";
  try {
    await rollBackTo(context, target, { from: template, notice: { id, reason: "AutoRollback", message } });
  } catch (error) {
    if (!isRejected(error)) throw error;
    await leave("RollbackFailed", rejectionText(live, target.number, error));
  }
}

/** Judges the current rollout and acts on the verdict. Resolves to whether to reconcile again at once. */
export async function judgeRollout(context: ReconcileContext): Promise<boolean> {
  const { live, memory } = context;
  const template = currentDigest(live);
  const snapshot = await snapshotOf(context);
  const replaced = completePredecessor(live, snapshot.revisions, Date.now());
  const replacedTemplate = replaced && templateDigest(replaced.template);
  if (replacedTemplate && replacedTemplate !== memory.state.good)
    await saveState(context, withGood(memory.state, replacedTemplate));

  const isOver = memory.state.left === template || hadCompleted(live, snapshot.revisions, Date.now());
  if (isOver && !isCompleteWithPods(snapshot.health) && memory.state.left !== template) {
    context.log("info", "its revision completed unseen, so its trouble is no failed rollout");
    await saveState(context, { ...memory.state, left: template });
    return true;
  }
  const judgement = await judgementOf(context, snapshot, true);
  if (!judgement) return true;
  if (judgement.complete) await noteComplete(context, memory.state);
  else if (judgement.failure && !isOver) await actOnFailure(context, judgement.failure);
  return false;
}

/** Watches a rollback to its end and reports it. If it fails too, nothing more is tried. */
export async function verifyRollback(context: ReconcileContext, returning: PendingRollback): Promise<void> {
  const { live, memory } = context;
  const { to, notice } = returning;
  await recordRollback(context, returning);
  const judgement = await judgementOf(context, await snapshotOf(context), false);
  if (!judgement) return;
  const { failure, complete } = judgement;
  const state = { ...memory.state, returning: undefined };
  if (failure) {
    const advice = `Nothing more will be tried. See: tiderun rollout history ${nameOf(live).toLowerCase()}`;
    const message = `The rollback failed too (${causeText(context, failure)}). ${advice}`;
    await recordEvent(context, { id: notice.id, reason: "RollbackFailed", message });
    await saveState(context, { ...state, left: to, good: state.good === to ? undefined : state.good });
    return;
  }
  const message = complete
    ? "The rollback is complete."
    : "The rollback has gone as far as the workload's settings ask.";
  await recordEvent(context, { id: notice.id, reason: "RollbackComplete", message });
  await (complete ? noteComplete(context, state) : saveState(context, { ...state, left: to }));
}
