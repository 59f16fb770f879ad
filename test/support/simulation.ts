// Made-up rollouts, judged by the code that ships. Each pod has its own counters and its own moment of being scraped.
import { createComparison, type Reference } from "../../src/analysis/comparison.ts";
import { normal, poisson, type Random, seededRandom } from "../../src/analysis/random.ts";
import type { Tally } from "../../src/model/check-reading.ts";

/** Times are in seconds. */
export type Scenario = {
  /** Requests a second, to both versions together. */
  rate: number;
  /** The stable version's error rate. */
  base: number;
  /** The new version's error rate, when it is another, and when that begins. */
  candidate?: number;
  from?: number;
  /** For this long, from some time in the first half, this share of all requests fails. */
  outage?: { share: number; lasts: number };
  /** The error rate is multiplied by a factor of mean 1 and variance 5, which is drawn again after this long. */
  bursts?: { last: number; shared?: boolean };
  scrapeInterval?: number;
  /** The new version has one pod, and a tenth of the traffic. */
  stablePods?: number;
  /** The new version has all the traffic, and is compared with the ten minutes before. */
  watchPeriod?: boolean;
  duration?: number;
};

export type Outcome = {
  /** When our rules failed the new version, if they did, and how many of its requests had failed by then. */
  failedAt?: number;
  errors: number;
  /** When its counters first showed ten errors that came after `from`. */
  shownAt?: number;
  /** In how many minutes under 99% of its requests succeeded. */
  badMinutes: number;
};

const SHARE = 0.1;

/** A gamma variable of shape 0.2 and scale 5: one of shape 1.2, by Marsaglia and Tsang's method, scaled down. */
function burstFactor(random: Random): number {
  const offset = 1.2 - 1 / 3;
  for (;;) {
    const z = normal(random);
    const cube = (1 + z / Math.sqrt(9 * offset)) ** 3;
    if (cube > 0 && Math.log(random()) < z ** 2 / 2 + offset * (1 - cube + Math.log(cube)))
      return 5 * offset * cube * random() ** 5;
  }
}

/** Gives the factor of each second. The bursts begin at any moment, with no regard to scrapes or intervals. */
function burstsOf(random: Random, last: number): (second: number) => number {
  const phase = random() * last;
  const factors = new Map<number, number>();
  return (second) => {
    const index = Math.floor((second + phase) / last);
    if (!factors.has(index)) factors.set(index, burstFactor(random));
    return factors.get(index) ?? 1;
  };
}

export function simulate(scenario: Scenario, seed: number): Outcome {
  const { rate, base, candidate = base, from = 0, outage, bursts, watchPeriod } = scenario;
  const { scrapeInterval = 15, stablePods = 9, duration = 600 } = scenario;
  const random = seededRandom(seed);
  const outageBegins = (random() * duration) / 2;
  const shared = bursts?.shared ? burstsOf(random, bursts.last) : undefined;
  const podWith = (name: string, share: number) => ({
    name,
    share,
    phase: Math.floor(random() * scrapeInterval),
    factor: shared ?? (bursts && burstsOf(random, bursts.last)),
    totals: { requests: 0, errors: 0 },
  });
  const fresh = podWith("new", watchPeriod ? 1 : SHARE);
  const old = Array.from({ length: watchPeriod ? 0 : stablePods }, (_, i) => podWith(`${i}`, (1 - SHARE) / stablePods));
  const scraped = { new: new Map<string, Tally>(), stable: new Map<string, Tally>() };
  const reference: Reference = watchPeriod
    ? { before: { requests: rate * 600, errors: poisson(random, rate * 600 * base) } }
    : { beside: scraped.stable };
  const comparison = createComparison();
  const outcome: Outcome = { errors: 0, badMinutes: 0 };
  let [minuteBegan, errorsAtFault] = [fresh.totals, 0];

  function serve(pod: typeof fresh, second: number): void {
    const usual = (pod === fresh && second > from ? candidate : base) * (pod.factor?.(second) ?? 1);
    const isOut = outage && second > outageBegins && second <= outageBegins + outage.lasts;
    const failing = Math.min(1, isOut ? usual + outage.share : usual);
    const errors = poisson(random, rate * pod.share * failing);
    const requests = errors + poisson(random, rate * pod.share * (1 - failing));
    pod.totals = { requests: pod.totals.requests + requests, errors: pod.totals.errors + errors };
  }

  // The stable pods have been serving, and have been scraped, before the step begins.
  for (let second = -scrapeInterval; second <= duration; second++) {
    for (const pod of [fresh, ...old]) {
      if (pod !== fresh || second > 0) serve(pod, second);
      if ((second + scrapeInterval) % scrapeInterval === pod.phase)
        scraped[pod === fresh ? "new" : "stable"].set(pod.name, pod.totals);
    }
    if (second < 0) continue;
    if (second === from) errorsAtFault = fresh.totals.errors;
    if (second > from && (scraped.new.get("new")?.errors ?? 0) >= errorsAtFault + 10) outcome.shownAt ??= second;
    if (second % 60 === 0) {
      const { requests, errors } = fresh.totals;
      if (errors - minuteBegan.errors > 0.01 * (requests - minuteBegan.requests)) outcome.badMinutes++;
      minuteBegan = fresh.totals;
    }
    if (outcome.failedAt !== undefined) continue;
    comparison.record(second * 1000, scraped.new, reference);
    outcome.errors = fresh.totals.errors;
    if (comparison.hasFailed()) outcome.failedAt = second;
  }
  return outcome;
}

/** The outcomes of the seeds from 1 up. */
export function simulateMany(scenario: Scenario, runs: number): Outcome[] {
  return Array.from({ length: runs }, (_, index) => simulate(scenario, index + 1));
}

export function shareFailed(outcomes: readonly Outcome[]): number {
  return outcomes.filter(({ failedAt }) => failedAt !== undefined).length / outcomes.length;
}
