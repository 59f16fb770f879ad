// Turns the cause of a failure into a problem, with the log and the events that back it up.

import type { Cause } from "../health/types.ts";
import type { ReadOnlyRuntime } from "../kube/runtime.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { bestEffort, gather, logOf, warningEventsOf } from "./evidence.ts";
import type { WatchState } from "./watch-state.ts";

type Failing = Pick<WatchState, "stored" | "source" | "object" | "captured">;

export function problemOf({ stored, source }: Pick<Failing, "stored" | "source">, cause: Cause): Problem {
  const { code, message, hint } = cause;
  return { code, ...locationOf({ object: stored, source }), message, hint };
}

export function diagnose(failing: Failing, cause: Cause, runtime: ReadOnlyRuntime): Promise<Problem> {
  return gather(runtime, (limited) => withEvidence(failing, cause, limited));
}

async function withEvidence(failing: Failing, cause: Cause, runtime: ReadOnlyRuntime): Promise<Problem> {
  const { captured } = failing;
  // A Job that gives up may already have deleted the pod that shows why.
  const lost = cause.code === "task-failed" && !cause.container ? captured?.cause : undefined;
  const isCaptured =
    captured &&
    captured.cause.pod?.metadata.uid === (lost ?? cause).pod?.metadata.uid &&
    captured.cause.container === (lost ?? cause).container;
  const capturedLog = async (): Promise<string[]> => (captured && (await bestEffort(runtime, captured.log))) ?? [];
  const log = async (): Promise<string[]> => {
    const taken = isCaptured ? await capturedLog() : [];
    const lines = taken.length > 0 ? taken : await logOf(runtime, cause);
    return lines.length > 0 || cause.previous === undefined ? lines : capturedLog();
  };
  const [logs, events] = await Promise.all([log(), warningEventsOf(runtime, [failing.stored, cause.pod])]);
  const whole = lost ? { ...cause, message: `${cause.message}: ${lost.message}`, hint: lost.hint } : cause;
  return { ...problemOf(failing, whole), events, logs };
}
