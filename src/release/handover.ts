// The two sides of a takeover. The old holder says when its last write has ended, and the new one reads nothing before.
import { withTimeLimit } from "../kube/abort.ts";
import { sleep } from "../util/clock.ts";
import type { LeaseClient } from "./lease-client.ts";
import { annotated, LAPSE_SECONDS, TAKEOVER, takeoverOf } from "./lease.ts";
import type { Taken } from "./lock-wait.ts";
import type { Writes } from "./writes.ts";

const POLL_EVERY = 200;
const ANSWER_EVERY = 3000;

/**
 * Resolves once no write of the old holder can still land. One that is silent for its
 * lapse is dead, suspended, cut off or of version 0.1.0, and none of those trusts a lock that old.
 */
export async function awaitHandover(client: LeaseClient, taken: Taken, signal: AbortSignal): Promise<void> {
  const { clock } = client;
  let heard: { answers?: number; since: number } = { since: taken.since };
  for (;;) {
    const askedAt = clock.now();
    const { writes, answers } = takeoverOf(await client.peek(signal)) ?? {};
    if (writes === 0) return;
    if (answers !== heard.answers) heard = { answers, since: clock.now() };
    if (askedAt - heard.since > taken.lapse) return;
    await sleep(clock, POLL_EVERY, signal);
  }
}

/** Tells the new holder how many of our writes are under way. */
async function answer(client: LeaseClient, writes: number, signal: AbortSignal): Promise<void> {
  for (;;) {
    const takeover = takeoverOf(client.lease);
    if (!client.lease || takeover?.from !== client.identity) return;
    const text = JSON.stringify({ ...takeover, writes, answers: (takeover.answers ?? 0) + 1 });
    if (await client.write(annotated(client.lease, TAKEOVER, text), signal)) return;
  }
}

/**
 * Keeps the new holder waiting until our writes have ended. A write whose reply was lost may land at any moment, so it
 * counts as under way, and we then fall silent: the new holder waits out the lapse.
 */
export async function handOver(client: LeaseClient, writes: Writes): Promise<void> {
  const { clock } = client;
  // An answer that does not get through only makes the new holder wait longer.
  const say = (count: number): Promise<void> =>
    withTimeLimit({ clock }, ANSWER_EVERY, (limit) => answer(client, count, limit)).catch(() => undefined);
  while (writes.underWay() > 0) {
    await say(writes.underWay());
    await writes.ended(ANSWER_EVERY);
  }
  await say(clock.now() - writes.lastInDoubt() < LAPSE_SECONDS * 1000 ? 1 : 0);
}
