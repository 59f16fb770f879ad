// The live view of several environments: a row for each.
import type { EnvironmentStage, EnvironmentState } from "../../model/environments.ts";
import { nameOf } from "../../model/object.ts";
import { groupBy } from "../../util/data.ts";
import { type Board, emptyBoard, momentOf, type ProgressView, record } from "../print/board.ts";
import { header } from "../print/frame.ts";
import { redrawnView } from "../print/live.ts";
import { type Line, styled } from "../print/text.ts";
import { liveTrafficLines } from "../print/traffic.ts";
import { elapsedText, headline, lastingLines } from "../print/words.ts";
import { after, type GroupViewOptions, labeller, STATES } from "./words.ts";

export type EnvironmentRow = {
  name: string;
  state: EnvironmentStage | EnvironmentState;
  reason?: string;
  board: Board;
  since: number;
};

const isAtWork = ({ state }: EnvironmentRow): boolean => state === "running" || state === "taking-back";

/** What matters most in an environment now: a problem, its traffic, or an object that is awaited. */
function newsIn(board: Board): Line {
  const [[problem], moment] = [board.problems, momentOf(board)];
  if (problem) return headline("error", problem);
  if (moment) return liveTrafficLines(moment, 0)[0] ?? "";
  const awaited = [...board.rows.values()].find(({ state }) => state === "waiting");
  return awaited ? `${nameOf(awaited.object)}: ${awaited.detail}` : "";
}

function rowLine(row: EnvironmentRow, width: number, now: number): Line {
  const { name, state, reason, board, since } = row;
  const { mark, style, word } = STATES[state];
  const opening = [styled(style, `${mark} `), `${name.padEnd(width)}  `];
  const news = newsIn(board);
  if (isAtWork(row)) return after([...opening, ...header(board, now - since).slice(1), "  "], news);
  return after([...opening, styled(style, word), "  "], state === "failed" ? news : (reason ?? ""));
}

/** Where not all fit, those that failed or are at work are shown, and the rest are counted. */
export function groupFrame(
  subject: string,
  rows: readonly EnvironmentRow[],
  height: number,
  times: { now: number; elapsed: number },
): Line[] {
  const urgency = (row: EnvironmentRow): number => (row.state === "failed" ? 0 : isAtWork(row) ? 1 : 2);
  const room = rows.length < height ? rows.length : Math.max(0, height - 2);
  const shown = new Set(rows.toSorted((a, b) => urgency(a) - urgency(b)).slice(0, room));
  const hidden = groupBy(
    rows.filter((row) => !shown.has(row)),
    ({ state }) => STATES[state].word,
  );
  const width = Math.max(0, ...rows.map(({ name }) => name.length));
  const rest = [...hidden].map(([word, alike]) => `${alike.length} ${word}`).join("; ");
  return [
    [styled("bold", subject), styled("dim", `  ${elapsedText(times.elapsed)}`)],
    ...rows.filter((row) => shown.has(row)).map((row) => rowLine(row, width, times.now)),
    ...(rest ? [[styled("dim", `  and ${rest}`)]] : []),
  ];
}

export function liveGroupView(
  stream: NodeJS.WriteStream,
  color: boolean,
  { subject, names }: GroupViewOptions,
): ProgressView {
  const labelled = labeller(names);
  const rows = new Map<string | undefined, EnvironmentRow>();
  const startedAt = Date.now();
  return redrawnView(stream, color, {
    take(event) {
      const row = rows.get(event.environment);
      if (event.type === "environment") {
        const { environment: name, state, reason } = event;
        const board = row && state !== "taking-back" ? row.board : emptyBoard();
        rows.set(name, { name, state, reason, board, since: Date.now() });
      } else if (row) record(row.board, event);
      return labelled(event.environment, lastingLines(event));
    },
    hasWork: () => [...rows.values()].some(({ board }) => board.writes !== undefined),
    frame: ({ height }) =>
      groupFrame(subject, [...rows.values()], height, { now: Date.now(), elapsed: Date.now() - startedAt }),
  });
}
