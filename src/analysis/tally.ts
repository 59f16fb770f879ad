// Arithmetic on counts of requests and errors.
import type { Tally } from "../model/check-reading.ts";

/** The share of requests that failed, from 0 to 1. */
export function errorRate({ requests, errors }: Tally): number {
  return requests > 0 ? Math.min(1, errors / requests) : 0;
}

/**
 * The highest true error rate that the counts leave plausible: the upper end of Wilson's interval. Two standard
 * deviations give at least 95% confidence.
 */
export function highestPlausibleRate(tally: Tally, deviations = 2): number {
  const { requests } = tally;
  if (requests <= 0) return 1;
  const rate = errorRate(tally);
  const weight = deviations ** 2 / requests;
  const margin = Math.sqrt(weight * rate * (1 - rate) + weight ** 2 / 4);
  return Math.min(1, (rate + weight / 2 + margin) / (1 + weight));
}

/** Whole numbers, for showing. Counts are fractions where a scrape is shared between two periods. */
export function rounded({ requests, errors }: Tally): Tally {
  return { requests: Math.round(requests), errors: Math.round(Math.min(errors, requests)) };
}
