// One frame of the live view. What needs attention comes first, and what does not fit is counted.
import type { Progress } from "../../model/events.ts";
import { nameOf } from "../../model/object.ts";
import type { State } from "../../model/result.ts";
import { type Board, momentOf, type Row } from "./board.ts";
import { cut, type Line, type Span, styled, textOf } from "./text.ts";
import { liveTrafficLines } from "./traffic.ts";
import { elapsedText, headline, STATE_STYLE, stateCounts } from "./words.ts";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const MARKS: Record<State, string> = { ready: "✔", unverified: "?", waiting: "•", failed: "✖" };
const URGENCY: Record<State, number> = { failed: 0, waiting: 1, unverified: 2, ready: 3 };
const TALLEST = 18;
/** Below this width, what an object is waiting for gets a line of its own. */
const NARROW = 90;

/** The most ready rows to show. More would only hide those that are not finished. */
const MAX_READY = 8;
/** Up to this many unfinished rows, a long reason is wrapped and not cut. */
const FEW = 3;

type Shown = Row & { state: State };
type Layout = { width: number; narrow: boolean; wrap: boolean; nameWidth: number; barWidth: number };

export function frameLines(board: Board, size: { width: number; height: number }, elapsed: number): Line[] {
  const height = Math.min(size.height, TALLEST);
  const notices = [
    ...board.problems.slice(0, 2).map((problem) => headline("error", problem)),
    ...board.warnings.slice(-2).map((warning) => headline("warning", warning)),
  ].slice(0, Math.floor(height / 4));

  const rows = [...board.rows.values()].filter(isWorthARow);
  const unfinished = rows.filter(({ state }) => state !== "ready");
  const candidates = rows.length - unfinished.length > MAX_READY ? unfinished : rows;
  const { width } = size;
  const narrow = width < NARROW;
  const longest = Math.max(0, ...candidates.map(({ object }) => nameOf(object).length));
  const layout = {
    width,
    narrow,
    wrap: unfinished.length <= FEW && height >= 12,
    nameWidth: Math.min(longest, narrow ? Math.max(width - 20, 12) : 40),
    barWidth: narrow ? 10 : 20,
  };

  const moment = momentOf(board);
  const traffic = moment ? liveTrafficLines(moment, width).slice(0, Math.floor(height / 2)) : [];
  const room = height - notices.length - traffic.length - 2;
  const chosen = new Map<Shown, Line[]>();
  let used = 0;
  for (const row of candidates.toSorted((a, b) => URGENCY[a.state] - URGENCY[b.state])) {
    const lines = rowLines(row, layout);
    if ((used += lines.length) > room) break;
    chosen.set(row, lines);
  }
  const hidden = rows.filter((row) => !chosen.has(row));
  return [
    header(board, elapsed),
    // Rows keep their first order, so that they do not jump about as they finish.
    ...rows.flatMap((row) => chosen.get(row) ?? []),
    ...(hidden.length > 0 && chosen.size > 0 ? [[styled("dim", `  and ${stateCounts(hidden)}`)]] : []),
    ...traffic,
    ...notices,
  ];
}

function isWorthARow(row: Row): row is Shown {
  if (row.state !== "ready") return row.state !== undefined;
  return row.progress !== undefined && (row.action !== undefined || row.scaling.size > 0);
}

export function header({ stage, writes, rollingBackTo, rows }: Board, elapsed: number): Span[] {
  const done = [...rows.values()].filter(({ action }) => action !== undefined && action !== "kept").length;
  const title = rollingBackTo === undefined ? (stage ? `Stage ${stage}` : "Working") : "Rolling back";
  const changed = writes !== undefined && done < writes ? `${done}/${writes} changed` : `${done} changed`;
  const facts = [elapsedText(elapsed), done > 0 || writes ? changed : "", stateCounts([...rows.values()])];
  return [
    styled("cyan", `${SPINNER[Math.floor(elapsed / 125) % SPINNER.length]} `),
    styled("bold", title),
    styled("dim", `  ${facts.filter(Boolean).join(" · ")}`),
  ];
}

function rowLines({ object, state, detail = "", progress, scaling }: Shown, layout: Layout): Line[] {
  const first: Span[] = [
    styled(STATE_STYLE[state], `${MARKS[state]} `),
    cut(nameOf(object), layout.nameWidth).padEnd(layout.nameWidth),
    ...(progress ? [" ", ...bar(progress, state, layout.barWidth), ` ${progress.ready}/${progress.desired}`] : []),
  ];
  if (state === "ready") return [first];
  const reason = state === "unverified" ? `unverified: ${detail}` : detail;
  const sets = [...scaling].map(
    ([name, { current, from, to }]) => `${current ? "new" : "old"} ${shortSetName(name, layout)} ${from}→${to}`,
  );
  const fits = first.map(textOf).join("").length + 2 + reason.length <= layout.width;
  const below = layout.wrap ? wrapped(reason, layout.width - 4) : [reason];
  return [
    ...(fits || !(layout.narrow || layout.wrap)
      ? [[...first, "  ", reason]]
      : [first, ...below.map((line) => `    ${line}`)]),
    ...(sets.length > 0 ? [[styled("dim", `    ${sets.join(", ")}`)]] : []),
  ];
}

/** Wraps text into at most three lines. The last has all the rest, and is cut when it is drawn. */
function wrapped(text: string, width: number, lines = 3): string[] {
  const end = text.lastIndexOf(" ", width);
  if (text.length <= width || lines === 1 || end < 1) return [text];
  return [text.slice(0, end), ...wrapped(text.slice(end + 1), width, lines - 1)];
}

function shortSetName(name: string, { narrow }: Layout): string {
  return narrow ? name.slice(name.lastIndexOf("-") + 1).slice(0, 5) : name;
}

/**
 * A progress bar: ready pods, then new pods that are not ready, then those to come. It is full only when all are ready.
 */
function bar({ ready, updated, desired }: Progress, state: State, width: number): Span[] {
  const cells = (pods: number): number => (pods >= desired ? width : Math.floor((pods / desired) * width));
  const [full, started] = [cells(ready), cells(Math.max(ready, updated))];
  return [
    styled(STATE_STYLE[state], "█".repeat(full) + "▒".repeat(started - full)),
    styled("dim", "·".repeat(width - started)),
  ];
}
