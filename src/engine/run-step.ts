// What each kind of step does.
import type { Context } from "../health/types.ts";
import { ifAllowed } from "../kube/api-error.ts";
import { now } from "../kube/runtime.ts";
import { settingsOf } from "../model/annotations.ts";
import { isCustom, isTask, isWorkload } from "../model/kinds.ts";
import { keyOf, type KubeObject, nameOf } from "../model/object.ts";
import { about, type Problem } from "../model/problem.ts";
import { type ResourceType, TYPES } from "../model/resource-type.ts";
import { isJudged } from "../plan/changes.ts";
import { stageOf } from "../plan/stages.ts";
import type { Change, Removal, Route, Step } from "../plan/types.ts";
import { awaitEndpoints, markActive, pin, pointBack } from "../traffic/service-selector.ts";
import { textAt } from "../util/data.ts";
import type { WatchSpec } from "../watch/watch-state.ts";
import type { Verdict } from "../watch/watcher.ts";
import { type Applying, applyStep } from "./apply-step.ts";
import { prune, spareInUse } from "./prune.ts";
import { awaitGone, DELETION_LIMIT, removeAll } from "./remove.ts";
import type { RunOptions } from "./run.ts";

export type Run = Applying & {
  options: RunOptions;
  removed: Map<string, Removal>;
  definitions: Map<ResourceType, Promise<KubeObject | undefined>>;
  switchedAt?: number;
};

type StepOf<T extends Step["type"]> = Extract<Step, { type: T }>;

/** The lock is renewed before a step if it was last seen to be ours longer ago than this. */
const LOCK_AGE = 1000;

export const PASSED: Verdict = { outcome: "succeeded", problems: [] };

const failedBy = (problems: Problem[]): Verdict => (problems.length > 0 ? { outcome: "failed", problems } : PASSED);

async function definitionOf({ runtime, definitions }: Run, { type, object }: Change): Promise<Context["definition"]> {
  if (!isCustom(object)) return undefined;
  const address = { type: TYPES.CustomResourceDefinition, name: `${type.plural}.${type.group}` };
  const crd = definitions.get(type) ?? ifAllowed(runtime.cluster.get(address, runtime));
  definitions.set(type, crd);
  return { crd: await crd, hasStatus: type.subresources?.includes("status") ?? false };
}

async function trackedOf(run: Run, planned: Change): Promise<WatchSpec[]> {
  const change = run.latest.get(planned.key) ?? planned;
  const { key, toApply, type, source, live, action, backends } = change;
  const stored = run.journal.stored.get(key) ?? live;
  if (!stored) return [];
  const definition = await definitionOf(run, change);
  const timeout = change.settings.timeout ?? (definition?.crd && settingsOf(definition.crd).instanceTimeout);
  const at = action === "unchanged" ? undefined : run.sentAt.get(key);
  const write = at === undefined ? undefined : { at, before: action === "updated" ? live : undefined };
  const isOwnStage = stageOf(change) !== "main";
  // What follows a task's stage depends on its having finished.
  const policy = isOwnStage ? { ...run.options.limits.policy, jobPassesAfter: undefined } : undefined;
  const streamLogs =
    isOwnStage && isTask(toApply) && (write !== undefined || textAt(stored, "status", "completionTime") === undefined);
  return [
    {
      manifest: toApply,
      type,
      source,
      settings: { ...change.settings, timeout },
      stored,
      write,
      backends,
      definition,
      policy,
      streamLogs,
    },
  ];
}

async function allTracked(run: Run, changes: readonly Change[]): Promise<WatchSpec[]> {
  return (await Promise.all(changes.map((change) => trackedOf(run, change)))).flat();
}

function noteRemoval({ runtime, journal, removed }: Run, removal: Removal): void {
  removed.set(removal.key, removal);
  if (!removal.keep) journal.dropped.add(removal.key);
  runtime.emit({ type: "applied", object: removal.id, action: removal.keep ? "kept" : "pruned", detail: removal.keep });
}

export function isIncomplete({ watcher }: Run, { key }: Change): boolean {
  const health = watcher.healthOf(key);
  return !health || health.partial === true || health.state === "waiting" || health.state === "failed";
}

async function runApply(run: Run, changes: readonly Change[]): Promise<Verdict> {
  const { journal } = run;
  const problems = await applyStep(run, changes);
  for (const change of changes) {
    if (change.taskRunId && journal.stored.has(change.key) && !isJudged(change)) journal.ran.add(change.key);
  }
  return failedBy(problems);
}

async function runAwait(run: Run, { changes }: StepOf<"await">, isLast: boolean): Promise<Verdict> {
  const { journal, watcher, options } = run;
  const known = journal.ran.size;
  let verdict: Verdict;
  try {
    verdict = await watcher.wait(await allTracked(run, changes));
  } finally {
    for (const { key, taskRunId: mark } of changes)
      if (mark && watcher.healthOf(key)?.state === "ready") journal.ran.add(key);
  }
  if (journal.ran.size > known && !isLast && verdict.outcome === "succeeded") await options.checkpoint?.(journal);
  return verdict;
}

async function runDelete(run: Run, { removals, withPods }: StepOf<"delete">): Promise<Verdict> {
  const { handled, refusals } = await removeAll(run.runtime, removals, withPods);
  const deleted = handled.filter(({ keep }) => !keep);
  for (const removal of deleted) noteRemoval(run, removal);
  if (refusals.length > 0) return failedBy(refusals);
  return failedBy(await awaitGone(run.runtime, deleted, run.options.limits.timeout ?? DELETION_LIMIT));
}

async function runPrune(run: Run, step: StepOf<"prune">): Promise<Verdict> {
  const { runtime, group, journal } = run;
  const incomplete = group.changes
    .filter(
      (change) =>
        isWorkload(change.object) && (isJudged(change) ? isIncomplete(run, change) : change.action === "created"),
    )
    .map(({ object }) => object);
  const namespaces = group.changes.map(({ object }) => object.metadata.namespace);
  const left = step.removals.filter(({ key }) => !journal.dropped.has(key));
  await prune(runtime, await spareInUse(runtime, left, { incomplete }, namespaces), (removal) =>
    noteRemoval(run, removal),
  );
  return PASSED;
}

/** Whatever is to follow the failure, traffic does not stay with the version that failed. */
async function orSwitchBack(run: Run, verdict: Verdict, fallback: readonly Route[]): Promise<Verdict> {
  const { runtime, group, journal, latest } = run;
  if (verdict.outcome === "succeeded" || fallback.length === 0) return verdict;
  const stuck = await pin(runtime, fallback);
  const unmarked = await markActive(runtime, fallback);
  const written = group.changes.filter(({ key }) => journal.stored.has(key));
  const failed = fallback.flatMap(({ instead }) => (instead && latest.get(keyOf(instead))) ?? []);
  const astray = await Promise.all(failed.map(({ toApply }) => pointBack(runtime, written, toApply)));
  if (stuck.length === 0) {
    for (const { deployment } of fallback)
      runtime.emit({ type: "note", message: `switched back to ${nameOf(deployment)}` });
  }
  const refusals = [...stuck, ...unmarked, ...astray.flat()].map((problem) => ({
    ...problem,
    message: `it could not be switched back: ${problem.message}`,
  }));
  return { ...verdict, problems: [...verdict.problems, ...refusals], noRollbackReason: undefined };
}

async function runSwitch(run: Run, { changes, routes, fallback }: StepOf<"switch">): Promise<Verdict> {
  const { runtime, watcher } = run;
  const unfit = routes.filter(
    ({ deployment, instead }) => instead && watcher.healthOf(keyOf(deployment))?.state !== "ready",
  );
  if (unfit.length > 0) {
    const message = "it was not seen to be ready, so no traffic was switched to it";
    return failedBy(unfit.map(({ deployment }) => ({ code: "switch-failed", ...about(deployment), message })));
  }
  run.switchedAt = now();
  const applied = new Set(changes.map(({ key }) => key));
  const moves = routes.filter(({ instead }) => instead);
  const [verdict, unpinned] = await Promise.all([
    runApply(run, changes),
    pin(
      runtime,
      moves.map((route) => ({ ...route, services: route.services.filter((service) => !applied.has(keyOf(service))) })),
    ),
  ]);
  const refusals = [...verdict.problems, ...unpinned];
  if (refusals.length > 0) return orSwitchBack(run, failedBy(refusals), fallback);
  const problems = await awaitEndpoints(runtime, moves, async () => (await watcher.wait([])).problems);
  if (problems.length > 0) return orSwitchBack(run, failedBy(problems), fallback);
  const unmarked = await markActive(runtime, routes);
  if (unmarked.length > 0) return orSwitchBack(run, failedBy(unmarked), fallback);
  for (const { deployment } of moves)
    runtime.emit({ type: "note", message: `traffic now goes to ${nameOf(deployment)}` });
  return PASSED;
}

/** The old version is still there to go back to, so one crash of the new one is enough. */
async function runDrain(run: Run, { changes, milliseconds, fallback }: StepOf<"drain">): Promise<Verdict> {
  const policy = { ...run.options.limits.policy, maxRestarts: 0 };
  const write = { at: run.switchedAt ?? now() };
  const serving = (await allTracked(run, changes)).map((tracked) => ({
    ...tracked,
    stored: { ...tracked.stored },
    write,
    policy,
    isServing: true,
  }));
  return orSwitchBack(run, await run.watcher.wait(serving, milliseconds), fallback);
}

export async function runStep(run: Run, step: Exclude<Step, { type: "hold" }>, isLast: boolean): Promise<Verdict> {
  if (step.type !== "await" && step.type !== "drain") await run.runtime.assertLockHeld?.(LOCK_AGE);
  switch (step.type) {
    case "apply":
      return runApply(run, step.changes);
    case "await":
      return runAwait(run, step, isLast);
    case "delete":
      return runDelete(run, step);
    case "prune":
      return runPrune(run, step);
    case "pin":
      return pin(run.runtime, step.routes).then(failedBy);
    case "switch":
      return runSwitch(run, step);
    case "drain":
      return runDrain(run, step);
    default:
      return step satisfies never;
  }
}
