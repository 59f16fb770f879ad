import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { createLimiter } from "./limiter.ts";

test("the bound halves once for a burst of 429s, and recovers to its ceiling", async () => {
  const limiter = createLimiter(8);
  const { signal } = new AbortController();
  const held = [];
  for (let i = 0; i < 200; i++) void limiter.acquire(signal).then((permit) => held.push(permit));
  async function round({ throttled = false } = {}) {
    await setImmediate();
    const permits = held.splice(0);
    if (throttled) for (const permit of permits) permit.throttled();
    for (const permit of permits) permit.release(!throttled);
    return permits.length;
  }

  const sizes = [];
  for (let i = 0; i < 5; i++) sizes.push(await round({ throttled: true }));
  expect(sizes).toEqual([8, 4, 2, 1, 1]);
  for (let i = 0; i < 20; i++) await round();
  expect(await round()).toBe(8);
});
