import { expect, test } from "vitest";
import { job, taskPod } from "../../test/support/manifests.ts";
import { condition, contextOf, NOW, observed, pod } from "../../test/support/recorded.ts";
import { healthOf } from "./assess.ts";

test.each([
  ["its manifest", job({ spec: { suspend: true } }), "unverified"],
  ["a queue", job(), "waiting"],
  ["a queue, against its manifest", job({ spec: { suspend: false } }), "waiting"],
  ["someone unknown", undefined, "unverified"],
])("a Job that %s suspended", (_, manifest, state) => {
  const live = observed(job({ spec: { suspend: true } }));
  expect(healthOf(live, { ...contextOf(live), manifest }).state).toBe(state);
});

const RUNNING = { running: {} };
const exited = (exitCode: number) => ({ terminated: { exitCode } });

function meshed(own: object, proxy: object = RUNNING, restartPolicy = "Never") {
  const containerStatuses = [
    { name: "migrate", state: own, restartCount: 0 },
    { name: "proxy", state: proxy, restartCount: 0 },
  ];
  const containers = containerStatuses.map(({ name }) => ({ name }));
  return pod({}, { spec: { restartPolicy, containers }, status: { containerStatuses } });
}

/** What the health comes to if nothing changes. `stalled` fails after the grace period. */
function outcomeOf({ fallback, ...health }: any) {
  const { state, stalled, cause } = fallback?.health ?? health;
  return [stalled ? "stalled" : state, cause?.code, cause?.message.includes("proxy") && "proxy"]
    .filter(Boolean)
    .join(" ");
}

const withProxy = { template: { spec: { containers: [{ name: "migrate" }, { name: "proxy" }] } } };
const COMPLETED = "ready injected-container proxy";

test.each([
  ["still works", {}, {}, [meshed(RUNNING)], "waiting"],
  ["has completed", {}, {}, [meshed(exited(0))], COMPLETED],
  ["has failed", {}, {}, [meshed(exited(3))], "stalled task-failed proxy"],
  [
    "has failed, and will be restarted",
    {},
    {},
    [meshed(exited(3), RUNNING, "OnFailure")],
    "waiting container-restarted",
  ],
  ["has completed, as has the proxy", {}, {}, [meshed(exited(0), exited(0))], "waiting"],
  ["declares the other container itself", withProxy, {}, [meshed(exited(0))], "waiting"],
  ["has completed in one pod of two", { completions: 2 }, {}, [meshed(exited(0)), meshed(RUNNING)], "waiting"],
  ["has a pod that is not listed yet", { completions: 2 }, { active: 2 }, [meshed(exited(0))], "waiting"],
  ["has completed in its last pod", { completions: 2 }, { succeeded: 1 }, [meshed(exited(0))], COMPLETED],
  ["needs another pod", { completions: 2 }, {}, [meshed(exited(0))], "stalled injected-container proxy"],
])("beside an injected proxy, a Job that %s", (_, spec, status, pods, outcome) => {
  const live = observed(job({ spec }), { active: pods.length, ...status });
  expect(outcomeOf(healthOf(live, contextOf(live, { Job: pods })))).toBe(outcome);
});

test.each([
  [0, COMPLETED],
  [3, "stalled task-failed proxy"],
])("beside an injected proxy, a bare Pod that exited with %i", (code, outcome) => {
  const live = meshed(exited(code));
  expect(outcomeOf(healthOf(live, { ...contextOf(live), manifest: taskPod({ name: "migrate" }) }))).toBe(outcome);
});

const rejected = (secondsAgo: number) =>
  pod(
    {},
    {
      metadata: { creationTimestamp: new Date(NOW - secondsAgo * 1000).toISOString() },
      status: {
        phase: "Failed",
        reason: "SysctlForbidden",
        message: "Pod was rejected: forbidden sysctl",
        containerStatuses: [],
      },
    },
  );

test.each([
  ["is told", [], [rejected(9)], "waiting"],
  ["fails before its backoff limit", [], [rejected(30), rejected(20), rejected(0)], "failed"],
  ["is the cause of its failure", [condition("Failed")], [rejected(0)], "failed"],
])("a Job's rejected pod %s", (_, conditions, pods, state) => {
  const live = observed(job(), { conditions });
  expect(healthOf(live, contextOf(live, { Job: pods }))).toMatchObject({
    state,
    cause: {
      message: expect.stringContaining("forbidden sysctl"),
      hint: expect.stringContaining("allowedUnsafeSysctls"),
    },
  });
});
