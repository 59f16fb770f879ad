// The state of one component while its steps run.

import type { Health } from "../health/types.ts";
import type { Runtime } from "../kube/runtime.ts";
import type { Monitor } from "../metrics/types.ts";
import type { CheckReading } from "../model/check-reading.ts";
import type { Emit } from "../model/events.ts";
import type { HealthRule } from "../model/judging.ts";
import { type Key, keyOf, type KubeObject, type ObjectId } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import type { Result } from "../model/result.ts";
import type { Fallback, Step } from "../plan/steps.ts";
import type { ApplyPolicy, Change, Removal } from "../plan/types.ts";
import type { Journal } from "../release/inventory.ts";
import type { Verdict } from "../watch/verdict.ts";
import type { WaitBounds, WaitOptions, Watcher } from "../watch/watcher.ts";

/** How a run ended. */
export type Ending = Pick<Result, "outcome" | "problems" | "held" | "canaries"> & Pick<Verdict, "noRollbackReason">;

export type ExecuteOptions = {
  policy: ApplyPolicy;
  waits: WaitOptions;
  /** For the objects outside the plan that are waited for. A change has its rule in its settings. */
  healthRules?: readonly HealthRule[];
  /** Runs while the watches open. The first write waits for it. */
  begin?: () => Promise<void>;
  /** Called when tasks have succeeded and more steps follow, so that a crash does not make them run again. */
  checkpoint?: (changes: readonly Change[], journal: Journal) => Promise<void>;
  emitFor?: (component: string) => Emit;
};

export type Run = ExecuteOptions & {
  runtime: Runtime;
  watcher: Watcher;
  journal: Journal;
  steps: readonly Step[];
  /** By key, in order: each change as the latest dry run or write left it. */
  changes: Map<Key, Change>;
  /** By key: each removal, with `keep` set once it is known to stay. */
  removals: Map<Key, Removal>;
  /** When each object's write was sent. */
  sentAt: Map<Key, number>;
  /** For each object that an `await` step has handed to the watcher: when the watcher has it. */
  tracked: Map<Key, Promise<void>>;
  /** The CRDs that have been asked for, by name. */
  definitions: Map<string, Promise<KubeObject | undefined>>;
  /** The refusals that `keepsGoing` let the run go past. */
  skipped: Problem[];
  /** When the first step could start. Steps' deadlines count from here. */
  startedAt: number;
  /**
   * By step id, for all components: how long that step and those before it went on past their time for their checks.
   * Like the time itself, it does not count against the timeout.
   */
  overtime: Map<string, number>;
  /** When traffic was first moved. */
  routedAt?: number;
  /** Where traffic goes if the run fails now. */
  fallback?: Fallback;
  monitors: Map<string, Monitor>;
  /** The latest reading of each check, by its name. */
  readings: Map<string, CheckReading>;
  /** The workloads whose checks ended with no evidence. */
  unproven: Set<Key>;
  /** Aborts when the run has ended, so that its other waits stop. */
  cancel: AbortSignal;
};

/** The values under these keys. */
export function pickAll<T>(byKey: ReadonlyMap<Key, T>, keys: readonly Key[]): T[] {
  return keys.flatMap((key) => byKey.get(key) ?? []);
}

/** The bounds of a step's wait. */
export function boundsOf(
  { startedAt, overtime, cancel }: Run,
  { id, deadline = Infinity }: Step,
): WaitBounds & { deadline: number } {
  return { deadline: startedAt + deadline + (overtime.get(id) ?? 0), cancel };
}

/** Whether a judged object has not been seen to finish its rollout. */
export function isIncomplete(health: Health | undefined): boolean {
  return !health || health.partial === true || health.state === "waiting" || health.state === "failed";
}

/** Notes and reports a removal that is done, or that stays after all. */
export function noteRemoval({ runtime, journal, removals }: Run, removal: Removal): void {
  const { key, id, keep } = removal;
  removals.set(key, removal);
  if (!keep) for (const done of [journal.attempted, journal.deleted]) done.add(key);
  runtime.emit({ type: "applied", object: id, action: keep ? "kept" : "pruned", detail: keep });
}

/** Notes edits that steer traffic. They are the deploy's own, so its rollback must undo them. */
export function noteEdits({ journal }: Run, objects: readonly (KubeObject | ObjectId)[]): void {
  for (const object of objects) journal.attempted.add(keyOf(object));
}
