import { setMaxListeners } from "node:events";
import { setTimeout } from "node:timers/promises";
import pLimit from "p-limit";
import type { HealthOptions } from "../health/types.ts";
import type { Emit } from "../model/events.ts";
import type { ObjectId } from "../model/object.ts";
import type { Redactor } from "../model/redact.ts";
import type { ResourceType } from "../model/resource-type.ts";
import type { Address, Cluster } from "./types.ts";

export type Runtime = {
  cluster: Cluster;
  emit: Emit;
  signal: AbortSignal;
  redactor: Redactor;
  /** How many of a failed container's last lines a problem has (25). */
  logLines?: number;
  /** Awaited before each write. It throws once the lock is lost, and renews one that is older than `maxAge`. */
  assertLockHeld?: (maxAge?: number) => Promise<void>;
};

/** How to judge. Durations are in milliseconds. */
export type WaitOptions = {
  policy: HealthOptions;
  /** The default depends on whether the release has custom resources. */
  grace?: number;
  timeout?: number;
  /** Wait for every object's own verdict, instead of stopping at the first failure. */
  waitForAll?: boolean;
};

/** Thousands of requests may listen to one signal, which is no leak. */
export function anyOf(...signals: readonly (AbortSignal | undefined)[]): AbortSignal {
  const signal = AbortSignal.any(signals.filter((one) => one !== undefined));
  setMaxListeners(0, signal);
  return signal;
}

/** Far more than the writes in flight. It only keeps a huge release from holding every request's state at once. */
const BEGUN_AT_ONCE = 1000;

export function beginEach<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R>[] {
  const limit = pLimit(BEGUN_AT_ONCE);
  return items.map((item) => limit(work, item));
}

/** A clock that never goes back. */
export function now(): number {
  return performance.timeOrigin + performance.now();
}

export async function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(milliseconds, undefined, { signal });
}

export function addressOf(type: ResourceType, { namespace, name }: Pick<ObjectId, "namespace" | "name">): Address {
  return { type, namespace: type.namespaced ? namespace : undefined, name };
}

/** A write that has been sent is left to finish, so that we know whether it was stored. This stops the next one. */
export function beforeWrite({ signal, assertLockHeld }: Runtime): () => Promise<void> {
  return async () => {
    await assertLockHeld?.();
    signal.throwIfAborted();
  };
}
