// Progress for logs: a line for each change, and a heartbeat while nothing changes.
import { UNOBSERVED } from "../../health/conditions.ts";
import type { TiderunEvent } from "../../model/events.ts";
import { keyOf, nameOf, type ObjectId } from "../../model/object.ts";
import { groupBy } from "../../util/data.ts";
import { type Board, emptyBoard, momentOf, type ProgressView, record, type ViewOptions } from "./board.ts";
import type { Output } from "./output.ts";
import { counted, type Line, listed, type Span, styled, textOf } from "./text.ts";
import { heartbeatTrafficLines, plainTrafficLines } from "./traffic.ts";
import { elapsedText, headline, lastingLines, placeText, STATE_STYLE } from "./words.ts";

const HEARTBEAT = 15_000;
/** With more objects than this, changes are gathered for a moment, and those that are alike share a line. */
const MANY = 20;
const GATHERING = 2000;
const MAX_ALIKE = 3;
const MAX_AWAITED = 5;

/**
 * A line of progress. Lines with the same `mergeKey` may be merged into one, which lists their names and the `label`.
 */
type ProgressLine = { line: Line; mergeKey: string; label: Span; name: string };

export function plainView(output: Output, { subject, verbose }: ViewOptions, startedAt = Date.now()): ProgressView {
  const board = emptyBoard();
  let gathered: ProgressLine[] = [];
  let gathering: NodeJS.Timeout | undefined;
  const heartbeat = setInterval(() => print(heartbeatLines(board)), HEARTBEAT).unref();

  function print(lines: readonly Line[]): void {
    const stamp = styled("dim", `${elapsedText(Date.now() - startedAt).padStart(6)}  `);
    output.print(lines.map((line) => [stamp, ...(typeof line === "string" ? [line] : line)]));
    if (lines.length > 0) heartbeat.refresh();
  }

  function flush(): void {
    clearTimeout(gathering);
    gathering = undefined;
    print(merged(gathered));
    gathered = [];
  }

  function show(event: TiderunEvent): void {
    const change = progressLineOf(event, board);
    const lines = change ? [] : milestoneLines(event, subject, board);
    record(board, event);
    if (change) gathered.push(change);
    const many = Math.max(board.writes ?? 0, board.rows.size, board.warnings.length) > MANY;
    if (lines.length > 0 || verbose || !many) flush();
    else gathering ??= setTimeout(flush, GATHERING).unref();
    print(lines);
  }

  function stop(): void {
    flush();
    clearInterval(heartbeat);
    if (board.rows.size > 0) output.print([""]);
  }

  return { show, stop };
}

function milestoneLines(event: TiderunEvent, subject: string, board: Board): Line[] {
  if (event.type === "started") return [[styled("bold", subject), ` in ${placeText(event)}`]];
  if (event.type === "stage") return [[styled("bold", `Stage ${event.name}`)]];
  if (event.type === "observing") return plainTrafficLines(event, board.stage);
  if (event.type === "planned") {
    const counts = `${counted(event.writes, "change")}, ${event.unchanged} unchanged`;
    return [event.revision === undefined ? counts : `Revision ${event.revision}: ${counts}`];
  }
  // A problem from before any write is not printed here, because the summary follows at once.
  if (event.type === "problem") return board.rows.size > 0 ? [headline("error", event.problem)] : [];
  return lastingLines(event);
}

/** The line for an event about one object, if it is news. `board` is as it was before the event. */
function progressLineOf(event: TiderunEvent, board: Board): ProgressLine | undefined {
  if (event.type === "applied") return objectLine(event.object, event.action, event.detail);
  if (event.type === "warning") {
    const { code, object, source } = event.warning;
    const label = styled("yellow", `warning ${code}`);
    return { line: headline("warning", event.warning), mergeKey: code, label, name: object ?? source ?? code };
  }
  if (event.type === "scaled") {
    const { object, replicaSet, current, from, to } = event;
    const detail = `${current ? "new" : "old"} ReplicaSet ${replicaSet} from ${from} to ${to}`;
    return objectLine(object, to > from ? "scaled up" : "scaled down", detail);
  }
  if (event.type !== "health") return undefined;
  const { object, state, detail, progress } = event;
  const before = board.rows.get(keyOf(object));
  if (before?.state === state && before.detail === detail) return undefined;
  // Each step of a canary marks its Deployment, which is no news unless its pods change too.
  if (before?.state === "ready" ? detail === UNOBSERVED.detail : state === "ready" && detail === before?.wasReady)
    return undefined;
  // An object that is ready at once, such as a ConfigMap or an unchanged workload, gets no line.
  if (state === "ready" && !before?.state && !(progress && before?.action)) return undefined;
  return objectLine(object, styled(STATE_STYLE[state], state), detail);
}

function objectLine(object: ObjectId, label: Span, detail: string | undefined): ProgressLine {
  const name = nameOf(object);
  const word = textOf(label);
  const rest = detail?.startsWith(`${word} `) ? detail.slice(word.length) : detail && `: ${detail}`;
  const line = [name, " ", label, rest ?? ""];
  return { line, mergeKey: `${object.kind} ${word}`, label, name };
}

function merged(changes: readonly ProgressLine[]): Line[] {
  const groups = groupBy(changes, ({ mergeKey }) => mergeKey);
  return changes.flatMap((change): Line[] => {
    const alike = groups.get(change.mergeKey) ?? [];
    if (alike.length <= MAX_ALIKE) return [change.line];
    if (change !== alike[0]) return [];
    const names = [...new Set(alike.map(({ name }) => name))];
    return names.length === 1 ? [(alike.at(-1) ?? change).line] : [[listed(names, 2), " ", change.label]];
  });
}

function heartbeatLines(board: Board): Line[] {
  const waiting = [...board.rows.values()].filter(({ state }) => state === "waiting");
  const moment = momentOf(board);
  const traffic = moment ? heartbeatTrafficLines(moment) : [];
  if (waiting.length === 0) return traffic.length > 0 ? traffic : ["Still working"];
  const rest = waiting.length - MAX_AWAITED;
  return [
    ...waiting.slice(0, MAX_AWAITED).map(({ object, detail }) => `Still waiting for ${nameOf(object)}: ${detail}`),
    ...(rest > 0 ? [`Still waiting for ${rest} more`] : []),
  ];
}
