// The `route` step: moves traffic, and sees that it has moved.

import type { Health } from "../../health/types.ts";
import { keyOf, nameOf } from "../../model/object.ts";
import { about, type Problem } from "../../model/problem.ts";
import { idleIn, servingIn, type StepOf } from "../../plan/steps.ts";
import { markActive } from "../../traffic/marks.ts";
import { routersOf } from "../../traffic/routers.ts";
import { failedBy, PASSED, type Verdict } from "../../watch/verdict.ts";
import { boundsOf, noteEdits, type Run } from "../run.ts";
import { runApply } from "./apply.ts";

/** Whether a version may be given traffic. One that wants no pods takes over from one that has none. */
function isFit(health: Health | undefined): boolean {
  return health?.state === "ready" || health?.untried === true;
}

export async function runRoute(run: Run, step: StepOf<"route">): Promise<Verdict> {
  const { runtime, watcher } = run;
  const { keys, routes, isPartial } = step;
  // A first version has nothing to take over from, so the apply of its Services is all there is to do.
  const moves = routes.filter((route) => isPartial || idleIn(route).length > 0);
  const unfit = moves
    .flatMap(servingIn)
    .filter((deployment) => run.changes.has(keyOf(deployment)) && !isFit(watcher.healthOf(keyOf(deployment))));
  const message = "it was not seen to be ready, so no traffic was switched to it";
  if (unfit.length > 0)
    return failedBy(unfit.map((deployment) => ({ code: "switch-failed", ...about(deployment), message })));

  run.fallback = step.fallback ?? run.fallback;
  if (step.fallback) run.routedAt ??= runtime.clock.now();
  const routers = routersOf(moves);
  for (const router of routers)
    noteEdits(
      run,
      router.objects.filter((object) => !keys.includes(keyOf(object))),
    );
  const failures = async (): Promise<Problem[]> => (await watcher.wait([], boundsOf(run, step))).problems;
  const together = async (works: readonly Promise<Problem[]>[]): Promise<Problem[]> =>
    (await Promise.all(works)).flat();
  const phases = [
    () =>
      together([
        runApply(run, keys).then(({ problems }) => problems),
        ...routers.map(({ move }) => move(runtime, keys)),
      ]),
    () => together(step.keepsTraffic ? [] : routers.map(({ awaitMoved }) => awaitMoved(runtime, failures))),
    () => markActive(runtime, isPartial ? [] : routes),
  ];
  for (const phase of phases) {
    const problems = await phase();
    if (problems.length > 0) return failedBy(problems);
  }
  for (const deployment of isPartial ? [] : moves.flatMap(servingIn))
    runtime.emit({ type: "note", message: `traffic now goes to ${nameOf(deployment)}` });
  return PASSED;
}
