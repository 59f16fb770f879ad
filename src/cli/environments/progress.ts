// Progress in several environments. A log gets each one's own lines under its name, and a terminal a row for each.
import type { TiderunEvent } from "../../model/events.ts";
import type { ProgressView } from "../print/board.ts";
import { grouped } from "../print/github.ts";
import { onGitHub, type Output, stderr } from "../print/output.ts";
import { plainView } from "../print/plain.ts";
import { isLive } from "../print/progress.ts";
import { styled } from "../print/text.ts";
import { lastingLines } from "../print/words.ts";
import { type GroupViewOptions, labeller, STATES } from "./words.ts";

export function plainGroupView(output: Output, options: GroupViewOptions): ProgressView {
  const labelled = labeller(options.names);
  const startedAt = Date.now();
  const views = new Map<string | undefined, ProgressView>();
  const outputFor = (name: string): Output => ({
    ...output,
    print: (lines) =>
      output.print(
        labelled(
          name,
          lines.filter((line) => line !== ""),
        ),
      ),
  });
  const starts = new Map<string | undefined, TiderunEvent>();

  return {
    show(event) {
      const name = event.environment;
      const view = views.get(name);
      if (event.type !== "environment") {
        if (view) return view.show(event);
        if (event.type === "started") starts.set(name, event);
        return output.print(labelled(name, lastingLines(event)));
      }
      const { environment, state, reason } = event;
      view?.stop();
      views.delete(name);
      const { style, word } = STATES[state];
      if (state !== "running" && state !== "checking")
        output.print(labelled(name, [[styled(style, word), reason ? `: ${reason}` : ""]]));
      if (state !== "running" && state !== "taking-back") return;
      // Only an environment that is at work has a view, so one that waits prints no heartbeat.
      const own = plainView(
        outputFor(environment),
        state === "running" ? options : { ...options, subject: "Rollback" },
        startedAt,
      );
      views.set(name, own);
      const start = starts.get(name);
      if (start && starts.delete(name)) own.show(start);
    },
    stop() {
      for (const view of views.values()) view.stop();
      output.print([""]);
    },
  };
}

export async function startProgress(options: GroupViewOptions & { quiet: boolean }): Promise<ProgressView> {
  if (options.quiet) {
    const labelled = labeller(options.names);
    return { show: (event) => stderr.print(labelled(event.environment, lastingLines(event))), stop: () => {} };
  }
  if (isLive(options)) return (await import("./live.ts")).liveGroupView(process.stderr, stderr.color, options);
  const view = plainGroupView(stderr, options);
  return onGitHub() ? grouped(view, options.subject, stderr) : view;
}
