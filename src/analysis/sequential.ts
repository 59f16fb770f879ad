// A test of whether the new version fails more often than the stable one, which may be looked at after every interval.
//
// It bets, interval by interval, on which version the errors came from. While the new version is within the tolerance
// no bet gains on average, whatever rate the two share. So, by Ville's inequality, the chance that the stake ever grows
// to 1/α is at most α.
import type { Tally } from "../model/check-reading.ts";
import { highestPlausibleRate } from "./tally.ts";

/** The new version may fail this many times as often as the stable one. */
export const TOLERANCE = 1.5;
const FALSE_ALARM_CHANCE = 0.05;
/** The ratios of the two error rates that are bet on. */
const RATIOS = [1.5, 3, 6, 12, 24].map((factor) => factor * TOLERANCE);

/**
 * Half of the stake is bet on an interval, and at most trebled. So no burst in one pod can decide the test, however
 * many errors it has: the stake needs five intervals to grow enough.
 */
const SHARE_BET = 0.5;
const LARGEST_PAYOUT = 3;
/** A part of the stake is held back, to top up bets that have dwindled. A fault that begins late is then still found. */
const RESERVE = 0.2;
const TOP_UP = 0.1;

export type Bets = readonly { ratio: number; stake: number; reserve: number }[];

export const OPENING_BETS: Bets = RATIOS.map((ratio) => ({ ratio, stake: 1 - RESERVE, reserve: RESERVE }));

/** The length of an interval. It grows with the scrape interval, since a slow scrape spreads a burst over more time. */
export function intervalFor(scrapeInterval: number): number {
  return 20_000 + scrapeInterval / 3;
}

/** How much likelier the counts are if the new version fails `ratio` times as often than if it is at the tolerance. */
export function likelihoodRatio(candidate: Tally, stable: Tally, ratio: number): number {
  const exposure = (factor: number): number => factor * candidate.requests + stable.requests;
  const errors = candidate.errors + stable.errors;
  return Math.exp(
    candidate.errors * Math.log(ratio / TOLERANCE) + errors * Math.log(exposure(TOLERANCE) / exposure(ratio)),
  );
}

/** Settles one interval. `length` is less than 1 for one that the end of a step cut short. */
export function afterInterval(bets: Bets, candidate: Tally, stable: Tally, length = 1): Bets {
  if (candidate.requests <= 0 || stable.requests <= 0) return bets;
  const bet = SHARE_BET * length;
  return bets.map(({ ratio, stake, reserve }) => {
    const payout = Math.min(likelihoodRatio(candidate, stable, ratio), LARGEST_PAYOUT);
    const settled = stake * (1 - bet + bet * payout);
    const topUp = Math.max(0, reserve * TOP_UP - settled);
    return { ratio, stake: settled + topUp, reserve: reserve - topUp };
  });
}

/** Whether the new version is shown to be worse. The chance of a false alarm is divided among `tests` tests. */
export function isWorse(bets: Bets, tests = 1): boolean {
  return bets.reduce((sum, { stake }) => sum + stake, 0) / bets.length >= tests / FALSE_ALARM_CHANCE;
}

/**
 * Stands in for the stable version's counts when they come from an earlier time. Every interval is compared with the
 * same counts, so their luck would add up: the rate is taken as known, and as high as they leave plausible.
 */
export function asKnownRate(earlier: Tally): Tally {
  const requests = 1e10;
  return { requests, errors: requests * highestPlausibleRate(earlier) };
}
