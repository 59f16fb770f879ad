// A report as a pull-request comment or a job summary. Text from the cluster and from files only ever appears as
// code, where it can form no image, mention or HTML.
import type { PlannedChange } from "../../model/result.ts";
import { nameIn, planTotals, remarksOn, type ShownChanges, VERBS } from "./plan.ts";
import { type Report, summaryLines } from "./summary.ts";
import { aligned, counted, cut, type Line, linesOf, renderLine } from "./text.ts";
import { plannedTrafficLines } from "./traffic.ts";
import { placeText } from "./words.ts";

/** The size limit, in bytes. GitHub allows a comment 65,536 characters, and this leaves room for a footer. */
export const MARKDOWN_LIMIT = 64_000;
/** The bytes set aside for headings, and for the notes on what was left out. */
const RESERVE = 4000;
const LARGEST_DIFF = 12_000;

const sizeOf = (text: string): number => Buffer.byteLength(text);
const plain = (line: Line): string => renderLine(line, { color: false });

export function markdownOf(report: Report): string {
  const { subject, place, data, result } = report;
  const heading = `### ${code(subject)}: ${result.outcome}\n\n${place ? `In ${code(placeText(place))}.\n\n` : ""}`;
  const summary = summaryLines(report);
  const room = MARKDOWN_LIMIT - RESERVE;
  if (!data || !("plan" in data)) return heading + fenced("text", summary, room);
  const warnings = fenced("text", [...(data.plan.traffic ?? []).flatMap(plannedTrafficLines), ...summary], room / 8);
  return `${heading}**${planTotals(data.plan)}**\n\n${warnings}${changesText(data.plan, room - sizeOf(warnings))}`;
}

type Several = ShownChanges & {
  subject: string;
  outcome: string;
  /** For each environment that has a plan: its name, its place and its totals. */
  totals: readonly (readonly string[])[];
  lines: readonly Line[];
};

/** The reports of several environments as one comment. */
export function markdownOfSeveral({ subject, outcome, totals, lines, changes }: Several): string {
  const heading = `### ${code(subject)}: ${outcome}\n\n`;
  const room = MARKDOWN_LIMIT - RESERVE;
  if (totals.length === 0) return heading + fenced("text", lines, room);
  const rows = totals.map((cells) => `| ${cells.map((text) => code(text, "|")).join(" | ")} |\n`).join("");
  const table = `| Environment | Place | Changes |\n| --- | --- | --- |\n${rows}\n`;
  const opening =
    (sizeOf(table) <= room / 4 ? table : fenced("text", aligned(totals), room / 4)) + fenced("text", lines, room / 8);
  return heading + opening + changesText({ changes }, room - sizeOf(opening));
}

/** The priority of each action. Destructive ones come first, so they are the last to be left out. */
const WEIGHT = { pruned: 0, replaced: 0, updated: 1, kept: 2, created: 3, unchanged: 4 } as const;

function changesText(plan: ShownChanges, room: number): string {
  if (plan.changes.length === 0) return "";
  const ranked = plan.changes.toSorted((a, b) => WEIGHT[a.action] - WEIGHT[b.action]);
  const section = (
    changes: PlannedChange[],
    textFor: (change: PlannedChange) => string,
    size: number,
    noun: string,
  ): string => {
    const chosen = new Map<PlannedChange, string>();
    let used = 0;
    for (const change of changes) {
      const text = textFor(change);
      if ((used += sizeOf(text)) > size) break;
      chosen.set(change, text);
    }
    const rest = changes.length - chosen.size;
    const note =
      rest > 0 ? `\n_Left out for size: ${counted(rest, noun)}. Run the plan in a terminal to see all._\n` : "";
    return `${plan.changes.map((change) => chosen.get(change) ?? "").join("")}${note}\n`;
  };
  const rows = section(ranked, (change) => rowText(plan, change), room / 2, "change");
  const withDiffs = ranked.filter(({ diff }) => diff);
  const diffs = section(withDiffs, (change) => diffText(plan, change), room - sizeOf(rows), "diff");
  return `| Action | Object | Stage | Notes |\n| --- | --- | --- | --- |\n${rows}${diffs}`;
}

function rowText(plan: ShownChanges, change: PlannedChange): string {
  const { verb } = VERBS[change.action];
  const cells = [nameIn(plan, change), change.stage, remarksOn(change)].map((text) => code(text, "|"));
  return `| ${[WEIGHT[change.action] === 0 ? `**${verb}**` : verb, ...cells].join(" | ")} |\n`;
}

function diffText(plan: ShownChanges, change: PlannedChange): string {
  const title = `${VERBS[change.action].verb} ${code(nameIn(plan, change))}`;
  return `<details><summary>${title}</summary>\n\n${fenced("diff", linesOf(change.diff ?? ""), LARGEST_DIFF)}</details>\n`;
}

/** Escapes text into a `<code>` element. Unlike backticks, that works both in a table and inside HTML. */
function code(text: string, also = ""): string {
  const special = new RegExp(`[&<>\`*_~[\\]\\\\$${also}]`, "g");
  const safe = plain(cut(text, 300)).replaceAll(special, (character) => `&#${character.charCodeAt(0)};`);
  return safe === "" ? "" : `<code>${safe}</code>`;
}

function fenced(language: string, lines: readonly Line[], room: number): string {
  if (lines.length === 0) return "";
  const kept: string[] = [];
  let used = 0;
  let fence = 3;
  for (const line of lines) {
    const text = cut(plain(line), 1000);
    const needed = Math.max(fence, ...(text.match(/`+/g) ?? []).map((run) => run.length + 1));
    if ((used += sizeOf(text) + 1) + 2 * needed > room) break;
    kept.push(text);
    fence = needed;
  }
  if (kept.length < lines.length) kept.push(`… and ${counted(lines.length - kept.length, "more line")}`);
  return `${"`".repeat(fence)}${language}\n${kept.join("\n")}\n${"`".repeat(fence)}\n\n`;
}
