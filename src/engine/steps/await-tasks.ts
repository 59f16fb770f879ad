// The `await-tasks` step: waits until the tasks that a later step deletes are no longer running.

import { ifAllowed } from "../../kube/api-error.ts";
import { addressOf, anyOf, type Runtime } from "../../kube/runtime.ts";
import { isKind } from "../../model/kinds.ts";
import { idOf, type KubeObject, nameOf } from "../../model/object.ts";
import { about, type Problem } from "../../model/problem.ts";
import type { ResourceType } from "../../model/resource-type.ts";
import { isRunningTask } from "../../plan/running-tasks.ts";
import type { StepOf } from "../../plan/steps.ts";
import { poll } from "../../util/clock.ts";
import { PASSED, type Verdict } from "../../watch/verdict.ts";
import { listPods } from "../../workloads/workload.ts";
import { boundsOf, pickAll, type Run } from "../run.ts";

/** `manifest` is absent for a task that is pruned. */
type Task = { type: ResourceType; live: KubeObject; manifest?: KubeObject };

async function isRunning(runtime: Runtime, { type, live, manifest }: Task): Promise<boolean> {
  const { cluster } = runtime;
  const [current, pods] = await Promise.all([
    cluster.get(addressOf(type, idOf(live)), runtime),
    isKind(live, "Pod") ? undefined : ifAllowed(listPods(cluster, live, runtime)),
  ]);
  return current !== undefined && current.metadata.uid === live.metadata.uid && isRunningTask(current, pods, manifest);
}

function stopCommand({ kind, metadata: { name, namespace } }: KubeObject): string {
  return `kubectl delete ${kind.toLowerCase()} ${name} -n ${namespace}`;
}

function stillRunning({ live, manifest }: Task): Problem {
  return {
    code: "task-running",
    ...about(live),
    message: `it was still running when --timeout passed, so it was not ${manifest ? "replaced" : "pruned"}`,
    hint: `Run the command again once it has ended, or stop it: ${stopCommand(live)}`,
  };
}

export async function runAwaitTasks(run: Run, step: StepOf<"await-tasks">): Promise<Verdict> {
  const { runtime, changes, removals, journal } = run;
  const { deadline, cancel } = boundsOf(run, step);
  const tasks: Task[] = [
    ...pickAll(changes, step.keys).flatMap(({ type, live, object }) => (live ? { type, live, manifest: object } : [])),
    ...pickAll(removals, step.keys),
  ];
  const announced = new Set<Task>();
  let running: Task[] = [];
  const polling = { clock: runtime.clock, signal: anyOf(runtime.signal, cancel) };
  // Every task is looked at each time, since one may start while another is waited for.
  const haveEnded = await poll(polling, deadline - runtime.clock.now(), async () => {
    const answers = await Promise.all(tasks.map((task) => isRunning(runtime, task)));
    running = tasks.filter((_, index) => answers[index]);
    for (const task of running.filter((one) => !announced.has(one))) {
      announced.add(task);
      const message = `waiting for ${nameOf(task.live)}, which is still running. To stop it: ${stopCommand(task.live)}`;
      runtime.emit({ type: "note", message });
    }
    return running.length === 0;
  });
  if (haveEnded) return PASSED;

  const verdict: Verdict = { outcome: "timed-out", problems: running.map(stillRunning) };
  if (journal.attempted.size === 0) return { ...verdict, noRollbackReason: "this deploy changed nothing" };
  return running.some(({ manifest }) => manifest)
    ? verdict
    : { ...verdict, noRollbackReason: "only the prune was left" };
}
