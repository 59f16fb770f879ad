// The two kinds of check that ask Prometheus.
import { createBoundRule } from "../analysis/bound.ts";
import { createComparison, type Reference } from "../analysis/comparison.ts";
import type { Judgement, Tally } from "../model/check-reading.ts";
import type { BoundCheck, CounterCheck, QueryValues } from "../model/judging.ts";
import type { Clock } from "../util/clock.ts";
import { counterQuery, readTotals, readTraffic } from "./counter-query.ts";
import { NoAnswer, type Prometheus, type QueryResult } from "./prometheus.ts";
import { BadQuery, fill } from "./promql.ts";
import type { CheckSubject, RunningCheck } from "./types.ts";

export type QuerySource = { prometheus: Prometheus; clock: Clock };

/** What a check has seen stands for this long after its last good look, so that one lost answer changes nothing. */
const STILL_CURRENT = 5000;

/** Makes a check of a rule and a way to feed it. `feed` resolves to the reason when it had nothing to give. */
function fedCheck(
  clock: Clock,
  rule: { beginStep: (time: number) => void; judgement: () => Judgement },
  feed: () => Promise<string | undefined>,
): RunningCheck {
  let lastFed = -Infinity;
  return {
    beginStep() {
      lastFed = -Infinity;
      rule.beginStep(clock.now());
    },
    async look() {
      const lack = await feed().catch((error: unknown) => {
        if (error instanceof NoAnswer) return error.message;
        if (error instanceof BadQuery) return `the query cannot be used: ${error.message}`;
        throw error;
      });
      if (lack === undefined) lastFed = clock.now();
      const judgement = rule.judgement();
      if (lack === undefined || judgement.state === "failed") return judgement;
      if (judgement.state === "passing" && clock.now() - lastFed < STILL_CURRENT) return judgement;
      return { ...judgement, state: "no-evidence", detail: lack };
    },
  };
}

/** `tests` is the number of checks of this kind in the rollout. */
export function counterCheck(
  { prometheus, clock }: QuerySource,
  check: CounterCheck,
  subject: CheckSubject,
  tests: number,
): RunningCheck {
  const comparison = createComparison(tests);
  let before: Tally | undefined;

  async function readReference(candidate: QueryValues): Promise<Reference> {
    const { stable } = subject;
    if (!stable) return "first-deploy";
    const query = counterQuery(check, stable.values);
    if (stable.until !== undefined) return { before: (before ??= await readTraffic(prometheus, query, stable.until)) };
    if ([check.requests, check.errors].some((text) => fill(text, candidate) === fill(text, stable.values)))
      throw new BadQuery(
        "it is the same for both versions, so it needs $pods, $version or $service to tell them apart",
      );
    return { beside: await readTotals(prometheus, query) };
  }

  return fedCheck(clock, comparison, async () => {
    const candidate = subject.candidate();
    const query = counterQuery(check, candidate);
    const [totals, reference] = await Promise.all([readTotals(prometheus, query), readReference(candidate)]);
    comparison.record(clock.now(), totals, reference);
    return totals.size > 0 ? undefined : "the query for requests finds no series with a value for the new version";
  });
}

/** The one number in a result, or undefined when there is no series. Throws `BadQuery` for any other shape. */
export function numberIn({ type, series }: QueryResult): number | undefined {
  if (type !== "vector" && type !== "scalar") throw new BadQuery(`it gives a ${type}, and must give one number`);
  if (series.length > 1)
    throw new BadQuery(
      `it gives ${series.length} series, and must give one number: put it inside max(), min() or sum()`,
    );
  return series[0]?.points[0]?.value;
}

export function boundCheck({ prometheus, clock }: QuerySource, check: BoundCheck, subject: CheckSubject): RunningCheck {
  const rule = createBoundRule(check);
  const read = async (values: QueryValues): Promise<number | undefined> =>
    numberIn(await prometheus(fill(check.query, values)));

  return fedCheck(clock, rule, async () => {
    const { stable } = subject;
    const [value, other] = await Promise.all([
      read(subject.candidate()),
      // The stable version's value is only shown, so its failure is ignored.
      stable && stable.until === undefined ? read(stable.values).catch(() => undefined) : undefined,
    ]);
    if (value === undefined) return "the query finds no series for the new version";
    if (!Number.isFinite(value)) return `the query gives ${value} for the new version`;
    rule.record(clock.now(), value, Number.isFinite(other) ? other : undefined);
    return undefined;
  });
}
