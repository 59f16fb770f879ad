// The reconcile loop of one workload. It takes one action at a time, and keeps only the object in memory while idle.
import { systemClock } from "../kube/runtime.ts";
import type { Cluster } from "../kube/types.ts";
import type { Emit } from "../model/events.ts";
import { idOf, type KubeObject, nameOf } from "../model/object.ts";
import { createRedactor } from "../model/redact.ts";
import { sleep } from "../util/clock.ts";
import type { WaitOptions } from "../watch/watcher.ts";
import { workloadAddressOf } from "../workloads/workload.ts";
import { nextAction, specDigest } from "./decide.ts";
import { type ReconcileContext, saveState, waitForReleaseLock, type WorkloadMemory } from "./reconcile-context.ts";
import { answerRequest } from "./requests.ts";
import { judgeRollout, verifyRollback } from "./rollouts.ts";
import { controllerStateOf } from "./state.ts";
import { type Log, messageOf, type Metrics } from "./telemetry.ts";

/** One period as the leader. `assertLockHeld` throws once the Lease is lost. */
export type Leadership = {
  cluster: Cluster;
  signal: AbortSignal;
  assertLockHeld: () => Promise<void>;
  waits: WaitOptions;
  log: Log;
  metrics: Metrics;
};

/** The handle of a reconcile loop. `stop` resolves once the action under way has ended. */
export type Worker = { onChange: (workload: KubeObject) => void; stop: () => Promise<void> };

const FIRST_RETRY = 1000;
const SLOWEST_RETRY = 120_000;

/** Takes the workload's next action. Resolves to whether to reconcile again without waiting for a change. */
async function reconcile(context: ReconcileContext): Promise<boolean> {
  const action = nextAction(context.live, context.memory.state);
  if (action.do === "nothing") return false;
  if (await waitForReleaseLock(context)) return true;
  if (action.do === "judge") return judgeRollout(context);
  if (action.do === "save") await saveState(context, action.state);
  else if (action.do === "verify") await verifyRollback(context, action.returning);
  else await answerRequest(context);
  return true;
}

export function startWorker(leadership: Leadership, first: KubeObject): Worker {
  const { cluster, assertLockHeld, waits, metrics } = leadership;
  const { namespace, uid } = first.metadata;
  const address = workloadAddressOf(idOf(first));
  const object = nameOf(first);
  const log: Log = (level, message, details) => leadership.log(level, message, { namespace, object, ...details });
  const emit: Emit = (event) => {
    if (event.type === "note") log("info", event.message);
    if (event.type === "warning" && event.warning.code === "forbidden") log("error", event.warning.message);
  };
  // The state is read from the annotation only once, because `kubectl rollout undo` puts an old copy of it back.
  const memory: WorkloadMemory = { state: controllerStateOf(first) };
  let latest = first;
  let isStopped = false;
  let running: Promise<void> | undefined;
  let current: { digest: string; stop: AbortController } | undefined;

  /** Reads the workload again and reconciles it. The watch's copy may be behind our own writes. */
  async function reconcileOnce(stop: AbortController): Promise<boolean> {
    const { signal } = stop;
    if (nextAction(latest, memory.state).do === "nothing") return false;
    const live = await cluster.get(address, { signal });
    if (!live || live.metadata.uid !== uid) return false;
    current = { digest: specDigest(live), stop };
    const redactor = createRedactor();
    return reconcile({
      cluster,
      emit,
      signal,
      redactor,
      clock: systemClock,
      // Its account may not read logs.
      logLines: 0,
      // Nor may it read Secrets, so it cannot tell what to mask.
      hidesPodOutput: true,
      assertLockHeld,
      live,
      memory,
      waits,
      log,
      metrics,
      leaderSignal: leadership.signal,
    });
  }

  async function run(): Promise<void> {
    let pause = FIRST_RETRY;
    for (let again = true; again && !isStopped;) {
      const seen = latest;
      const stop = new AbortController();
      current = { digest: specDigest(seen), stop };
      try {
        again = (await reconcileOnce(stop)) || latest !== seen;
        pause = FIRST_RETRY;
      } catch (error) {
        if (leadership.signal.aborted) break;
        if (stop.signal.aborted) continue;
        metrics.errors++;
        log("error", messageOf(error));
        await sleep(systemClock, pause, stop.signal).catch(() => undefined);
        pause = Math.min(pause * 2, SLOWEST_RETRY);
      }
    }
    running = current = undefined;
  }

  return {
    onChange(workload) {
      latest = workload;
      if (current && current.digest !== specDigest(workload)) current.stop.abort();
      running ??= run();
    },
    async stop() {
      isStopped = true;
      current?.stop.abort();
      await running;
    },
  };
}
