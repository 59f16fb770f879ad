// What every function that talks to the cluster is given: the connection, the clock, an event sink and an abort signal.
import { setMaxListeners } from "node:events";
import pLimit from "p-limit";
import type { Emit } from "../model/events.ts";
import type { ObjectId } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import type { Redactor } from "../model/redact.ts";
import type { ResourceType } from "../model/resource-type.ts";
import type { Clock } from "../util/clock.ts";
import type { Address, Cluster } from "./types.ts";

export type Runtime = {
  cluster: Cluster;
  clock: Clock;
  emit: Emit;
  signal: AbortSignal;
  redactor: Redactor;
  /** How many of a failed container's last lines a problem has (25). */
  logLines?: number;
  /** No verdict quotes what a pod has written into its status or its events, such as a probe's output. */
  hidesPodOutput?: boolean;
  /** Throws once the lock is lost, and first renews one that is older than `maxAge`. Absent when no lock is held. */
  assertLockHeld?: (maxAge?: number) => Promise<void>;
  /** Called before an automatic rollback. From then on no `rollback` or `abort` takes the lock. Throws if one has. */
  keepLock?: () => Promise<void>;
};

/** A runtime that cannot write. The watcher is given this one. */
export type ReadOnlyRuntime = Omit<Runtime, "cluster" | "assertLockHeld" | "keepLock"> & {
  cluster: Pick<Cluster, "get" | "list" | "follow" | "tailLog" | "followLog">;
};

/** A command's runtime, with the namespace that it works in. */
export type Session = Runtime & { namespace: string };

export const systemClock: Clock = {
  now: () => performance.timeOrigin + performance.now(),
  after(milliseconds, callback) {
    const timer = setTimeout(callback, milliseconds);
    return () => clearTimeout(timer);
  },
};

export function warnOf({ emit }: Pick<Runtime, "emit">, warnings: readonly Problem[]): void {
  for (const warning of warnings) emit({ type: "warning", warning });
}

/** A signal that aborts with the first of these. It has no listener limit, since thousands of requests may share it. */
export function anyOf(...signals: readonly (AbortSignal | undefined)[]): AbortSignal {
  const signal = AbortSignal.any(signals.filter((one) => one !== undefined));
  setMaxListeners(0, signal);
  return signal;
}

/** How many requests `beginEach` prepares at once. It keeps a huge release from holding every request's state. */
const BEGUN_AT_ONCE = 1000;

export function beginEach<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R>[] {
  const limit = pLimit(BEGUN_AT_ONCE);
  return items.map((item) => limit(work, item));
}

export function addressOf(type: ResourceType, { namespace, name }: Pick<ObjectId, "namespace" | "name">): Address {
  return { type, namespace: type.namespaced ? namespace : undefined, name };
}

/**
 * The check before each write: it throws when the command is aborted or has lost its lock. A write that has been sent
 * is left to finish, so that we know whether it was stored.
 */
export function beforeWrite({ signal, assertLockHeld }: Runtime): () => Promise<void> {
  return async () => {
    await assertLockHeld?.();
    signal.throwIfAborted();
  };
}
