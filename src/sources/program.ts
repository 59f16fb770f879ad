import { execFile } from "node:child_process";
import { LIMITS, pastLimit } from "./limits.ts";

export type Finished = { succeeded: boolean; stdout: Buffer; stderr: string };

type ProgramOptions = { name: string; input?: string; signal?: AbortSignal | undefined; env?: NodeJS.ProcessEnv };

/** Runs a program from PATH, with no shell. Undefined when there is none. `name` is what its output is called. */
export function execProgram(
  [program, ...args]: readonly [string, ...string[]],
  { name, input = "", signal, env }: ProgramOptions,
): Promise<Finished | undefined> {
  return new Promise((resolve, reject) => {
    const options = { encoding: "buffer", maxBuffer: LIMITS.fileBytes, signal, env, windowsHide: true } as const;
    const child = execFile(program, args, options, (error, stdout, stderr) => {
      if (signal?.aborted) reject(signal.reason);
      else if (error?.code === "ENOENT" || error?.code === "EACCES") resolve(undefined);
      else if (error?.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") reject(pastLimit("fileBytes", name));
      else resolve({ succeeded: !error, stdout, stderr: stderr.toString() });
    });
    // A broken pipe is ignored. A program that ends before it has read its input is judged by its exit code.
    child.stdin?.on("error", () => {}).end(input);
  });
}
