// The leader's work: watch Deployments, StatefulSets and DaemonSets, and keep a worker for each annotated one.
import { anyOf } from "../kube/runtime.ts";
import type { KubeObject } from "../model/object.ts";
import type { ResourceType } from "../model/resource-type.ts";
import { WORKLOAD_TYPES } from "../workloads/workload.ts";
import { isAnnotated } from "./decide.ts";
import { startWorker, type Term, type Worker } from "./worker.ts";

async function followKind(term: Term, type: ResourceType, namespace: string | undefined): Promise<void> {
  const workers = new Map<string | undefined, Worker>();
  const stopping = new Set<Promise<void>>();

  function dismiss(uid: string | undefined): void {
    const stopped = workers.get(uid)?.stop();
    if (!stopped) return;
    workers.delete(uid);
    term.metrics.workloads--;
    stopping.add(stopped);
    void stopped.finally(() => stopping.delete(stopped));
  }

  function onChange(workload: KubeObject, deleted: boolean): void {
    const { uid } = workload.metadata;
    if (deleted || !isAnnotated(workload)) return dismiss(uid);
    if (!workers.has(uid)) {
      workers.set(uid, startWorker(term, workload));
      term.metrics.workloads++;
    }
    workers.get(uid)?.see(workload);
  }

  function onList(workloads: KubeObject[]): void {
    const present = new Set(workloads.map(({ metadata }) => metadata.uid));
    for (const uid of workers.keys()) if (!present.has(uid)) dismiss(uid);
    for (const workload of workloads) onChange(workload, false);
  }

  try {
    await term.cluster.follow({ type, namespace }, { onList, onChange }, term.signal);
  } finally {
    for (const uid of workers.keys()) dismiss(uid);
    await Promise.all(stopping);
  }
}

/** Runs the workers until the signal aborts, or rejects when a watch cannot go on. Either way, all work has ended. */
export async function lead(term: Term, namespace: string | undefined): Promise<void> {
  const broken = new AbortController();
  const shared = { ...term, signal: anyOf(term.signal, broken.signal) };
  await Promise.all(
    WORKLOAD_TYPES.map((type) => followKind(shared, type, namespace).catch((error: unknown) => broken.abort(error))),
  );
  broken.signal.throwIfAborted();
}
