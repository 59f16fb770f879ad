import { type Problem, Refusal } from "../model/problem.ts";

/** Collects what is wrong with the input, so that all of it can be shown at once. */
export type Report = { problems: Problem[]; warnings: Problem[] };

export function emptyReport(): Report {
  return { problems: [], warnings: [] };
}

/** Notes a refusal so that loading can go on. Anything else is thrown again, and so is a passed limit. */
export function noteRefusal(report: Report, error: unknown): void {
  if (!(error instanceof Refusal) || error.problems.some(({ code }) => code === "limit-exceeded")) throw error;
  for (const problem of error.problems) report.problems.push(problem);
}
