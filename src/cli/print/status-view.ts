// Prints a status in the format asked for: once, or again for each change.
import { createLogUpdate } from "log-update";
import type { StatusReport } from "../../model/status-report.ts";
import { stdout } from "./output.ts";
import { statusFrame, statusLines, type StatusView } from "./status.ts";
import { mermaidLines } from "./status-mermaid.ts";
import { jsonText, type Line, renderLine, styled } from "./text.ts";

export function linesIn(format: string, report: StatusReport, view: StatusView): Line[] {
  return format === "mermaid" ? mermaidLines(report) : statusLines(report, view);
}

/**
 * The printer for `status --watch`. A terminal gets one frame that is redrawn, and anything else each report in turn.
 */
export function watchPrinter(format: string, view: StatusView): (report: StatusReport) => void {
  if (format === "json") {
    const result = { outcome: "succeeded", resources: [], problems: [], warnings: [] };
    return (report) => stdout.write(jsonText({ ...result, ...report }, 2));
  }
  if (format === "mermaid") return (report) => stdout.print([...mermaidLines(report), ""]);
  if (!stdout.isTerminal || process.env["TERM"] === "dumb" || view.verbose) {
    return (report) =>
      stdout.print([[styled("dim", `── ${new Date().toISOString()}`)], ...statusLines(report, view), ""]);
  }
  const frame = createLogUpdate(process.stdout, { showCursor: true });
  let last: StatusReport | undefined;
  const draw = (): void => {
    if (!last) return;
    const rendering = { color: stdout.color, width: (process.stdout.columns || 80) - 1 };
    const lines = statusFrame(last, view, (process.stdout.rows || 24) - 2);
    frame(lines.map((line) => renderLine(line, rendering)).join("\n"));
  };
  process.stdout.on("resize", draw);
  return (report) => {
    last = report;
    draw();
  };
}

export { statusOfSeveral } from "../environments/status.ts";
