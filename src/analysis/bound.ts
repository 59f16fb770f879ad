// Judges one number against its bounds. It has to stay outside them for a while, so that one bad sample fails nothing.
import type { Judgement } from "../model/check-reading.ts";
import { formatDuration } from "../util/duration.ts";
import { LONGEST_SCRAPE_INTERVAL } from "./counters.ts";

export type Bounds = { min?: number; max?: number };

export type BoundRule = {
  beginStep: () => void;
  /** `stable` is the stable version's value. It is shown, and decides nothing. */
  record: (time: number, value: number, stable?: number) => void;
  judgement: () => Judgement;
};

/** `lasted` is the time since the sample before, when that was outside the bounds too. */
type Sample = { time: number; value: number; stable?: number; isOutside: boolean; lasted: number };

/** An unbroken breach fails after this long, if the number has had this many values: they cannot all be one scrape's. */
const BREACH = { duration: 15_000, values: 3 };
/** Any breaches fail once they add up to more than one scrape can last, within the time that is remembered. */
const IN_ALL = LONGEST_SCRAPE_INTERVAL + 5000;
const REMEMBERED = 120_000;
/** After a longer gap between two samples, nothing is known of the time between them. */
const LONGEST_GAP = 10_000;
const PLOT_POINTS = 24;

const show = (value: number): string => String(Number(value.toPrecision(4)));
const durationOf = (samples: readonly Sample[]): number => samples.reduce((sum, { lasted }) => sum + lasted, 0);

export function createBoundRule({ min = -Infinity, max = Infinity }: Bounds): BoundRule {
  const isOutside = (value: number): boolean => value < min || value > max;
  const bounds = [min > -Infinity && `at least ${min}`, max < Infinity && `at most ${max}`]
    .filter(Boolean)
    .join(" and ");
  let samples: Sample[] = [];
  let hasSampleInStep = false;
  let failure: Judgement | undefined;

  function describe({ value, stable }: Sample): string {
    const both =
      stable !== undefined && isOutside(value) && isOutside(stable) ? " (both versions are outside the bound)" : "";
    return `new ${show(value)}${stable === undefined ? "" : `, stable ${show(stable)}`}${both}; it must be ${bounds}`;
  }

  function judge(): Judgement {
    const latest = samples.at(-1);
    if (!latest || !hasSampleInStep) return { state: "no-evidence", detail: "the query has given no value yet" };
    const { value } = latest;
    if (!latest.isOutside) return { state: "passing", detail: describe(latest), value };

    const breach = samples.slice(samples.findLastIndex((sample) => !sample.isOutside) + 1);
    const isSustained =
      durationOf(breach) >= BREACH.duration && new Set(breach.map((it) => it.value)).size >= BREACH.values;
    if (!isSustained && durationOf(samples) < IN_ALL)
      return {
        state: "no-evidence",
        suspect: true,
        detail: `${describe(latest)}, but that may be one bad sample`,
        value,
      };
    const detail = `${describe(latest)}, and was not for ${formatDuration(durationOf(samples))}`;
    return { state: "failed", detail, value };
  }

  return {
    beginStep: () => void (hasSampleInStep = false),
    record(time, value, stable) {
      const last = samples.at(-1);
      const goesOn = isOutside(value) && last?.isOutside && time - last.time <= LONGEST_GAP;
      samples = samples.filter((sample) => sample.time > time - REMEMBERED);
      samples.push({ time, value, stable, isOutside: isOutside(value), lasted: goesOn ? time - last.time : 0 });
      hasSampleInStep = true;
      const judgement = judge();
      if (judgement.state === "failed") failure ??= judgement;
    },
    judgement() {
      const shown = samples.slice(-PLOT_POINTS);
      const stable = shown.map((sample) => sample.stable ?? null);
      const recent = { new: shown.map(({ value }) => value), ...(stable.some((it) => it !== null) && { stable }) };
      return { ...(failure ?? judge()), recent };
    },
  };
}
