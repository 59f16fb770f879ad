// Time as an argument, so that rules about time can be tested without waiting.

export type Clock = {
  /** Milliseconds since the epoch. It never goes back. */
  now: () => number;
  /** Calls back once, after the delay. Returns the way to cancel that. */
  after: (milliseconds: number, callback: () => void) => () => void;
};

/** Resolves after the delay, or rejects with the signal's reason. */
export function sleep(clock: Clock, milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const onAbort = (): void => {
      cancel();
      reject(signal?.reason);
    };
    const cancel = clock.after(milliseconds, () => {
      signal?.removeEventListener("abort", onAbort);
      resolve();
    });
    signal?.addEventListener("abort", onAbort, { once: true });
  });
}

export type Polling = { clock: Clock; signal?: AbortSignal };

const FIRST_PAUSE = 25;
const LONGEST_PAUSE = 1000;

/** Calls `isDone`, with growing pauses, until it is true or `limit` milliseconds have passed. Resolves to its last answer. */
export async function poll(
  { clock, signal }: Polling,
  limit: number,
  isDone: () => Promise<boolean>,
): Promise<boolean> {
  const deadline = clock.now() + limit;
  for (let pause = FIRST_PAUSE; !(await isDone()); pause = Math.min(pause * 2, LONGEST_PAUSE)) {
    if (clock.now() >= deadline) return false;
    await sleep(clock, pause, signal);
  }
  return true;
}
