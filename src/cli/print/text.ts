// Lines as data, and their rendering. Only `renderLine` turns a line into text, so nothing from a cluster or a file
// reaches a terminal or a CI runner unescaped.
import { inspect } from "node:util";
import { toJson } from "../../util/json.ts";

export type Style = "bold" | "dim" | "red" | "green" | "yellow" | "cyan";
export type Span = string | { text: string; style: Style };
export type Line = string | readonly Span[];

export function styled(style: Style, text: string): Span {
  return { text, style };
}

export function textOf(span: Span): string {
  return typeof span === "string" ? span : span.text;
}

/** Control characters but the tab, line separators, and the characters that reorder text. */
const UNSAFE = /(?!\t)[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;
/** Matches inline workflow commands: GitHub's runner obeys `##[name]` anywhere in a line, and Azure's `##vso[name]`. */
const INLINE_COMMAND = /(?<=##(?:vso)?)\[/gi;
/** Matches a line that starts with `::` after any white space, which GitHub's runner obeys. */
const LINE_COMMAND = /^(\s*):(?=:)/;

function escaped(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** One line, in which whatever could drive a terminal is shown as an escape. */
export function printable(text: string): string {
  return text.replaceAll(UNSAFE, (character) => (character === "\n" ? String.raw`\n` : escaped(character)));
}

export function withoutRunnerCommands(line: string): string {
  return line.replaceAll(INLINE_COMMAND, String.raw`\[`).replace(LINE_COMMAND, "$1\\:\\");
}

/** JSON that parses to the same value, escaped as a rendered line is. It ends with a newline. */
export function jsonText(value: unknown, indent?: number): string {
  const text = toJson(value, indent).replaceAll(UNSAFE, (character) =>
    character === "\n" ? "\n" : escaped(character),
  );
  return `${text.replaceAll(INLINE_COMMAND, escaped)}\n`;
}

export type Rendering = { color: boolean; width?: number };

/** Renders a line as escaped text. With a `width`, it is cut to fit. */
export function renderLine(line: Line, { color, width = Infinity }: Rendering): string {
  const spans = typeof line === "string" ? [line] : line;
  let room = width;
  const parts = spans.map((span) => {
    let text = printable(textOf(span));
    if (width !== Infinity) {
      text = cut(text.replaceAll("\t", " "), room);
      room -= text.length;
    }
    const codes = color && typeof span !== "string" && text !== "" ? inspect.colors[span.style] : undefined;
    return codes ? `\u001b[${codes[0]}m${text}\u001b[${codes[1]}m` : text;
  });
  return withoutRunnerCommands(parts.join(""));
}

export function cut(text: string, width: number): string {
  if (text.length <= width) return text;
  return width < 1 ? "" : `${text.slice(0, width - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

export function linesOf(text: string): string[] {
  return text.replace(/\r?\n$/, "").split(/\r?\n/);
}

/** Text of several lines, under a prefix that only its first line shows. */
export function hanging(prefix: Span, text: string): Line[] {
  const indent = " ".repeat(textOf(prefix).length);
  return linesOf(text).map((line, index) => [index === 0 ? prefix : indent, line]);
}

/** Strips the colour codes from a container's log line. They would only show as escapes. */
export function withoutColors(logLine: string): string {
  // oxlint-disable-next-line no-control-regex
  return logLine.replaceAll(/\u001b\[[\d;]*m|\r$/g, "");
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Lists names, as in `a, b, c and 7 more`. */
export function listed(names: readonly string[], most: number): string {
  if (names.length <= most + 1) return names.join(", ");
  return `${names.slice(0, most).join(", ")} and ${names.length - most} more`;
}

/** Rows with their columns lined up. */
export function aligned(rows: readonly (readonly Span[])[]): Line[] {
  const widthOf = (cell: Span): number => printable(textOf(cell)).length;
  const widths: number[] = [];
  for (const row of rows) for (const [i, cell] of row.entries()) widths[i] = Math.max(widths[i] ?? 0, widthOf(cell));
  return rows.map((row) => {
    const cells = row.slice(0, row.findLastIndex((cell) => textOf(cell) !== "") + 1);
    return cells.flatMap((cell, i) =>
      i === cells.length - 1 ? [cell] : [cell, " ".repeat((widths[i] ?? 0) - widthOf(cell) + 2)],
    );
  });
}

/** The blocks that have lines, with an empty line between them. */
export function spaced(blocks: readonly (readonly Line[])[]): Line[] {
  return blocks.filter((block) => block.length > 0).flatMap((block, index) => (index > 0 ? ["", ...block] : block));
}

export function diffSpan(line: string): Span {
  const style = line.startsWith("+") ? "green" : line.startsWith("-") ? "red" : line.startsWith("@@") ? "cyan" : "dim";
  return styled(style, line);
}
