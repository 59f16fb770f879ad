// Writes one step's changes in parallel, after checking those whose dry run had to wait until now.
import { ApiError, isRejected } from "../kube/api-error.ts";
import { beforeWrite, beginEach, now, type Runtime, sleep } from "../kube/runtime.ts";
import { isCustom, isTask } from "../model/kinds.ts";
import { idOf, type KubeObject } from "../model/object.ts";
import { locationOf, type Problem, Refusal } from "../model/problem.ts";
import { deferralTest, isOwnWebhook } from "../plan/deferral.ts";
import type { Journal } from "../plan/inventory.ts";
import { isPremature, rejectionProblem } from "../plan/parse-api-error.ts";
import type { ApplyPolicy, Change, Group } from "../plan/types.ts";
import type { Watcher } from "../watch/watcher.ts";
import { checkAll, checkChange, type Checking } from "./dry-run.ts";
import { lostRunFinder } from "./lost-run.ts";
import { awaitGone, DELETION_LIMIT, remove } from "./remove.ts";
import { applyChange, asReplacement, takeOver } from "./write.ts";

export type Applying = {
  runtime: Runtime;
  rules: ApplyPolicy;
  group: Group;
  journal: Journal;
  watcher: Watcher;
  /** By key: each change as the latest dry run left it, and when its write was sent. */
  latest: Map<string, Change>;
  sentAt: Map<string, number>;
};

/** A new webhook refuses connections until the Service's rules reach the API server's node. */
export const WEBHOOK_WAIT = 60_000;
/** The API server learns of a new CRD, account or quota through caches of its own. */
const CACHE_WAIT = 10_000;
const SCHEMA_WAIT = 3000;

async function patiently<T>({ runtime, group }: Applying, change: Change, attempt: () => Promise<T>): Promise<T> {
  const begun = now();
  for (let pause = 100; ; pause = Math.min(pause * 2, 1000)) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      let patience = change.deferred && isCustom(change.object) ? SCHEMA_WAIT : 0;
      if (isPremature(error)) patience = CACHE_WAIT;
      if (isOwnWebhook(error, group.changes)) patience = WEBHOOK_WAIT;
      if (now() - begun >= patience) throw error;
      await sleep(pause, runtime.signal);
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

async function write(applying: Applying, change: Change, proceed: () => Promise<void>): Promise<KubeObject> {
  const { runtime, rules, journal, watcher, sentAt } = applying;
  const { key, live, action, type } = change;
  const findLostRun = isTask(change.object) ? await lostRunFinder(runtime, watcher, change) : undefined;
  let mayBeStored = false;
  const beforeSend = async (uncertain: boolean): Promise<void> => {
    await proceed();
    mayBeStored ||= uncertain;
    journal.attempted.add(key);
    if (!uncertain) sentAt.set(key, now());
    const run = uncertain ? await findLostRun?.() : undefined;
    if (run) throw new AlreadyRan(run);
  };

  if (action === "replaced" && live) {
    await beforeSend(false);
    const removal = { key, id: idOf(live), type, live };
    // Two runs of a task must not overlap; a server should be back as soon as it can.
    if ((await remove(runtime, removal, isTask(live))) === "spared") {
      throw new Refusal({
        code: "owned-elsewhere",
        ...locationOf(change),
        message: "someone has claimed it since the deploy began",
      });
    }
    const stuck = await awaitGone(runtime, [removal], DELETION_LIMIT);
    if (stuck.length > 0) throw new Refusal(stuck);
  } else await patiently(applying, change, () => takeOver(runtime, change, { beforeSend }));

  try {
    return await patiently(applying, change, () =>
      applyChange(runtime, action === "replaced" ? asReplacement(change) : change, rules, { beforeSend }),
    );
  } catch (error) {
    if (error instanceof AlreadyRan) return error.object;
    // A rollback must leave it alone, or whatever refused this write would stop that too.
    if (action === "updated" && !mayBeStored && isRejected(error)) journal.attempted.delete(key);
    throw error;
  }
}

function problemsFrom(error: unknown, change: Change, code: Problem["code"]): readonly Problem[] {
  if (error instanceof Refusal) return error.problems;
  if (error instanceof ApiError) return [rejectionProblem(change, error, code)];
  throw error;
}

/** Those of later steps are tried too, so that a bad one stops the deploy as early as it can be known. */
async function checkDeferred(applying: Applying, due: readonly Change[]): Promise<Problem[]> {
  const { runtime, rules, group, journal, latest } = applying;
  const unwritten = [...latest.values()].filter((change) => change.write && !journal.stored.has(change.key));
  const dueKeys = new Set(due.map(({ key }) => key));
  const deferred = unwritten.filter((change) => change.deferred);
  if (deferred.length === 0) return [];
  const isEarly = deferralTest(unwritten);
  const mayDefer: Checking["mayDefer"] = (change, rejection) =>
    isCustom(change.object) || isPremature(rejection) || isEarly(change, rejection);
  const checking = { rules, changes: group.changes, removals: [], mayDefer };

  const ahead = deferred.filter(({ key, predecessors }) => !dueKeys.has(key) && !predecessors);
  const [later, problems] = await Promise.all([
    journal.stored.size > 0 ? checkAll(runtime, ahead, checking) : { changes: [], problems: [] },
    Promise.all(
      beginEach(
        deferred.filter(({ key }) => dueKeys.has(key)),
        async (change) => {
          try {
            latest.set(change.key, await patiently(applying, change, () => checkChange(runtime, change, checking)));
            return [];
          } catch (error) {
            return problemsFrom(error, change, "invalid-manifest");
          }
        },
      ),
    ),
  ]);
  for (const change of later.changes) latest.set(change.key, change);
  return [...problems.flat(), ...later.problems];
}

export async function applyStep(applying: Applying, planned: readonly Change[]): Promise<Problem[]> {
  const { runtime, journal, latest } = applying;
  const unsound = await checkDeferred(applying, planned);
  if (unsound.length > 0) return unsound;

  const problems: Problem[] = [];
  const stopped = new Error("an earlier write of the step failed");
  const permit = beforeWrite(runtime);
  const proceed = async (): Promise<void> => {
    await permit();
    if (problems.length > 0) throw stopped;
  };
  // Every write is waited for, even after an error, so that nothing of this step lands after a rollback or a pause.
  const outcomes = await Promise.allSettled(
    beginEach(planned, async ({ key, ...original }) => {
      const change = latest.get(key) ?? { key, ...original };
      try {
        journal.stored.set(key, await write(applying, change, proceed));
        if (change.action !== "unchanged")
          runtime.emit({ type: "applied", object: idOf(change.object), action: change.action, detail: change.reason });
      } catch (error) {
        if (error !== stopped) problems.push(...problemsFrom(error, change, "apply-failed"));
      }
    }),
  );
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  return problems;
}
