// Progress for a terminal: a frame that is redrawn in place, under the lines that stay.
import { createLogUpdate } from "log-update";
import type { TiderunEvent } from "../../model/events.ts";
import { emptyBoard, type ProgressView, record, type ViewOptions } from "./board.ts";
import { frameLines } from "./frame.ts";
import { type Line, renderLine, styled } from "./text.ts";
import { lastingLines, placeText } from "./words.ts";

const REDRAW = 125;

export type Scene = {
  /** Takes in an event, and gives its lines that stay. */
  take: (event: TiderunEvent) => Line[];
  /** Until there is work to show, the terminal is left to a credential plugin's login prompt. */
  hasWork: () => boolean;
  frame: (size: { width: number; height: number }) => Line[];
};

export function redrawnView(stream: NodeJS.WriteStream, color: boolean, scene: Scene): ProgressView {
  // The cursor is not hidden, because it would stay hidden after a kill.
  const frame = createLogUpdate(stream, { showCursor: true });
  let pending: Line[] = [];

  function printPending(): void {
    frame.clear();
    stream.write(pending.map((line) => `${renderLine(line, { color })}\n`).join(""));
    pending = [];
  }

  const timer = setInterval(() => {
    if (pending.length > 0) printPending();
    if (!scene.hasWork()) return;
    const size = { width: (stream.columns || 80) - 1, height: (stream.rows || 24) - 2 };
    const lines = scene.frame(size);
    frame(lines.map((line) => renderLine(line, { color, width: size.width })).join("\n"));
  }, REDRAW).unref();

  function show(event: TiderunEvent): void {
    pending.push(...scene.take(event));
    if (pending.length > 0 && !scene.hasWork()) printPending();
  }

  function stop(): void {
    clearInterval(timer);
    pending.push("");
    printPending();
  }

  return { show, stop };
}

export function liveView(stream: NodeJS.WriteStream, color: boolean, { subject }: ViewOptions): ProgressView {
  const startedAt = Date.now();
  const board = emptyBoard();
  return redrawnView(stream, color, {
    take(event) {
      record(board, event);
      return event.type === "started"
        ? [[styled("bold", subject), styled("dim", ` in ${placeText(event)}`)]]
        : lastingLines(event);
    },
    hasWork: () => board.rows.size > 0 || (board.writes ?? board.stage ?? board.rollingBackTo) !== undefined,
    frame: (size) => frameLines(board, size, Date.now() - startedAt),
  });
}
