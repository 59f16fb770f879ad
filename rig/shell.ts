import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

/** Runs a program and returns what it printed. */
export async function capture(
  program: string,
  args: string[],
  options: { cwd?: string; env?: NodeJS.ProcessEnv } = {},
): Promise<string> {
  return (await promisify(execFile)(program, args, options)).stdout;
}

/** Runs a slow program with its output on stderr, which keeps stdout free for `eval`. */
export async function show(program: string, args: string[], env = process.env): Promise<void> {
  const [code] = await once(spawn(program, args, { env, stdio: ["ignore", 2, 2] }), "exit");
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} failed`);
}

export function onPath(program: string, path = process.env.PATH ?? ""): boolean {
  return path.split(delimiter).some((folder) => existsSync(join(folder, program)));
}

/** A proxy cannot reach a cluster on loopback, so nothing that talks to one may inherit it. */
export function withoutProxies(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !/^(https?|all|no)_proxy$/i.test(name)));
}

/** Polls until `check` gives something truthy, and returns that. An error counts as "not yet". */
export async function until<T>(
  check: () => T | Promise<T>,
  { what = check.toString(), seconds = 120, signal }: { what?: string; seconds?: number; signal?: AbortSignal } = {},
): Promise<Exclude<NonNullable<T>, false>> {
  const deadline = performance.now() + seconds * 1000;
  for (let pause = 50; ; pause = Math.min(pause * 2, 200)) {
    let cause: unknown;
    try {
      const value = await check();
      if (value) return value as Exclude<NonNullable<T>, false>;
    } catch (error) {
      cause = error;
    }
    if (performance.now() > deadline) throw new Error(`Gave up after ${seconds}s waiting for ${what}`, { cause });
    await sleep(pause, undefined, { signal });
  }
}
