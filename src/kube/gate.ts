import { onAbort } from "./abort.ts";

export type Pass = {
  /** Reports a 429, which halves the bound. */
  throttled: () => void;
  leave: (succeeded: boolean) => void;
};

export type Gate = { enter: (signal: AbortSignal) => Promise<Pass> };

/** How much each success raises the bound: four win back one request. */
const RECOVERY = 0.25;

/** Bounds the requests in flight, first come first served, with a bound that follows what the server can take. */
export function openGate(ceiling: number): Gate {
  const waiting = new Set<() => void>();
  let bound = ceiling;
  let inside = 0;
  let halvings = 0;

  function admit(): void {
    for (const next of waiting) {
      if (inside + 1 > bound) return;
      waiting.delete(next);
      inside++;
      next();
    }
  }

  function newPass(): Pass {
    let knownHalvings = halvings;
    return {
      throttled: () => {
        // Requests that were in flight together meet the same overload, and count once.
        if (knownHalvings === halvings) {
          bound = Math.max(1, bound / 2);
          halvings++;
        }
        knownHalvings = halvings;
      },
      leave: (succeeded) => {
        if (succeeded) bound = Math.min(ceiling, bound + RECOVERY);
        inside--;
        admit();
      },
    };
  }

  function enter(signal: AbortSignal): Promise<Pass> {
    return new Promise((resolve, reject) => {
      const proceed = (): void => {
        stop();
        resolve(newPass());
      };
      waiting.add(proceed);
      const stop = onAbort(signal, () => {
        waiting.delete(proceed);
        reject(signal.reason);
      });
      admit();
    });
  }

  return { enter };
}
