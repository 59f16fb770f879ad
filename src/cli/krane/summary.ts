// The end of krane's log, with the tokens that scripts match.
import { nameOf } from "../../model/object.ts";
import type { Problem } from "../../model/problem.ts";
import type { ResourceResult, Result } from "../../model/result.ts";
import { aligned, counted, type Line, linesOf, styled, withoutColors } from "../print/text.ts";
import { heading } from "./log.ts";

export type KraneStatus = "success" | "timeout" | "failure";

export const EXIT_CODES: Record<KraneStatus, number> = { success: 0, timeout: 70, failure: 1 };

const TITLES = {
  success: styled("green", "SUCCESS"),
  timeout: styled("yellow", "TIMED OUT"),
  failure: styled("red", "FAILURE"),
};

export type SummaryOptions = { events: boolean; streamed: ReadonlySet<string> };

/** Whether krane would call the problem a timeout, as it does a passed progress deadline. */
export function isTimeout({ code }: Problem): boolean {
  return code === "timeout" || code === "progress-deadline";
}

export function statusOf({ outcome, problems, rollback }: Result): KraneStatus {
  if (outcome === "succeeded") return "success";
  const isSafe = rollback === undefined || rollback.outcome === "succeeded";
  return isSafe && problems.length > 0 && problems.every(isTimeout) ? "timeout" : "failure";
}

function tokenOf(problem: Problem): string {
  if (!isTimeout(problem)) return "FAILED";
  // The message tells the two apart: an object's own limit reads "its timeout".
  return problem.message.startsWith("no verdict within the timeout") ? "GLOBAL WATCH TIMEOUT" : "TIMED OUT";
}

export function problemLines(problem: Problem, showing: SummaryOptions): Line[] {
  const { code, object, source, message, hint, events = [], logs = [] } = problem;
  const indented = (indent: string, texts: readonly string[]): Line[] =>
    texts.flatMap(linesOf).map((line) => [indent, withoutColors(line)]);
  const part = (title: string, texts: readonly string[]): Line[] =>
    texts.length > 0 ? [`  ${title}:`, ...indented("      ", texts)] : [];
  const title = object ? `${object}: ${tokenOf(problem)}` : source;
  return [
    ...(title ? [[styled(isTimeout(problem) ? "yellow" : "red", title)]] : []),
    ...indented(title ? "  " : "", [`${message} (${code})`, ...(object && source ? [`In ${source}`] : [])]),
    ...indented("  ", hint ? [hint] : []),
    ...part("Events", showing.events ? events : []),
    ...part("Last lines of the log", showing.streamed.has(object ?? "") ? [] : logs),
  ];
}

function table(title: string, resources: readonly ResourceResult[]): Line[] {
  const rows = resources.map((one) => [`  ${nameOf(one)}`, one.detail ?? ""]);
  return rows.length > 0 ? ["", `${title}:`, ...aligned(rows)] : [];
}

function resourceLines({ resources, outcome }: Pick<Result, "resources" | "outcome">): Line[] {
  const having = (field: "state" | "action", value: string): ResourceResult[] =>
    resources.filter((one) => one[field] === value);
  return [
    ...table("Successful resources", having("state", "ready")),
    ...table("Not verified", having("state", "unverified")),
    ...table("Not finished", outcome === "succeeded" ? [] : having("state", "waiting")),
    ...table("Pruned", having("action", "pruned")),
    ...table("Kept", having("action", "kept")),
  ];
}

export function kraneSummaryLines(command: string, result: Result, showing: SummaryOptions): Line[] {
  const { outcome, resources, problems, rollback, paused = [] } = result;
  const blocks = (list: readonly Problem[]): Line[] => list.flatMap((one) => ["", ...problemLines(one, showing)]);
  const count = resources.filter(({ state }) => state).length;
  const sentences = {
    succeeded: `The ${command} succeeded${count > 0 ? ` for ${counted(count, "resource")}` : ""}`,
    refused: `The ${command} ${command === "render" ? "failed" : "was refused, and nothing was changed"}`,
    failed: `The ${command} failed`,
    "timed-out": `The ${command} ran out of time`,
    unknown: `How the ${command} ended is not known`,
    interrupted: `The ${command} was interrupted, and what it had started goes on`,
  };
  const rolledBack = rollback?.outcome === "succeeded" ? "The rollback passed" : "The rollback did not pass";
  return [
    ...heading("Result: ", TITLES[statusOf(result)]),
    sentences[outcome],
    ...resourceLines(result),
    ...blocks(problems),
    ...(paused.length > 0 ? ["", `Paused: ${paused.map(nameOf).join(", ")}`] : []),
    ...(rollback
      ? [
          "",
          rolledBack,
          ...table(
            "Left in place",
            rollback.resources.filter(({ action }) => action === "kept"),
          ),
          ...blocks(rollback.problems),
        ]
      : []),
  ];
}
