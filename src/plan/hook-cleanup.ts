// Which hooks their delete policies remove, once a run has ended.

import { healthAlone } from "../health/assess.ts";
import type { Health } from "../health/types.ts";
import { hasDeletePolicy, isHook } from "../model/helm-hooks.ts";
import { isTask } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { keepMarkOn } from "./removals.ts";
import { isUnfinishedTask } from "./running-tasks.ts";
import type { Change } from "./types.ts";

/** What became of a hook. It has `passed` only once that is on record, or the next deploy would run it again. */
export type HookEnd = { passed: boolean; failed: boolean; runPassed: boolean };

/** Whether a hook's task may still be at work, as after `--no-wait`. `object` is the task as the run last wrote or read it. */
export function mayBeAtWork(object: KubeObject | undefined, health: Health | undefined): boolean {
  return isUnfinishedTask(object) && isHook({ object }) && health?.state !== "ready";
}

/** Whether the hook's policy asks for its deletion. What only serves hooks stays until the whole run has passed, for the next try. */
export function isSpent(hook: Change, { passed, failed, runPassed }: HookEnd): boolean {
  if (!isTask(hook.object)) return hook.transient === true && passed && runPassed;
  return (passed && hasDeletePolicy(hook, "hook-succeeded")) || (failed && hasDeletePolicy(hook, "hook-failed"));
}

/** Why a spent hook stays all the same, going by how it is now. A task that was not waited for to its end may yet run, or have failed. */
export function reasonToKeepHook(hook: Change, live: KubeObject): string | undefined {
  if (isUnfinishedTask(live)) return "it has not ended";
  const hasFailed = isTask(live) && healthAlone(live).state === "failed";
  return hasFailed && !hasDeletePolicy(hook, "hook-failed") ? "it has failed" : keepMarkOn(live);
}
