// The closing summary: the cause, its evidence and a hint, then what was done about it. The verdict is the last word.
import { canaryText } from "../../model/canary.ts";
import { nameOf, type ObjectId } from "../../model/object.ts";
import type { Problem } from "../../model/problem.ts";
import { EARLIER_STATE } from "../../model/record.ts";
import type { Action, Outcome, ResourceResult, Result, RollbackResult } from "../../model/result.ts";
import { groupBy } from "../../util/data.ts";
import { formatDuration } from "../../util/duration.ts";
import type { Place, Suggestion } from "../next-steps.ts";
import type { Data } from "../task.ts";
import {
  aligned,
  hanging,
  type Line,
  linesOf,
  listed,
  spaced,
  type Span,
  type Style,
  styled,
  withoutColors,
} from "./text.ts";
import { readingLine } from "./traffic.ts";
import { rollbackTargetText, STATE_STYLE, stateCounts } from "./words.ts";

export type Report = {
  subject: string;
  result: Result;
  data?: Data | undefined;
  place?: Place | undefined;
  readOnly: boolean;
  /** False after `--no-wait`. */
  verified: boolean;
  verbose: boolean;
  elapsed: number;
  nextSteps: readonly Suggestion[];
};

const MOST_WITH_EVIDENCE = 5;
const MOST_OF_ONE_WARNING = 3;
const MOST_NAMES = 4;
const MOST_REASONS = 8;

/** The result with each object named with its namespace, when a name alone could mean objects in several. */
export function withNamespaces(result: Result): Result {
  const { resources, problems, warnings, rollback, paused, checks } = result;
  const namespaces = new Set([...resources, ...problems].flatMap(({ namespace }) => namespace ?? []));
  if (namespaces.size < 2) return result;
  const placed = <T extends ObjectId>(id: T): T =>
    id.namespace ? { ...id, name: `${id.name} in ${id.namespace}` } : id;
  const located = <T extends Pick<Problem, "object" | "namespace">>(one: T): T =>
    one.object && one.namespace ? { ...one, object: `${one.object} in ${one.namespace}` } : one;
  return {
    ...result,
    resources: resources.map(placed),
    problems: problems.map(located),
    warnings: warnings.map(located),
    paused: paused?.map(placed),
    checks: checks?.map(located),
    rollback: rollback && {
      ...rollback,
      resources: rollback.resources.map(placed),
      problems: rollback.problems.map(located),
    },
  };
}

/** All of a summary that comes before its verdict. */
export function detailLines(report: Pick<Report, "result" | "readOnly" | "verbose">): Line[] {
  const { verbose, readOnly } = report;
  const result = withNamespaces(report.result);
  const warnings = warningBlocks(result.warnings, verbose);
  if (readOnly && result.outcome === "succeeded") return spaced(warnings);
  // After a rollback that worked, the failed deploy's own changes are gone.
  const undone = result.rollback?.outcome === "succeeded";
  return spaced([
    ...problemBlocks(result.problems, verbose),
    readOnly || undone || changedNothing(result) ? [] : resourceLines(result, DEPLOY_WORDS, verbose),
    ...(result.rollback ? rollbackBlocks(result.rollback, verbose) : []),
    // A check that failed or had no evidence is among the problems or the warnings.
    (result.checks ?? []).filter(({ state }) => state === "passing" && result.outcome === "succeeded").map(readingLine),
    ...warnings,
  ]);
}

export function suggestionLines(suggestions: readonly Suggestion[]): Line[] {
  return suggestions.flatMap(({ purpose, commandLine }): Line[] => [
    `${purpose}:`,
    ["  ", styled("cyan", commandLine)],
  ]);
}

export function summaryLines(report: Report): Line[] {
  const { result, readOnly, nextSteps } = report;
  if (readOnly && result.outcome === "succeeded") return detailLines(report);
  return spaced([detailLines(report), [verdictLine(report), ...freezeLines(result)], suggestionLines(nextSteps)]);
}

function freezeLines({ freeze, release, environment }: Result): Line[] {
  const command = `tiderun unfreeze ${release}${environment ? ` --env ${environment}` : ""}`;
  return freeze ? [[styled("yellow", "Deploys are refused"), ` until you run: ${command}`]] : [];
}

function changedNothing({ outcome, resources }: Result): boolean {
  return outcome === "refused" && resources.every(({ action }) => action === "unchanged" || action === "kept");
}

function problemBlocks(problems: readonly Problem[], verbose: boolean): Line[][] {
  return problems.map((problem, index) => problemLines("error", problem, verbose || index < MOST_WITH_EVIDENCE));
}

function warningBlocks(warnings: readonly Problem[], verbose: boolean): Line[][] {
  return [...groupBy(warnings, ({ code }) => code)].flatMap(([code, alike]) => {
    const shown = verbose || alike.length <= MOST_OF_ONE_WARNING + 1 ? alike : alike.slice(0, MOST_OF_ONE_WARNING);
    const rest = alike.length - shown.length;
    const more: Line[] = rest > 0 ? [[styled("yellow", `and ${rest} more ${code} warnings`), "; -v shows all"]] : [];
    return [...shown.map((warning) => problemLines("warning", warning, verbose)), more];
  });
}

function problemLines(severity: "error" | "warning", problem: Problem, withEvidence: boolean): Line[] {
  const { code, object, source, message, hint, events = [], logs = [] } = problem;
  const evidence = (title: string, entries: readonly string[]): Line[] =>
    withEvidence && entries.length > 0
      ? [`  ${title}:`, ...entries.flatMap(linesOf).map((line) => [styled("dim", "    | "), withoutColors(line)])]
      : [];
  return [
    [
      styled(severity === "error" ? "red" : "yellow", severity),
      ...(object ? [" ", styled("bold", object)] : []),
      source ? ` at ${source}` : "",
      styled("dim", ` [${code}]`),
    ],
    ...hanging("  ", message),
    ...evidence("Log", logs),
    ...evidence("Events", events),
    ...(hint ? hanging(styled("cyan", "  Hint: "), hint) : []),
  ];
}

type Words = Partial<Record<Action, string>>;

const DEPLOY_WORDS: Words = {
  created: "created",
  updated: "updated",
  replaced: "replaced",
  pruned: "removed",
  kept: "kept",
};
const ROLLBACK_WORDS: Words = {
  created: "restored",
  updated: "restored",
  replaced: "restored",
  pruned: "removed",
  kept: "left",
};

function resourceLines(
  { resources, paused = [] }: Pick<Result, "resources" | "paused">,
  words: Words,
  verbose: boolean,
): Line[] {
  const rowsFor = (label: Span, items: readonly ResourceResult[], withReasons: boolean): Span[][] => {
    const byReason = [...groupBy(items, ({ detail }) => (withReasons ? detail : undefined))];
    const shown = verbose ? byReason : byReason.slice(0, MOST_REASONS);
    const rest = byReason.slice(shown.length).flatMap(([, alike]) => alike);
    return [...shown, ...(rest.length > 0 ? [[undefined, rest] as const] : [])].map(([reason, alike]) => [
      label,
      listed(alike.map(nameOf), verbose ? Infinity : MOST_NAMES) + (reason ? `: ${reason}` : ""),
    ]);
  };
  const byWord = groupBy(resources, ({ action }) => words[action]);
  const rows = [
    ...[...new Set(Object.values(words))].flatMap((word) => rowsFor(word, byWord.get(word) ?? [], word === words.kept)),
    ...rowsFor(
      styled("yellow", "paused"),
      paused.map((id) => ({ ...id, action: "updated" })),
      false,
    ),
    ...(["unverified", "waiting"] as const).flatMap((state) =>
      rowsFor(
        styled(STATE_STYLE[state], state),
        resources.filter((resource) => resource.state === state),
        true,
      ),
    ),
  ];
  return aligned(rows.map((row) => ["", ...row]));
}

export const ENDINGS: Record<Outcome, [Style, string]> = {
  succeeded: ["green", "succeeded"],
  failed: ["red", "failed"],
  refused: ["red", "was refused"],
  "timed-out": ["red", "timed out"],
  unknown: ["red", "ended with no verdict"],
  interrupted: ["yellow", "was interrupted"],
};

function rollbackBlocks(rollback: RollbackResult, verbose: boolean): Line[][] {
  const [style, ending] = ENDINGS[rollback.outcome];
  const title = styled(style, `The rollback to ${rollbackTargetText(rollback.toRevision)} ${ending}`);
  return [[[title], ...resourceLines(rollback, ROLLBACK_WORDS, verbose)], ...problemBlocks(rollback.problems, verbose)];
}

/** A task that has run is no part of what is running. */
function isLeftOnNewVersion({ action, kind }: ResourceResult): boolean {
  return action === "kept" && kind !== "Job" && kind !== "Pod";
}

function backText({ toRevision, resources }: RollbackResult): string {
  const target = toRevision === EARLIER_STATE ? "The earlier state" : `Revision ${toRevision}`;
  return `${target} is back${resources.some(isLeftOnNewVersion) ? ", apart from what was left" : ""}.`;
}

function heldText({ canaries: [canary] = [] }: Result): string {
  return canary ? `is held at ${canaryText(canary)}` : "is verified, and held before its switch";
}

function verdictLine({ subject, result, readOnly, verified, elapsed }: Report): Line {
  const { outcome, revision, restored, rollback, resources } = result;
  const [style, ending] = ENDINGS[outcome];
  if (changedNothing(result)) return [styled(style, `✖ ${subject} ${ending}.`), " Nothing was changed."];
  const success = outcome === "succeeded";
  const opening =
    success && !verified
      ? styled("yellow", `? ${subject} was applied, and not verified`)
      : styled(style, `${success ? "✔" : "✖"} ${subject} ${result.held ? heldText(result) : ending}`);
  if (readOnly) return [opening];

  const facts = [
    revision === undefined ? "" : `revision ${revision}`,
    restored === undefined || !success ? "" : `restores revision ${restored}`,
    success && resources.length > 0 && resources.every(({ action }) => action === "unchanged") ? "no changes" : "",
    success && verified ? stateCounts(resources) : "",
    formatDuration(elapsed),
  ];
  const aftermath =
    rollback?.outcome === "succeeded"
      ? ` ${backText(rollback)}`
      : rollback && styled("red", " It was not rolled back in full: a person is needed.");
  return [opening, ` (${facts.filter(Boolean).join(", ")}).`, aftermath ?? ""];
}
