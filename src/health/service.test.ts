import { expect, test } from "vitest";
import { deployment, job, service, statefulSet } from "../../test/support/manifests.ts";
import { contextOf, named, observed, pod } from "../../test/support/recorded.ts";
import { healthOf } from "./assess.ts";
import { DEFAULT_HEALTH_OPTIONS } from "./defaults.ts";
import { hasReadyEndpoint } from "./service-selection.ts";

const POD_NAME = "statefulset.kubernetes.io/pod-name";
const POD_INDEX = "apps.kubernetes.io/pod-index";
const db = statefulSet({ replicas: 2 });
const leader = { app: "db", role: "leader" };

function verdictOf(selector: object, backends = {}, targets: unknown[] = [8080]) {
  const ports = targets.map((targetPort, index) => ({ port: 80 + index, targetPort }));
  const subject = observed(service({ spec: { selector, ports } }));
  const all = { candidates: [db, deployment(), job()], mayAppear: false, ...backends };
  const { state, cause } = healthOf(subject, { ...contextOf(subject), backends: all });
  return [state, cause?.code].filter(Boolean).join(" ");
}

const NOTHING = "failed selects-nothing";
const NOT_YET = "unverified selects-nothing";

test.each([
  ["a template", { app: "db" }, {}, "ready"],
  ["a typo", { app: "bd" }, {}, NOTHING],
  ["one pod of a set", { app: "db", [POD_NAME]: "db-1" }, {}, "ready"],
  ["one pod, by its name alone", { [POD_NAME]: "db-0" }, {}, "ready"],
  ["one pod, by its index", { app: "db", [POD_INDEX]: "0" }, {}, "ready"],
  ["a pod beyond the replica count", { app: "db", [POD_NAME]: "db-2" }, {}, NOT_YET],
  ["a pod of another set", { app: "db", [POD_NAME]: "cache-0" }, {}, NOTHING],
  [
    "a pod below the first ordinal",
    { [POD_NAME]: "db-0" },
    { candidates: [statefulSet({ spec: { ordinals: { start: 1 } } })] },
    NOTHING,
  ],
  ["a Deployment's pod, by index", { app: "web", [POD_INDEX]: "0" }, {}, NOTHING],
  ["a Job's pods", { "job-name": "migrate" }, {}, "ready"],
  ["a leader that is not chosen yet", leader, {}, NOT_YET],
  ["a leader that is", leader, { candidates: [db, pod(undefined, { metadata: { labels: leader } })] }, "ready"],
  ["a leader of nothing known", { role: "leader" }, {}, NOTHING],
  ["an application label that the pods lack", { app: "db", "app.kubernetes.io/name": "db" }, {}, NOTHING],
  ["nothing known, with a ready endpoint", { app: "far" }, { hasReadyEndpoint: true }, "ready"],
  ["a label that this deploy drops", leader, { workedBefore: true, hasReadyEndpoint: true }, NOTHING],
  ["pods that an operator may create", { app: "far" }, { mayAppear: true }, NOT_YET],
])("a Service that selects %s", (_, selector, backends, verdict) => {
  expect(verdictOf(selector, backends)).toBe(verdict);
});

test.each([
  [["http", "metrics"], { app: "db" }, {}, "unverified unknown-target-port"],
  [["metrics", 8080], { app: "db" }, {}, "unverified unknown-target-port"],
  [["htp", "metrics"], { app: "db" }, {}, "failed unknown-target-port"],
  [["htp"], leader, {}, "failed unknown-target-port"],
  [["http", "metrics"], { app: "db" }, { workedBefore: true }, "failed unknown-target-port"],
])("a Service that targets %j of %j, given %j", (targets, selector, backends, verdict) => {
  expect(verdictOf(selector, backends, targets)).toBe(verdict);
});

test.each([
  ["web", { ready: true }, true],
  ["web", {}, true],
  ["web", { ready: false }, false],
  ["other", { ready: true }, false],
])("an endpoint of %s with %j takes web's traffic: %s", (owner, conditions, expected) => {
  const metadata = { namespace: "shop", labels: { "kubernetes.io/service-name": owner } };
  const slice = named("discovery.k8s.io/v1", "EndpointSlice", "", { metadata, endpoints: [{ conditions }] });
  expect(hasReadyEndpoint(observed(service()), [slice])).toBe(expected);
});

const stale = { ports: [{ port: 80, targetPort: "stale" }] };
const balancer = { type: "LoadBalancer" };
const addressed = { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } };

test.each([
  ["a port name that no pod has", stale, {}, { candidates: [deployment()] }, "failed", "unverified"],
  ["no pod", {}, {}, {}, "failed", "failed"],
  ["only pods on their way out", {}, {}, { hasReadyEndpoint: true, workedBefore: true }, "failed", "unverified"],
  ["no pod, and no address yet", balancer, {}, {}, "failed", "waiting"],
  ["no pod, and an address", balancer, addressed, {}, "failed", "unverified"],
])("a Service with %s, to us and to krane", (_, spec, status, known, ...states) => {
  const backends = { candidates: [], mayAppear: false, ...known };
  const stateWith = (asKrane) =>
    healthOf(
      { ...service({ spec }), status },
      {
        now: 0,
        settings: {},
        backends,
        policy: { ...DEFAULT_HEALTH_OPTIONS, requiresAddress: asKrane, toleratesRoutingFaults: asKrane },
      },
    ).state;
  expect([false, true].map(stateWith)).toEqual(states);
});
