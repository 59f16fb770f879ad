// The `delete` step: deletes objects with their pods, and waits until they are gone.

import { isAbout } from "../../model/problem.ts";
import type { StepOf } from "../../plan/steps.ts";
import { failedBy, type Verdict } from "../../watch/verdict.ts";
import { awaitGone, DELETION_LIMIT, removeAll } from "../remove.ts";
import { boundsOf, noteRemoval, pickAll, type Run } from "../run.ts";

export async function runDelete(run: Run, step: StepOf<"delete">): Promise<Verdict> {
  const { runtime, journal, waits } = run;
  const removals = pickAll(run.removals, step.keys).filter(({ key }) => !journal.deleted.has(key));
  for (const { key } of removals) journal.attempted.add(key);
  const { handled, refusals } = await removeAll(runtime, removals, "await");
  const hasDeadline = step.deadline !== undefined;
  const limit = hasDeadline
    ? Math.max(0, boundsOf(run, step).deadline - runtime.clock.now())
    : (waits.timeout ?? DELETION_LIMIT);
  const stuck = await awaitGone(
    runtime,
    handled.filter(({ keep }) => !keep),
    limit,
  );
  for (const removal of handled) if (!stuck.some((problem) => isAbout(problem, removal.id))) noteRemoval(run, removal);
  if (hasDeadline && refusals.length === 0 && stuck.length > 0) return { outcome: "timed-out", problems: stuck };
  return failedBy([...refusals, ...stuck]);
}
