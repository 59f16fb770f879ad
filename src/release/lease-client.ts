// Reads and writes one Lease on behalf of one command. Every write has the version last seen as its precondition.
import { hasCode } from "../kube/api-error.ts";
import type { Cluster } from "../kube/types.ts";
import { MANAGER } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { TYPES } from "../model/resource-type.ts";
import type { Clock } from "../util/clock.ts";
import {
  HOLDER_NOTE,
  type HolderNote,
  holderOf,
  LAPSE_SECONDS,
  NEXT_HOLDER,
  nextHolderOf,
  TAKEOVER,
  type LockTakeover,
} from "./lease.ts";

/** Reads and writes one lock's Lease. A write resolves to false if the Lease has changed, which is then read again. */
export type LeaseClient = {
  identity: string;
  clock: Clock;
  /** As last seen. */
  lease?: KubeObject;
  /** What our next claim says of us. */
  note: HolderNote;
  /** How long ago the last claim that succeeded was sent. */
  age: () => number;
  /** Reads the Lease, and leaves `lease` as it is. */
  peek: (signal?: AbortSignal) => Promise<KubeObject | undefined>;
  write: (lease: KubeObject, signal?: AbortSignal) => Promise<boolean>;
  /** Writes us in as the holder. */
  claim: (signal?: AbortSignal, takeover?: LockTakeover) => Promise<boolean>;
  /** Gives up the Lease, to the command that has asked to be next if there is one. */
  leave: (signal: AbortSignal) => Promise<void>;
};

const OPTIONS = { manager: MANAGER, urgent: true };

const microTime = (): string => new Date().toISOString().replace("Z", "000Z");

export function leaseClient(
  cluster: Cluster,
  { namespace, name, identity, clock }: { namespace: string; name: string; identity: string; clock: Clock },
): LeaseClient {
  const address = { type: TYPES.Lease, namespace, name };
  let acquireTime = microTime();
  let confirmed = { at: -Infinity, wallTime: -Infinity };

  function heldBy(holderIdentity: string, annotations?: Record<string, string>): KubeObject {
    const { resourceVersion, uid } = client.lease?.metadata ?? {};
    return {
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: { name, namespace, resourceVersion, uid, annotations },
      spec: { holderIdentity, leaseDurationSeconds: LAPSE_SECONDS, acquireTime, renewTime: microTime() },
    };
  }

  async function remove({ metadata: { uid, resourceVersion } }: KubeObject, signal: AbortSignal): Promise<void> {
    const isGone = await cluster
      .remove(address, { ...OPTIONS, uid, resourceVersion, signal })
      .catch((error: unknown) => {
        if (hasCode(error, 409)) return false;
        throw error;
      });
    client.lease = isGone ? undefined : await client.peek(signal);
  }

  const client: LeaseClient = {
    identity,
    clock,
    note: {},
    // The monotonic clock stands still while a laptop sleeps, so the wall clock is asked too.
    age: () => Math.max(clock.now() - confirmed.at, Date.now() - confirmed.wallTime),
    peek: (signal) => cluster.get(address, { signal }),

    async write(lease, signal) {
      const exists = lease.metadata.resourceVersion !== undefined;
      try {
        client.lease = await (exists ? cluster.update : cluster.create)(TYPES.Lease, lease, { ...OPTIONS, signal });
        return true;
      } catch (error) {
        if (!hasCode(error, 409) && !(exists && hasCode(error, 404, 422))) throw error;
        client.lease = await client.peek(signal);
        return false;
      }
    },

    async claim(signal, takeover) {
      const sent = { at: clock.now(), wallTime: Date.now() };
      const isRenewal = holderOf(client.lease) === identity;
      if (!isRenewal) acquireTime = microTime();
      const kept = Object.entries((isRenewal && client.lease?.metadata.annotations) || {}).filter(([key]) =>
        [TAKEOVER, NEXT_HOLDER].includes(key),
      );
      const annotations = {
        ...Object.fromEntries(kept),
        [HOLDER_NOTE]: JSON.stringify(client.note),
        ...(takeover && { [TAKEOVER]: JSON.stringify(takeover) }),
      };
      const isOurs = await client.write(heldBy(identity, annotations), signal);
      if (isOurs) confirmed = sent;
      return isOurs;
    },

    async leave(signal) {
      while (client.lease && holderOf(client.lease) === identity) {
        const next = nextHolderOf(client.lease);
        await (next && next !== identity ? client.write(heldBy(next), signal) : remove(client.lease, signal));
      }
    },
  };
  return client;
}
