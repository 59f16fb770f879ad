// The `observe` step: lets time pass, while workloads must keep serving and their checks must hold.

import { isServingPod } from "../../health/new-pods.ts";
import { warnOf } from "../../kube/runtime.ts";
import type { CheckSubject, Monitor } from "../../metrics/types.ts";
import type { CheckReading } from "../../model/check-reading.ts";
import { idOf, type Key, keyOf, type KubeObject } from "../../model/object.ts";
import { isAbout, locationOf, type Problem } from "../../model/problem.ts";
import { plainKindAndNameOf, queryValuesOf } from "../../plan/query-values.ts";
import { idleIn, type PlannedCheck, type StepOf } from "../../plan/steps.ts";
import type { Change } from "../../plan/types.ts";
import { failedBy, type Verdict } from "../../watch/verdict.ts";
import { boundsOf, pickAll, type Run } from "../run.ts";
import { watchSpecsOf } from "./await.ts";

const LOOK_EVERY = 1000;
/** The longest that a step goes on past its time: what a rule takes to judge a version that looks bad, with scrapes a minute apart. */
const LONGEST_OVERTIME = 75_000;

/** Judges these afresh, as workloads that have traffic. Where the old version is still there to go back to, one crash is enough. */
export async function trackAsServing(run: Run, keys: readonly Key[]): Promise<void> {
  const { watcher, waits, fallback, routedAt } = run;
  const revocable = new Set(fallback?.routes.flatMap(idleIn).map(keyOf));
  const strictly = { write: { at: routedAt ?? 0 }, healthOptions: { ...waits.health, maxRestarts: 0 } };
  const specs = await watchSpecsOf(run, keys);
  await watcher.track(
    specs.map((spec) => ({ ...spec, isServing: true, ...(revocable.has(keyOf(spec.stored)) && strictly) })),
  );
}

function subjectOf({ watcher, changes }: Run, { key, check, service, stable }: PlannedCheck): CheckSubject[] {
  // A pod that has gone keeps its place, since its requests count too.
  const seen = new Map<string, KubeObject>();
  const candidate = (): KubeObject[] => {
    for (const pod of watcher.newPodsOf(key)) seen.set(pod.metadata.name, pod);
    return [...seen.values()];
  };
  return pickAll(changes, [key]).map(({ toApply }) => ({
    check,
    object: plainKindAndNameOf(toApply),
    candidate: () => queryValuesOf(toApply, candidate(), service),
    stable,
    pods: () => watcher.newPodsOf(key).filter(isServingPod),
  }));
}

/** Steps with the same checks share a monitor, so that evidence against a version adds up over them. */
async function monitorFor(run: Run, checks: readonly PlannedCheck[]): Promise<Monitor> {
  const { createMonitor } = await import("../../metrics/monitor.ts");
  const name = JSON.stringify(checks);
  const subjects = checks.flatMap((check) => subjectOf(run, check));
  const monitor = run.monitors.get(name) ?? createMonitor(run.runtime, checks[0]?.prometheus, subjects);
  run.monitors.set(name, monitor);
  monitor.beginStep();
  return monitor;
}

function problemOf(change: Change, { name, state, detail }: CheckReading): Problem {
  const place = locationOf(change);
  if (state === "failed") return { code: "check-failed", ...place, message: `the check "${name}" failed: ${detail}` };
  const hint =
    "See that it gets requests and that they are measured, or give it longer. --skip-checks goes on without checks.";
  return { code: "no-evidence", ...place, message: `the check "${name}" has no evidence: ${detail}`, hint };
}

/** How long a step goes on past its time. It does not end on a check that is about to fail. */
function overtimeFor(readings: readonly CheckReading[], evidenceWait: number): number {
  if (readings.some(({ suspect }) => suspect)) return LONGEST_OVERTIME;
  return readings.every(({ state }) => state === "passing") ? 0 : evidenceWait;
}

export async function runObserve(run: Run, step: StepOf<"observe">): Promise<Verdict> {
  const { runtime, watcher, changes } = run;
  const { keys, checks = [], evidence = "optional", evidenceWait = 0, canary } = step;
  const { clock, emit } = runtime;
  const inherited = run.overtime.get(step.id) ?? 0;
  const end = clock.now() + step.for;
  const shares = Object.entries(canary?.shares ?? {}).flatMap(([key, { share }]) =>
    pickAll(changes, [key]).map(({ toApply }) => ({
      object: idOf(toApply),
      step: canary?.step ?? 0,
      steps: canary?.steps ?? 0,
      share,
    })),
  );
  const report = (readings: CheckReading[], at = clock.now()): void =>
    emit({
      type: "observing",
      remaining: Math.max(0, Math.ceil(end - at)),
      duration: step.for,
      canaries: shares,
      checks: readings,
    });
  const problemsAmong = (readings: readonly CheckReading[], state: CheckReading["state"]): Problem[] =>
    readings.flatMap((reading) => {
      const key = checks.find(({ check }) => check.name === reading.name)?.key ?? "";
      return reading.state === state ? pickAll(changes, [key]).map((change) => problemOf(change, reading)) : [];
    });
  const fail = (problems: Problem[]): Verdict => {
    for (const problem of problems) emit({ type: "problem", problem });
    return failedBy(problems);
  };

  await trackAsServing(run, keys);
  report([]);
  const monitor = checks.length > 0 ? await monitorFor(run, checks) : undefined;
  let readings: CheckReading[] = [];
  for (let lookAt = clock.now(); monitor;) {
    const verdict = await watcher.wait([], { ...boundsOf(run, step), notBefore: lookAt });
    if (verdict.outcome !== "succeeded") return verdict;
    const lookedAt = clock.now();
    readings = await monitor.look();
    run.overtime.set(step.id, inherited + Math.max(0, clock.now() - end));
    report(readings, lookedAt);
    for (const reading of readings)
      if (evidence !== "optional" || reading.state === "failed") run.readings.set(reading.name, reading);
    const failures = problemsAmong(readings, "failed");
    if (failures.length > 0) return fail(failures);
    if (lookedAt >= end + overtimeFor(readings, evidenceWait)) break;
    lookAt = lookedAt + LOOK_EVERY;
  }

  const unproven = evidence === "optional" ? [] : problemsAmong(readings, "no-evidence");
  if (evidence === "required" && unproven.length > 0) return fail(unproven);
  warnOf(
    runtime,
    unproven.map(({ hint: _hint, ...warning }) => warning),
  );
  for (const change of pickAll(changes, keys))
    if (unproven.some((problem) => isAbout(problem, change.object))) run.unproven.add(change.key);
  return watcher.wait(keys, { ...boundsOf(run, step), notBefore: end });
}
