// Judges a new revision, rolls it back when it fails, and verifies the rollback.
import pLimit from "p-limit";
import { subjectOf } from "../commands/rollout/find.ts";
import type { Health } from "../health/types.ts";
import { isRejected } from "../kube/api-error.ts";
import { now } from "../kube/runtime.ts";
import { settingsOf } from "../model/annotations.ts";
import { idOf, keyOf, nameOf } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import { currentDigest, templateDigest } from "../model/template-digest.ts";
import { takeSnapshot, type WorkloadSnapshot } from "../watch/snapshot.ts";
import type { WatchSpec } from "../watch/watch-state.ts";
import { createWatcher, type Verdict } from "../watch/watcher.ts";
import { listRevisions, markOutcome } from "../workloads/revisions.ts";
import { readWorkload } from "../workloads/workload.ts";
import { focusOf, isProven } from "./decide.ts";
import { announce, type Duty, goBack, noteReturn, regardless, save, whileLocked } from "./duty.ts";
import { completePredecessor, hadCompleted, progressReasonOf } from "./hindsight.ts";
import { MOST_ROLLBACKS, type Returning, type State, timesUndone, withGood, withUndone } from "./state.ts";

/** Limits concurrent snapshots. At start-up every annotated workload gets one, and each holds its pods in memory. */
const looking = pLimit(8);

function look(duty: Duty): Promise<WorkloadSnapshot> {
  return looking(() => takeSnapshot(duty, duty.live, duty.limits.policy));
}

/** Watches the rollout until it has a verdict. With `passive`, stuck pods are not deleted. */
async function watch(
  duty: Duty,
  { live, current }: WorkloadSnapshot,
  passive: boolean,
): Promise<Verdict & { health?: Health }> {
  // A Progressing condition left by the previous revision must not fail this one. The watcher ignores status from
  // before a write, so it is told of one.
  const before = { ...live, metadata: { ...live.metadata, generation: 0 } };
  const isInherited = live.kind === "Deployment" && progressReasonOf(live, current) === undefined;
  const write = isInherited ? { at: now(), before } : undefined;
  const tracked: WatchSpec = { ...subjectOf(live), stored: live, settings: settingsOf(live), passive, write };
  const watcher = createWatcher(duty, duty.limits);
  duty.metrics.rollouts++;
  try {
    duty.log("info", "watching its rollout", { revision: current?.number });
    return { ...(await watcher.wait([tracked])), health: watcher.healthOf(keyOf(live)) };
  } finally {
    duty.metrics.rollouts--;
    watcher.close();
  }
}

type Judgement = { failure?: Problem; proven: boolean };

/** Waits for the rollout's verdict. Undefined when the workload has changed since, or a rollback would not help. */
async function judgementOf(duty: Duty, seen: WorkloadSnapshot, passive: boolean): Promise<Judgement | undefined> {
  if (isProven(seen.health)) return { proven: true };
  const { problems, noRollbackReason, health } = await watch(duty, seen, passive);
  if (noRollbackReason !== undefined || (await whileLocked(duty))) return undefined;
  const fresh = await readWorkload(duty.cluster, idOf(duty.live), duty);
  if (fresh.metadata.uid !== duty.live.metadata.uid || focusOf(fresh) !== focusOf(duty.live)) return undefined;
  return { failure: problems[0], proven: health !== undefined && isProven(health) };
}

/**
 * Words a failure for an Event. The container's termination message is cut, because it may hold a Secret that this
 * account cannot read, and so cannot mask.
 */
function causeText({ redactor }: Duty, { code, message }: Problem): string {
  const safe = redactor.text(message).replace(/(exited with code -?\d+) \(.*/s, "$1");
  return `${code}: ${safe.slice(0, 600)}`;
}

async function noteComplete(duty: Duty, state: State): Promise<void> {
  await markOutcome(duty.cluster, duty.live, undefined, regardless(duty));
  await save(duty, withGood(state, currentDigest(duty.live)));
  duty.log("info", "its revision is complete");
}

async function actOnFailure(duty: Duty, failure: Problem): Promise<void> {
  const { cluster, live } = duty;
  const { state } = duty.memory;
  const template = currentDigest(live);
  const revisions = await listRevisions(cluster, live, duty);
  const number = revisions.find(({ current }) => current)?.number;
  const what = `${number ? `Revision ${number}` : "The new revision"} failed (${causeText(duty, failure)}).`;
  const target = revisions.findLast((revision) => templateDigest(revision.template) === state.good);
  const times = timesUndone(state, template);
  await markOutcome(cluster, live, failure.code, regardless(duty));

  const leave = async (
    reason: "RollbackAbandoned" | "RollbackRevisionNotFound" | "RollbackFailed",
    why: string,
  ): Promise<void> => {
    if (times <= MOST_ROLLBACKS) await announce(duty, { id: template, reason, message: `${what} ${why}` });
    await save(duty, { ...(reason === "RollbackAbandoned" ? withUndone(state, template) : state), left: template });
  };
  if (times >= MOST_ROLLBACKS) {
    const why = `This template was rolled back ${MOST_ROLLBACKS} times and keeps being applied, so it now stays.`;
    return leave("RollbackAbandoned", `${why} Fix it where it comes from.`);
  }
  if (!target) {
    const why = state.good ? "the last complete revision is no longer in its history" : "no revision was seen complete";
    return leave("RollbackRevisionNotFound", `It stays, because ${why}.`);
  }
  const message = `${what} Rolling back to revision ${target.number}.`;
  const id = live.metadata.resourceVersion ?? "";
  try {
    await goBack(duty, target, { from: template, notice: { id, reason: "AutoRollback", message } });
  } catch (error) {
    if (!isRejected(error)) throw error;
    await leave("RollbackFailed", `The rollback to revision ${target.number} was rejected: ${error.message}`);
  }
}

/** Judges the current rollout and acts on the verdict. Resolves to whether to reconcile again at once. */
export async function judgeRollout(duty: Duty): Promise<boolean> {
  const { live, memory } = duty;
  const template = currentDigest(live);
  const seen = await look(duty);
  const replaced = completePredecessor(live, seen.revisions, Date.now());
  const replacedTemplate = replaced && templateDigest(replaced.template);
  if (replacedTemplate && replacedTemplate !== memory.state.good)
    await save(duty, withGood(memory.state, replacedTemplate));

  const isOver = memory.state.left === template || hadCompleted(live, seen.revisions, Date.now());
  if (isOver && !isProven(seen.health) && memory.state.left !== template) {
    duty.log("info", "its revision completed unseen, so its trouble is no failed rollout");
    await save(duty, { ...memory.state, left: template });
    return true;
  }
  const judgement = await judgementOf(duty, seen, true);
  if (!judgement) return true;
  if (judgement.proven) await noteComplete(duty, memory.state);
  else if (judgement.failure && !isOver) await actOnFailure(duty, judgement.failure);
  return false;
}

/** Watches a rollback to its end and reports it. If it fails too, nothing more is tried. */
export async function verifyReturn(duty: Duty, returning: Returning): Promise<void> {
  const { live, memory } = duty;
  const { to, notice } = returning;
  await noteReturn(duty, returning);
  const judgement = await judgementOf(duty, await look(duty), false);
  if (!judgement) return;
  const { failure, proven } = judgement;
  const state = { ...memory.state, returning: undefined };
  if (failure) {
    const advice = `Nothing more will be tried. See: tiderun rollout history ${nameOf(live).toLowerCase()}`;
    const message = `The rollback failed too (${causeText(duty, failure)}). ${advice}`;
    await announce(duty, { id: notice.id, reason: "RollbackFailed", message });
    await save(duty, { ...state, left: to, good: state.good === to ? undefined : state.good });
    return;
  }
  const message = proven ? "The rollback is complete." : "The rollback has gone as far as the workload's settings ask.";
  await announce(duty, { id: notice.id, reason: "RollbackComplete", message });
  await (proven ? noteComplete(duty, state) : save(duty, { ...state, left: to }));
}
