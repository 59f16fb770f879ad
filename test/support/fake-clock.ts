import type { Clock } from "../../src/util/clock.ts";

/** A clock whose time moves only in `run`, which jumps from one timer to the next until the promise has settled. */
export function fakeClock(): Clock & { run: <T>(promise: Promise<T>) => Promise<T> } {
  const timers = new Set<{ at: number; callback: () => void }>();
  let now = 0;
  return {
    now: () => now,
    after(milliseconds, callback) {
      const timer = { at: now + milliseconds, callback };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    async run(promise) {
      const state = { isSettled: false };
      promise.finally(() => (state.isSettled = true)).catch(() => {});
      for (await new Promise(setImmediate); !state.isSettled; await new Promise(setImmediate)) {
        const [next] = [...timers].toSorted((a, b) => a.at - b.at);
        if (!next) throw new Error("Nothing is left to wait for, and the promise has not settled.");
        timers.delete(next);
        now = Math.max(now, next.at);
        next.callback();
      }
      return promise;
    },
  };
}
