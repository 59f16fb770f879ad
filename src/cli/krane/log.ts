// krane's line format.
import type { Output } from "../print/output.ts";
import { type Line, linesOf } from "../print/text.ts";
import { type Level, LEVELS } from "./environment.ts";

export type KraneLog = (level: Level, ...lines: readonly Line[]) => void;

const two = (value: number): string => String(value).padStart(2, "0");

/** Formats a time as `2025-01-31 12:00:00 +0000`. `offset` is in minutes east of UTC. */
export function timestampOf(time: Date, offset = -time.getTimezoneOffset()): string {
  const local = new Date(time.getTime() + offset * 60_000).toISOString().slice(0, 19).replace("T", " ");
  return `${local} ${offset < 0 ? "-" : "+"}${two(Math.floor(Math.abs(offset) / 60))}${two(Math.abs(offset) % 60)}`;
}

/** Creates a logger that drops what is below `threshold`. `tags` follow the time, each in brackets. */
export function createLog(output: Output, threshold: Level, tags: readonly string[] = []): KraneLog {
  return (level, ...lines) => {
    if (LEVELS.indexOf(level) < LEVELS.indexOf(threshold)) return;
    const prefix = `${[level.toUpperCase(), timestampOf(new Date()), ...tags].map((tag) => `[${tag}]`).join("")}\t`;
    const spans = lines.flatMap((line) => (typeof line === "string" ? linesOf(line).map((one) => [one]) : [line]));
    output.print(spans.map((line) => [prefix, ...line]));
  };
}

/** A title centred in a line of dashes. */
export function heading(...title: Exclude<Line, string>): Line[] {
  const width = title.reduce((sum, span) => sum + (typeof span === "string" ? span : span.text).length, 0);
  const room = Math.max(0, 100 - width);
  return ["", ["-".repeat(Math.floor(room / 2)), ...title, "-".repeat(Math.ceil(room / 2))]];
}
