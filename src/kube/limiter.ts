import { onAbort } from "./abort.ts";

export type Permit = {
  /** Reports a 429, which halves the bound. */
  throttled: () => void;
  release: (succeeded: boolean) => void;
};

export type AdaptiveLimiter = { acquire: (signal: AbortSignal) => Promise<Permit> };

/** How much each success raises the bound: four win back one request. */
const RECOVERY = 0.25;

/** Bounds the requests in flight, first come first served, with a bound that follows what the server can take. */
export function createLimiter(ceiling: number): AdaptiveLimiter {
  const waiting = new Set<() => void>();
  let bound = ceiling;
  let inFlight = 0;
  let halvings = 0;

  function admit(): void {
    for (const next of waiting) {
      if (inFlight + 1 > bound) return;
      waiting.delete(next);
      inFlight++;
      next();
    }
  }

  function newPermit(): Permit {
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
      release: (succeeded) => {
        if (succeeded) bound = Math.min(ceiling, bound + RECOVERY);
        inFlight--;
        admit();
      },
    };
  }

  function acquire(signal: AbortSignal): Promise<Permit> {
    return new Promise((resolve, reject) => {
      const proceed = (): void => {
        stop();
        resolve(newPermit());
      };
      waiting.add(proceed);
      const stop = onAbort(signal, () => {
        waiting.delete(proceed);
        reject(signal.reason);
      });
      admit();
    });
  }

  return { acquire };
}
