// `rollback`, `abort` and `--rollback-envs` in several environments. Each does all that it can.
import pLimit from "p-limit";
import { anyOf, systemClock } from "../../kube/runtime.ts";
import type { ProblemCode } from "../../model/codes.ts";
import type { EnvironmentResult } from "../../model/environments.ts";
import { misuse, type Problem, Refusal } from "../../model/problem.ts";
import type { StoredRevision } from "../../model/record.ts";
import type { Result } from "../../model/result.ts";
import { orderAmong, reversed } from "../../plan/waves.ts";
import { inRelease } from "../../release/access.ts";
import { isAheadOf, newestChange, rollbackTargetOfNewest, rollbackTargetOfOwn } from "../../release/batches.ts";
import { abort } from "../abort.ts";
import { freeze } from "../freeze.ts";
import type { AbortOptions, DeployOptions, RollbackOptions } from "../options.ts";
import { historyWithRunningDeploy } from "../release/precedence.ts";
import { planRollback, rollback, type RollbackPlan } from "../rollback.ts";
import { operate } from "../session.ts";
import { environmentResultOf, type Endings, type Group, orFault, runInAll, runInOrder } from "./group.ts";
import type { Member } from "./member.ts";

/** How long a silent environment may hold up a rollback elsewhere, once another has answered. */
const STRAGGLER_WAIT = 15_000;

const NOTHING_THERE: readonly ProblemCode[] = ["not-changed", "not-held", "release-not-found", "namespace-missing"];

/** To skip such an environment would report a success, and leave the latest deploy in place. */
const ANSWERED_LATE: Problem = {
  code: "revision-not-found",
  message: "it answered too late to have a say, and has a newer deploy than the others",
  hint: "Run the command again to take that one back, and check what the others now run.",
};

/** A refusal that says only that there is nothing to undo is no failure. */
function endingOrSkip<R extends Result>(environment: string, result: R): EnvironmentResult<R> {
  const [first] = result.problems;
  const isIdle =
    result.outcome === "refused" && first && result.problems.every(({ code }) => NOTHING_THERE.includes(code));
  return isIdle ? { environment, state: "skipped", reason: first.message } : environmentResultOf(environment, result);
}

function refusedIfIdle<R extends Result>(environments: EnvironmentResult<R>[], problem: Problem): Endings<R> {
  const isIdle = environments.every(({ state, result }) => state === "skipped" && !result);
  return { environments, problems: isIdle ? [problem] : [] };
}

/** The histories of the environments that answer. */
async function historiesIn(group: Group): Promise<Map<string, StoredRevision[]>> {
  const histories = new Map<string, StoredRevision[]>();
  const givingUp = new AbortController();
  let cancel: (() => void) | undefined;
  const signal = anyOf(group.signal, givingUp.signal);
  await pLimit(Math.max(group.limit, 50)).map(group.names, (name) => {
    group.report(name, "checking");
    const options = { ...group.optionsFor(name), signal, onEvent: undefined };
    return orFault(
      operate(options, {}, async (session) => {
        histories.set(name, await historyWithRunningDeploy(inRelease(session, options.release)));
        cancel ??= systemClock.after(STRAGGLER_WAIT, () => givingUp.abort());
        return { outcome: "succeeded" };
      }),
    );
  });
  cancel?.();
  return histories;
}

/** Takes the newest deploy back from the environments that run it. `operation` is `rollback`, or its plan. */
async function rollBackNewest<R extends Result>(
  group: Group<RollbackOptions>,
  options: Partial<RollbackOptions>,
  operation: (options: RollbackOptions) => Promise<R>,
): Promise<Endings<R>> {
  if (options.toRevision !== undefined)
    throw misuse("--to-revision needs one environment, since each numbers its own revisions", "Name it with --env.");
  const histories = await historiesIn(group);
  const newest = newestChange([...histories.values()]);
  const frozen = new Map<string, Result>();
  const endings = await runInAll(
    group,
    async (name) => {
      const rollbackTarget: Member["rollbackTarget"] = (revisions) => {
        if (!histories.has(name) && isAheadOf(revisions, newest)) throw new Refusal(ANSWERED_LATE);
        return rollbackTargetOfNewest(revisions, newest);
      };
      const result = await operation(group.optionsFor(name, { rollbackTarget }));
      // The freeze is most needed where the bad version has not arrived yet.
      if (options.freeze && result.problems[0]?.code === "not-changed") {
        const message = options.message || "the latest deploy was rolled back in other environments";
        frozen.set(name, await freeze({ ...group.optionsFor(name), message }));
      }
      return result;
    },
    (name, result) => {
      const [ending, own] = [endingOrSkip(name, result), frozen.get(name) as R | undefined];
      return own ? { ...ending, result: own, state: own.outcome === "succeeded" ? "skipped" : "failed" } : ending;
    },
  );
  return refusedIfIdle(endings, {
    code: "already-rolled-back",
    message: "no environment runs the latest deploy, so there is nothing to roll back",
    hint: "To take an environment further back, name it alone with --env.",
  });
}

export async function abortAll(group: Group<AbortOptions>): Promise<Endings> {
  const endings = await runInAll(group, (name) => abort(group.optionsFor(name)), endingOrSkip);
  const hint = "To go back from a deploy that has ended, run tiderun rollback in the same environments.";
  return refusedIfIdle(endings, {
    code: "not-held",
    message: "no environment has an unfinished deploy to abort",
    hint,
  });
}

/** Takes back, in reverse order, the environments that a deploy changed before another failed. */
export async function takeBack(
  group: Group<DeployOptions>,
  endings: readonly EnvironmentResult[],
): Promise<EnvironmentResult[]> {
  const changed = new Map(endings.flatMap((ending) => (ending.changed ? [[ending.environment, ending]] : [])));
  const failed = endings.flatMap(({ environment, state }) => (state === "failed" ? [environment] : []));
  const message = `taken back, because ${failed.join(", ")} did not succeed`;
  const order = reversed(orderAmong(group.order, [...changed.keys()]));
  const rollbacks = await runInOrder(group, { order, needsSuccess: false }, async (name) => {
    group.report(name, "taking-back");
    const rollbackTarget: Member["rollbackTarget"] = (revisions) =>
      rollbackTargetOfOwn(revisions, changed.get(name)?.result?.revision);
    // What the deploy was allowed to delete, take over or hold back does not apply to its rollback.
    const reset = { pruneData: false, adopt: false, prune: true, promote: true, wait: true };
    const options = { ...group.optionsFor(name, { rollbackTarget, isAutomatic: true }), ...reset, message };
    const ending = endingOrSkip(name, await orFault(rollback(options)));
    return ending.state === "succeeded" ? { ...ending, reason: "it is taken back" } : ending;
  });
  return endings.map((ending) => {
    const own = rollbacks.find(({ environment }) => environment === ending.environment);
    if (!own) return ending;
    return own.result ? { ...ending, takenBack: own.result } : { ...ending, reason: `not taken back: ${own.reason}` };
  });
}

export function rollBackAll(group: Group<RollbackOptions>, options: Partial<RollbackOptions>): Promise<Endings> {
  return rollBackNewest(group, options, rollback);
}

export function planRollbacks(
  group: Group<RollbackOptions>,
  options: Partial<RollbackOptions>,
): Promise<Endings<RollbackPlan>> {
  return rollBackNewest(group, { ...options, freeze: false }, planRollback);
}
