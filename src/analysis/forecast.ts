// Says what a rollout's steps can show at a given traffic, by trying the sequential test on made-up rollouts.
import type { Tally } from "../model/check-reading.ts";
import type { Traffic } from "./counters.ts";
import { FEWEST_GROSS_ERRORS } from "./gross.ts";
import { poisson, type Random, seededRandom } from "./random.ts";
import { afterInterval, asKnownRate, intervalFor, isWorse, OPENING_BETS } from "./sequential.ts";
import { errorRate } from "./tally.ts";
import { formatCount, formatRate } from "./wording.ts";

/** `share` is from 0 to 1, and `duration` in milliseconds. */
export type ForecastStep = { share: number; duration: number };

const RATES = [0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5];
const TRIALS = 50;
const MOST_MISSES = 5;
/** A longer rollout is tried only this far, which errs on the side of promising less. */
const MOST_INTERVALS = 500;

function isCaught(traffic: Traffic, steps: readonly ForecastStep[], rate: number, random: Random): boolean {
  const interval = intervalFor(traffic.scrapeInterval);
  const draw = (requests: number, failing: number): Tally => ({
    requests,
    errors: poisson(random, requests * failing),
  });
  let bets = OPENING_BETS;
  let intervals = 0;
  for (const [index, { share, duration }] of steps.entries()) {
    // The rollout ends before its last requests are scraped.
    const judged =
      index === steps.length - 1 ? Math.floor((duration - traffic.scrapeInterval) / interval) * interval : duration;
    for (let left = judged; left > 0 && intervals++ < MOST_INTERVALS; left -= interval) {
      const length = Math.min(left, interval);
      const requests = (traffic.requests / traffic.duration) * length;
      const stable = share < 1 ? draw(requests * (1 - share), errorRate(traffic)) : asKnownRate(traffic);
      bets = afterInterval(bets, draw(requests * share, rate), stable, length / interval);
      if (isWorse(bets)) return true;
    }
  }
  return false;
}

/** The lowest of some round error rates that the steps catch nine times in ten. */
export function lowestRateCaught(traffic: Traffic, steps: readonly ForecastStep[]): number | undefined {
  const random = seededRandom(1);
  return RATES.filter((rate) => rate > errorRate(traffic)).find((rate) => {
    let misses = 0;
    for (let trial = 0; trial < TRIALS && misses <= MOST_MISSES; trial++)
      if (!isCaught(traffic, steps, rate, random)) misses++;
    return misses <= MOST_MISSES;
  });
}

export function describeForecast(traffic: Traffic, steps: readonly ForecastStep[]): string {
  if (traffic.requests <= 0 || traffic.duration <= 0)
    return "No requests were counted in the last 10 minutes. Without any, the check will have no evidence.";
  const perSecond = (traffic.requests / traffic.duration) * 1000;
  const expected = steps.reduce((sum, { share, duration }) => sum + (perSecond * share * duration) / 1000, 0);
  const roughly = (count: number): string =>
    count < 10 ? String(Number(count.toPrecision(1))) : formatCount(Number(count.toPrecision(2)));
  const today = `Today's traffic is ${roughly(perSecond)} requests a second, of which ${formatRate(errorRate(traffic))} fail`;
  const opening = `${today}, so the new version will get about ${roughly(expected)}.`;
  if (expected < FEWEST_GROSS_ERRORS) return `${opening} That is too few to catch even a version that fails them all.`;
  const rate = lowestRateCaught(traffic, steps);
  return rate === undefined
    ? `${opening} That can show only a gross failure: a smaller rise in errors needs more time or more traffic.`
    : `${opening} That catches an error rate of ${formatRate(rate)} or more, nine times in ten.`;
}
