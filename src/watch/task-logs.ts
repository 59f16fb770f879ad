// Passes on the logs of a task's containers as they run.
import { containersIn } from "../health/container.ts";
import type { ReadOnlyRuntime } from "../kube/runtime.ts";
import type { Pod } from "../model/kinds.ts";
import type { ObjectId } from "../model/object.ts";
import { bestEffort, gather } from "./evidence.ts";
import { learnSecretsOf } from "./pod-secrets.ts";

export type TaskLogs = {
  /** Starts following each run that is not followed yet. */
  follow: (object: ObjectId, pods: readonly Pod[]) => void;
  /** Resolves when the logs of the runs that have ended are whole. */
  drain: () => Promise<void>;
  /** Whether every line of a container's latest run was passed on. It resolves when that log has ended. */
  isWhole: (pod: Pod, container: string) => Promise<boolean>;
};

export const MOST_STREAMS = 20;

function runOf(pod: Pod, { name, restartCount }: { name: string; restartCount: number }): string {
  return `${pod.metadata.uid}/${name}/${restartCount}`;
}

export function createTaskLogs(runtime: ReadOnlyRuntime): TaskLogs {
  const { cluster, emit, signal } = runtime;
  const followed = new Map<string, Promise<boolean>>();
  const open = new Map<string, { done: Promise<boolean>; ended: boolean; drained?: Promise<unknown> }>();

  async function stream(object: ObjectId, pod: Pod, container: string): Promise<boolean> {
    const { namespace = "", name } = pod.metadata;
    const [unread] = await learnSecretsOf(runtime, pod);
    if (unread) {
      const message = `the log of ${name} is not shown, because ${unread} could not be read to mask its values`;
      if (!signal.aborted) emit({ type: "note", message });
      return false;
    }
    await cluster.followLog({ namespace, pod: name, container, signal }, (line) =>
      emit({ type: "log", object, pod: name, container, line }),
    );
    return true;
  }

  return {
    follow(object, pods) {
      for (const pod of pods) {
        for (const { status } of containersIn(pod)) {
          const run = runOf(pod, status);
          const ended = status.state?.terminated !== undefined;
          const existing = open.get(run);
          if (existing) existing.ended = ended;
          if (followed.has(run) || open.size >= MOST_STREAMS || !(ended || status.state?.running)) continue;
          // The verdict does not depend on a log, so one that cannot be read is only missing.
          const done = stream(object, pod, status.name)
            .catch(() => false)
            .finally(() => open.delete(run));
          followed.set(run, done);
          open.set(run, { done, ended });
        }
      }
    },
    async isWhole(pod, container) {
      const found = containersIn(pod).find(({ status }) => status.name === container);
      return (await (found && followed.get(runOf(pod, found.status)))) ?? false;
    },
    async drain() {
      const ending = [...open.values()].filter(({ ended }) => ended);
      // Each log gets one time limit, however many verdicts wait for it.
      for (const log of ending) log.drained ??= gather(runtime, (limited) => bestEffort(limited, log.done));
      await Promise.all(ending.flatMap(({ drained }) => drained ?? []));
    },
  };
}
