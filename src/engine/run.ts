// Runs a group's steps in order, and stops at the first that fails.
import { outcomeOfError } from "../kube/outcome.ts";
import type { Runtime, WaitOptions } from "../kube/runtime.ts";
import { isCustom, isRolling } from "../model/kinds.ts";
import { idOf, type ObjectId } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import type { Outcome, ResourceResult } from "../model/result.ts";
import { isJudged } from "../plan/changes.ts";
import type { Journal } from "../plan/inventory.ts";
import { maySupply } from "../plan/stages.ts";
import type { ApplyPolicy, Group, Removal } from "../plan/types.ts";
import { isVersioned } from "../strategies/blue-green/switches.ts";
import { textAt } from "../util/data.ts";
import { createWatcher, type Verdict } from "../watch/watcher.ts";
import { bystanderWarnings, changeResult, removalResult } from "./report.ts";
import { isIncomplete, PASSED, type Run, runStep } from "./run-step.ts";

export type RunOptions = {
  rules: ApplyPolicy;
  limits: WaitOptions;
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
  held?: boolean;
  /** Why a failure should be left in place. */
  noRollbackReason?: string;
  /** Rollouts that this run started, that have not finished, and that can be paused with no outage. */
  pausable: ObjectId[];
};

const SUPPLIER_GRACE = 120_000;
async function runSteps(run: Run): Promise<Verdict & { held?: boolean }> {
  const { runtime, group, watcher, options } = run;
  // A custom resource whose CRD is not there yet cannot be watched until it is.
  const watchable = group.steps
    .flatMap((step) => (step.type === "await" ? step.changes : []))
    .filter(({ deferred, object }) => !(deferred && isCustom(object)));
  const opening = await Promise.allSettled([
    options.begin?.(),
    watcher.startWatching(watchable.map(({ toApply, type }) => ({ manifest: toApply, type }))),
  ]);
  for (const opened of opening) if (opened.status === "rejected") throw opened.reason;

  let stage: string | undefined;
  for (const step of group.steps) {
    runtime.signal.throwIfAborted();
    if (step.type === "hold") return { ...PASSED, held: true };
    const name =
      step.type === "apply" ? step.stage : ["switch", "drain", "prune"].includes(step.type) ? step.type : stage;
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

  const ending: Pick<GroupResult, "outcome" | "problems" | "held" | "noRollbackReason"> = await runSteps(run)
    .catch((error: unknown) => outcomeOfError(error, runtime.signal, journal.attempted.size > 0))
    .finally(watcher.close);

  const passed = ending.outcome === "succeeded";
  const changes = [...latest.values()];
  const unpruned = (removal: Removal): Removal => ({
    ...removal,
    keep:
      removal.keep ??
      (ending.held ? "nothing is pruned until the deploy is promoted" : "nothing is pruned until a deploy has passed"),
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
    complete: passed && !ending.held && !changes.some((change) => isJudged(change) && isIncomplete(run, change)),
    pausable: changes
      .filter(
        (change) =>
          isRolling(change.object) &&
          (change.action === "unchanged" ? isJudged(change) : journal.attempted.has(change.key)),
      )
      .filter(
        (change) =>
          isIncomplete(run, change) &&
          !(isVersioned(change.object) && change.action === "created") &&
          textAt(change.object, "spec", "strategy", "type") !== "Recreate",
      )
      .map(({ object }) => idOf(object)),
  };
}
