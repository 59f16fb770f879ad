// The `await` step: waits for the verdict on some changes.

import type { HealthContext } from "../../health/types.ts";
import { ifAllowed } from "../../kube/api-error.ts";
import { settingsOf } from "../../model/annotations.ts";
import { isCustom, isTask } from "../../model/kinds.ts";
import type { Key } from "../../model/object.ts";
import { TYPES } from "../../model/resource-type.ts";
import { isJudged } from "../../plan/changes.ts";
import { dependencyHint } from "../../plan/dependency-hint.ts";
import { stageOf } from "../../plan/stages.ts";
import type { StepOf } from "../../plan/steps.ts";
import { type Change, keysOf } from "../../plan/types.ts";
import { textAt } from "../../util/data.ts";
import type { Verdict } from "../../watch/verdict.ts";
import type { WatchSpec } from "../../watch/watch-state.ts";
import { boundsOf, pickAll, type Run } from "../run.ts";

export async function definitionOf(
  { runtime, definitions }: Run,
  { type, object }: Pick<Change, "type" | "object">,
): Promise<HealthContext["definition"]> {
  if (!isCustom(object)) return undefined;
  const name = `${type.plural}.${type.group}`;
  const crd =
    definitions.get(name) ?? ifAllowed(runtime.cluster.get({ type: TYPES.CustomResourceDefinition, name }, runtime));
  definitions.set(name, crd);
  return { crd: await crd, hasStatus: type.subresources?.includes("status") ?? false };
}

function hookWaitOf({ steps, watcher }: Run, key: Key): WatchSpec["hookWait"] {
  // A later step that judges it afresh, as after a switch of traffic, excuses nothing.
  if (watcher.healthOf(key)) return undefined;
  const [own] = steps.flatMap((step) =>
    step.type === "await" && step.yieldsToHooks?.keys.includes(key) ? step.yieldsToHooks : [],
  );
  return own && { isExcused: own.evenIfCrashing };
}

async function watchSpecOf(run: Run, change: Change): Promise<WatchSpec[]> {
  const { key, toApply, type, source, live, action, backends, rollout, isBackend } = change;
  const stored = run.journal.stored.get(key) ?? live;
  if (!stored) return [];
  const definition = await definitionOf(run, change);
  const timeout = change.settings.timeout ?? (definition?.crd && settingsOf(definition.crd).instanceTimeout);
  const at = action === "unchanged" || rollout === "same" ? undefined : run.sentAt.get(key);
  const earlier = {
    before: action === "updated" ? live : undefined,
    replaced: action === "replaced" ? live : undefined,
  };
  const write = at === undefined ? undefined : { at, ...earlier };
  const isOwnStage = stageOf(change) !== "main" || change.isPrerequisite === true;
  return [
    {
      manifest: toApply,
      type,
      source,
      settings: { ...change.settings, timeout },
      stored,
      write,
      isNewAttempt: rollout === "again" || undefined,
      backends,
      isBackend,
      definition,
      hookWait: hookWaitOf(run, key),
      failureHint: isTask(toApply)
        ? dependencyHint(toApply, run.changes, (other) => !run.journal.attempted.has(other.key))
        : undefined,
      // What follows a task's stage depends on its having finished.
      healthOptions: isOwnStage ? { ...run.waits.health, jobPassesAfter: undefined } : undefined,
      streamLogs:
        isOwnStage &&
        isTask(toApply) &&
        (write !== undefined || textAt(stored, "status", "completionTime") === undefined),
    },
  ];
}

/** What the watcher needs to judge these changes, as they now stand. */
export async function watchSpecsOf(run: Run, keys: readonly Key[]): Promise<WatchSpec[]> {
  return (await Promise.all(pickAll(run.changes, keys).map((change) => watchSpecOf(run, change)))).flat();
}

/**
 * Hands these to the watcher, once, though several steps may wait for one at the same time. The backends that have been
 * written go too, since a workload's crashes are excused while one of them starts.
 */
async function track(run: Run, keys: readonly Key[]): Promise<void> {
  const { changes, journal, tracked, watcher } = run;
  const backends = pickAll(changes, [...journal.stored.keys()]).filter(({ isBackend }) => isBackend);
  const fresh = keysOf(
    [...new Set([...pickAll(changes, keys), ...backends])].filter(
      (change) => isJudged(change) && !tracked.has(change.key) && !watcher.healthOf(change.key),
    ),
  );
  const tracking = watchSpecsOf(run, fresh).then(watcher.track);
  for (const key of fresh) tracked.set(key, tracking);
  await Promise.all([tracking, ...pickAll(tracked, keys)]);
}

export async function runAwait(run: Run, step: StepOf<"await">): Promise<Verdict> {
  const { journal, watcher, changes } = run;
  const known = journal.ran.size;
  let verdict: Verdict;
  try {
    await track(run, step.keys);
    if (step.endsExcuses) watcher.endExcuses(step.keys);
    verdict = await watcher.wait(step.keys, { ...boundsOf(run, step), untilStuck: step.yieldsToHooks !== undefined });
  } finally {
    for (const { key, taskRunId } of pickAll(changes, step.keys))
      if (taskRunId && watcher.healthOf(key)?.state === "ready") journal.ran.add(key);
  }
  const isLast = !run.steps.some(({ after }) => after.includes(step.id));
  if (journal.ran.size > known && !isLast && verdict.outcome === "succeeded")
    await run.checkpoint?.([...changes.values()], journal);
  return verdict;
}
