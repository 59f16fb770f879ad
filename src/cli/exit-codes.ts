import type { Outcome, Result } from "../model/result.ts";

export type StopSignal = "SIGINT" | "SIGTERM";

export const SIGNAL_EXIT: Record<StopSignal, number> = { SIGINT: 130, SIGTERM: 143 };
const OUTCOME_EXIT = { succeeded: 0, failed: 1, refused: 2, "timed-out": 70, unknown: 75 } as const;
export const ROLLBACK_FAILED_EXIT = 3;

export function exitCodeOf({ outcome, rollback }: Result, signal: StopSignal = "SIGINT"): number {
  if (outcome === "interrupted" || rollback?.outcome === "interrupted") return SIGNAL_EXIT[signal];
  if (rollback === undefined || rollback.outcome === "succeeded") return OUTCOME_EXIT[outcome];
  return rollback.outcome === "unknown" ? OUTCOME_EXIT.unknown : ROLLBACK_FAILED_EXIT;
}

/** The exit code of a command that is itself a rollback. Its failure has its own code, because a person is needed. */
export function rollbackExitCode({ outcome }: { outcome: Outcome }, usual: number): number {
  return outcome === "failed" || outcome === "timed-out" ? ROLLBACK_FAILED_EXIT : usual;
}

const GRAVEST_FIRST = [...Object.values(SIGNAL_EXIT), ROLLBACK_FAILED_EXIT, 75, 1, 70, 2];

/** The exit code of several environments, from each one's own and that of their common outcome. */
export function exitCodeAmong(codes: readonly number[]): number {
  return GRAVEST_FIRST.find((code) => codes.includes(code)) ?? 0;
}
