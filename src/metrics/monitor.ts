// Runs all the checks of one rollout.
import type { Runtime } from "../kube/runtime.ts";
import type { PrometheusAddress } from "../model/judging.ts";
import { httpCheck } from "./http-check.ts";
import { openPrometheus } from "./prometheus.ts";
import { boundCheck, counterCheck } from "./query-checks.ts";
import type { CheckSubject, Monitor, RunningCheck } from "./types.ts";

/** All the requests of a look are sent at once, and each may take this many milliseconds. */
const TIME_LIMIT = 4000;

export function createMonitor(
  runtime: Runtime,
  prometheus: PrometheusAddress | undefined,
  subjects: readonly CheckSubject[],
): Monitor {
  const source = { prometheus: openPrometheus(runtime, prometheus, TIME_LIMIT), clock: runtime.clock };
  const comparisons = subjects.filter(({ check }) => "requests" in check).length;

  function start(subject: CheckSubject): RunningCheck {
    const { check } = subject;
    if ("http" in check) return httpCheck(runtime, check, subject, TIME_LIMIT);
    return "query" in check ? boundCheck(source, check, subject) : counterCheck(source, check, subject, comparisons);
  }

  const checks = subjects.map((subject) => ({ subject, running: start(subject) }));
  return {
    beginStep: () => checks.forEach(({ running }) => running.beginStep()),
    look: () =>
      Promise.all(
        checks.map(async ({ subject: { check, object, candidate }, running }) => {
          const judgement = await running.look();
          const detail = runtime.redactor.text(judgement.detail);
          return { name: check.name, object, namespace: candidate().namespace, ...judgement, detail };
        }),
      ),
  };
}
