// A Lease that its holder renews. Others judge it lapsed by seeing no renewal for a while, never by comparing clocks.
import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { withTimeLimit } from "../kube/abort.ts";
import { hasCode } from "../kube/api-error.ts";
import { systemClock } from "../kube/runtime.ts";
import type { Cluster } from "../kube/types.ts";
import { MANAGER } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { Unreachable } from "../model/problem.ts";
import { TYPES } from "../model/resource-type.ts";
import { numberAt, textAt } from "../util/data.ts";
import { formatDuration } from "../util/duration.ts";

export type Lock = {
  /** Rejects once the lock is lost. It first renews a lock that was last confirmed more than `maxAge` ms ago. */
  assertHeld: (maxAge?: number) => Promise<void>;
  /** Aborts, with an `Unreachable`, when the lock is found to be lost. */
  lost: AbortSignal;
  /** Never rejects: a lock that cannot be released lapses. */
  release: () => Promise<void>;
};

export type LockRequest = {
  namespace: string;
  name: string;
  /** What the holder is doing, for those who wait. */
  purpose: string;
  /** How long to wait for another holder, in milliseconds. */
  patience: number;
  onWait: (holder: string) => void;
  signal: AbortSignal;
};

export const LAPSE_SECONDS = 15;
const RENEW_EVERY = 3000;
/** Well inside the lapse, so that a write which is permitted lands before anyone can take over. */
const TRUSTED_FOR = 8000;
const POLL_EVERY = 500;
const RELEASE_LIMIT = 5000;

export const holderOf = (lease: KubeObject | undefined): string | undefined =>
  textAt(lease, "spec", "holderIdentity") || undefined;

export async function acquireLock(cluster: Cluster, request: LockRequest): Promise<Lock> {
  const { namespace, name, signal } = request;
  const address = { type: TYPES.Lease, namespace, name };
  const identity = `${request.purpose} on ${hostname()}, process ${process.pid} (${randomBytes(3).toString("hex")})`;
  const options = { manager: MANAGER, urgent: true };
  const microTime = (): string => new Date().toISOString().replace("Z", "000Z");
  const acquireTime = microTime();
  let lease: KubeObject | undefined;
  let confirmedAt = 0;

  /** Writes ourselves in over the lease as last seen. Where that has changed, it is read again instead. */
  async function claim(callSignal?: AbortSignal): Promise<boolean> {
    const sentAt = performance.now();
    const spec = { holderIdentity: identity, leaseDurationSeconds: LAPSE_SECONDS, acquireTime, renewTime: microTime() };
    const body = {
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: { name, namespace, resourceVersion: lease?.metadata.resourceVersion, uid: lease?.metadata.uid },
      spec,
    };
    try {
      lease = await (lease ? cluster.update : cluster.create)(TYPES.Lease, body, { ...options, signal: callSignal });
      confirmedAt = sentAt;
      return true;
    } catch (error) {
      if (!hasCode(error, 409) && !(lease && hasCode(error, 404, 422))) throw error;
      lease = await cluster.get(address, { signal: callSignal });
      return false;
    }
  }

  const begun = performance.now();
  let watched = { version: "", since: begun };
  let announced: string | undefined;
  for (;;) {
    signal.throwIfAborted();
    const holder = holderOf(lease);
    const version = lease?.metadata.resourceVersion ?? "";
    if (version !== watched.version) watched = { version, since: performance.now() };
    const hasLapsed =
      performance.now() - watched.since > (numberAt(lease, "spec", "leaseDurationSeconds") ?? LAPSE_SECONDS) * 1000;
    if (!holder || holder === identity || hasLapsed) {
      if (await claim()) break;
      continue;
    }
    if (holder !== announced) request.onWait((announced = holder));
    if (performance.now() - begun > request.patience) {
      const message = `${holder} has held the lock for all of ${formatDuration(request.patience)}`;
      throw new Unreachable({
        code: "lock-held",
        message,
        hint: "Try again when it has finished. The lock lapses 15 seconds after its holder dies.",
      });
    }
    await sleep(POLL_EVERY, undefined, { signal });
    lease = await cluster.get(address, { signal });
  }

  const loss = new AbortController();
  const releasing = new AbortController();
  let renewal: Promise<void> | undefined;
  async function renew(): Promise<void> {
    while (!(await claim(releasing.signal))) {
      if (holderOf(lease) === identity) continue;
      // A lease that is gone was taken and released, or broken by hand. Either way another may have written.
      const message = lease
        ? `the lock was taken by ${holderOf(lease) ?? "another command"}`
        : "the lock was taken or deleted by someone else";
      loss.abort(
        new Unreachable({
          code: "lock-lost",
          message,
          hint: "Nothing more was written. See what is live with tiderun status.",
        }),
      );
      return;
    }
  }
  async function assertHeld(maxAge = TRUSTED_FOR): Promise<void> {
    const oldest = performance.now() - maxAge;
    // A renewal that was held up for long proves nothing about now, so it is followed by another.
    while (!loss.signal.aborted && (confirmedAt < oldest || performance.now() - confirmedAt > TRUSTED_FOR)) {
      await (renewal ??= renew().finally(() => (renewal = undefined)));
    }
    loss.signal.throwIfAborted();
  }
  // A failed renewal is tried again by the next one, and by the next write.
  const timer = setInterval(() => void assertHeld(0).catch(() => undefined), RENEW_EVERY);

  async function release(limit: AbortSignal): Promise<void> {
    clearInterval(timer);
    limit.addEventListener("abort", () => releasing.abort());
    await renewal;
    while (!loss.signal.aborted && lease && holderOf(lease) === identity) {
      const { uid, resourceVersion } = lease.metadata;
      const isGone = await cluster
        .remove(address, { ...options, uid, resourceVersion, signal: limit })
        .catch((error: unknown) => {
          if (hasCode(error, 409)) return false;
          throw error;
        });
      lease = isGone ? undefined : await cluster.get(address, { signal: limit });
    }
  }
  return {
    assertHeld,
    lost: loss.signal,
    release: () => withTimeLimit({ clock: systemClock }, RELEASE_LIMIT, release).catch(() => undefined),
  };
}
