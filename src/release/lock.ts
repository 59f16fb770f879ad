// A Lease that its holder renews. Others judge it lapsed by seeing no renewal for a while, never by comparing clocks.
import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { withTimeLimit } from "../kube/abort.ts";
import { anyOf, systemClock } from "../kube/runtime.ts";
import type { Cluster } from "../kube/types.ts";
import type { KubeObject } from "../model/object.ts";
import { type Problem, Unreachable } from "../model/problem.ts";
import type { Clock } from "../util/clock.ts";
import { awaitHandover, handOver } from "./handover.ts";
import { leaseClient } from "./lease-client.ts";
import { type HolderNote, holderNoteOf, holderOf, type LockTakeover, takeoverOf } from "./lease.ts";
import { claimInTurn, type Waiting } from "./lock-wait.ts";
import { guardWrites } from "./writes.ts";

export type Lock = {
  /** The connection to write through. It sends no write once the lock is lost. */
  cluster: Cluster;
  /** Rejects once the lock is lost. It first renews a lock that was last confirmed more than `maxAge` ms ago. */
  assertHeld: (maxAge?: number) => Promise<void>;
  /** Says that the holder is rolling back, after which nobody takes the lock from it. Rejects if somebody has. */
  keep: () => Promise<void>;
  /** Aborts, with an `Unreachable`, when the lock is found to be lost. */
  lost: AbortSignal;
  /** Set when the lock was taken from a deploy. */
  takeover?: LockTakeover;
  /** Resolves to who has taken the lock from us, if anyone. Never rejects: a lock that cannot be released lapses. */
  release: () => Promise<string | undefined>;
};

export type LockRequest = Waiting & {
  namespace: string;
  name: string;
  /** What the holder is doing, for those who wait. */
  purpose: string;
  /** Who the holder is, for those who wait. It is asked once the lock is held, so that it delays nothing. */
  describe?: () => Promise<HolderNote>;
  /** Told that the lock has been taken from a deploy, before the wait for that deploy's last write. */
  onTakeover?: (from: string) => void;
  /** Who stopped this holder, for one that finds out when the Lease no longer says. */
  whoStopped?: (identity: string) => Promise<string | undefined>;
  clock?: Clock;
};

/** The first renewal comes early, to say who the holder is. */
const FIRST_RENEWAL = 700;
const RENEW_EVERY = 3000;
/** Well inside the lapse, so that a write which is permitted lands before anyone can take over. */
const TRUSTED_FOR = 8000;
const RELEASE_LIMIT = 5000;

function lossProblem(lease: KubeObject | undefined, stopper: string | undefined): Problem {
  if (stopper !== undefined) {
    const hint = "Nothing more was written. That command undoes this deploy, so ask before you deploy again.";
    return { code: "stopped", message: `it was stopped by ${stopper}`, hint };
  }
  // A lease that is gone was taken and released, or broken by hand. Either way another may have written.
  const message = lease
    ? `the lock was taken by ${holderOf(lease) ?? "another command"}`
    : "the lock was taken or deleted by someone else";
  return { code: "lock-lost", message, hint: "Nothing more was written. See what is live with tiderun status." };
}

export async function acquireLock(cluster: Cluster, request: LockRequest): Promise<Lock> {
  const { namespace, name, clock = systemClock } = request;
  const identity = `${request.purpose} on ${hostname()}, process ${process.pid} (${randomBytes(3).toString("hex")})`;
  const client = leaseClient(cluster, { namespace, name, identity, clock });
  const taken = await claimInTurn(client, request);

  const loss = new AbortController();
  const releasing = new AbortController();
  const writes = guardWrites(cluster, clock, () => assertHeld());
  const stopperIn = (lease: KubeObject | undefined): string | undefined =>
    takeoverOf(lease)?.from === identity ? takeoverOf(lease)?.by : undefined;
  let handover: Promise<void> | undefined;
  let renewal: Promise<void> | undefined;
  let renewals = 0;
  let isReleased = false;

  async function renewOrLose(): Promise<void> {
    renewals++;
    // Once the Lease has been seen to be another's, a claim would take it from them.
    while (holderOf(client.lease) === identity) if (await client.claim(releasing.signal)) return;
    const stopper = stopperIn(client.lease);
    const problem = lossProblem(client.lease, stopper ?? (await request.whoStopped?.(identity).catch(() => undefined)));
    loss.abort(new Unreachable(problem));
    if (stopper !== undefined) handover = handOver(client, writes);
  }
  async function renewWhile(isDue: () => boolean): Promise<void> {
    while (!loss.signal.aborted && isDue()) await (renewal ??= renewOrLose().finally(() => (renewal = undefined)));
    loss.signal.throwIfAborted();
  }
  function assertHeld(maxAge = TRUSTED_FOR): Promise<void> {
    const begun = renewals;
    const isTooOld = (): boolean => renewals === begun && client.age() >= maxAge;
    // A renewal that was held up for long proves nothing about now, so it is followed by another.
    return renewWhile(() => isTooOld() || client.age() > TRUSTED_FOR || holderOf(client.lease) !== identity);
  }

  let cancelTimer = clock.after(request.describe ? FIRST_RENEWAL : RENEW_EVERY, () => void tick());
  async function tick(): Promise<void> {
    cancelTimer = clock.after(RENEW_EVERY, () => void tick());
    if (client.note.user === undefined) Object.assign(client.note, await request.describe?.().catch(() => ({})));
    // A failed renewal is tried again by the next one, and by the next write.
    if (!isReleased) await assertHeld(0).catch(() => undefined);
  }

  async function leave(limit: AbortSignal): Promise<void> {
    limit.addEventListener("abort", () => releasing.abort());
    await renewal;
    if (!loss.signal.aborted) await client.leave(limit);
  }
  async function release(): Promise<string | undefined> {
    isReleased = true;
    cancelTimer();
    await withTimeLimit({ clock }, RELEASE_LIMIT, leave).catch(() => undefined);
    const stopper = stopperIn(client.lease);
    // What the command has left running in the background, such as the removal of old records, must not write now.
    loss.abort(new Unreachable({ code: "lock-lost", message: "the lock has been released" }));
    if (stopper !== undefined) await (handover ?? handOver(client, writes));
    return stopper;
  }

  const takeover = taken && takeoverOf(client.lease);
  if (taken && takeover) {
    request.onTakeover?.(takeover.from);
    try {
      await awaitHandover(client, taken, anyOf(request.signal, loss.signal));
    } catch (error) {
      // The old holder may still be writing, so the lock is left to lapse.
      isReleased = true;
      cancelTimer();
      throw error;
    }
  }
  function keep(): Promise<void> {
    client.note.rollingBack = true;
    return renewWhile(() => holderOf(client.lease) !== identity || !holderNoteOf(client.lease)?.rollingBack);
  }
  return { cluster: writes.cluster, assertHeld, keep, lost: loss.signal, takeover, release };
}
