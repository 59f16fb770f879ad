// Takes traffic back from a new version: as the `route-back` step, and whenever a run fails with traffic on the move.

import { anyOf, type Runtime } from "../../kube/runtime.ts";
import { keyOf, nameOf } from "../../model/object.ts";
import type { Problem } from "../../model/problem.ts";
import { refused } from "../../plan/changes.ts";
import { idleIn, type Route, servingIn, type StepOf } from "../../plan/steps.ts";
import { restoreCapacity, unservedProblems } from "../../traffic/capacity.ts";
import { pointDependentsBack } from "../../traffic/dependents.ts";
import { markActive } from "../../traffic/marks.ts";
import { routersOf } from "../../traffic/routers.ts";
import { uniqueBy } from "../../util/data.ts";
import { failedBy, hasFailedRun, type Verdict } from "../../watch/verdict.ts";
import { type Ending, noteEdits, pickAll, type Run } from "../run.ts";

/** Each router's move is in force before the next one's, and a Gateway's before any pod may go. */
async function routeBack(run: Run, runtime: Runtime, routes: readonly Route[]): Promise<Problem[]> {
  const stuck: Problem[] = [];
  const isWeighted = routes.some(({ router }) => router === "gateway");
  for (const router of routersOf(routes)) {
    noteEdits(run, router.objects);
    const refusals = await router.move(runtime);
    stuck.push(...(refusals.length === 0 && isWeighted ? await router.awaitMoved(runtime) : refusals));
  }
  for (const deployment of stuck.length === 0 ? uniqueBy(routes.flatMap(servingIn), keyOf) : [])
    runtime.emit({ type: "note", message: `switched back to ${nameOf(deployment)}` });
  // A canary keeps its mark while it may still have traffic, so that the next command takes that back too.
  const unmarked = stuck.length === 0 || !isWeighted ? await markActive(runtime, routes) : [];
  return [...stuck, ...unmarked];
}

export async function runRouteBack(run: Run, { routes }: StepOf<"route-back">): Promise<Verdict> {
  const unscaled = await restoreCapacity(run.runtime, routes);
  const problems = unscaled.length > 0 ? unscaled : await unservedProblems(run.runtime, routes);
  if (problems.length === 0) return failedBy(await routeBack(run, run.runtime, routes));
  // A rollback goes on with its other writes, but these would move the traffic all the same.
  for (const change of run.changes.values())
    if (change.steered && problems[0]) run.changes.set(change.key, refused(change, problems[0]));
  return failedBy(problems);
}

/** Moves traffic to the run's fallback after a failure, whatever recovery follows. It heeds no signal. */
export async function fallBack(run: Run, ending: Ending): Promise<Ending> {
  const { fallback, journal, changes } = run;
  const isDue = hasFailedRun(ending) || (ending.outcome === "interrupted" && fallback?.onInterrupt);
  if (!fallback || fallback.routes.length === 0 || !isDue) return ending;
  run.fallback = undefined;
  const runtime = { ...run.runtime, signal: anyOf() };
  const unscaled = await restoreCapacity(runtime, fallback.routes);
  const stuck = await routeBack(run, runtime, fallback.routes);
  const written = [...changes.values()].filter(({ key }) => journal.stored.has(key));
  const failed = pickAll(changes, [...new Set(fallback.routes.flatMap(idleIn).map(keyOf))]);
  const astray = await Promise.all(failed.map(({ toApply }) => pointDependentsBack(runtime, written, toApply)));
  const refusals = [...unscaled, ...stuck, ...astray.flat()].map((problem) => ({
    ...problem,
    message: `it could not be switched back: ${problem.message}`,
  }));
  return { ...ending, problems: [...ending.problems, ...refusals], noRollbackReason: undefined };
}
