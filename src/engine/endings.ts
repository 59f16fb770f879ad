import { ApiError } from "../kube/api-error.ts";
import { type Problem, ProblemError, Unreachable } from "../model/problem.ts";
import type { Outcome } from "../model/result.ts";
import { isDeniedByRole } from "../plan/rejection.ts";

/** What an error means for the command. One that is none of the expected kinds is a bug, and is thrown on. */
export function endingOf(
  error: unknown,
  signal: AbortSignal,
  hasWritten: boolean,
): { outcome: Outcome; problems: Problem[] } {
  const loss = [error, signal.reason].find((reason) => reason instanceof Unreachable);
  if (loss) return { outcome: "unknown", problems: [...loss.problems] };
  if (signal.aborted)
    return { outcome: "interrupted", problems: [{ code: "interrupted", message: "stopped by a signal" }] };
  if (error instanceof ProblemError)
    return { outcome: hasWritten ? "failed" : "refused", problems: [...error.problems] };
  if (!(error instanceof ApiError)) throw error;
  const problem: Problem = isDeniedByRole(error)
    ? { code: "forbidden", message: error.message, hint: "Add that to the account's role." }
    : { code: "server-error", message: error.message };
  // A read that fails says nothing about the rollout, so it is no ground for a rollback.
  return {
    outcome: hasWritten || error.code >= 500 || error.code === 429 ? "unknown" : "refused",
    problems: [problem],
  };
}
