import type { TiderunEvent } from "../model/events.ts";
import { faultProblem, ProblemError, Refusal } from "../model/problem.ts";
import type { Result } from "../model/result.ts";
import { exitCodeOf } from "./exit-codes.ts";
import type { OutputFlags } from "./flags.ts";
import { commandLines, type Place } from "./next-steps.ts";
import { stderr, stdout } from "./print/output.ts";
import { startProgress } from "./print/progress.ts";
import { printReport } from "./print/report.ts";
import { jsonText } from "./print/text.ts";
import { catchSignals } from "./signals.ts";
import type { Task } from "./task.ts";

export async function runTask<Flags extends OutputFlags, R extends Result>(
  task: Task<Flags, R>,
): Promise<R | undefined> {
  const { output: format = "text", verbose = false, ...options } = task.flags;
  const startedAt = performance.now();
  // No progress is shown when NDJSON goes to the same terminal. It would garble a live view, and repeat plain lines.
  const quiet = task.readOnly === true || (format === "ndjson" && stdout.isTerminal);
  const progress = await startProgress({ subject: task.subject, quiet, verbose });
  let place: Place | undefined;

  const onEvent = (event: TiderunEvent): void => {
    if (event.type === "finished" || (event.type === "request" && !verbose)) return;
    if (event.type === "started") place = event;
    if (format === "ndjson") stdout.write(jsonText(event));
    progress.show(event);
  };
  const signals = catchSignals(() => {
    progress.show({ type: "note", message: "Stopping. A second signal exits at once." });
  });

  let returned: R | undefined;
  let result: Result;
  try {
    result = returned = await task.operation({ ...options, signal: signals.signal, onEvent });
  } catch (error) {
    result = resultOfError(error, signals.signal);
  } finally {
    signals.release();
    progress.stop();
  }

  const success = returned?.outcome === "succeeded" ? returned : undefined;
  const steps = returned && (!success || success.held) ? (task.nextSteps?.(returned) ?? []) : [];
  const usual = exitCodeOf(result, signals.caught());
  process.exitCode = returned && task.exitCode ? task.exitCode(returned, usual) : usual;

  if (format === "json") stdout.write(jsonText(success && task.json ? task.json(success) : result, 2));
  if (format === "ndjson") stdout.write(jsonText({ type: "finished", result }));
  await printReport(
    {
      subject: task.subject,
      result,
      data: success && task.data?.(success),
      place,
      readOnly: task.readOnly === true,
      verified: !("wait" in options && options.wait === false),
      verbose,
      elapsed: performance.now() - startedAt,
      nextSteps: commandLines(steps, { typed: process.argv.slice(2), place, env: process.env }),
    },
    format,
    { stdout, stderr },
  );
  return returned;
}

export function resultOfError(error: unknown, signal: AbortSignal): Result {
  const empty = { resources: [], problems: [], warnings: [] };
  if (error instanceof ProblemError) {
    return { outcome: error instanceof Refusal ? "refused" : "unknown", ...empty, problems: [...error.problems] };
  }
  if (signal.aborted && error === signal.reason) return { outcome: "interrupted", ...empty };
  return { outcome: "unknown", ...empty, problems: [faultProblem(error)] };
}
