// Runs a group's steps in order, and stops at the first that fails.
import type { Context } from "../health/types.ts";
import { ifAllowed } from "../kube/api-error.ts";
import { settingsOf } from "../model/annotations.ts";
import { textAt } from "../model/data.ts";
import { isCustom, isRolling, isTask, isWorkload } from "../model/kinds.ts";
import { idOf, type KubeObject, type ObjectId } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import { type ResourceType, TYPES } from "../model/resource-type.ts";
import type { Outcome, ResourceResult } from "../model/result.ts";
import { isJudged } from "../plan/changes.ts";
import type { Journal } from "../plan/inventory.ts";
import { maySupply, stageOf } from "../plan/stages.ts";
import type { Change, Group, Removal, Rules, Step } from "../plan/types.ts";
import { type Applying, applyStep } from "./apply-step.ts";
import { endingOf } from "./endings.ts";
import { prune, spareInUse } from "./prune.ts";
import { awaitGone, DELETION_LIMIT, remove } from "./remove.ts";
import { bystanderWarnings, changeResult, removalResult } from "./report.ts";
import type { Limits, Runtime } from "./runtime.ts";
import type { Tracked } from "./target.ts";
import { createWatcher, type Verdict } from "./watcher.ts";

export type RunOptions = {
  rules: Rules;
  limits: Limits;
  /** Runs while the watches open. The first write waits for it. */
  begin?: () => Promise<void>;
  /** Called when tasks have succeeded and more steps follow, so that a crash does not make them run again. */
  checkpoint?: (journal: Journal) => Promise<void>;
};

export type GroupResult = {
  outcome: Outcome;
  resources: ResourceResult[];
  problems: Problem[];
  journal: Journal;
  /** Every rollout that was judged was seen complete. */
  complete: boolean;
  /** Why a failure should be left in place. */
  holdBack?: string;
  /** Rollouts that this run started, that have not finished, and that can be paused with no outage. */
  pausable: ObjectId[];
};

type Run = Applying & {
  options: RunOptions;
  removed: Map<string, Removal>;
  definitions: Map<ResourceType, Promise<KubeObject | undefined>>;
};

const SUPPLIER_GRACE = 120_000;
/** The lock is renewed before a step if it was last seen to be ours longer ago than this. */
const LOCK_AGE = 1000;
const PASSED: Verdict = { outcome: "succeeded", problems: [] };

const failedBy = (problems: Problem[]): Verdict => (problems.length > 0 ? { outcome: "failed", problems } : PASSED);

async function definitionOf({ runtime, definitions }: Run, { type, object }: Change): Promise<Context["definition"]> {
  if (!isCustom(object)) return undefined;
  const crd =
    definitions.get(type) ??
    ifAllowed(
      runtime.cluster.get({ type: TYPES.CustomResourceDefinition, name: `${type.plural}.${type.group}` }, runtime),
    );
  definitions.set(type, crd);
  return { crd: await crd, hasStatus: type.subresources?.includes("status") ?? false };
}

async function trackedOf(run: Run, planned: Change): Promise<Tracked[]> {
  const change = run.latest.get(planned.key) ?? planned;
  const { key, body, type, source, live, action, backends } = change;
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
    isOwnStage && isTask(body) && (write !== undefined || textAt(stored, "status", "completionTime") === undefined);
  return [
    {
      body,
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

function noteRemoval({ runtime, journal, removed }: Run, removal: Removal): void {
  removed.set(removal.key, removal);
  if (!removal.keep) journal.dropped.add(removal.key);
  runtime.emit({ type: "applied", object: removal.id, action: removal.keep ? "kept" : "pruned", detail: removal.keep });
}

function isIncomplete({ watcher }: Run, { key }: Change): boolean {
  const health = watcher.healthOf(key);
  return !health || health.partial === true || health.state === "waiting" || health.state === "failed";
}

async function runStep(run: Run, step: Step, isLast: boolean): Promise<Verdict> {
  const { runtime, group, journal, watcher, options } = run;
  switch (step.type) {
    case "apply": {
      await runtime.guard?.(LOCK_AGE);
      const problems = await applyStep(run, step.changes);
      const unawaited = step.changes.filter(
        (change) => change.run && journal.stored.has(change.key) && (!isJudged(change) || run.rules.wait === false),
      );
      for (const { key } of unawaited) journal.ran.add(key);
      return failedBy(problems);
    }
    case "await": {
      const tracked = await Promise.all(step.changes.map((change) => trackedOf(run, change)));
      const known = journal.ran.size;
      try {
        return await watcher.wait(tracked.flat());
      } finally {
        for (const { key, run: mark } of step.changes)
          if (mark && watcher.healthOf(key)?.state === "ready") journal.ran.add(key);
        if (journal.ran.size > known && !isLast) await options.checkpoint?.(journal);
      }
    }
    case "delete": {
      await runtime.guard?.(LOCK_AGE);
      const outcomes = await Promise.all(step.removals.map((removal) => remove(runtime, removal)));
      const deleted = step.removals.filter((_, index) => outcomes[index] !== "spared");
      for (const removal of deleted) noteRemoval(run, removal);
      return failedBy(await awaitGone(runtime, deleted, options.limits.timeout ?? DELETION_LIMIT));
    }
    case "prune": {
      const incomplete = group.changes.filter(
        (change) =>
          isWorkload(change.object) && (isJudged(change) ? isIncomplete(run, change) : change.action === "created"),
      );
      const namespaces = group.changes.map(({ object }) => object.metadata.namespace);
      const removals = await spareInUse(
        runtime,
        step.removals,
        { incomplete: incomplete.map(({ object }) => object) },
        namespaces,
      );
      await prune(runtime, removals, (removal) => noteRemoval(run, removal));
      return PASSED;
    }
    default:
      return step satisfies never;
  }
}

async function runSteps(run: Run): Promise<Verdict> {
  const { runtime, group, watcher, options } = run;
  // A custom resource whose CRD is not there yet cannot be watched until it is.
  const watchable = group.steps
    .flatMap((step) => (step.type === "await" ? step.changes : []))
    .filter(({ deferred, object }) => !(deferred && isCustom(object)));
  const opening = await Promise.allSettled([options.begin?.(), watcher.cover(watchable)]);
  for (const opened of opening) if (opened.status === "rejected") throw opened.reason;

  let stage: string | undefined;
  for (const step of group.steps) {
    runtime.signal.throwIfAborted();
    const name = step.type === "apply" ? step.stage : step.type === "prune" ? "prune" : stage;
    if (name && name !== stage) runtime.emit({ type: "stage", name });
    stage = name;
    const verdict = await runStep(run, step, step === group.steps.at(-1));
    if (verdict.outcome !== "succeeded") return verdict;
  }
  return PASSED;
}

/** Never rejects for an expected reason: an interruption or lost contact is an outcome, with what is known so far. */
export async function runGroup(runtime: Runtime, group: Group, options: RunOptions): Promise<GroupResult> {
  const { rules, limits } = options;
  const grace = limits.grace ?? (group.changes.some(({ object }) => maySupply(object)) ? SUPPLIER_GRACE : undefined);
  const watcher = createWatcher(runtime, { ...limits, grace });
  const journal: Journal = { stored: new Map(), attempted: new Set(), ran: new Set(), dropped: new Set() };
  const latest = new Map(group.changes.map((change) => [change.key, change]));
  const run: Run = {
    runtime,
    rules,
    group,
    journal,
    watcher,
    latest,
    options,
    sentAt: new Map(),
    removed: new Map(),
    definitions: new Map(),
  };
  for (const warning of bystanderWarnings(group.changes)) runtime.emit({ type: "warning", warning });

  const ending = await runSteps(run)
    .catch((error: unknown) => endingOf(error, runtime.signal, journal.attempted.size > 0))
    .finally(watcher.close);

  const passed = ending.outcome === "succeeded";
  const changes = [...latest.values()];
  const unpruned = (removal: Removal): Removal => ({
    ...removal,
    keep: removal.keep ?? "nothing is pruned until a deploy has passed",
  });
  return {
    ...ending,
    journal,
    resources: [
      ...changes.map((change) =>
        changeResult(change, watcher.healthOf(change.key), journal.stored.has(change.key), passed),
      ),
      ...group.removals.map((removal) => removalResult(run.removed.get(removal.key) ?? unpruned(removal))),
    ],
    complete: passed && !changes.some((change) => isJudged(change) && isIncomplete(run, change)),
    pausable: changes
      .filter(
        (change) =>
          isRolling(change.object) &&
          (change.action === "unchanged" ? isJudged(change) : journal.attempted.has(change.key)),
      )
      .filter((change) => isIncomplete(run, change) && textAt(change.object, "spec", "strategy", "type") !== "Recreate")
      .map(({ object }) => idOf(object)),
  };
}
