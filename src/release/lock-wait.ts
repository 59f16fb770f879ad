// Getting a lock that another command holds: by waiting for it, or by taking it from a deploy.
import { withTimeLimit } from "../kube/abort.ts";
import type { KubeObject } from "../model/object.ts";
import { Unreachable } from "../model/problem.ts";
import { sleep } from "../util/clock.ts";
import { formatDuration } from "../util/duration.ts";
import type { LeaseClient } from "./lease-client.ts";
import {
  annotated,
  type HolderNote,
  holderNoteOf,
  holderOf,
  isDeploying,
  lapseOf,
  NEXT_HOLDER,
  nextHolderOf,
} from "./lease.ts";

/** What puts a command ahead of deploys. It takes the lock from one that runs, and gets it before those that wait. */
export type Precedence = {
  /**
   * Asked once for each holder. It resolves to who is stopping that holder, in words, or to undefined to wait for it. It
   * rejects when this command would be refused, so that nobody is stopped for nothing.
   */
  consider: (lease: KubeObject) => Promise<string | undefined>;
};

export type Waiting = {
  /** How long to wait for another holder, in milliseconds. */
  timeout: number;
  onWait: (holder: string, note?: HolderNote) => void;
  signal: AbortSignal;
  precedence?: Precedence;
};

/** The holder that the lock was taken from: since when its Lease had been unchanged, and how long its lapse is. */
export type Taken = { since: number; lapse: number };

const POLL_EVERY = 500;
/** How much later a lock lapses for all but the command that has asked to be next. */
const HEAD_START = 2000;
const WITHDRAWAL_LIMIT = 3000;

function lockHeld(holder: string, timeout: number): Unreachable {
  return new Unreachable({
    code: "lock-held",
    message: `${holder} has held the lock for all of ${formatDuration(timeout)}`,
    hint: "Try again when it has finished. The lock lapses 15 seconds after its holder dies.",
  });
}

/** Gives up our place as the next holder, so that those who wait are not held up by a lock that has to lapse. */
async function withdraw(client: LeaseClient, signal: AbortSignal): Promise<void> {
  client.lease = await client.peek(signal);
  while (client.lease && nextHolderOf(client.lease) === client.identity)
    await client.write(annotated(client.lease, NEXT_HOLDER, undefined), signal);
  await client.leave(signal);
}

/** Resolves once the Lease names us. A Lease that we see unchanged for its whole duration has lapsed. */
export async function claimInTurn(client: LeaseClient, waiting: Waiting): Promise<Taken | undefined> {
  const { clock, identity } = client;
  const { timeout, signal, precedence } = waiting;
  const begun = clock.now();
  const stoppers = new Map<string, string | undefined>();
  let watched = { version: "", since: begun };
  let announced: string | undefined;
  let taken: Taken | undefined;
  let hasAsked = false;

  /** One look at the Lease as last seen. Resolves to whether it is now ours. */
  async function tryOnce(): Promise<boolean> {
    const { lease } = client;
    const holder = holderOf(lease);
    if (!lease || !holder || holder === identity) return client.claim();
    const version = lease.metadata.resourceVersion ?? "";
    if (version !== watched.version) watched = { version, since: clock.now() };
    const next = nextHolderOf(lease);
    if (clock.now() - watched.since > lapseOf(lease) + (next && next !== identity ? HEAD_START : 0))
      return client.claim();

    if (precedence && !stoppers.has(holder)) stoppers.set(holder, await precedence.consider(lease));
    const by = stoppers.get(holder);
    if (by !== undefined && isDeploying(lease)) {
      signal.throwIfAborted();
      taken = { since: watched.since, lapse: lapseOf(lease) };
      return client.claim(undefined, { from: holder, by });
    }

    taken = undefined;
    const note = holderNoteOf(lease);
    if (`${holder} ${note?.user}` !== announced) waiting.onWait(holder, note);
    announced = `${holder} ${note?.user}`;
    if (clock.now() - begun > timeout) throw lockHeld(holder, timeout);
    if (precedence && note && !next) {
      hasAsked = true;
      await client.write(annotated(lease, NEXT_HOLDER, identity));
      return false;
    }
    await sleep(clock, POLL_EVERY, signal);
    client.lease = await client.peek(signal);
    return false;
  }

  try {
    do signal.throwIfAborted();
    while (!(await tryOnce()));
    return taken;
  } catch (error) {
    // A lock that we may have taken from a deploy is left to lapse, since that deploy may still be writing.
    if (hasAsked && !taken)
      await withTimeLimit({ clock }, WITHDRAWAL_LIMIT, (limit) => withdraw(client, limit)).catch(() => undefined);
    throw error;
  }
}
