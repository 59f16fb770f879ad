import { type Problem, Refusal } from "../model/problem.ts";

/** Collects what is wrong with the input, so that all of it can be shown at once. */
export type Report = { problems: Problem[]; warnings: Problem[] };

export function emptyReport(): Report {
  return { problems: [], warnings: [] };
}

/**
 * Adds a Refusal's problems to the report, so that loading can go on. Other errors, and a passed limit, are thrown
 * again.
 */
export function noteRefusal(report: Report, error: unknown): void {
  if (!(error instanceof Refusal) || error.problems.some(({ code }) => code === "limit-exceeded")) throw error;
  for (const problem of error.problems) report.problems.push(problem);
}
