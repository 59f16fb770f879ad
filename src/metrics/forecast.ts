// Tells `plan` what a check's steps can show at today's traffic.
import { describeForecast, type ForecastStep } from "../analysis/forecast.ts";
import type { Runtime } from "../kube/runtime.ts";
import type { CounterCheck, PrometheusAddress } from "../model/judging.ts";
import { counterQuery, readTraffic } from "./counter-query.ts";
import { PATIENT_TIME_LIMIT } from "./preflight.ts";
import { NoAnswer, openPrometheus } from "./prometheus.ts";
import { BadQuery } from "./promql.ts";
import type { QueryValues } from "../model/judging.ts";

/** One or two sentences. A server that fails is no error: they then say that there is no forecast. */
export async function forecast(
  runtime: Runtime,
  address: PrometheusAddress | undefined,
  check: CounterCheck,
  running: QueryValues,
  steps: readonly ForecastStep[],
): Promise<string> {
  const prometheus = openPrometheus(runtime, address, PATIENT_TIME_LIMIT);
  try {
    return describeForecast(await readTraffic(prometheus, counterQuery(check, running), runtime.clock.now()), steps);
  } catch (error) {
    if (error instanceof NoAnswer || error instanceof BadQuery) return `There is no forecast: ${error.message}.`;
    throw error;
  }
}
