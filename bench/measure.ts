// Timing whole commands on an idle machine.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** `megabytes` is the peak resident size of the largest process, and NaN without GNU time. */
export type Cost = { seconds: number; megabytes: number };

const GNU_TIME = "/usr/bin/time";
const IDLE = 0.85;

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

function ticks(): { idle: number; all: number } {
  const times = cpus().map((cpu) => cpu.times);
  const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
  return { idle: sum(times.map(({ idle }) => idle)), all: sum(times.flatMap((each) => Object.values(each))) };
}

/** Resolves to whether the processors fell idle within the time. */
export async function awaitIdle(seconds: number): Promise<boolean> {
  const deadline = performance.now() + seconds * 1000;
  do {
    const before = ticks();
    await sleep(250);
    const after = ticks();
    if ((after.idle - before.idle) / (after.all - before.all) >= IDLE) return true;
  } while (performance.now() < deadline);
  return false;
}

/** Runs the commands in turn. Their output goes to a file in `scratch`, and is shown if one fails. */
export async function timed(commands: string[][], scratch: string, env: NodeJS.ProcessEnv): Promise<Cost> {
  const [output, memory] = [join(scratch, "output"), join(scratch, "memory")];
  const hasTime = process.platform === "linux" && existsSync(GNU_TIME);
  const cost = { seconds: 0, megabytes: hasTime ? 0 : NaN };
  for (const command of commands) {
    const [program = "", ...args] = hasTime ? [GNU_TIME, "-f", "%M", "-o", memory, ...command] : command;
    const log = openSync(output, "w");
    const begun = performance.now();
    const [code] = await once(spawn(program, args, { env, cwd: scratch, stdio: ["ignore", log, log] }), "exit");
    cost.seconds += (performance.now() - begun) / 1000;
    closeSync(log);
    if (code !== 0) throw new Error(`${command.join(" ")} failed:\n${readFileSync(output, "utf8").slice(-4000)}`);
    if (hasTime) cost.megabytes = Math.max(cost.megabytes, Number(readFileSync(memory, "utf8")) / 1024);
  }
  return cost;
}
