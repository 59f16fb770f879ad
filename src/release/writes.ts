// Guards and counts every write that is made under a lock, whichever code makes it.
import { ApiError } from "../kube/api-error.ts";
import type { Cluster, WriteOptions } from "../kube/types.ts";
import { type Clock, poll } from "../util/clock.ts";

export type Writes = {
  /** The same connection, on which each attempt at a write first asks `permit`. */
  cluster: Cluster;
  /** How many have been sent, and not answered. */
  underWay: () => number;
  /** Resolves when none is under way, or after `limit` milliseconds. */
  ended: (limit: number) => Promise<unknown>;
  /** When an attempt last ended with no word on whether it was stored. */
  lastInDoubt: () => number;
};

export function guardWrites(cluster: Cluster, clock: Clock, permit: () => Promise<void>): Writes {
  const sent = new Set<object>();
  let lastInDoubt = -Infinity;

  async function guarded<O extends WriteOptions, T>(
    options: O | undefined,
    write: (options?: O) => Promise<T>,
  ): Promise<T> {
    if (options?.dryRun) return write(options);
    const attempt = {};
    async function beforeSend(uncertain: boolean): Promise<void> {
      if (sent.delete(attempt) && uncertain) lastInDoubt = clock.now();
      await options?.beforeSend?.(uncertain);
      // It counts from before the permit, so that no write is ever permitted and uncounted.
      sent.add(attempt);
      await permit().catch((error: unknown) => {
        sent.delete(attempt);
        throw error;
      });
    }
    try {
      return await write(Object.assign({}, options, { beforeSend }));
    } catch (error) {
      if (sent.has(attempt) && !(error instanceof ApiError && error.code < 500)) lastInDoubt = clock.now();
      throw error;
    } finally {
      sent.delete(attempt);
    }
  }

  return {
    cluster: {
      ...cluster,
      apply: (type, object, options) => guarded(options, (own) => cluster.apply(type, object, own)),
      create: (type, object, options) => guarded(options, (own) => cluster.create(type, object, own)),
      update: (type, object, options) => guarded(options, (own) => cluster.update(type, object, own)),
      patch: (address, patch, options) => guarded(options, (own) => cluster.patch(address, patch, own)),
      remove: (address, options) => guarded(options, (own) => cluster.remove(address, own)),
    },
    underWay: () => sent.size,
    ended: (limit) => poll({ clock }, limit, async () => sent.size === 0),
    lastInDoubt: () => lastInDoubt,
  };
}
