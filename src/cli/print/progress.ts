import type { ProgressView, ViewOptions } from "./board.ts";
import { grouped } from "./github.ts";
import { onGitHub, stderr } from "./output.ts";
import { plainView } from "./plain.ts";
import { lastingLines } from "./words.ts";

/** Whether stderr is a terminal on which a frame may be redrawn. */
export function isLive({ verbose }: ViewOptions): boolean {
  return stderr.isTerminal && process.env["TERM"] !== "dumb" && !process.env["CI"] && !verbose;
}

/** Chooses the view that suits stderr. */
export async function startProgress(options: ViewOptions & { quiet: boolean }): Promise<ProgressView> {
  if (options.quiet) return { show: (event) => stderr.print(lastingLines(event)), stop: () => {} };
  if (isLive(options)) {
    const { liveView } = await import("./live.ts");
    return liveView(process.stderr, stderr.color, options);
  }
  const view = plainView(stderr, options);
  if (!onGitHub()) return view;
  return grouped(view, options.subject, stderr);
}
