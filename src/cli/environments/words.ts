// How an environment's state reads.
import type { EnvironmentStage, EnvironmentState } from "../../model/environments.ts";
import type { ViewOptions } from "../print/board.ts";
import { type Line, type Span, type Style, styled } from "../print/text.ts";

export type GroupViewOptions = ViewOptions & { names: readonly string[] };

export const STATES: Record<EnvironmentStage | EnvironmentState, { mark: string; style: Style; word: string }> = {
  checking: { mark: "•", style: "cyan", word: "checking" },
  waiting: { mark: "·", style: "dim", word: "checked, and waiting" },
  running: { mark: "•", style: "cyan", word: "running" },
  "taking-back": { mark: "•", style: "yellow", word: "being taken back" },
  succeeded: { mark: "✔", style: "green", word: "succeeded" },
  held: { mark: "‖", style: "yellow", word: "held" },
  unproven: { mark: "?", style: "yellow", word: "no evidence" },
  failed: { mark: "✖", style: "red", word: "did not succeed" },
  skipped: { mark: "-", style: "dim", word: "skipped" },
  "not-started": { mark: "-", style: "dim", word: "not started" },
};

export function after(prefix: readonly Span[], line: Line): Line {
  return [...prefix, ...(typeof line === "string" ? [line] : line)];
}

/** Puts an environment's name in front of lines, in a column that fits all of `names`. */
export function labeller(names: readonly string[]): (name: string | undefined, lines: readonly Line[]) => Line[] {
  const width = Math.max(0, ...names.map(({ length }) => length));
  return (name, lines) =>
    name === undefined ? [...lines] : lines.map((line) => after([styled("dim", `${name.padEnd(width)} | `)], line));
}
