import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { openGate } from "./gate.ts";

test("the bound halves once for a burst of 429s, and recovers to its ceiling", async () => {
  const gate = openGate(8);
  const { signal } = new AbortController();
  const inside = [];
  for (let i = 0; i < 200; i++) void gate.enter(signal).then((pass) => inside.push(pass));
  async function round({ throttled = false } = {}) {
    await setImmediate();
    const passes = inside.splice(0);
    if (throttled) for (const pass of passes) pass.throttled();
    for (const pass of passes) pass.leave(!throttled);
    return passes.length;
  }

  const sizes = [];
  for (let i = 0; i < 5; i++) sizes.push(await round({ throttled: true }));
  expect(sizes).toEqual([8, 4, 2, 1, 1]);
  for (let i = 0; i < 20; i++) await round();
  expect(await round()).toBe(8);
});
