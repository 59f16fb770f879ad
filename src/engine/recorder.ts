// Keeps the ledger true at every moment of a run, whenever the process may die.

import { isRejected } from "../kube/api-error.ts";
import { outcomeOfError } from "../kube/outcome.ts";
import { type Runtime, warnOf } from "../kube/runtime.ts";
import { isWorkload } from "../model/kinds.ts";
import { type Key, keyOf } from "../model/object.ts";
import { type Entry, isOnTrial } from "../model/record.ts";
import { isJudged } from "../plan/changes.ts";
import { type ApplyPolicy, type Inventory, keysOf, type LiveState, type Plan } from "../plan/types.ts";
import { amended, narrow, reconcile, widen } from "../release/inventory.ts";
import type { Attempt, RevisionUpdate } from "../release/ledger.ts";
import type { Execution } from "./execute.ts";
import { type ComponentResult, unprovenAfter, worstOutcome } from "./result.ts";
import { type ExecuteOptions, isIncomplete } from "./run.ts";

export type Recorder = Required<Pick<ExecuteOptions, "begin" | "checkpoint">> & {
  /** Enters what became of a component. It is saved with the next write. */
  note: (execution: Execution) => void;
  inventory: () => Inventory;
  /** Replaces the entries under `keys` with a rollback's, and saves them. */
  saveRollback: (keys: readonly Key[], entries: Inventory, update: RevisionUpdate) => Promise<void>;
  /** Saves how it all ended. If contact is lost in that, so is the outcome. */
  finish: (components: readonly ComponentResult[]) => Promise<ComponentResult[]>;
};

/** Whether it passed, and every rollout that was judged was seen complete. */
function isSeenComplete({ outcome, held, changes, health }: Execution): boolean {
  return outcome === "succeeded" && !held && !changes.some((one) => isJudged(one) && isIncomplete(health.get(one.key)));
}

/** How a revision is recorded after these executions. */
export function revisionUpdateOf(executions: readonly Execution[], { wait }: ApplyPolicy): RevisionUpdate {
  if (executions.some(({ held }) => held)) return { outcome: "held", good: false };
  const outcome = worstOutcome(executions);
  if (outcome !== "succeeded") return { outcome: outcome === "refused" ? "failed" : outcome, good: false };
  const good = executions.every(isSeenComplete);
  if (wait === false) return { outcome, good, unjudged: !good || undefined };
  const workloads = executions.flatMap(({ changes, health }) =>
    changes.filter((change) => isWorkload(change.object) && isJudged(change)).map(({ key }) => health.get(key)),
  );
  const seenRunning =
    workloads.length > 0
      ? { seenRunning: workloads.some((health) => health?.state === "ready" && health.progress?.desired !== 0) }
      : {};
  return { outcome, good, unjudged: undefined, ...seenRunning };
}

export function createRecorder(
  runtime: Runtime,
  plan: Plan,
  state: LiveState,
  attempt: Attempt,
  policy: ApplyPolicy,
): Recorder {
  const undoable = new Set(attempt.undo?.map(({ id }) => keyOf(id)));
  // The entry of an object that an attempt deleted stays until a deploy passes, since an undo may bring it back.
  const untilPassed = (entry: Entry): Entry | undefined =>
    isOnTrial(entry) && undoable.has(keyOf(entry)) ? entry : undefined;
  // A rollback knows nothing of what the manifests want, so it forgets only what the failed deploy had entered.
  const forgotten = plan.forgotten.filter((key) => attempt.undo !== undefined || isOnTrial(state.inventory.get(key)));
  const before = amended(state.inventory, forgotten, untilPassed);
  const planned = { changes: Object.values(plan.changes), removals: Object.values(plan.removals) };
  let inventory = widen(before, planned, attempt.revision ?? 0, undoable);
  let hasBegun = false;

  /** Once objects have been written, a record that the server refuses must not keep us from the verdict or the rollback. */
  async function save(update?: RevisionUpdate): Promise<void> {
    try {
      await attempt.save(inventory, update);
    } catch (error) {
      if (!isRejected(error)) throw error;
      const hint = "The history is out of date until a later deploy can write it.";
      warnOf(runtime, [
        { code: "not-recorded", message: `the release's record could not be written: ${error.message}`, hint },
      ]);
    }
  }

  function note(execution: Execution): void {
    const { name, outcome, held, changes, removals, journal } = execution;
    inventory = narrow(reconcile(inventory, changes, journal, undoable), before, execution, journal);
    inventory = amended(inventory, journal.deleted, untilPassed);
    if (outcome !== "succeeded" || held) return;
    const own = changes.filter(({ action, untouched, restores }) => action !== "kept" && !untouched && !restores);
    const isComplete = isSeenComplete(execution);
    if (isComplete) inventory = amended(inventory, keysOf(own), (entry) => ({ ...entry, good: entry.digest }));
    if (policy.wait === false && !isComplete) return;
    const gone = forgotten.filter((key) => (inventory.get(key)?.addon ?? "") === name);
    inventory = amended(inventory, [...journal.deleted, ...gone], () => undefined);
    inventory = amended(inventory, keysOf([...changes, ...removals]), (entry) => ({ ...entry, attempt: undefined }));
  }

  return {
    async begin() {
      await attempt.begin(inventory);
      hasBegun = true;
    },
    checkpoint(changes, journal) {
      inventory = reconcile(inventory, changes, journal, undoable);
      return save();
    },
    note,
    inventory: () => inventory,
    saveRollback(keys, entries, update) {
      inventory = new Map([...amended(inventory, keys, (entry) => entries.get(keyOf(entry))), ...entries]);
      return save(update);
    },
    async finish(components) {
      const isLost = components.some(
        ({ outcome, rollback }) => outcome === "unknown" || rollback?.outcome === "unknown",
      );
      try {
        const rollback = components.find((one) => one.rollback)?.rollback;
        const undone = rollback && { rollback: { toRevision: rollback.toRevision, outcome: rollback.outcome } };
        const keys = keysOf(unprovenAfter(attempt, components));
        const unproven = keys.length > 0 ? keys : undefined;
        if (hasBegun && !isLost) await save({ ...revisionUpdateOf(components, policy), unproven, ...undone });
        return [...components];
      } catch (error) {
        const { problems } = outcomeOfError(error, runtime.signal, true);
        return components.map((one) => ({ ...one, outcome: "unknown", problems: [...one.problems, ...problems] }));
      }
    },
  };
}
