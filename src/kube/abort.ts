import type { Polling } from "../util/clock.ts";

const callbacks = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls back when the signal aborts, and returns a function that stops listening. It keeps its own set of callbacks,
 * because thousands of queued writes share a signal, whose listener list takes linear time for each change.
 */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): () => void {
  if (signal?.aborted) callback();
  if (!signal || signal.aborted) return () => {};
  const waiting = callbacks.get(signal) ?? new Set();
  if (!callbacks.has(signal)) {
    callbacks.set(signal, waiting);
    signal.addEventListener("abort", () => waiting.forEach((each) => each()), { once: true });
  }
  waiting.add(callback);
  return () => void waiting.delete(callback);
}

/** Stops waiting for work that others share, without stopping the work. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = onAbort(signal, () => reject(signal?.reason));
    work.finally(stop).then(resolve, reject);
  });
}

/** Runs work under a signal that aborts with the first of the given ones, and then rejects with that one's reason. */
export async function withSignals<T>(
  signals: readonly (AbortSignal | undefined)[],
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const joined = new AbortController();
  const stops = signals.map((signal) => onAbort(signal, () => joined.abort(signal?.reason)));
  try {
    joined.signal.throwIfAborted();
    return await work(joined.signal);
  } catch (error) {
    joined.signal.throwIfAborted();
    throw error;
  } finally {
    for (const stop of stops) stop();
  }
}

/**
 * Runs work under a signal that also aborts when the time is up. It takes the place of the signals that time out by
 * themselves: those ignore our clock, and never fire once they have been garbage-collected.
 */
export function withTimeLimit<T>(
  { clock, signal }: Polling,
  milliseconds: number,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const limit = new AbortController();
  const cancel = clock.after(milliseconds, () => limit.abort(new DOMException("The time is up", "TimeoutError")));
  return withSignals([signal, limit.signal], work).finally(cancel);
}
