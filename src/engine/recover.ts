// What follows a run that did not succeed: a rollback, a pause, or nothing.

import { ApiError } from "../kube/api-error.ts";
import { outcomeOfError } from "../kube/outcome.ts";
import { type Runtime, warnOf } from "../kube/runtime.ts";
import { isRolling } from "../model/kinds.ts";
import { idOf, type ObjectId } from "../model/object.ts";
import { about, isAbout, Refusal } from "../model/problem.ts";
import type { Result, RollbackResult } from "../model/result.ts";
import { isJudged } from "../plan/changes.ts";
import type { Change } from "../plan/types.ts";
import { textAt } from "../util/data.ts";
import { hasFailedRun } from "../watch/verdict.ts";
import { pauseWorkload } from "../workloads/pause.ts";
import type { Execution } from "./execute.ts";
import { markRollout } from "./mark-rollout.ts";
import type { Recovery } from "./profile.ts";
import { type Ending, isIncomplete } from "./run.ts";

export type Recovered = Pick<Result, "rollback" | "paused">;

/** The rollouts that the run started or carried on, that have not finished, and that can be paused with no outage. */
function pausableIn({ changes, journal, health }: Execution): ObjectId[] {
  const isOurs = (change: Change): boolean =>
    change.write && change.action !== "unchanged"
      ? journal.attempted.has(change.key)
      : isJudged(change) && !change.rollout;
  return (
    changes
      .filter(
        (change) =>
          isRolling(change.object) && !change.wasUnhealthy && isOurs(change) && isIncomplete(health.get(change.key)),
      )
      // Pausing a Recreate Deployment between its old pods and its new ones would be an outage.
      .filter(({ object, standby }) => !standby && textAt(object, "spec", "strategy", "type") !== "Recreate")
      .map(({ object }) => idOf(object))
  );
}

/** Makes rollouts inert, and resolves to those that now are. It is meant to follow an abort, so it heeds no signal. */
export async function pauseAll(runtime: Runtime, ids: readonly ObjectId[]): Promise<ObjectId[]> {
  const pause = async (id: ObjectId): Promise<ObjectId[]> => {
    try {
      await pauseWorkload(runtime.cluster, id, { beforeSend: async () => runtime.assertLockHeld?.() }, "recovery");
      return [id];
    } catch (error) {
      if (!(error instanceof ApiError || error instanceof Refusal)) throw error;
      warnOf(runtime, [{ code: "server-error", ...about(id), message: `it could not be paused: ${error.message}` }]);
      return [];
    }
  };
  return (await Promise.all(ids.map(pause))).flat();
}

async function markFailures(runtime: Runtime, { journal, problems }: Execution): Promise<void> {
  const marks = [...journal.stored.values()].filter(isRolling).flatMap((stored) => {
    const problem = problems.find((one) => isAbout(one, stored) && one.code !== "deleted");
    return problem ? [markRollout(runtime, stored, problem.code)] : [];
  });
  await Promise.all(marks);
}

/** `rollBack` resolves to the rollback's result, or to why there was none. */
export async function recover(
  runtime: Runtime,
  execution: Execution,
  { onFailure, onInterrupt, describe }: Recovery,
  rollBack: () => Promise<RollbackResult | string | undefined>,
): Promise<Recovered & Partial<Ending>> {
  const { outcome, noRollbackReason } = execution;
  const hasFailed = hasFailedRun(execution);
  const isOursToMend = hasFailed && noRollbackReason === undefined;
  try {
    // A deploy that has just been stopped may not know it yet, and must neither roll back nor pause.
    if (isOursToMend) await (onFailure === "rollback" ? runtime.keepLock?.() : runtime.assertLockHeld?.(0));
    if (isOursToMend) await markFailures(runtime, execution);
    if (outcome === "interrupted" ? onInterrupt === "pause" : isOursToMend && onFailure === "pause")
      return { paused: await pauseAll(runtime, pausableIn(execution)) };
  } catch (error) {
    const { problems } = outcomeOfError(error, runtime.signal, true);
    return { outcome: "unknown", problems: [...execution.problems, ...problems] };
  }
  if (!hasFailed || onFailure !== "rollback") return {};
  const rollback = noRollbackReason ?? (await rollBack());
  if (typeof rollback !== "string") return { rollback };
  const subject = describe ? `${describe(execution.name)} was not` : "nothing was";
  warnOf(runtime, [{ code: "not-rolled-back", message: `${subject} rolled back, because ${rollback}` }]);
  return {};
}
