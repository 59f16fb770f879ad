// Turns repeated readings of one version's counters into the requests and errors of any period.
import type { Tally } from "../model/check-reading.ts";

/** The counters' values for each scrape target, which is a pod as a rule. A target that missed its scrape is absent. */
export type Totals = ReadonlyMap<string, Tally>;

/** What the counters gained between two scrapes. `to` is when we saw it. */
type Increase = Tally & { from: number; to: number };

/** `fall` is how many requests the counter lost when it last went down. */
type Target = { totals: Tally; seenAt: number; changedAt?: number; firstSeenAt: number; fall?: number };

export type CounterLog = {
  record: (time: number, totals: Totals, scrapeInterval?: number) => void;
  /** How often the counters change, in milliseconds. With little traffic it is more than the true interval. */
  scrapeInterval: () => number;
  /** The counts of a period. A scrape that lies partly inside it counts in proportion. */
  within: (from: number, to: number) => Tally;
  /** The whole counts of every scrape that touches a period. */
  touching: (from: number, to: number) => Tally;
  /** When the earliest scrape began that `touching` counts from that time on. */
  startOf: (from: number) => number;
  /** When the counters last rose before that time. */
  lastRise: (before?: number) => number | undefined;
};

export const LONGEST_SCRAPE_INTERVAL = 60_000;
const GAPS_KEPT = 9;

/**
 * What a counter holds at the first reading is never counted. A target that appears later is counted from zero only
 * with `targetsAreNew`, because an old pod that had missed a scrape would bring its whole past with it.
 */
export function createCounterLog({ targetsAreNew }: { targetsAreNew: boolean }): CounterLog {
  const targets = new Map<string, Target>();
  const increases: Increase[] = [];
  const gaps: number[] = [];
  let interval = LONGEST_SCRAPE_INTERVAL;
  let readings: { first: number; last: number } | undefined;

  function add(increase: Increase): void {
    const last = increases.at(-1);
    if (last?.from !== increase.from || last.to !== increase.to) return void increases.push(increase);
    last.requests += increase.requests;
    last.errors += increase.errors;
  }

  function noteGap(gap: number): void {
    if (gaps.push(gap) > GAPS_KEPT) gaps.shift();
    const median = gaps.toSorted((a, b) => a - b)[Math.floor(gaps.length / 2)] ?? gap;
    interval = Math.min(LONGEST_SCRAPE_INTERVAL, median);
  }

  function update(target: Target, totals: Tally, time: number, scrapeInterval: number): void {
    const { seenAt, changedAt, fall } = target;
    const requests = totals.requests - target.totals.requests;
    const errors = totals.errors - target.totals.errors;
    target.totals = totals;
    target.seenAt = time;
    if (requests === 0 && errors === 0) return;
    target.changedAt = time;
    if (changedAt !== undefined) noteGap(time - changedAt);

    // A fall is a restart, or a pod that has left a sum. A rise of the same size may be that pod coming back.
    if (requests < 0) target.fall = (fall ?? 0) - requests;
    else if (fall !== undefined && requests >= fall) target.fall = undefined;
    else if (errors >= 0) {
      const from = Math.max(changedAt ?? target.firstSeenAt, seenAt - scrapeInterval);
      add({ requests, errors, from: Math.min(from, time - 1), to: time });
    }
  }

  function sum(from: number, to: number, inProportion: boolean): Tally {
    const total = { requests: 0, errors: 0 };
    for (let index = increases.length - 1; index >= 0; index--) {
      const each = increases[index];
      if (!each || each.to <= from) break;
      if (each.from >= to) continue;
      const share = inProportion ? (Math.min(to, each.to) - Math.max(from, each.from)) / (each.to - each.from) : 1;
      total.requests += each.requests * share;
      total.errors += each.errors * share;
    }
    return total;
  }

  return {
    record(time, all, scrapeInterval = interval) {
      for (const [name, totals] of all) {
        let target = targets.get(name);
        if (!target) {
          target =
            targetsAreNew && readings
              ? { totals: { requests: 0, errors: 0 }, seenAt: readings.last, firstSeenAt: readings.first }
              : { totals, seenAt: time, firstSeenAt: time };
          targets.set(name, target);
        }
        update(target, totals, time, scrapeInterval);
      }
      readings = { first: readings?.first ?? time, last: time };
    },
    scrapeInterval: () => interval,
    within: (from, to) => sum(from, to, true),
    touching: (from, to) => sum(from, to, false),
    startOf: (from) => increases.reduce((start, it) => (it.to > from ? Math.min(start, it.from) : start), from),
    lastRise: (before = Infinity) => increases.findLast(({ to }) => to < before)?.to,
  };
}

/** Past counts, the milliseconds that they cover, and how often they were scraped. */
export type Traffic = Tally & { duration: number; scrapeInterval: number };

/** Counts what a series of past readings holds. They are in the order of their times. */
export function trafficIn(readings: readonly { time: number; totals: Totals }[]): Traffic {
  const log = createCounterLog({ targetsAreNew: false });
  for (const { time, totals } of readings) log.record(time, totals);
  const duration = (readings.at(-1)?.time ?? 0) - (readings[0]?.time ?? 0);
  return { ...log.touching(-Infinity, Infinity), duration, scrapeInterval: log.scrapeInterval() };
}
