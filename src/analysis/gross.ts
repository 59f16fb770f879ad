// The fast rule. It ends a failure that is far beyond anything the stable version shows, without waiting for the test.
import type { Tally } from "../model/check-reading.ts";
import { errorRate, highestPlausibleRate } from "./tally.ts";

export const LOWEST_GROSS_RATE = 0.1;
export const FEWEST_GROSS_ERRORS = 10;
/** A burst in one pod seldom reaches this multiple of the usual rate. */
const GROSS_RATIO = 25;
/** The counts must be this many times likelier at their own rate than at the threshold. */
const ODDS = 1000;

/** The error rate from which a failure is gross, beside these counts of the stable version. */
export function grossThreshold(stable: Tally): number {
  const plausible = highestPlausibleRate(stable, 3);
  const farAbove = Math.max(LOWEST_GROSS_RATE, GROSS_RATIO * errorRate(stable), 2 * plausible);
  // Failing half of what the stable version serves is gross, however high the usual rate is.
  return Math.min(farAbove, (1 + plausible) / 2);
}

/** Whether the new version's error rate is surely above the threshold. */
export function isSurelyAbove(candidate: Tally, threshold: number): boolean {
  const rate = errorRate(candidate);
  if (Math.min(candidate.errors, candidate.requests) < FEWEST_GROSS_ERRORS || rate <= threshold) return false;
  const ofSuccesses = rate < 1 ? (1 - rate) * Math.log((1 - rate) / (1 - threshold)) : 0;
  return candidate.requests * (rate * Math.log(rate / threshold) + ofSuccesses) >= Math.log(ODDS);
}
