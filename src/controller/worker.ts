// The reconcile loop of one workload. It takes one action at a time, and keeps only the object in memory while idle.
import { sleep, type WaitOptions } from "../kube/runtime.ts";
import type { Cluster } from "../kube/types.ts";
import type { Emit } from "../model/events.ts";
import { idOf, type KubeObject, nameOf } from "../model/object.ts";
import { createRedactor } from "../model/redact.ts";
import { addressOf } from "../workloads/workload.ts";
import { focusOf, nextStep } from "./decide.ts";
import { type Duty, type Memory, save, whileLocked } from "./duty.ts";
import { answerRequest } from "./requests.ts";
import { judgeRollout, verifyReturn } from "./rollouts.ts";
import { stateOf } from "./state.ts";
import { type Log, messageOf, type Metrics } from "./telemetry.ts";

/** One period as the leader. `assertLockHeld` throws once the Lease is lost. */
export type Term = {
  cluster: Cluster;
  signal: AbortSignal;
  assertLockHeld: () => Promise<void>;
  limits: WaitOptions;
  log: Log;
  metrics: Metrics;
};

/** The handle of a reconcile loop. `stop` resolves once the action under way has ended. */
export type Worker = { see: (workload: KubeObject) => void; stop: () => Promise<void> };

const FIRST_RETRY = 1000;
const SLOWEST_RETRY = 120_000;

/** Takes the workload's next action. Resolves to whether to reconcile again without waiting for a change. */
async function takeStep(duty: Duty): Promise<boolean> {
  const step = nextStep(duty.live, duty.memory.state);
  if (step.do === "nothing") return false;
  if (await whileLocked(duty)) return true;
  if (step.do === "judge") return judgeRollout(duty);
  if (step.do === "save") await save(duty, step.state);
  else if (step.do === "verify") await verifyReturn(duty, step.returning);
  else await answerRequest(duty);
  return true;
}

export function startWorker(term: Term, first: KubeObject): Worker {
  const { cluster, assertLockHeld, limits, metrics } = term;
  const { namespace, uid } = first.metadata;
  const address = addressOf(idOf(first));
  const object = nameOf(first);
  const log: Log = (level, message, details) => term.log(level, message, { namespace, object, ...details });
  const emit: Emit = (event) => {
    if (event.type === "note") log("info", event.message);
    if (event.type === "warning" && event.warning.code === "forbidden") log("error", event.warning.message);
  };
  // The state is read from the annotation only once, because `kubectl rollout undo` puts an old copy of it back.
  const memory: Memory = { state: stateOf(first) };
  let latest = first;
  let isStopped = false;
  let running: Promise<void> | undefined;
  let current: { focus: string; stop: AbortController } | undefined;

  /** Reads the workload again and reconciles it. The watch's copy may be behind our own writes. */
  async function stepOnce(stop: AbortController): Promise<boolean> {
    const { signal } = stop;
    if (nextStep(latest, memory.state).do === "nothing") return false;
    const live = await cluster.get(address, { signal });
    if (!live || live.metadata.uid !== uid) return false;
    current = { focus: focusOf(live), stop };
    const redactor = createRedactor();
    return takeStep({
      cluster,
      emit,
      signal,
      redactor,
      assertLockHeld,
      live,
      memory,
      limits,
      log,
      metrics,
      term: term.signal,
    });
  }

  async function run(): Promise<void> {
    let pause = FIRST_RETRY;
    for (let again = true; again && !isStopped;) {
      const seen = latest;
      const stop = new AbortController();
      current = { focus: focusOf(seen), stop };
      try {
        again = (await stepOnce(stop)) || latest !== seen;
        pause = FIRST_RETRY;
      } catch (error) {
        if (term.signal.aborted) break;
        if (stop.signal.aborted) continue;
        metrics.errors++;
        log("error", messageOf(error));
        await sleep(pause, stop.signal).catch(() => undefined);
        pause = Math.min(pause * 2, SLOWEST_RETRY);
      }
    }
    running = current = undefined;
  }

  return {
    see(workload) {
      latest = workload;
      if (current && current.focus !== focusOf(workload)) current.stop.abort();
      running ??= run();
    },
    async stop() {
      isStopped = true;
      current?.stop.abort();
      await running;
    },
  };
}
