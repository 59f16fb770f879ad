// Reads the two counters of a check from Prometheus, for each of a version's scrape targets.
import { HISTORY } from "../analysis/comparison.ts";
import { type Totals, type Traffic, trafficIn } from "../analysis/counters.ts";
import type { Tally } from "../model/check-reading.ts";
import type { CounterCheck } from "../model/judging.ts";
import { groupBy, textAt } from "../util/data.ts";
import type { Prometheus, Series } from "./prometheus.ts";
import { fill, termsOf } from "./promql.ts";
import type { QueryValues } from "../model/judging.ts";

/** The labels that tell one scrape target from another, under the names that common set-ups give them. */
const TARGET_LABELS = ["instance", "pod", "pod_name", "kubernetes_pod_name", "k8s_pod_name"];
const TERM_LABEL = "tiderun_term";
const HISTORY_STEP = 5000;

/** `terms` says what each value of the label `TERM_LABEL` stands for. */
export type CounterQuery = { text: string; terms: { counter: keyof Tally; sign: number }[] };

type Sample = { labels: Series["labels"]; time: number; value: number };

/** One query for both counters. Two could fall on either side of a scrape, and show errors without their requests. */
export function counterQuery(check: CounterCheck, values: QueryValues): CounterQuery {
  const terms = (["requests", "errors"] as const).flatMap((counter) =>
    termsOf(fill(check[counter], values)).map((term) => ({ ...term, counter })),
  );
  const labelled = terms.map(
    ({ expression }, index) =>
      `label_replace(sum by (${TARGET_LABELS.join(",")}) (${expression}), "${TERM_LABEL}", "${index}", "", "")`,
  );
  return { text: labelled.join(" or "), terms };
}

function samplesIn(series: readonly Series[]): Sample[] {
  return series.flatMap(({ labels, points }) => points.map((point) => ({ labels, ...point })));
}

/** A counter with no series is zero. A target with a value that is no number is left out, as if it had missed a scrape. */
function totalsOf({ terms }: CounterQuery, samples: readonly Sample[]): Totals {
  const totals = new Map<string, Tally>();
  for (const { labels, value } of samples) {
    const term = terms[Number(labels[TERM_LABEL])];
    if (!term) continue;
    const target = TARGET_LABELS.map((label) => textAt(labels, label)).join("/");
    const tally = totals.get(target) ?? { requests: 0, errors: 0 };
    tally[term.counter] += term.sign * value;
    totals.set(target, tally);
  }
  return new Map([...totals].filter(([, { requests, errors }]) => Number.isFinite(requests + errors)));
}

export async function readTotals(prometheus: Prometheus, query: CounterQuery): Promise<Totals> {
  return totalsOf(query, samplesIn((await prometheus(query.text)).series));
}

/** The traffic of the minutes before `end`. */
export async function readTraffic(prometheus: Prometheus, query: CounterQuery, end: number): Promise<Traffic> {
  const { series } = await prometheus(query.text, { start: end - HISTORY, end, step: HISTORY_STEP });
  const byTime = [...groupBy(samplesIn(series), ({ time }) => time)].toSorted(([a], [b]) => a - b);
  return trafficIn(byTime.map(([time, samples]) => ({ time, totals: totalsOf(query, samples) })));
}
