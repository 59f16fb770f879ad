// The leader's work: watch Deployments, StatefulSets and DaemonSets, and keep a worker for each annotated one.
import { anyOf } from "../kube/runtime.ts";
import type { KubeObject } from "../model/object.ts";
import type { ResourceType } from "../model/resource-type.ts";
import { WORKLOAD_TYPES } from "../workloads/workload.ts";
import { isAnnotated } from "./decide.ts";
import { startWorker, type Leadership, type Worker } from "./worker.ts";

async function followKind(leadership: Leadership, type: ResourceType, namespace: string | undefined): Promise<void> {
  const workers = new Map<string | undefined, Worker>();
  const stopping = new Set<Promise<void>>();

  function stopWorker(uid: string | undefined): void {
    const stopped = workers.get(uid)?.stop();
    if (!stopped) return;
    workers.delete(uid);
    leadership.metrics.workloads--;
    stopping.add(stopped);
    void stopped.finally(() => stopping.delete(stopped));
  }

  function onChange(workload: KubeObject, deleted: boolean): void {
    const { uid } = workload.metadata;
    if (deleted || !isAnnotated(workload)) return stopWorker(uid);
    if (!workers.has(uid)) {
      workers.set(uid, startWorker(leadership, workload));
      leadership.metrics.workloads++;
    }
    workers.get(uid)?.onChange(workload);
  }

  function onList(workloads: KubeObject[]): void {
    const present = new Set(workloads.map(({ metadata }) => metadata.uid));
    for (const uid of workers.keys()) if (!present.has(uid)) stopWorker(uid);
    for (const workload of workloads) onChange(workload, false);
  }

  try {
    await leadership.cluster.follow({ type, namespace }, { onList, onChange }, leadership.signal);
  } finally {
    for (const uid of workers.keys()) stopWorker(uid);
    await Promise.all(stopping);
  }
}

/** Runs the workers until the signal aborts, or rejects when a watch cannot go on. Either way, all work has ended. */
export async function lead(leadership: Leadership, namespace: string | undefined): Promise<void> {
  const broken = new AbortController();
  const shared = { ...leadership, signal: anyOf(leadership.signal, broken.signal) };
  await Promise.all(
    WORKLOAD_TYPES.map((type) => followKind(shared, type, namespace).catch((error: unknown) => broken.abort(error))),
  );
  broken.signal.throwIfAborted();
}
