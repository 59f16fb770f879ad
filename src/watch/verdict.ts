// Turns the states of watched objects into the verdict of a wait, with evidence for each failure.

import { warnOf } from "../kube/runtime.ts";
import { isTask } from "../model/kinds.ts";
import { nameOf } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import type { Outcome } from "../model/result.ts";
import { diagnose, problemOf } from "./diagnose.ts";
import type { WatchContext, WatchState } from "./watch-state.ts";

export type Verdict = {
  outcome: "succeeded" | "failed" | "timed-out";
  problems: Problem[];
  /** Why the failure should be left in place. */
  noRollbackReason?: string;
};

export const PASSED: Verdict = { outcome: "succeeded", problems: [] };

/** A verdict that fails if there is any problem. */
export function failedBy(problems: Problem[]): Verdict {
  return problems.length > 0 ? { outcome: "failed", problems } : PASSED;
}

/** Whether a run ended in a verdict against it, as opposed to a pass, a refusal, an interruption or lost contact. */
export function hasFailedRun({ outcome }: { outcome: Outcome }): boolean {
  return outcome === "failed" || outcome === "timed-out";
}

/** A rollout that gained a ready pod within this time is still advancing. */
const ADVANCING = 60_000;
/** Only this many failures get logs and events. */
const DIAGNOSED = 10;

/** The failures of containers that did start. */
const RAN_BADLY = new Set<Problem["code"]>(["task-failed", "crash-loop", "progress-deadline", "timeout"]);

export function isPassing({ health }: WatchState): boolean {
  return health?.state === "ready" || health?.state === "unverified";
}

export function hasFailed({ health }: WatchState): boolean {
  return health?.state === "failed";
}

/** Why a failure is no ground for a rollback: someone else is changing the object, or only time ran out while it advances. */
function noRollbackReasonFor(
  failures: readonly WatchState[],
  unfinished: readonly WatchState[],
  now: number,
): string | undefined {
  const superseded = failures.find(({ health }) => health?.cause?.code === "superseded");
  if (superseded) return `someone else is changing ${nameOf(superseded.stored)}`;
  const isDeadline = ({ health, object }: WatchState): boolean =>
    health?.cause?.code === "timeout" || (health?.cause?.code === "progress-deadline" && isTask(object));
  if (!failures.every(isDeadline)) return undefined;
  const running = unfinished.find(({ pods }) => pods.some(({ status }) => status?.phase === "Running"));
  if (running) return `${nameOf(running.stored)} is still running`;
  const advancing = unfinished.find(({ tracker }) => now - (tracker?.gainedAt ?? -Infinity) < ADVANCING);
  return advancing && `${nameOf(advancing.stored)} is still advancing`;
}

/** The warnings of objects that did not fail. After a failure, a stalled object's cause is one too, to save a deploy. */
function warningsOf(state: WatchState, anyFailed: boolean): Problem[] {
  const { cause, warnings = [], stalled } = state.health ?? {};
  const isNotable = isPassing(state) || (anyFailed && stalled);
  return [...warnings, ...(cause && isNotable ? [cause] : [])].map((warning) => problemOf(state, warning));
}

/** `failures` may include objects that an earlier wait had passed. */
export async function conclude(
  { runtime, logs }: WatchContext,
  awaited: readonly WatchState[],
  failures: readonly WatchState[],
): Promise<Verdict> {
  for (const state of awaited) if (!hasFailed(state)) warnOf(runtime, warningsOf(state, failures.length > 0));
  // Waits that run side by side see the same failure, which is diagnosed and reported once.
  const report = async (state: WatchState, index: number): Promise<Problem> => {
    const cause = state.health?.cause ?? { code: "resource-failed", message: "it failed" };
    const [found] = await Promise.all([
      index < DIAGNOSED ? diagnose(state, cause, runtime) : problemOf(state, cause),
      logs.drain(),
    ]);
    const problem = state.failureHint && RAN_BADLY.has(cause.code) ? { ...found, hint: state.failureHint } : found;
    runtime.emit({ type: "problem", problem });
    return problem;
  };
  const [problems] = await Promise.all([
    Promise.all(failures.map((state, index) => (state.problem ??= report(state, index)))),
    logs.drain(),
  ]);
  if (problems.length === 0) return PASSED;
  const unfinished = awaited.filter((state) => !isPassing(state));
  return {
    outcome: problems.every(({ code }) => code === "timeout") ? "timed-out" : "failed",
    problems,
    noRollbackReason: noRollbackReasonFor(failures, unfinished, runtime.clock.now()),
  };
}
