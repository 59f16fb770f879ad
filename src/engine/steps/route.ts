// The `route` and `observe` steps: move traffic, and see that the version which has it keeps serving.

import type { Health } from "../../health/types.ts";
import { type Key, keyOf, nameOf } from "../../model/object.ts";
import { about, type Problem } from "../../model/problem.ts";
import { idleIn, type Route, servingIn, type StepOf } from "../../plan/steps.ts";
import { pointDependentsBack } from "../../traffic/dependents.ts";
import type { Router } from "../../traffic/router.ts";
import { ROUTERS } from "../../traffic/routers.ts";
import { groupBy } from "../../util/data.ts";
import { failedBy, PASSED, type Verdict } from "../../watch/verdict.ts";
import { boundsOf, pickAll, type Run } from "../run.ts";
import { runApply } from "./apply.ts";
import { watchSpecsOf } from "./await.ts";

function routersOf(routes: readonly Route[]): [Router, Route[]][] {
  return [...groupBy(routes, ({ router }) => router)].map(([name, own]) => [ROUTERS[name], own]);
}

async function throughRouters(
  routes: readonly Route[],
  work: (router: Router, own: Route[]) => Promise<Problem[]>,
): Promise<Problem[]> {
  return (await Promise.all(routersOf(routes).map(([router, own]) => work(router, own)))).flat();
}

/** Has the routers send traffic by these routes. The Services in `written` already do. */
function move({ runtime, journal }: Run, routes: readonly Route[], written: readonly Key[] = []): Promise<Problem[]> {
  const unwritten = routes.map((route) => ({
    ...route,
    services: route.services.filter((service) => !written.includes(keyOf(service))),
  }));
  // The router's edits are the deploy's own, so its rollback must undo them.
  for (const service of unwritten.flatMap(({ services }) => services)) journal.attempted.add(keyOf(service));
  return throughRouters(unwritten, (router, own) => router.move(runtime, own));
}

/** Whatever is to follow the failure, traffic does not stay with the version that failed. */
async function orFallBack(run: Run, verdict: Verdict, fallback: readonly Route[]): Promise<Verdict> {
  const { runtime, journal, changes } = run;
  if (verdict.outcome === "succeeded" || fallback.length === 0) return verdict;
  const stuck = await move(run, fallback);
  const unmarked = await throughRouters(fallback, (router, own) => router.mark(runtime, own));
  const written = [...changes.values()].filter(({ key }) => journal.stored.has(key));
  const failed = pickAll(changes, fallback.flatMap(idleIn).map(keyOf));
  const astray = await Promise.all(failed.map(({ toApply }) => pointDependentsBack(runtime, written, toApply)));
  for (const deployment of stuck.length === 0 ? fallback.flatMap(servingIn) : [])
    runtime.emit({ type: "note", message: `switched back to ${nameOf(deployment)}` });
  const refusals = [...stuck, ...unmarked, ...astray.flat()].map((problem) => ({
    ...problem,
    message: `it could not be switched back: ${problem.message}`,
  }));
  return { ...verdict, problems: [...verdict.problems, ...refusals], noRollbackReason: undefined };
}

/** Whether a version may be given traffic. One that wants no pods takes over from one that has none. */
function isFit(health: Health | undefined): boolean {
  return health?.state === "ready" || health?.untried === true;
}

export async function runRoute(run: Run, step: StepOf<"route">): Promise<Verdict> {
  const { runtime, watcher } = run;
  const { keys, routes, fallback, keepsTraffic } = step;
  if (keepsTraffic) return failedBy(await move(run, routes));

  const moves = routes.filter((route) => idleIn(route).length > 0);
  const unfit = moves.flatMap(servingIn).filter((deployment) => !isFit(watcher.healthOf(keyOf(deployment))));
  const message = "it was not seen to be ready, so no traffic was switched to it";
  if (unfit.length > 0)
    return failedBy(unfit.map((deployment) => ({ code: "switch-failed", ...about(deployment), message })));

  run.routedAt = runtime.clock.now();
  const failures = async (): Promise<Problem[]> => (await watcher.wait([], boundsOf(run, step))).problems;
  const phases = [
    async (): Promise<Problem[]> =>
      (await Promise.all([runApply(run, keys).then(({ problems }) => problems), move(run, moves, keys)])).flat(),
    (): Promise<Problem[]> => throughRouters(moves, (router, own) => router.awaitMoved(runtime, own, failures)),
    (): Promise<Problem[]> => throughRouters(routes, (router, own) => router.mark(runtime, own)),
  ];
  for (const phase of phases) {
    const problems = await phase();
    if (problems.length > 0) return orFallBack(run, failedBy(problems), fallback);
  }
  for (const deployment of moves.flatMap(servingIn))
    runtime.emit({ type: "note", message: `traffic now goes to ${nameOf(deployment)}` });
  return PASSED;
}

/** The old version is still there to go back to, so one crash of the new one is enough. */
export async function runObserve(run: Run, step: StepOf<"observe">): Promise<Verdict> {
  const { runtime, watcher, waits } = run;
  const now = runtime.clock.now();
  const serving = {
    write: { at: run.routedAt ?? now },
    healthOptions: { ...waits.health, maxRestarts: 0 },
    isServing: true,
  };
  await watcher.track((await watchSpecsOf(run, step.keys)).map((spec) => ({ ...spec, ...serving })));
  const verdict = await watcher.wait(step.keys, { ...boundsOf(run, step), notBefore: now + step.for });
  return orFallBack(run, verdict, step.fallback);
}
