import { expect, test } from "vitest";
import { condition, contextOf, NOW, pod, waiting } from "../../test/support/recorded.ts";
import { healthOf } from "./assess.ts";

const time = (second: number) => new Date(second * 1000).toISOString().replace(".000", "");
const run = (seconds: number, more = {}) => ({
  terminated: { exitCode: 1, startedAt: time(100), finishedAt: time(100 + seconds), ...more },
});

type Situation = { up: number; lastRun?: number; restarts?: number; counted?: number; changed?: true; settle?: number };

/** A ready pod with a readiness probe. Times are in seconds, and `counted` restarts came after the write. */
function judge({ up, lastRun, restarts = 0, counted = 0, changed, settle = 5 }: Situation) {
  const lastState = lastRun === undefined ? {} : run(lastRun);
  const subject = pod(
    { ready: true, restartCount: restarts, lastState },
    { status: { conditions: [condition("Ready")] } },
  );
  const historyOf = () => ({ crashesBefore: restarts - counted, upSince: NOW - up * 1000 });
  const policy = { maxRestarts: 2, settle: settle * 1000 };
  return healthOf(subject, { ...contextOf(subject, {}, { historyOf }), policy, before: changed && subject });
}

test.each<[string, Situation, string]>([
  ["has just started", { up: 4.9 }, "waiting"],
  ["has stayed up", { up: 5 }, "ready"],
  ["has just started, with no time to settle", { up: 0, settle: 0 }, "ready"],
  [
    "has not outlasted the run that crashed",
    { up: 39, lastRun: 20, restarts: 1, counted: 1, changed: true },
    "waiting",
  ],
  ["has outlasted it", { up: 40, lastRun: 20, restarts: 1, counted: 1, changed: true }, "ready"],
  ["crashed before this command, which wrote nothing", { up: 10, lastRun: 20, restarts: 7 }, "waiting"],
  [
    "crashed often before a change that left it running",
    { up: 10, lastRun: 20, restarts: 7, changed: true },
    "unverified",
  ],
  ["crashed often, with no time to settle", { up: 10, lastRun: 20, restarts: 7, settle: 0 }, "unverified"],
  ["crashes too seldom to wait for", { up: 60, lastRun: 200, restarts: 7 }, "unverified"],
  ["crashed often, and has recovered", { up: 400, lastRun: 200, restarts: 7 }, "ready"],
  ["was restarted after a long run", { up: 5, lastRun: 9000, restarts: 7 }, "ready"],
])("a ready pod that %s", (_, situation, state) => {
  expect(judge(situation).state).toBe(state);
});

test("the wait for a recovery says how long it is, and ends by itself", () => {
  expect(judge({ up: 10, lastRun: 20, restarts: 7 })).toMatchObject({
    detail: "checking that it stays up for 40s",
    recheckAt: NOW + 30_000,
  });
});

test("a pod that may be between two crashes has a warning that points to the last one", () => {
  expect(judge({ up: 60, lastRun: 200, restarts: 7 }).cause).toMatchObject({
    code: "recent-restart",
    message: expect.stringMatching(/exited with code 1.*7 restarts/),
    previous: true,
  });
});

const event = (reason: string, message: string, more = {}) => ({
  reason,
  message,
  count: 3,
  lastTimestamp: time(102),
  involvedObject: { fieldPath: "spec.containers{web}" },
  ...more,
});
const liveness = (more = {}) => event("Unhealthy", "Liveness probe failed: connection refused", more);
const KILLED = { exitCode: 137 };

test.each([
  ["its liveness probe", run(3, KILLED), liveness(), /liveness probe failed/],
  ["its liveness probe, and stopped cleanly", run(3, { exitCode: 0 }), liveness(), /liveness probe failed/],
  ["its startup probe", run(3, KILLED), event("Unhealthy", "Startup probe failed: 503"), /startup probe failed/],
  ["its hook", run(0, KILLED), event("FailedPostStartHook", "PostStartHook failed"), /postStart hook failed/],
  ["an error of its own", run(3), liveness(), /exited with code 1/],
  ["its memory", run(3, { ...KILLED, reason: "OOMKilled" }), liveness(), /out of memory/],
  ["something sooner than its probe", run(1, KILLED), liveness(), /code 137/],
  ["something, after one failed probe", run(3, KILLED), liveness({ count: 1 }), /code 137/],
  [
    "its liveness probe, whose latest events are late",
    run(3, KILLED),
    liveness({ lastTimestamp: time(90) }),
    /liveness probe failed/,
  ],
  [
    "a clean exit, after an earlier run's probes",
    run(3, { exitCode: 0 }),
    liveness({ lastTimestamp: time(90) }),
    /code 0/,
  ],
  [
    "something, beside another's probes",
    run(3, KILLED),
    liveness({ involvedObject: { fieldPath: "spec.containers{log}" } }),
    /code 137/,
  ],
  ["something, while it was unready", run(3, KILLED), event("Unhealthy", "Readiness probe failed"), /code 137/],
])("a container that was ended by %s", (_, lastState, warning, message) => {
  const probe = { periodSeconds: 1 };
  const spec = { containers: [{ name: "web", livenessProbe: probe, startupProbe: probe }] };
  const subject = pod({ ...waiting("CrashLoopBackOff"), restartCount: 2, lastState }, { spec });
  expect(healthOf(subject, contextOf(subject, {}, { eventsOf: () => [warning] })).cause).toMatchObject({
    code: "crash-loop",
    message: expect.stringMatching(message),
  });
});
