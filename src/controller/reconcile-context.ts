// The context of one reconcile, and the writes that a reconcile can make.
import { hasCode } from "../kube/api-error.ts";
import { beforeWrite, type Runtime } from "../kube/runtime.ts";
import type { WriteOptions } from "../kube/types.ts";
import { CONTROLLER_MANAGER, CONTROLLER_STATE, headNameOf, releaseMarkOf } from "../model/marks.ts";
import { idOf, type KubeObject } from "../model/object.ts";
import { TYPES } from "../model/resource-type.ts";
import { currentDigest, templateDigest } from "../model/template-digest.ts";
import { holderOf } from "../release/lease.ts";
import { sleep } from "../util/clock.ts";
import { numberAt, withValue } from "../util/data.ts";
import type { WaitOptions } from "../watch/watcher.ts";
import type { WorkloadRevision } from "../workloads/revisions.ts";
import { withTemplate } from "../workloads/template.ts";
import { becoming, editWorkload, type PatchBody, workloadAddressOf } from "../workloads/workload.ts";
import { REQUEST_PATH, specDigest } from "./decide.ts";
import { eventFor, isNormal, type Notice } from "./notices.ts";
import { type ControllerState, type PendingRollback, stateText, withRollbackCounted } from "./state.ts";
import type { Log, Metrics } from "./telemetry.ts";

/** What is kept between reconciles. `lapsed` is the resourceVersion of a release's Lease that was found expired. */
export type WorkloadMemory = { state: ControllerState; lapsed?: string };

export type ReconcileContext = Runtime & {
  /** The workload as read when the reconcile began. `signal` aborts when its `specDigest` changes. */
  live: KubeObject;
  memory: WorkloadMemory;
  waits: WaitOptions;
  log: Log;
  metrics: Metrics;
  /** Aborts when this process stops leading. */
  leaderSignal: AbortSignal;
};

/** Options for a write that must be sent even though `signal` has aborted, as it does after our own rollback. */
export function writeDespiteAbort({ assertLockHeld }: ReconcileContext): WriteOptions {
  return { manager: CONTROLLER_MANAGER, beforeSend: async () => assertLockHeld?.() };
}

const LOCK_POLL = 1000;

/** Waits until nobody holds the lock of the workload's release. Resolves to whether it had to wait. */
export async function waitForReleaseLock(context: ReconcileContext): Promise<boolean> {
  const { cluster, live, memory } = context;
  const [, namespace, release] = /^([a-z\d-]+)\/([a-z\d-]+)$/.exec(releaseMarkOf(live) ?? "") ?? [];
  if (!release) return false;
  let watched: { version?: string; since: number } | undefined;
  for (;;) {
    const lease = await cluster.get({ type: TYPES.Lease, namespace, name: headNameOf(release) }, context);
    const version = lease?.metadata.resourceVersion;
    if (!holderOf(lease) || version === memory.lapsed) return watched !== undefined;
    if (!watched) context.log("info", "left alone while its release is locked", { holder: holderOf(lease) });
    if (!watched || watched.version !== version) watched = { version, since: performance.now() };
    if (performance.now() - watched.since > (numberAt(lease, "spec", "leaseDurationSeconds") ?? 0) * 1000) {
      memory.lapsed = version;
    } else await sleep(context.clock, LOCK_POLL, context.signal);
  }
}

export async function saveState(context: ReconcileContext, state: ControllerState): Promise<void> {
  const { cluster, live, memory } = context;
  // The UID is a precondition: it cannot be changed, so a new object with the same name rejects the patch.
  const metadata = { uid: live.metadata.uid, annotations: { [CONTROLLER_STATE]: stateText(live, state) ?? null } };
  await cluster.patch(workloadAddressOf(idOf(live)), { type: "merge", body: { metadata } }, writeDespiteAbort(context));
  memory.state = state;
}

/** Writes an Event and logs it. A forbidden Event, as under a quota, must not hold up a rollback. */
export async function recordEvent(context: ReconcileContext, notice: Notice): Promise<void> {
  const { cluster, live, log, metrics } = context;
  const { reason, message } = notice;
  try {
    await cluster.create(TYPES.Event, eventFor(live, notice, new Date()), writeDespiteAbort(context));
  } catch (error) {
    if (hasCode(error, 409)) return;
    if (!hasCode(error, 403)) throw error;
    log("error", `cannot write an Event: ${error.message}`);
  }
  metrics.events.set(reason, (metrics.events.get(reason) ?? 0) + 1);
  log(isNormal(notice) ? "info" : "warn", message, { reason });
}

/** Edits the workload, unless it has changed since the reconcile read it. Resolves to the workload as it then is. */
export async function editIfUnchanged(
  context: ReconcileContext,
  change: (workload: KubeObject) => KubeObject,
): Promise<KubeObject> {
  const { cluster, live } = context;
  const patchFor = (fresh: KubeObject): PatchBody | undefined => {
    if (fresh.metadata.uid !== live.metadata.uid || specDigest(fresh) !== specDigest(live)) return undefined;
    return becoming(change(fresh));
  };
  return (await editWorkload(cluster, idOf(live), patchFor, { beforeSend: beforeWrite(context) })).object;
}

export function withoutRequest(workload: KubeObject): KubeObject {
  return withValue(workload, REQUEST_PATH, undefined);
}

/** Writes the target revision's template. The same write removes the request, so it is carried out once. */
export async function rollBackTo(
  context: ReconcileContext,
  target: WorkloadRevision,
  returning: Omit<PendingRollback, "to">,
): Promise<void> {
  const to = templateDigest(target.template);
  await saveState(context, { ...context.memory.state, returning: { to, ...returning } });
  const after = await editIfUnchanged(context, (workload) => withoutRequest(withTemplate(workload, target)));
  if (currentDigest(after) === to) await recordRollback(context, { to, ...returning });
}

/** Reports and counts a rollback whose template is written. The next leader repeats this, in case it was cut short. */
export async function recordRollback(context: ReconcileContext, returning: PendingRollback): Promise<void> {
  await recordEvent(context, returning.notice);
  if (returning.from !== undefined || returning.request !== undefined)
    await saveState(context, withRollbackCounted(context.memory.state, returning));
}
