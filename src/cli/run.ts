// This file loads at start-up, so the runner is imported lazily.

import type { Result } from "../model/result.ts";
import type { Several } from "./config.ts";
import type { OutputFlags } from "./flags.ts";
import type { Task } from "./task.ts";

/**
 * Runs an operation with progress and signal handling, prints its result and sets the exit code.
 * It resolves to undefined when the operation threw, or ran in several environments.
 */
export async function runOperation<Flags extends OutputFlags, R extends Result>(
  task: Task<Flags, R>,
): Promise<R | undefined> {
  const { environments } = task.flags as Several;
  if (environments) {
    await (await import("./environments/run.ts")).runInEnvironments(task, environments);
    return undefined;
  }
  const { runTask } = await import("./run-task.ts");
  return runTask(task);
}
