// The automatic rollback: runs the pipeline again, on what the failed deploy overwrote.

import { outcomeOfError } from "../kube/outcome.ts";
import type { Session } from "../kube/runtime.ts";
import { isTask } from "../model/kinds.ts";
import { idOf, type Key, keyOf } from "../model/object.ts";
import { isOnTrial } from "../model/record.ts";
import type { ResourceResult, RollbackResult } from "../model/result.ts";
import { secretValuesOf } from "../model/secret-values.ts";
import { keptByRollback, TASKS_STAY, withRollbackLimits } from "../plan/rollback-rules.ts";
import { type ApplyPolicy, type Inventory, keysOf, type LiveState } from "../plan/types.ts";
import { inventoryOf } from "../release/inventory.ts";
import type { Attempt, Ledger, RevisionUpdate } from "../release/ledger.ts";
import { endPauses } from "./checks/pauses.ts";
import type { Execution } from "./execute.ts";
import { spareOccupied } from "./occupants.ts";
import { stopPredecessors } from "./predecessors.ts";
import { NO_RECOVERY, type Profile, type Transform } from "./profile.ts";
import { type Recorder, revisionUpdateOf } from "./recorder.ts";
import { OUTCOMES, type Pipeline } from "./result.ts";
import { pickAll } from "./run.ts";
import { undoInRounds } from "./undo-rounds.ts";

export type Failure = { attempt: Attempt; recorder: Recorder; state: LiveState; profile: Profile };

/** The transform of every rollback, automatic or not. */
export function rollbackLimits(policy: ApplyPolicy): Transform {
  return {
    name: "rollback-limits",
    afterRead: (desired, state) => ({ desired: withRollbackLimits(desired, state, policy) }),
  };
}

/** The profile of a rollback, given that of a deploy. It puts back what it can, and recovers from nothing. */
export function asRollback(deploy: Profile, ledger: Ledger, given: ApplyPolicy): Profile {
  const policy: ApplyPolicy = {
    ...given,
    keepsGoing: true,
    mayReverseReplace: true,
    judgesTraffic: false,
    awaitsUnchanged: false,
  };
  return {
    ledger,
    policy,
    waits: { ...deploy.waits, waitForAll: true },
    transforms: [rollbackLimits(policy)],
    keep: keptByRollback,
    strategies: deploy.strategies,
    checks: [],
    order: deploy.order,
    recovery: NO_RECOVERY,
    ...deploy.undoWith,
    revisers: [endPauses, ...(deploy.undoWith?.revisers ?? [stopPredecessors]), spareOccupied],
  };
}

/** The part of a failed deploy's ledger that covers one component. A rollback can reach nothing outside it. */
function componentLedger(keys: readonly Key[], execution: Execution, failure: Failure, toRevision: number): Ledger {
  const { recorder, state, profile } = failure;
  const failed = revisionUpdateOf([execution], profile.policy);
  const save = (inventory: Inventory, { outcome }: RevisionUpdate = {}): Promise<void> =>
    recorder.saveRollback(keys, inventory, {
      ...failed,
      rollback: { toRevision, outcome: OUTCOMES.find((word) => word === outcome) ?? "unknown" },
    });
  return {
    release: state.release,
    open: async () => ({ salt: state.salt, inventory: inventoryOf(pickAll(recorder.inventory(), keys)) }),
    attempt: async () => ({ begin: save, save }),
  };
}

/** The tasks that the failed deploy started. No rollback can take back what they did. */
function taskResults({ changes, journal }: Execution): ResourceResult[] {
  return changes
    .filter(({ key, object }) => isTask(object) && journal.stored.has(key))
    .map(({ key, object }) => ({
      ...idOf(object),
      action: "kept",
      detail: journal.ran.has(key) ? "it had succeeded, and cannot be undone" : TASKS_STAY,
    }));
}

/** Resolves to the rollback's result, or to why there is none. */
export async function undo(
  session: Session,
  execution: Execution,
  failure: Failure,
  run: Pipeline,
): Promise<RollbackResult | string> {
  const { attempt, recorder, profile } = failure;
  const target = attempt.rollbackTarget?.(execution) ?? { reason: "this command cannot be undone" };
  if ("reason" in target) return target.reason;
  const { toRevision, judging } = target;

  const inventory = recorder.inventory();
  const planned = new Set(keysOf([...execution.changes, ...execution.removals]));
  const isOwn = (key: Key): boolean =>
    planned.has(key) || (!failure.state.live.has(key) && (inventory.get(key)?.addon ?? "") === execution.name);
  const entries = (attempt.undo ?? []).filter(({ id }) => isOnTrial(inventory.get(keyOf(id))) && isOwn(keyOf(id)));
  if (entries.length === 0 && execution.journal.attempted.size === 0) return "this deploy changed nothing";
  session.redactor.learn(entries.flatMap(({ object }) => (object ? secretValuesOf(object) : [])));

  session.emit({ type: "rolling-back", toRevision });
  const ledger = componentLedger(
    [...new Set([...planned, ...entries.map(({ id }) => keyOf(id))])],
    execution,
    failure,
    toRevision,
  );
  const rollback = asRollback(profile, ledger, {
    forceConflicts: profile.policy.forceConflicts,
    adopt: !ledger.release,
  });
  const runJudged: Pipeline = (own, input, ownProfile) => run(own, { ...input, judging }, ownProfile);
  const { outcome, resources, problems } = await undoInRounds(session, execution, entries, rollback, runJudged).catch(
    (error: unknown) => ({ ...outcomeOfError(error, session.signal, true), resources: [] }),
  );
  const result = {
    toRevision,
    outcome: outcome === "refused" ? "failed" : outcome,
    resources: [...resources, ...taskResults(execution)],
    problems,
  };
  profile.onRollback?.(execution.name, result);
  return result;
}
