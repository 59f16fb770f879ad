// Everything that is printed once a command on several environments has ended, apart from JSON.
import { canaryText } from "../../model/canary.ts";
import type { EnvironmentResult, EnvironmentsResult } from "../../model/environments.ts";
import type { PlanResult, Result } from "../../model/result.ts";
import { groupBy } from "../../util/data.ts";
import { formatDuration } from "../../util/duration.ts";
import type { Format, OutputFlags } from "../flags.ts";
import type { Place } from "../next-steps.ts";
import { reportToGitHub } from "../print/github.ts";
import { markdownOfSeveral } from "../print/markdown.ts";
import { onGitHub, type Output } from "../print/output.ts";
import { changeLines, planTotals } from "../print/plan.ts";
import { detailLines, ENDINGS, type Report, suggestionLines } from "../print/summary.ts";
import { aligned, type Line, spaced, type Span, styled } from "../print/text.ts";
import { plannedTrafficLines } from "../print/traffic.ts";
import { placeText } from "../print/words.ts";
import type { Data, Task } from "../task.ts";
import { mergedChanges } from "./plans.ts";
import { STATES } from "./words.ts";

export type Overview<R extends Result = Result> = Omit<Report, "result" | "data" | "place"> & {
  result: EnvironmentsResult<R>;
  places: ReadonlyMap<string, Place>;
};

/** Each environment's lines under its name. Those that are the same in several are shown once. */
export function underNames(each: readonly (readonly [string, Line[]])[]): Line[] {
  const alike = groupBy(
    each.filter(([, lines]) => lines.length > 0),
    ([, lines]) => JSON.stringify(lines),
  );
  return spaced(
    [...alike.values()].map((same) => [
      [styled("bold", `── ${same.map(([name]) => name).join(", ")}`)],
      ...(same[0]?.[1] ?? []),
    ]),
  );
}

function factsOf({ revision, restored, reused, rollback, freeze, outcome }: Result): string[] {
  return [
    revision === undefined ? "" : `revision ${revision}`,
    restored === undefined || outcome !== "succeeded" ? "" : `restores revision ${restored}`,
    reused ? "no changes" : "",
    rollback?.outcome === "succeeded" ? `revision ${rollback.toRevision} is back` : "",
    rollback && rollback.outcome !== "succeeded" ? "not rolled back in full: a person is needed" : "",
    freeze ? "frozen" : "",
  ];
}

function rowOf({ environment, state, reason, result, takenBack }: EnvironmentResult, verified: boolean): Span[] {
  const { mark, style, word } = STATES[takenBack ? (takenBack.outcome === "succeeded" ? "skipped" : "failed") : state];
  const own =
    state === "failed" && result
      ? ENDINGS[result.outcome][1]
      : state === "succeeded" && !verified
        ? "applied, and not verified"
        : word;
  const back =
    takenBack && (takenBack.outcome === "succeeded" ? "taken back" : `its rollback ${ENDINGS[takenBack.outcome][1]}`);
  const facts = [
    ...(result ? factsOf(takenBack ?? result) : []),
    ...(takenBack ? [] : (result?.canaries ?? []).slice(0, 1).map(canaryText)),
    reason,
  ];
  return [styled(style, `${mark} ${environment}`), styled(style, back ?? own), facts.filter(Boolean).join(", ")];
}

function verdictLine({ subject, result, readOnly, verified, elapsed }: Overview): Line {
  const { outcome, held, environments } = result;
  const [style, ending] = ENDINGS[outcome];
  const isUntouched = environments.every(
    ({ state, result: own }) => !own || (state === "failed" && own.revision === undefined && own.outcome !== "failed"),
  );
  // A refusal says so itself. Any other outcome does only if no environment had its turn.
  const hadNoTurn = isUntouched && environments.some(({ reason }) => reason?.endsWith("the first check"));
  if (outcome === "refused" || hadNoTurn)
    return [styled(style, `✖ ${subject} ${ENDINGS.refused[1]}.`), readOnly ? "" : " Nothing was changed."];
  const success = held ? "is held" : verified ? ending : "was applied, and not verified";
  const opening = outcome === "succeeded" ? `${verified ? "✔" : "?"} ${subject} ${success}` : `✖ ${subject} ${ending}`;
  return [styled(style, opening), ` (${formatDuration(elapsed)}).`];
}

export function overviewLines(overview: Overview): Line[] {
  const { result, readOnly, verified, verbose } = overview;
  const detailsOf = (own: Result | undefined): Line[] => (own ? detailLines({ result: own, readOnly, verbose }) : []);
  const general = result.problems.filter(
    ({ code, environment }) =>
      !result.environments.some(
        (one) =>
          one.environment === environment &&
          [one.result, one.takenBack].some((own) => own?.problems.some((problem) => problem.code === code)),
      ),
  );
  const blocks = [
    underNames(
      result.environments.map((one) => [
        one.environment,
        spaced([
          detailsOf(
            one.takenBack?.outcome === "succeeded" && one.result ? { ...one.result, resources: [] } : one.result,
          ),
          detailsOf(one.takenBack),
        ]),
      ]),
    ),
    detailsOf({ ...result, problems: general, warnings: [] }),
  ];
  const isPlain = readOnly && result.outcome === "succeeded";
  const rows = result.environments
    .filter(({ state }) => !isPlain || state !== "succeeded")
    .map((one) => rowOf(one, verified));
  return spaced([
    ...blocks,
    aligned(rows),
    isPlain ? [] : [verdictLine(overview)],
    suggestionLines(overview.nextSteps),
  ]);
}

function totalsOf({ places }: Overview, plans: ReadonlyMap<string, PlanResult>): string[][] {
  return [...plans].map(([name, plan]) => {
    const place = places.get(name);
    return [name, place ? placeText({ ...place, environment: undefined }) : "", planTotals(plan)];
  });
}

function trafficLines(plans: ReadonlyMap<string, PlanResult>): Line[] {
  const linesOf = ({ traffic = [] }: PlanResult): Line[] => traffic.flatMap(plannedTrafficLines);
  return underNames([...plans].map(([name, plan]) => [name, linesOf(plan)]));
}

function plansLines(overview: Overview, plans: ReadonlyMap<string, PlanResult>): Line[] {
  const body = changeLines({ changes: mergedChanges(plans) }, overview.verbose);
  const totals = totalsOf(overview, plans).map(([name = "", ...rest]) => [styled("bold", name), ...rest]);
  return spaced([[[styled("bold", overview.subject)], ...body], trafficLines(plans), aligned(totals)]);
}

function linesOfData(data: Data): Line[] {
  return "table" in data ? aligned(data.table) : "lines" in data ? [...data.lines] : [];
}

export async function printOverview<R extends Result>(
  overview: Overview<R>,
  task: Pick<Task<OutputFlags, R>, "data" | "dataOfSeveral">,
  format: Format,
  { stdout, stderr }: { stdout: Output; stderr: Output },
): Promise<void> {
  const { subject, result } = overview;
  const successes = new Map(
    result.environments.flatMap(({ environment, result: own }) =>
      own?.outcome === "succeeded" ? [[environment, own] as const] : [],
    ),
  );
  const data = [...successes].flatMap(([name, own]) => (task.data ? [[name, task.data(own)] as const] : []));
  const plans = new Map(data.flatMap(([name, own]) => ("plan" in own ? [[name, own.plan] as const] : [])));
  const summary = overviewLines(overview);
  const markdown = (): string =>
    markdownOfSeveral({
      subject,
      outcome: result.outcome,
      totals: totalsOf(overview, plans),
      lines: spaced([summary, trafficLines(plans)]),
      changes: mergedChanges(plans),
    });

  if (format === "markdown") stdout.write(markdown());
  else if (format === "text" && plans.size > 0) stdout.print(plansLines(overview, plans));
  else if (format === "text" && data.length > 0)
    stdout.print(task.dataOfSeveral?.(successes) ?? underNames(data.map(([name, own]) => [name, linesOfData(own)])));
  stderr.print(summary);
  if (onGitHub())
    await reportToGitHub(result, overview.readOnly && plans.size === 0 ? undefined : markdown, stderr, process.env);
}
