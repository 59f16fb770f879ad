// Remembers when each container ended and started, by our own clock, since status keeps only the latest run.
import { containersIn, crashCountOf } from "../health/container.ts";
import type { ContainerHistory } from "../health/types.ts";
import type { Pod } from "../model/kinds.ts";

type Memory = { ends: { at: number; count: number }[]; run?: number; upSince: number; wasFailing: boolean };

export type PodHistory = {
  /** `initial` says that the pod was there before we began to watch. */
  observe: (pod: Pod, now: number, initial: boolean) => void;
  forget: (pod: Pod) => void;
  /** With no `writtenAt`, the write was an earlier command's, so all ends of a container that is still failing count. */
  of: (pod: Pod, container: string, writtenAt: number | undefined) => ContainerHistory;
};

const RECENT = 60_000;

export function createPodHistory(): PodHistory {
  const pods = new Map<string | undefined, Map<string, Memory>>();
  return {
    observe(pod, now, initial) {
      const memories = pods.get(pod.metadata.uid) ?? new Map<string, Memory>();
      pods.set(pod.metadata.uid, memories);
      for (const container of containersIn(pod)) {
        const { name, state, restartCount, ready } = container.status;
        const memory = memories.get(name) ?? { ends: [], upSince: Infinity, wasFailing: false };
        memories.set(name, memory);
        const count = crashCountOf(container);
        if (count > (memory.ends.at(-1)?.count ?? 0)) memory.ends.push({ at: initial ? 0 : now, count });
        if (state?.running && memory.run !== restartCount) {
          memory.run = restartCount;
          // The node's clock, which counts whole seconds, is the only witness to a start that we did not see.
          memory.upSince = initial ? Math.min(now, Date.parse(state.running.startedAt ?? "") + 1000 || now) : now;
        }
        if (initial) memory.wasFailing = !ready && (!state?.running || now - memory.upSince < RECENT);
      }
    },
    forget(pod) {
      pods.delete(pod.metadata.uid);
    },
    of(pod, container, writtenAt) {
      const memory = pods.get(pod.metadata.uid)?.get(container);
      if (!memory) return { crashesBefore: 0, upSince: Infinity };
      const isStillFailing =
        writtenAt === undefined &&
        memory.wasFailing &&
        !containersIn(pod).some(({ status }) => status.name === container && status.ready);
      const crashesBefore = isStillFailing ? 0 : (memory.ends.findLast(({ at }) => at <= (writtenAt ?? 0))?.count ?? 0);
      return { crashesBefore, upSince: memory.upSince };
    },
  };
}
