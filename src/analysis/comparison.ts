// Judges a check of two counters: it lines up the two versions' counts in time, and gives them to both rules.
import type { Judgement, Tally } from "../model/check-reading.ts";
import { createCounterLog, type Totals } from "./counters.ts";
import { grossThreshold, isSurelyAbove, LOWEST_GROSS_RATE } from "./gross.ts";
import { afterInterval, asKnownRate, intervalFor, isWorse, OPENING_BETS } from "./sequential.ts";
import { errorRate, rounded } from "./tally.ts";
import {
  type Compared,
  describeBroken,
  describeFailure,
  describePass,
  describeRates,
  describeUncompared,
} from "./wording.ts";

/** What the new version is compared with: the stable one's counters now, or its counts before the deploy. */
export type Reference = { beside: Totals } | { before: Tally } | "first-deploy";

export type Comparison = {
  beginStep: (time: number) => void;
  record: (time: number, candidate: Totals, reference: Reference) => void;
  hasFailed: () => boolean;
  judgement: () => Judgement;
};

/** How far back the stable version's usual rate is taken from. */
export const HISTORY = 600_000;
/** The fast rule looks at periods of these lengths. */
const WINDOWS = [5000, 15_000, 60_000, HISTORY];
/** How long ago the compared periods end. Earlier ones are tried too, since more is known of the stable version after those. */
const DELAYS = [0, 5000];
/** Counters that stand still for this much longer than a scrape interval get no requests. */
const IDLE_AFTER = 10_000;
/** A scrape may show this much later than it is due. */
const LATENESS = 1000;
/** The error rate above which most requests fail. */
const MOST = 0.5;
const PLOT = { points: 24, width: 5000 };

/** `tests` is the number of such checks in the rollout. */
export function createComparison(tests = 1): Comparison {
  const candidate = createCounterLog({ targetsAreNew: true });
  const stable = createCounterLog({ targetsAreNew: false });
  /** The parts of steps that the sequential test has yet to take in. The last has no end while its step goes on. */
  const untested: { from: number; to: number }[] = [];
  let reference: Reference = "first-deploy";
  let bets = OPENING_BETS;
  let began: number | undefined;
  let stepBegan = 0;
  let now = 0;
  let failure: Judgement | undefined;

  const scrapeInterval = (): number => Math.min(candidate.scrapeInterval(), stable.scrapeInterval());

  function beginStep(time: number): void {
    const last = untested.at(-1);
    if (last) last.to = now;
    untested.push({ from: time, to: Infinity });
    began ??= time;
    stepBegan = time;
  }

  /** The stable version's earlier counts, when it serves nothing now: it is gone, or a step has taken all its traffic. */
  function earlierCounts(): Tally | undefined {
    if (reference === "first-deploy") return undefined;
    if ("before" in reference) return reference.before;
    const last = stable.lastRise();
    const isIdle = last !== undefined && reference.beside.size > 0 && now - last > scrapeInterval() + IDLE_AFTER;
    return isIdle ? stable.touching(last - HISTORY, last) : undefined;
  }

  function comparedSince(from: number): Compared {
    const earlier = earlierCounts();
    const counts = { new: rounded(candidate.within(from, now)), stable: rounded(earlier ?? stable.within(from, now)) };
    if (!earlier) return { ...counts, when: "beside" };
    return { ...counts, when: reference !== "first-deploy" && "before" in reference ? "before" : "earlier" };
  }

  /** Takes in each interval for which every pod has been scraped. */
  function runSequentialTest(): void {
    const complete = now - scrapeInterval() - LATENESS;
    const length = intervalFor(scrapeInterval());
    for (let part = untested[0]; part; part = untested[0]) {
      const { from } = part;
      const to = Math.min(from + length, part.to);
      if (to > complete) return;
      if (to > from) {
        const beside = stable.within(from, to);
        const earlier = beside.requests > 0 ? undefined : earlierCounts();
        const other = earlier ? asKnownRate(earlier) : beside;
        bets = afterInterval(bets, candidate.within(from, to), other, (to - from) / length);
      }
      if (isWorse(bets, tests)) return fail("worse", comparedSince(began ?? from));
      part.from = to;
      if (to >= part.to) untested.shift();
    }
  }

  /** The ways to count the stable version beside a period: during it, just after it, and of late. */
  function viewsOfStable(from: number, to: number): Tally[] {
    // Every error of a scrape that touches the period may have been inside it.
    const during = { requests: stable.within(from, to).requests, errors: stable.touching(from, to).errors };
    return [during, stable.touching(to, now), stable.touching(now - HISTORY, now)];
  }

  /**
   * Pods are scraped at different moments, so an outage that both versions share may show in the new one first. A period
   * is judged only once the stable version has been scraped after it, and against the worst that it shows.
   */
  function runFastRule(): void {
    const earlier = earlierCounts();
    const stableKnownUntil = earlier ? Infinity : (stable.lastRise() ?? -Infinity);
    for (const delay of DELAYS) {
      const to = candidate.lastRise(Math.min(stableKnownUntil, now + 1 - delay));
      if (to === undefined || to <= stepBegan) return;
      for (const window of WINDOWS) {
        const from = Math.max(stepBegan, to - window);
        const seen = candidate.touching(from, to);
        if (!isSurelyAbove(seen, LOWEST_GROSS_RATE)) continue;
        const views = earlier ? [earlier] : viewsOfStable(candidate.startOf(from), to);
        if (views.every((counts) => isSurelyAbove(seen, grossThreshold(counts))))
          return fail("gross", { ...comparedSince(candidate.startOf(from)), new: rounded(seen) });
      }
    }
  }

  /** With nothing to compare with, no rate is known to be usual. But a version that fails most requests does not work. */
  function runLastResort(): void {
    const hasNoPast = reference === "first-deploy" || ("before" in reference && reference.before.requests === 0);
    const seen = rounded(candidate.touching(stepBegan, now));
    if (hasNoPast && isSurelyAbove(seen, MOST)) failure = { state: "failed", detail: describeBroken(seen), new: seen };
  }

  function fail(rule: "gross" | "worse", compared: Compared): void {
    failure = { state: "failed", detail: describeFailure(rule, compared), new: compared.new, stable: compared.stable };
  }

  function judgeStep(): Judgement {
    const compared = comparedSince(stepBegan);
    const counts = { new: compared.new, ...(reference !== "first-deploy" && { stable: compared.stable }) };
    const rate = errorRate(compared.new);
    if (compared.new.requests === 0)
      return { state: "no-evidence", detail: "no request to the new version has been counted", ...counts };
    if (compared.stable.requests === 0) {
      // No errors at all cannot be worse than anything. A first deploy is only asked not to fail grossly.
      const isFirst = reference === "first-deploy";
      const passes = isFirst ? rate < LOWEST_GROSS_RATE : compared.new.errors === 0;
      return {
        state: passes ? "passing" : "no-evidence",
        ...(rate > MOST && { suspect: true }),
        detail: describeUncompared(compared.new, isFirst),
        ...counts,
      };
    }
    if (compared.new.errors > 1 && rate > grossThreshold(compared.stable))
      return {
        state: "no-evidence",
        suspect: true,
        detail: `${describeRates(compared)}: it is too early to tell why`,
        ...counts,
      };
    return { state: "passing", detail: describePass(compared), ...counts };
  }

  function recent(): Judgement["recent"] {
    const width = Math.max(PLOT.width, scrapeInterval());
    const points = Math.min(PLOT.points, Math.ceil((now - (began ?? now)) / width));
    const ratesOf = (log: typeof stable): (number | null)[] =>
      Array.from({ length: points }, (_, index) => {
        const to = now - (points - 1 - index) * width;
        const counts = log.within(to - width, to);
        return counts.requests > 0 ? errorRate(counts) : null;
      });
    const isBeside = reference !== "first-deploy" && "beside" in reference;
    return { new: ratesOf(candidate), ...(isBeside && { stable: ratesOf(stable) }) };
  }

  return {
    beginStep,
    record(time, totals, latest) {
      if (began === undefined) beginStep(time);
      now = time;
      reference = latest;
      const interval = scrapeInterval();
      candidate.record(time, totals, interval);
      if (latest !== "first-deploy" && "beside" in latest) stable.record(time, latest.beside, interval);
      if (!failure) runFastRule();
      if (!failure) runSequentialTest();
      if (!failure) runLastResort();
    },
    hasFailed: () => failure !== undefined,
    judgement: () => ({ ...(failure ?? judgeStep()), recent: recent() }),
  };
}
