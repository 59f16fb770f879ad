// Runs a plan's graph of steps. Each step starts when those that it waits for have ended.

import type { Health } from "../health/types.ts";
import { outcomeOfError } from "../kube/outcome.ts";
import { anyOf, type Runtime, warnOf } from "../kube/runtime.ts";
import type { CheckReading } from "../model/check-reading.ts";
import { isCustom } from "../model/kinds.ts";
import type { Key } from "../model/object.ts";
import type { ResourceResult } from "../model/result.ts";
import { maySupply } from "../plan/stages.ts";
import type { Step } from "../plan/steps.ts";
import type { Changes } from "../plan/strategy.ts";
import { type Component, keysOf, type Plan, valuesAt } from "../plan/types.ts";
import { watchPeriodOf } from "../plan/watch-period.ts";
import type { Journal } from "../release/inventory.ts";
import { uniqueBy } from "../util/data.ts";
import { failedBy, hasFailedRun, PASSED } from "../watch/verdict.ts";
import { createWatcher } from "../watch/watcher.ts";
import { unjudgedWarnings, resourcesOf } from "./report.ts";
import { type Ending, type ExecuteOptions, pickAll, type Run } from "./run.ts";
import { runApply } from "./steps/apply.ts";
import { runAwaitTasks } from "./steps/await-tasks.ts";
import { runAwait } from "./steps/await.ts";
import { runDelete } from "./steps/delete.ts";
import { runObserve } from "./steps/observe.ts";
import { runPatch } from "./steps/patch.ts";
import { runPrune } from "./steps/prune.ts";
import { runReplacePods } from "./steps/replace-pods.ts";
import { fallBack, runRouteBack } from "./steps/route-back.ts";
import { runRoute } from "./steps/route.ts";
import { runHold, runScale } from "./steps/scale.ts";
import { remediesFor } from "./remedies.ts";

/** What became of one component. */
export type Execution = Ending &
  Changes & {
    name: string;
    journal: Journal;
    /** The last health of each object that was judged. */
    health: ReadonlyMap<Key, Health | undefined>;
    resources: ResourceResult[];
    checks: CheckReading[];
    /** The workloads whose watch period had no evidence, or was not waited for. */
    unproven: Key[];
  };

/** How long pods may lack something when the plan has custom resources whose operator could supply it. */
const SUPPLIER_GRACE = 120_000;
/** The lock is renewed before a step that writes if it was last seen to be ours longer ago than this. */
const LOCK_AGE = 1000;

async function runStep(run: Run, step: Step): Promise<Ending> {
  if (!["await", "await-tasks", "await-dependencies", "observe"].includes(step.type))
    await run.runtime.assertLockHeld?.(LOCK_AGE);
  switch (step.type) {
    case "apply":
      return runApply(run, step.keys);
    case "patch":
      return runPatch(run, step);
    case "replace-pods":
      return runReplacePods(run, step);
    case "await":
      return runAwait(run, step);
    case "await-tasks":
      return runAwaitTasks(run, step);
    case "await-dependencies":
      return (await import("./steps/await-dependencies.ts")).runAwaitDependencies(run, step);
    case "route":
      return runRoute(run, step);
    case "route-back":
      return runRouteBack(run, step);
    case "scale":
      return runScale(run, step);
    case "observe":
      return runObserve(run, step);
    case "hold":
      return runHold(run, step);
    case "delete":
      return runDelete(run, step);
    case "prune":
      return runPrune(run, step);
    default:
      return step satisfies never;
  }
}

/** Of two endings, the one that says less can be known, or else the first, with the problems of both. */
function merged(first: Ending, second: Ending): Ending {
  const rank = ({ outcome }: Ending): number => ["succeeded", "interrupted", "unknown"].indexOf(outcome);
  const ending = first.outcome === "succeeded" || rank(second) > Math.max(0, rank(first)) ? second : first;
  return { ...ending, problems: uniqueBy([...first.problems, ...second.problems], (one) => JSON.stringify(one)) };
}

/** Opens the watches that the steps will need, so that what was already so can be told from what the writes cause. */
function startWatching({ steps, changes, watcher }: Run): Promise<void> {
  const keys = steps.flatMap((step) => (step.type === "await" ? step.keys : []));
  // A custom resource cannot be watched before its CRD exists. The pods that a retry deletes must not fail it.
  const watchable = pickAll(changes, keys).filter(
    ({ deferred, object, rollout }) => !(deferred && isCustom(object)) && rollout !== "again",
  );
  return watcher.startWatching(watchable.map(({ toApply, type, settings }) => ({ manifest: toApply, type, settings })));
}

type Runner = { start: (step: Step, after: Promise<unknown>) => Promise<void>; finish: () => Promise<Execution> };

function createRunner(
  outer: Runtime,
  plan: Plan,
  component: Component,
  options: ExecuteOptions,
  { begun, overtime }: { begun: Promise<void>; overtime: Run["overtime"] },
): Runner {
  const { name } = component;
  const runtime = { ...outer, emit: options.emitFor?.(name) ?? outer.emit };
  const changes = valuesAt(plan.changes, component.changes);
  const grace = options.waits.grace ?? (changes.some(({ object }) => maySupply(object)) ? SUPPLIER_GRACE : undefined);
  const ended = new AbortController();
  const run: Run = {
    ...options,
    runtime,
    watcher: createWatcher(runtime, { ...options.waits, grace }, remediesFor(runtime)),
    journal: { stored: new Map(), attempted: new Set(), ran: new Set(), deleted: new Set() },
    steps: plan.steps.filter((step) => step.component === name),
    changes: new Map(changes.map((change) => [change.key, change])),
    removals: new Map(valuesAt(plan.removals, component.removals).map((removal) => [removal.key, removal])),
    sentAt: new Map(),
    tracked: new Map(),
    definitions: new Map(),
    monitors: new Map(),
    readings: new Map(),
    unproven: new Set(),
    skipped: [...plan.skipped],
    startedAt: runtime.clock.now(),
    overtime,
    cancel: anyOf(ended.signal),
  };
  warnOf(runtime, unjudgedWarnings(changes));

  let ending: Ending = PASSED;
  let stage: string | undefined;
  const goesOn = (): boolean => options.policy.keepsGoing === true && hasFailedRun(ending);
  const isDue = ({ type }: Step): boolean =>
    (ending.outcome === "succeeded" && !ending.held) || (goesOn() && (type === "apply" || type === "await"));
  async function attempt(work: () => Promise<Ending>): Promise<void> {
    const endingOf = (error: unknown): Ending =>
      ended.signal.aborted && error === ended.signal.reason
        ? PASSED
        : outcomeOfError(error, runtime.signal, run.journal.attempted.size > 0);
    const result = await work().catch(endingOf);
    if (result !== PASSED) ending = merged(ending, result);
    if (ending.outcome !== "succeeded" && !goesOn()) ended.abort();
    if (ending.outcome === "succeeded" || !run.fallback) return;
    const failure = ending;
    const afterwards = await fallBack(run, failure).catch((error: unknown) => merged(failure, endingOf(error)));
    ending = merged(afterwards, ending);
  }

  const opened = attempt(async () => {
    for (const one of await Promise.allSettled([begun, startWatching(run)]))
      if (one.status === "rejected") throw one.reason;
    run.startedAt = runtime.clock.now();
    return PASSED;
  });
  const started = [opened];
  return {
    start(step, after) {
      const done = Promise.all([opened, after]).then(() =>
        attempt(async () => {
          overtime.set(step.id, Math.max(0, ...step.after.map((id) => overtime.get(id) ?? 0)));
          if (!isDue(step)) return PASSED;
          runtime.signal.throwIfAborted();
          if (step.type !== "await" && step.stage && step.stage !== stage)
            runtime.emit({ type: "stage", name: (stage = step.stage) });
          const result = await runStep(run, step);
          if (step.commits && result.outcome === "succeeded") run.fallback = undefined;
          return result;
        }),
      );
      started.push(done);
      return done;
    },
    async finish() {
      await Promise.all(started).finally(run.watcher.close);
      const unmet = [...run.skipped, ...[...run.changes.values()].flatMap(({ shortfall }) => shortfall ?? [])];
      return executionOf(name, run, unmet.length > 0 ? merged(ending, failedBy(unmet)) : ending);
    },
  };
}

function executionOf(name: string, run: Run, ending: Ending): Execution {
  const changes = [...run.changes.values()];
  const health = new Map(changes.map(({ key }) => [key, run.watcher.healthOf(key)]));
  const removals = [...run.removals.values()];
  const checks = [...run.readings.values()].map(({ recent: _recent, ...reading }) => reading);
  return {
    ...ending,
    name,
    changes,
    removals,
    journal: run.journal,
    health,
    resources: resourcesOf(run, ending),
    checks,
    unproven:
      run.policy.wait === false
        ? keysOf(changes.filter((one) => watchPeriodOf(one, run.policy, false) > 0))
        : [...run.unproven],
  };
}

/**
 * Gives each component's execution, in the plan's order. None rejects for an expected reason: an interruption or lost
 * contact is an outcome, with what is known so far.
 */
export function execute(runtime: Runtime, plan: Plan, options: ExecuteOptions): Promise<Execution>[] {
  const begun = plan.components.length > 0 ? (options.begin?.() ?? Promise.resolve()) : Promise.resolve();
  const shared = { begun, overtime: new Map<string, number>() };
  const runners = new Map(plan.components.map((one) => [one.name, createRunner(runtime, plan, one, options, shared)]));
  const ends = new Map<string, Promise<void> | undefined>();
  for (const step of plan.steps)
    ends.set(
      step.id,
      runners.get(step.component)?.start(step, Promise.all(step.after.map(async (id) => ends.get(id)))),
    );
  return [...runners.values()].map((runner) => runner.finish());
}
