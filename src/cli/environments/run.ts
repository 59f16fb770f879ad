// Runs any command's task in several environments.
import { type EnvironmentCommands, inEnvironments } from "../../commands/environments.ts";
import type { EnvironmentsResult } from "../../model/environments.ts";
import type { TiderunEvent } from "../../model/events.ts";
import { misuse } from "../../model/problem.ts";
import type { Result } from "../../model/result.ts";
import type { Config } from "../../sources/config/read.ts";
import { withCharts } from "../chart-flags.ts";
import type { Several } from "../config.ts";
import { exitCodeAmong, exitCodeOf, rollbackExitCode, type StopSignal } from "../exit-codes.ts";
import type { OutputFlags } from "../flags.ts";
import { commandLines, type Place } from "../next-steps.ts";
import { stderr, stdout } from "../print/output.ts";
import { jsonText } from "../print/text.ts";
import { resultOfError } from "../run-task.ts";
import { catchSignals } from "../signals.ts";
import type { Task } from "../task.ts";
import { stepsAfter } from "./next-steps.ts";
import { startProgress } from "./progress.ts";
import { printOverview } from "./report.ts";

/** The flags for a chart add to each environment's own charts. */
function withChartFlags(config: Config, flags: object): Config {
  const each = Object.entries(config.environments ?? {}).map(([name, own]) => [
    name,
    { ...own, charts: withCharts({ ...flags, charts: own.charts }).charts },
  ]);
  return { ...config, environments: Object.fromEntries(each) };
}

function exitCodeFor<R extends Result>(
  result: EnvironmentsResult<R>,
  { exitCode }: Pick<Task<OutputFlags, R>, "exitCode">,
  signal: StopSignal | undefined,
): number {
  const codes = result.environments.flatMap(({ result: own, takenBack }) => [
    ...(own ? [exitCode?.(own, exitCodeOf(own, signal)) ?? exitCodeOf(own, signal)] : []),
    // An environment that could not be taken back is still on the new version, for whatever reason.
    ...(takenBack
      ? [
          rollbackExitCode(
            { outcome: takenBack.outcome === "refused" ? "failed" : takenBack.outcome },
            exitCodeOf(takenBack, signal),
          ),
        ]
      : []),
  ]);
  return exitCodeAmong([...codes, exitCodeOf(result, signal)]);
}

export async function runInEnvironments<Flags extends OutputFlags, R extends Result>(
  task: Task<Flags, R>,
  config: Config,
): Promise<void> {
  const { output: format = "text", verbose = false, ...flags } = task.flags;
  const { subject, readOnly = false, inEnvironments: command } = task;
  const startedAt = performance.now();
  const quiet = readOnly || (format === "ndjson" && stdout.isTerminal);
  const progress = await startProgress({ subject, quiet, verbose, names: Object.keys(config.environments ?? {}) });
  const places = new Map<string, Place>();

  const onEvent = (event: TiderunEvent): void => {
    if (event.type === "finished" || (event.type === "request" && !verbose)) return;
    if (event.type === "started") places.set(event.environment ?? "", event);
    if (format === "ndjson") stdout.write(jsonText(event));
    progress.show(event);
  };
  const signals = catchSignals(() =>
    progress.show({ type: "note", message: "Stopping. A second signal exits at once." }),
  );

  let result: EnvironmentsResult<R>;
  try {
    if (!command) throw misuse("this works on one environment at a time", "Give --env once.");
    const options = { ...flags, environments: undefined, stdin: process.stdin, signal: signals.signal, onEvent };
    const ended: EnvironmentsResult = await inEnvironments<keyof EnvironmentCommands>(
      command,
      withChartFlags(config, flags),
      options,
    );
    result = ended as EnvironmentsResult<R>;
  } catch (error) {
    result = { ...resultOfError(error, signals.signal), environments: [] };
  } finally {
    signals.release();
    progress.stop();
  }

  process.exitCode = exitCodeFor(result, task, signals.caught());
  if (format === "json") stdout.write(jsonText(result, 2));
  if (format === "ndjson") stdout.write(jsonText({ type: "finished", result }));
  const { release } = flags as Several;
  const steps = stepsAfter(command, result, { release, hasPlan: "plan" in flags, isAll: "allEnvs" in flags });
  const typed = process.argv.slice(2);
  const nextSteps = commandLines(steps, { typed, place: undefined, env: process.env });
  const verified = !("wait" in flags && flags.wait === false);
  await printOverview(
    { subject, result, places, readOnly, verified, verbose, elapsed: performance.now() - startedAt, nextSteps },
    task,
    format,
    { stdout, stderr },
  );
}
