import { setTimeout as sleep } from "node:timers/promises";
import { type Json, tolerate } from "../../rig/api.ts";
import { until } from "../../rig/shell.ts";
import { GATE } from "../../rig/simulated-node.ts";
import type { Objects } from "./objects.ts";

/**
 * Holds the pods of manifests built with `gated: true`. A pod reads its own annotation through the downward API,
 * so the gate needs no network and works on any cluster.
 */
export type Gate = {
  /** Waits until at least `count` pods are running and held, and returns their names, oldest first. */
  held: (count?: number, labelSelector?: string) => Promise<string[]>;
  /** Lets these pods become ready, or their tasks succeed. */
  open: (...pods: string[]) => Promise<void>;
  /** Makes these pods' tasks exit with 1. A server that was ready turns unready. */
  fail: (...pods: string[]) => Promise<void>;
  /** Opens every held pod, now and as they appear, until the test ends or the returned function is called. */
  openAll: (labelSelector?: string) => () => Promise<void>;
};

export function gateFor({ list, patch }: Objects, signal: AbortSignal): Gate {
  async function closed(labelSelector?: string): Promise<Json[]> {
    return (await list("Pod", labelSelector ? `${GATE},${labelSelector}` : GATE))
      .filter(({ metadata }) => !metadata.annotations?.[GATE] && !metadata.deletionTimestamp)
      .toSorted((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp));
  }

  async function mark(state: string, pods: string[]): Promise<void> {
    await Promise.all(pods.map((pod) => patch(`Pod/${pod}`, { metadata: { annotations: { [GATE]: state } } })));
  }

  return {
    held(count = 1, labelSelector) {
      const enough = async (): Promise<string[] | false> => {
        const pods = (await closed(labelSelector)).filter(({ status }) => status.phase === "Running");
        return pods.length >= count && pods.map(({ metadata }) => metadata.name);
      };
      return until(enough, { what: `${count} pods at the gate`, signal });
    },
    open: (...pods) => mark("open", pods),
    fail: (...pods) => mark("fail", pods),
    openAll(labelSelector) {
      const stop = new AbortController();
      const opening = (async () => {
        while (!stop.signal.aborted && !signal.aborted) {
          // The kubelet can miss a change made while it mounts the volume, and then looks again only after a minute.
          const started = (await closed(labelSelector)).filter(({ status }) => status.phase === "Running");
          await mark(
            "open",
            started.map(({ metadata }) => metadata.name),
          ).catch(tolerate(404));
          await sleep(200);
        }
      })().catch((error: unknown) => {
        if (!signal.aborted) throw error;
      });
      return () => {
        stop.abort();
        return opening;
      };
    },
  };
}
