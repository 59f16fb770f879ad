// The `apply` step: writes changes side by side, after checking those whose dry run had to wait until now.

import { ApiError, isRejected } from "../../kube/api-error.ts";
import { addressOf, beforeWrite, beginEach, type Runtime } from "../../kube/runtime.ts";
import { isCustom, isKind, isTask } from "../../model/kinds.ts";
import { idOf, type Key, type KubeObject } from "../../model/object.ts";
import { locationOf, type Problem, Refusal, refuseIfAny } from "../../model/problem.ts";
import { isJudged, refused } from "../../plan/changes.ts";
import { deferralTest } from "../../plan/deferral.ts";
import { denyingWebhookIn, isPremature, rejectionProblem, unreachedWebhookIn } from "../../plan/parse-api-error.ts";
import type { Change } from "../../plan/types.ts";
import { webhookObstacle } from "../../plan/webhooks.ts";
import { sleep } from "../../util/clock.ts";
import { failedBy, type Verdict } from "../../watch/verdict.ts";
import { dryRunAll, dryRunChange, type DryRunning } from "../dry-run.ts";
import { lostRunFinder } from "../lost-run.ts";
import { awaitGone, DELETION_LIMIT, remove } from "../remove.ts";
import { pickAll, type Run } from "../run.ts";
import { prepareReplacement } from "../stateful-sets.ts";
import { applyChange, asReplacement, restoreCount, takeOver } from "../write.ts";

/** A new webhook refuses connections until the Service's rules reach the API server's node. */
export const WEBHOOK_WAIT = 60_000;
/** The API server learns of a new CRD, account, quota or webhook through caches of its own. */
const CACHE_WAIT = 10_000;
const SCHEMA_WAIT = 3000;

/** For how long a rejection may be only the server catching up with this plan's earlier writes. */
function retryTimeFor({ changes }: Run, change: Change, error: ApiError): number {
  const obstacle = webhookObstacle(error, { changes: [...changes.values()], removals: [] });
  if (obstacle) return unreachedWebhookIn(error) ? WEBHOOK_WAIT : CACHE_WAIT;
  const namesWebhook = (unreachedWebhookIn(error) ?? denyingWebhookIn(error)) !== undefined;
  if (isPremature(error) || (namesWebhook && change.predecessors)) return CACHE_WAIT;
  return change.deferred && isCustom(change.object) ? SCHEMA_WAIT : 0;
}

async function retryWhileNotReady<T>(run: Run, change: Change, attempt: () => Promise<T>): Promise<T> {
  const { clock, signal } = run.runtime;
  const begun = clock.now();
  for (let pause = 100; ; pause = Math.min(pause * 2, 1000)) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof ApiError) || clock.now() - begun >= retryTimeFor(run, change, error)) throw error;
      await sleep(clock, pause, signal);
    }
  }
}

/** Carries a task that was started by a write whose reply was lost. */
class AlreadyRan extends Error {
  readonly object: KubeObject;
  constructor(object: KubeObject) {
    super("the task has already run");
    this.object = object;
  }
}

/** Deletes the object that a replacement takes the name of, and waits until it is gone. */
async function makeRoom(runtime: Runtime, change: Change, live: KubeObject): Promise<void> {
  const removal = { key: change.key, id: idOf(live), type: change.type, live };
  const isSet = isKind(live, "StatefulSet.apps");
  if (isSet) await prepareReplacement(runtime, change, live);
  // Two runs of a task must not overlap; a server should be back as soon as it can.
  if ((await remove(runtime, removal, isSet ? "keep" : isTask(live) ? "await" : "delete")) === "claimed") {
    const message = "someone has claimed it since the deploy began";
    throw new Refusal({ code: "owned-elsewhere", ...locationOf(change), message });
  }
  refuseIfAny(await awaitGone(runtime, [removal], DELETION_LIMIT));
}

/** The change with its live object as this run's edits have left it, so that the apply takes those away. */
async function asEdited({ runtime, journal }: Run, change: Change): Promise<Change> {
  if (!change.steered || !journal.attempted.has(change.key)) return change;
  return { ...change, live: await runtime.cluster.get(addressOf(change.type, idOf(change.toApply)), runtime) };
}

async function write(run: Run, change: Change, proceed: () => Promise<void>): Promise<KubeObject> {
  const { runtime, policy, journal, watcher, sentAt } = run;
  const { key, live, action } = change;
  const findLostRun = isTask(change.object) ? await lostRunFinder(runtime, watcher, change) : undefined;
  let mayBeStored = journal.attempted.has(key);
  const beforeSend = async (uncertain: boolean): Promise<void> => {
    await proceed();
    mayBeStored ||= uncertain;
    journal.attempted.add(key);
    if (!uncertain) sentAt.set(key, runtime.clock.now());
    const lost = uncertain ? await findLostRun?.() : undefined;
    if (lost) throw new AlreadyRan(lost);
  };

  try {
    if (action === "replaced" && live) await beforeSend(false).then(() => makeRoom(runtime, change, live));
    else
      await retryWhileNotReady(run, change, async () => takeOver(runtime, await asEdited(run, change), { beforeSend }));
    await restoreCount(runtime, change, { beforeSend });
    const final = action === "replaced" ? asReplacement(change) : change;
    const stored = await retryWhileNotReady(run, change, () => applyChange(runtime, final, policy, { beforeSend }));
    // The count that a replacement starts at is not the manifest's, so the next apply must not drop it.
    if (final !== change) await takeOver(runtime, { ...change, live: stored }, { beforeSend });
    return stored;
  } catch (error) {
    if (error instanceof AlreadyRan) return error.object;
    // It is as it was, so a rollback has nothing to put back.
    if (action === "updated" && !mayBeStored && isRejected(error)) journal.attempted.delete(key);
    throw error;
  }
}

function problemsFrom(error: unknown, change: Change, code: Problem["code"]): Problem[] {
  if (error instanceof Refusal) return [...error.problems];
  if (error instanceof ApiError) return [rejectionProblem(change, error, code)];
  throw error;
}

/** The problems that stop the step. Under `keepsGoing` there are none, and the object is left out. */
function orSkip(run: Run, change: Change, problems: Problem[]): Problem[] {
  const [first] = problems;
  if (!run.policy.keepsGoing || !first) return problems;
  run.changes.set(change.key, refused(change, first));
  run.skipped.push(...problems);
  return [];
}

/** Dry-runs the deferred changes. Those of later steps are tried too, so that a bad one stops the deploy early. */
async function checkDeferred(run: Run, due: ReadonlySet<Key>): Promise<Problem[]> {
  const { runtime, policy, journal, changes } = run;
  const unwritten = [...changes.values()].filter((change) => change.write && !journal.stored.has(change.key));
  const deferred = unwritten.filter((change) => change.deferred);
  if (deferred.length === 0) return [];
  const isEarly = deferralTest(unwritten);
  const mayDefer: DryRunning["mayDefer"] = (change, rejection) =>
    isCustom(change.object) || isPremature(rejection) || isEarly(change, rejection);
  const context = { policy, changes: [...changes.values()], removals: [], mayDefer };

  const looksAhead = journal.stored.size > 0 && !policy.keepsGoing;
  const ahead = deferred.filter(({ key, predecessors }) => looksAhead && !due.has(key) && !predecessors);
  const checkDue = async (change: Change): Promise<Problem[]> => {
    try {
      changes.set(change.key, await retryWhileNotReady(run, change, () => dryRunChange(runtime, change, context)));
      return [];
    } catch (error) {
      return orSkip(run, change, problemsFrom(error, change, "invalid-manifest"));
    }
  };
  const [later, problems] = await Promise.all([
    dryRunAll(runtime, ahead, context),
    Promise.all(
      beginEach(
        deferred.filter(({ key }) => due.has(key)),
        checkDue,
      ),
    ),
  ]);
  for (const change of later.changes) if (changes.get(change.key)?.deferred) changes.set(change.key, change);
  return [...problems.flat(), ...later.problems];
}

export async function runApply(run: Run, keys: readonly Key[]): Promise<Verdict> {
  const { runtime, journal } = run;
  const problems = await checkDeferred(run, new Set(keys));
  if (problems.length > 0) return failedBy(problems);

  const stopped = new Error("an earlier write of the step failed");
  const permit = beforeWrite(runtime);
  const proceed = async (): Promise<void> => {
    await permit();
    if (problems.length > 0) throw stopped;
  };
  const writeOne = async (change: Change): Promise<void> => {
    const { key, object, action, reason, taskRunId } = change;
    try {
      journal.stored.set(key, await write(run, change, proceed));
      if (taskRunId && !isJudged(change)) journal.ran.add(key);
      if (action !== "unchanged") runtime.emit({ type: "applied", object: idOf(object), action, detail: reason });
    } catch (error) {
      if (error !== stopped) problems.push(...orSkip(run, change, problemsFrom(error, change, "apply-failed")));
    }
  };
  const due = pickAll(run.changes, keys).filter((change) => change.write);
  // Every write is waited for, even after an error, so that nothing of this step lands after a rollback or a pause.
  for (const outcome of await Promise.allSettled(beginEach(due, writeOne)))
    if (outcome.status === "rejected") throw outcome.reason;
  return failedBy(problems);
}
