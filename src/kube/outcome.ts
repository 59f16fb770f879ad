import type { KubeObject, ObjectId } from "../model/object.ts";
import { about, type Problem, ProblemError, Refusal, Unreachable } from "../model/problem.ts";
import type { Outcome } from "../model/result.ts";
import { deniedProblem, isDeniedByRole } from "../plan/parse-api-error.ts";
import { ApiError, isRejected } from "./api-error.ts";

function problemOf(error: ApiError, code: Problem["code"]): Problem {
  const { message } = error;
  return isDeniedByRole(error) ? deniedProblem(message) : { code, message };
}

/** What an error means for the command. One that is none of the expected kinds is a bug, and is thrown on. */
export function outcomeOfError(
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
  // A read that fails says nothing about the rollout, so it is no ground for a rollback.
  return {
    outcome: hasWritten || error.code >= 500 || error.code === 429 ? "unknown" : "refused",
    problems: [problemOf(error, "server-error")],
  };
}

/** A write that admission turns down has a known end, so it must not be taken for a loss of contact. */
export function rejectionOf(code: Problem["code"], object: KubeObject | ObjectId, error: unknown): Problem {
  if (!isRejected(error)) throw error;
  return { ...problemOf(error, code), ...about(object) };
}

export async function orRejected<T>(code: Problem["code"], object: KubeObject, write: Promise<T>): Promise<T> {
  try {
    return await write;
  } catch (error) {
    throw new Refusal(rejectionOf(code, object, error));
  }
}
