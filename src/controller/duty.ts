// What one step on one workload can read and write.
import { hasCode } from "../kube/api-error.ts";
import { beforeWrite, type Runtime, sleep, type WaitOptions } from "../kube/runtime.ts";
import type { WriteOptions } from "../kube/types.ts";
import { CONTROLLER_MANAGER, CONTROLLER_STATE, headNameOf, RELEASE_MARK } from "../model/marks.ts";
import { idOf, type KubeObject } from "../model/object.ts";
import { TYPES } from "../model/resource-type.ts";
import { currentDigest, templateDigest } from "../model/template-digest.ts";
import { holderOf } from "../release/lock.ts";
import { numberAt, withValue } from "../util/data.ts";
import type { WorkloadRevision } from "../workloads/revisions.ts";
import { withTemplate } from "../workloads/template.ts";
import { addressOf, becoming, editWorkload, type PatchBody } from "../workloads/workload.ts";
import { focusOf, REQUEST_PATH } from "./decide.ts";
import { eventFor, isGoodNews, type Notice } from "./notices.ts";
import { type Returning, type State, stateText, withReturnCounted } from "./state.ts";
import type { Log, Metrics } from "./telemetry.ts";

/** What outlasts a step. `lapsed` is the version of a release's lock that was found to have no living holder. */
export type Memory = { state: State; lapsed?: string };

export type Duty = Runtime & {
  /** As read when the step began. `signal` aborts when it changes in a way that matters. */
  live: KubeObject;
  memory: Memory;
  limits: WaitOptions;
  log: Log;
  metrics: Metrics;
  /** Aborts when this process stops leading. */
  term: AbortSignal;
};

/** For a write that is due even when the workload has changed, as it has after our own rollback. */
export function regardless({ assertLockHeld }: Duty): WriteOptions {
  return { manager: CONTROLLER_MANAGER, beforeSend: async () => assertLockHeld?.() };
}

const LOCK_POLL = 1000;

/** Resolves once nobody holds the lock of the workload's release, to whether it had to wait. */
export async function whileLocked(duty: Duty): Promise<boolean> {
  const { cluster, live, memory } = duty;
  const [, namespace, release] =
    /^([a-z\d-]+)\/([a-z\d-]+)$/.exec(live.metadata.annotations?.[RELEASE_MARK] ?? "") ?? [];
  if (!release) return false;
  let watched: { version?: string; since: number } | undefined;
  for (;;) {
    const lease = await cluster.get({ type: TYPES.Lease, namespace, name: headNameOf(release) }, duty);
    const version = lease?.metadata.resourceVersion;
    if (!holderOf(lease) || version === memory.lapsed) return watched !== undefined;
    if (!watched) duty.log("info", "left alone while its release is locked", { holder: holderOf(lease) });
    if (!watched || watched.version !== version) watched = { version, since: performance.now() };
    if (performance.now() - watched.since > (numberAt(lease, "spec", "leaseDurationSeconds") ?? 0) * 1000) {
      memory.lapsed = version;
    } else await sleep(LOCK_POLL, duty.signal);
  }
}

export async function save(duty: Duty, state: State): Promise<void> {
  const { cluster, live, memory } = duty;
  // The UID cannot be changed, so a successor with the same name rejects the patch.
  const metadata = { uid: live.metadata.uid, annotations: { [CONTROLLER_STATE]: stateText(live, state) ?? null } };
  await cluster.patch(addressOf(idOf(live)), { type: "merge", body: { metadata } }, regardless(duty));
  memory.state = state;
}

/** An Event that cannot be written, as in a namespace with a quota on them, must not hold up a rollback. */
export async function announce(duty: Duty, notice: Notice): Promise<void> {
  const { cluster, live, log, metrics } = duty;
  const { reason, message } = notice;
  try {
    await cluster.create(TYPES.Event, eventFor(live, notice, new Date()), regardless(duty));
  } catch (error) {
    if (hasCode(error, 409)) return;
    if (!hasCode(error, 403)) throw error;
    log("error", `cannot write an Event: ${error.message}`);
  }
  metrics.events.set(reason, (metrics.events.get(reason) ?? 0) + 1);
  log(isGoodNews(notice) ? "info" : "warn", message, { reason });
}

/** Changes the workload only if it is still the one that the step judged. Resolves to the workload as it then is. */
export async function rewrite(duty: Duty, change: (workload: KubeObject) => KubeObject): Promise<KubeObject> {
  const { cluster, live } = duty;
  const patchFor = (fresh: KubeObject): PatchBody | undefined => {
    if (fresh.metadata.uid !== live.metadata.uid || focusOf(fresh) !== focusOf(live)) return undefined;
    return becoming(change(fresh));
  };
  return (await editWorkload(cluster, idOf(live), patchFor, { beforeSend: beforeWrite(duty) })).object;
}

export function withoutRequest(workload: KubeObject): KubeObject {
  return withValue(workload, REQUEST_PATH, undefined);
}

/** The request goes in the same write as the template, so it is carried out once. */
export async function goBack(duty: Duty, target: WorkloadRevision, returning: Omit<Returning, "to">): Promise<void> {
  const to = templateDigest(target.template);
  await save(duty, { ...duty.memory.state, returning: { to, ...returning } });
  const after = await rewrite(duty, (workload) => withoutRequest(withTemplate(workload, target)));
  if (currentDigest(after) === to) await noteReturn(duty, { to, ...returning });
}

/** What follows the write of the template. A successor repeats it, in case it was cut short. */
export async function noteReturn(duty: Duty, returning: Returning): Promise<void> {
  await announce(duty, returning.notice);
  if (returning.from !== undefined || returning.request !== undefined)
    await save(duty, withReturnCounted(duty.memory.state, returning));
}
