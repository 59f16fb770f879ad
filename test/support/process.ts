import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import type { Json } from "../../rig/api.ts";

export type RunOptions = { input?: string | Buffer; env?: NodeJS.ProcessEnv; cwd?: string };
/** `code` is null when a signal ended the process. */
export type Finished = { code: number | null; stdout: string; stderr: string };

export type Running = {
  stdout: () => string;
  stderr: () => string;
  /** The events printed so far by `-o ndjson`. */
  events: () => Json[];
  /** The first event of a type, or that passes a check. Rejects if the process ends without one. */
  event: (wanted: string | ((event: Json) => unknown)) => Promise<Json>;
  /** Resolves once stderr or stdout has the text. Rejects if the process ends without it. */
  printed: (text: string | RegExp) => Promise<void>;
  signal: (signal: NodeJS.Signals) => void;
  exited: Promise<Finished>;
};

export const STREAMS = ["stdout", "stderr"] as const;
type Stream = (typeof STREAMS)[number];

/** What a process has printed so far. `progress` emits "output" whenever that grows. */
type Output = Record<Stream, string> & { progress: EventEmitter; add: (stream: Stream, text: string) => void };

export function collectOutput(): Output {
  const output: Output = {
    stdout: "",
    stderr: "",
    progress: new EventEmitter(),
    add(stream, text) {
      output[stream] += text;
      output.progress.emit("output");
    },
  };
  return output;
}

export function launch(program: string, args: string[], { input, env, cwd }: RunOptions = {}): Running {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env } });
  const output = collectOutput();
  for (const name of STREAMS) child[name].setEncoding("utf8").on("data", (text: string) => output.add(name, text));
  // A program may refuse its arguments and end before it has read its input.
  child.stdin.on("error", () => {}).end(input);
  const ended = new Promise<number | null>((resolve, reject) => child.on("error", reject).on("close", resolve));
  return runningOf(output, ended, (signal) => void child.kill(signal));
}

/** A test's view of a process, given its output, its exit code to come, and a way to signal it. */
export function runningOf(output: Output, exitCode: Promise<number | null>, signal: Running["signal"]): Running {
  const exited = exitCode.then((code) => ({ code, stdout: output.stdout, stderr: output.stderr }));

  async function watchFor<T>(what: unknown, find: () => T): Promise<T> {
    for (let ended = false; ;) {
      const found = find();
      if (found) return found;
      if (ended) throw new Error(`The process ended before ${String(what)}:\n${output.stdout}\n${output.stderr}`);
      ended = await Promise.race([once(output.progress, "output").then(() => false), exited.then(() => true)]);
    }
  }

  const events = (): Json[] =>
    output.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  return {
    stdout: () => output.stdout,
    stderr: () => output.stderr,
    events,
    event: (wanted) =>
      watchFor(wanted, () => events().find(typeof wanted === "string" ? ({ type }) => type === wanted : wanted)),
    async printed(text) {
      const has = (all: string): boolean => (typeof text === "string" ? all.includes(text) : text.test(all));
      await watchFor(text, () => has(output.stderr) || has(output.stdout));
    },
    signal,
    exited,
  };
}

/** The stdout of a process that has to succeed. */
export async function succeeds({ exited }: Running): Promise<string> {
  const { code, stdout, stderr } = await exited;
  if (code !== 0) throw new Error(`Exit ${code}:\n${stderr}${stdout}`);
  return stdout;
}
