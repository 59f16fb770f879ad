// Passes on the logs of a task's containers as they run.
import { containersIn } from "../health/container.ts";
import { type Runtime, sleep } from "../kube/runtime.ts";
import type { Pod } from "../model/kinds.ts";
import type { ObjectId } from "../model/object.ts";
import { learnSecretsOf } from "./evidence.ts";

export type TaskLogs = {
  /** Starts following each run that is not followed yet. */
  follow: (object: ObjectId, pods: readonly Pod[]) => void;
  /** Resolves when the logs of the runs that have ended are whole. */
  drain: () => Promise<void>;
};

export const MOST_STREAMS = 20;
const DRAIN_LIMIT = 10_000;

export function createTaskLogs(runtime: Runtime): TaskLogs {
  const { cluster, emit, signal } = runtime;
  const followed = new Set<string>();
  const open = new Map<string, { done: Promise<void>; ended: boolean }>();

  async function stream(object: ObjectId, pod: Pod, container: string): Promise<void> {
    const { namespace = "", name } = pod.metadata;
    if (!(await learnSecretsOf(runtime, pod))) return;
    await cluster.followLog({ namespace, pod: name, container, signal }, (line) =>
      emit({ type: "log", object, pod: name, container, line }),
    );
  }

  return {
    follow(object, pods) {
      for (const pod of pods) {
        for (const { status } of containersIn(pod)) {
          const run = `${pod.metadata.uid}/${status.name}/${status.restartCount}`;
          const ended = status.state?.terminated !== undefined;
          const existing = open.get(run);
          if (existing) existing.ended = ended;
          if (followed.has(run) || open.size >= MOST_STREAMS || !(ended || status.state?.running)) continue;
          followed.add(run);
          // The verdict does not depend on a log, so one that cannot be read is only missing.
          const done = stream(object, pod, status.name)
            .catch(() => undefined)
            .finally(() => open.delete(run));
          open.set(run, { done, ended });
        }
      }
    },
    async drain() {
      const ending = [...open.values()].filter(({ ended }) => ended).map(({ done }) => done);
      if (ending.length > 0)
        await Promise.race([Promise.all(ending), sleep(DRAIN_LIMIT, signal).catch(() => undefined)]);
    },
  };
}
