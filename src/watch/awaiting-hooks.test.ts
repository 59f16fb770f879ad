import { expect, test } from "vitest";
import { deployment } from "../../test/support/manifests.ts";
import { allStuckFrom, withNewPods } from "./awaiting-hooks.ts";

const RUNS = { state: { running: {} } };
const waits = (reason) => ({ state: { waiting: { reason } } });
const ended = (terminated) => ({ ...waits("CrashLoopBackOff"), lastState: { terminated } });
const CRASHES = ended({ exitCode: 1 });
const stalled = (code) => ({ health: { stalled: true, cause: { code } } });
const SLOW = { startupProbe: { periodSeconds: 5, failureThreshold: 20 } };

/** A workload whose one new pod has containers in these states, since 4s. */
function watched(statuses, { isExcused = true, probes = {}, ...more } = {}) {
  const pod = {
    metadata: {},
    spec: { containers: statuses.map((_, index) => ({ name: `c${index}`, ...probes })) },
    status: { containerStatuses: statuses.map((one, index) => ({ name: `c${index}`, restartCount: 0, ...one })) },
  };
  return {
    stored: deployment(),
    settings: {},
    health: { state: "waiting" },
    tracker: { startedAt: 0, progressAt: 0, stall: { since: 2000 } },
    hookWait: withNewPods({ isExcused }, [pod], 4000),
    ...more,
  };
}

test.each([
  ["runs and is not ready", [watched([RUNS])], 34_000],
  ["has a late probe", [watched([RUNS], { probes: { readinessProbe: { initialDelaySeconds: 60 } } })], 94_000],
  ["is within its startup probe", [watched([RUNS], { probes: SLOW })], 134_000],
  ["is past its startup probe", [watched([{ ...RUNS, started: true }], { probes: SLOW })], 34_000],
  ["has only post-upgrade hooks", [watched([RUNS], { isExcused: false })], 302_000],
  ["has little of --timeout left", [watched([RUNS])], 14_000, 24_000],
  ["has a short timeout of its own", [watched([RUNS], { settings: { timeout: 24_000 } })], 14_000],
  [
    "has a short deadline",
    [watched([RUNS], { stored: deployment({ spec: { progressDeadlineSeconds: 24 } }) })],
    14_000,
  ],
  ["crashes", [watched([CRASHES])], 0],
  ["crashes with no excuse, beside a sidecar", [watched([CRASHES, RUNS], { isExcused: false })], Infinity],
  ["runs out of memory", [watched([ended({ exitCode: 137, reason: "OOMKilled" })])], Infinity],
  ["lacks its command", [watched([ended({ exitCode: 127 })])], Infinity],
  ["crashes, and lacks another image", [watched([CRASHES, waits("ImagePullBackOff")])], Infinity],
  ["lacks a Secret", [watched([], stalled("missing-reference"))], 12_000],
  ["is stalled on something else", [watched([RUNS], stalled("unschedulable"))], Infinity],
  ["has a neighbour that still pulls its image", [watched([RUNS]), watched([waits("ContainerCreating")])], Infinity],
])("when a workload counts as stuck, if it %s", (_, waiting, expected, deadline = Infinity) => {
  expect(allStuckFrom(waiting, 10_000, deadline)).toBe(expected);
});
