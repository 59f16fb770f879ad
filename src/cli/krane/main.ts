// Runs one krane command line, from its words to its exit code.
import type { KraneDeployOptions } from "../../compat/krane/deploy.ts";
import type { KraneOptions } from "../../compat/krane/options.ts";
import { ProblemError } from "../../model/problem.ts";
import type { Result } from "../../model/result.ts";
import { isCalledKrane, programName } from "../argv.ts";
import { SIGNAL_EXIT } from "../exit-codes.ts";
import { stderr, stdout } from "../print/output.ts";
import { resultOfError } from "../run-task.ts";
import { catchSignals } from "../signals.ts";
import { withoutNeedlessContext } from "./connection.ts";
import { kubeconfigIn, levelIn, logLinesIn } from "./environment.ts";
import { commandNamed, parse, type Parsed } from "./grammar.ts";
import { helpLines } from "./help.ts";
import { createLog } from "./log.ts";
import { measure } from "./metrics.ts";
import { type KraneEvent, startKraneProgress } from "./progress.ts";
import { deployOptionsOf, renderOptionsOf, restartOptionsOf, runOptionsOf } from "./request.ts";
import { openSink } from "./statsd.ts";
import { EXIT_CODES, statusOf, kraneSummaryLines } from "./summary.ts";

/** The release of krane whose behaviour this follows. Scripts compare it. */
const KRANE_VERSION = "3.9.1";

type KraneCallbacks = Required<Pick<KraneOptions, "signal" | "onEvent" | "onMilestone">>;
type Operation = (hooks: KraneCallbacks) => Promise<Result>;

function onCluster<Options extends KraneOptions>(
  options: Options,
  load: () => Promise<(all: Options) => Promise<Result>>,
): Operation {
  return async (hooks) => {
    process.env.KUBECONFIG = kubeconfigIn(process.env);
    return (await load())({ ...(await withoutNeedlessContext(options)), ...hooks, logLines: logLinesIn(process.env) });
  };
}

/** Chooses the operation and checks its options. Throws a Refusal for bad usage, before anything is logged. */
function operationFor(parsed: Parsed): Operation {
  const { stdin } = process;
  if (parsed.command === "restart")
    return onCluster(
      restartOptionsOf(parsed),
      async () => (await import("../../compat/krane/restart.ts")).kraneRestart,
    );
  if (parsed.command === "run")
    return onCluster(runOptionsOf(parsed), async () => (await import("../../compat/krane/run.ts")).kraneRun);
  if (parsed.command !== "render") {
    const options: KraneDeployOptions = { ...deployOptionsOf(parsed), stdin };
    return onCluster(options, async () => (await import("../../compat/krane/deploy.ts")).kraneDeploy);
  }
  const options = renderOptionsOf(parsed);
  return async ({ signal, onEvent }) => {
    const { kraneRender } = await import("../../compat/krane/render.ts");
    const result = await kraneRender({ ...options, stdin, signal });
    stdout.write(result.text);
    for (const warning of result.warnings) onEvent({ type: "warning", warning });
    return result;
  };
}

async function perform({ command, positionals, booleans }: Parsed, operation: Operation): Promise<number> {
  const { env } = process;
  const log = createLog(stderr, levelIn(env), booleans["verbose-log-prefix"] ? positionals.toReversed() : []);
  const [context = "", namespace] = positionals.toReversed();
  const sink = command === "render" ? undefined : openSink(env, log);
  const record = sink && measure(command, { ...(namespace && { namespace }), context }, sink.send);
  const progress = startKraneProgress(log, command);
  const onEvent = (event: KraneEvent): void => {
    if (event.type === "finished") return;
    progress.show(event);
    record?.(event);
  };
  if (booleans.stdin) log("warn", "--stdin is deprecated. Write -f - instead.");

  const signals = catchSignals(() => log("warn", "Stopping. Nothing is paused or rolled back."));
  const result = await operation({ signal: signals.signal, onEvent, onMilestone: onEvent }).catch((error: unknown) =>
    resultOfError(error, signals.signal),
  );
  signals.release();
  progress.stop();
  record?.({ type: "finished", result });
  await sink?.close();

  const status = statusOf(result);
  const showing = { events: env.DISABLE_FETCHING_EVENT_INFO === undefined, streamed: progress.streamed };
  log(status === "success" ? "info" : "fatal", ...kraneSummaryLines(command, result, showing));
  const signal = signals.caught();
  return signal && status !== "success" ? SIGNAL_EXIT[signal] : EXIT_CODES[status];
}

/** Runs a krane command line, and leaves its exit code in `process.exitCode`. */
export async function runKrane(words: readonly string[]): Promise<void> {
  const program = isCalledKrane() ? "krane" : `${programName()} krane`;
  try {
    const parsed = parse(words);
    const [topic] = parsed.positionals;
    if (parsed.command === "version") stdout.print([`krane ${KRANE_VERSION}`]);
    else if (parsed.command === "help") stdout.print(helpLines(program, topic ? commandNamed(topic) : undefined));
    else process.exitCode = await perform(parsed, operationFor(parsed));
  } catch (error) {
    if (!(error instanceof ProblemError)) throw error;
    const hints = error.problems.flatMap(({ hint }) => hint ?? []);
    createLog(stderr, "fatal")("fatal", error.message, ...hints, `For the usage, see: ${program} help [COMMAND]`);
    process.exitCode = EXIT_CODES.failure;
  }
}
