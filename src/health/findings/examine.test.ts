import { expect, test } from "vitest";
import { keyOf } from "../../model/object.ts";
import { findingsOf } from "./examine.ts";
import { indexSnapshot } from "./snapshot-index.ts";

const NOW = Date.parse("2030-01-01T12:00:00Z");
const ago = (seconds) => new Date(NOW - seconds * 1000).toISOString();
const make = (apiVersion, kind, name, rest = {}, metadata = {}): any => ({
  apiVersion,
  kind,
  metadata: { name, namespace: "n", uid: name, generation: 1, creationTimestamp: ago(9000), ...metadata },
  ...rest,
});
const ownedBy = (uid) => ({ ownerReferences: [{ uid, controller: true }] });
const templateWith = (container = {}) => ({
  metadata: { labels: { app: "web" } },
  spec: { containers: [{ name: "app", image: "web:1", ...container }] },
});

function pod(name, status, { ready = false, since = 30, conditions = [] as object[], container = {} } = {}) {
  const all = [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime: ago(since) }, ...conditions];
  const containerStatuses = status && [{ name: "app", ready, restartCount: 0, ...status }];
  const rest = { spec: templateWith(container).spec, status: { phase: "Running", conditions: all, containerStatuses } };
  return make("v1", "Pod", name, rest, { labels: { app: "web" }, ...ownedBy("set") });
}
const running = (seconds) => ({ state: { running: { startedAt: ago(seconds) } } });
const crashed = (seconds, restartCount, lasted = 1) => ({
  restartCount,
  lastState: { terminated: { exitCode: 1, startedAt: ago(seconds + lasted), finishedAt: ago(seconds) } },
});
const backingOff = { state: { waiting: { reason: "CrashLoopBackOff" } } };
const well = pod("well", running(9000), { ready: true });
const unplaced = (since) =>
  pod("unplaced", undefined, { since, conditions: [{ type: "PodScheduled", status: "False", message: "no cpu" }] });

function app(pods, { spec = {}, annotations = {}, container = {} } = {}) {
  const template = templateWith(container);
  const availableReplicas = pods.filter((one) => one.status.conditions[0].status === "True").length;
  const status = { observedGeneration: 1, replicas: pods.length, updatedReplicas: pods.length, availableReplicas };
  const common = { replicas: pods.length, selector: { matchLabels: { app: "web" } }, template };
  return [
    make("apps/v1", "Deployment", "web", { spec: { ...common, ...spec }, status }, { annotations }),
    make("apps/v1", "ReplicaSet", "set", { spec: common, status }, ownedBy("web")),
    ...pods,
  ];
}

/** The findings of the first object. */
function found(objects, unlisted: string[] = []) {
  const snapshot = indexSnapshot({ now: NOW, objects, isListed: (kind) => !unlisted.includes(kind) });
  const relations = { overlaps: [], scaleTargetOf: () => keyOf(objects[1]), podsMayAppearFor: () => false };
  const findings = findingsOf(objects[0], snapshot, relations);
  for (const { hint } of findings) expect(hint).not.toBe("");
  return findings.map(({ severity, code }) => `${severity} ${code}`).join();
}

const looping = pod("looping", { ...backingOff, ...crashed(5, 6) });
const probed = { ready: true, container: { readinessProbe: {} } };

test.each([
  ["is well", app([well]), ""],
  ["has just begun", app([pod("new", running(1))]), ""],
  ["has one pod of two in a crash loop", app([well, looping]), "error crash-loop"],
  [
    "is between crashes, with no probe to show it",
    app([pod("a", { ...running(2), ...crashed(9, 6) }, { ready: true })]),
    "error crash-loop",
  ],
  [
    "passes its probe after crashes",
    app([pod("a", { ...running(2), ...crashed(9, 6) }, probed)]),
    "warning recent-restart",
  ],
  [
    "crashed again after a week's run",
    app([well, pod("a", { ...backingOff, ...crashed(1, 6, 604_800) })]),
    "warning container-restarted",
  ],
  ["crashed an hour ago", app([pod("a", { ...running(3600), ...crashed(3600, 6) }, { ready: true })]), ""],
  [
    "crashes, and requires no pods",
    app([looping], { annotations: { "tiderun.dev/required-rollout": "none" } }),
    "error crash-loop",
  ],
  ["crashes while paused", app([looping], { spec: { paused: true } }), "warning not-rolled-out,error crash-loop"],
  ["serves, and has just got an unschedulable pod", app([well, unplaced(30)]), "warning unschedulable"],
  ["has had one past its deadline", app([well, unplaced(700)]), "error unschedulable"],
  ["has only that pod", app([unplaced(30)]), "error unschedulable"],
  [
    "is unready for so long that the events are gone",
    app([pod("a", running(9000), { since: 8000 })]),
    "error progress-deadline",
  ],
])("a Deployment that %s", (_, objects, expected) => {
  expect(found(objects)).toBe(expected);
});

test("a missing Secret is reported once, not once it exists, and never from a kind that was not listed", () => {
  const container = { envFrom: [{ secretRef: { name: "keys" } }] };
  const waiting = { reason: "CreateContainerConfigError", message: 'secret "keys" not found' };
  const blocked = app([pod("a", { state: { waiting } })], { container });
  expect(found(blocked)).toBe("error missing-reference");
  expect(found([...blocked, make("v1", "Secret", "keys")])).toBe("");
  expect(found(app([well], { container }), ["Secret"])).toBe("");
  expect(found([make("v1", "Service", "web", { spec: { selector: { app: "web" } } })], ["Pod"])).toBe("");
});

test.each([
  [["Failed", "Complete"], ""],
  [["Complete", "Failed"], "error task-failed"],
  [["Failed", "Running"], "error task-failed"],
])("a CronJob whose runs are %j", (ends, expected) => {
  const runs = ends.map((type, index) =>
    make(
      "batch/v1",
      "Job",
      `run-${index}`,
      { status: { conditions: [{ type, status: "True" }] } },
      { ...ownedBy("cron"), creationTimestamp: ago(99 - index) },
    ),
  );
  expect(found([make("batch/v1", "CronJob", "cron"), ...runs])).toBe(expected);
});

test.each([
  [{ minAvailable: 3 }, 3, true],
  [{ minAvailable: 2 }, 3, false],
  [{ minAvailable: "70%" }, 3, true],
  [{ maxUnavailable: "1%" }, 3, false],
  [{ maxUnavailable: 0 }, 3, true],
  [{ maxUnavailable: 0 }, 0, false],
])("a budget of %j over %i pods", (spec, expectedPods, blocks) => {
  const budget = make("policy/v1", "PodDisruptionBudget", "b", {
    spec,
    status: { observedGeneration: 1, expectedPods },
  });
  expect(found([budget])).toBe(blocks ? "warning blocks-eviction" : "");
});

test.each([
  ["Utilization", {}, "warning missing-requests"],
  ["Utilization", { requests: { memory: "1Mi" } }, "warning missing-requests"],
  ["Utilization", { limits: { cpu: "1" } }, ""],
  ["AverageValue", {}, ""],
])("an autoscaler on CPU %s with resources %j", (type, resources, expected) => {
  const spec = { metrics: [{ resource: { name: "cpu", target: { type } } }] };
  expect(
    found([make("autoscaling/v2", "HorizontalPodAutoscaler", "h", { spec }), ...app([], { container: { resources } })]),
  ).toBe(expected);
});

test.each([
  ["declares none", {}, ""],
  ["declares another", { ports: [{ containerPort: 9090 }] }, "warning undeclared-port"],
  ["declares it for UDP", { ports: [{ containerPort: 80, protocol: "UDP" }] }, "warning undeclared-port"],
  [
    "declares another, and probes this one",
    { ports: [{ containerPort: 9090 }], readinessProbe: { httpGet: { port: 80 } } },
    "",
  ],
])("a Service for port 80 of a container that %s", (_, container, expected) => {
  const service = make("v1", "Service", "svc", { spec: { selector: { app: "web" }, ports: [{ port: 80 }] } });
  expect(found([service, ...app([], { container })])).toBe(expected);
});

test.each([
  ["a label that a pod may gain", { app: "web", role: "leader" }, undefined, "warning selects-nothing"],
  ["nothing, with no ready endpoint", { app: "far" }, false, "error selects-nothing"],
  ["nothing, with a ready endpoint", { app: "far" }, true, ""],
])("a Service that selects %s", (_, selector, ready, expected) => {
  const service = make("v1", "Service", "svc", { spec: { selector, ports: [{ port: 80 }] } });
  const labels = { "kubernetes.io/service-name": "svc" };
  const endpoints = ready === undefined ? [] : [{ conditions: { ready } }];
  const slice = make("discovery.k8s.io/v1", "EndpointSlice", "svc-1", { endpoints }, { labels });
  expect(found([service, slice, ...app([well])])).toBe(expected);
});

test.each([
  [10, ""],
  [200, "warning no-address"],
])("a load balancer with no address after %i seconds", (age, expected) => {
  expect(
    found([make("v1", "Service", "lb", { spec: { type: "LoadBalancer" } }, { creationTimestamp: ago(age) })]),
  ).toBe(expected);
});
