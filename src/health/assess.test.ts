import fc from "fast-check";
import { expect, test } from "vitest";
import { claim, daemonSet, deployment, job, replicaSet, service, statefulSet } from "../../test/support/manifests.ts";
import { condition, contextOf, named, observed, pod, SEEDED, waiting } from "../../test/support/recorded.ts";
import { assessHealth, goneCause, healthOf } from "./assess.ts";

const having = (manifest: object, ...conditions: object[]) => observed(manifest, { conditions });
const crd = named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "a");
const apiService = named("apiregistration.k8s.io/v1", "APIService", "a");
const autoscaler = named("autoscaling/v2", "HorizontalPodAutoscaler", "a");
const quota = named("v1", "ResourceQuota", "a", { spec: { hard: { pods: "2" } } });
const balancer = service({ spec: { type: "LoadBalancer" } });
const token = named("v1", "Secret", "a", { type: "kubernetes.io/service-account-token" });
const counts = (replicas: number, updatedReplicas: number, availableReplicas: number) => ({
  replicas,
  updatedReplicas,
  availableReplicas,
});

const CASES: [string, object, string][] = [
  ["a Deployment with no status", deployment(), "waiting"],
  ["a Deployment that is complete", observed(deployment(), counts(1, 1, 1)), "ready"],
  ["a Deployment whose available pod may be the old one", observed(deployment(), counts(2, 1, 1)), "waiting"],
  ["a Deployment that wants no pods", observed(deployment({ replicas: 0 })), "ready"],
  ["a paused Deployment", observed(deployment({ spec: { paused: true } })), "unverified"],
  ["a StatefulSet in mid-update", observed(statefulSet({ replicas: 2 }), counts(2, 1, 2)), "waiting"],
  ["a DaemonSet that matches no node", observed(daemonSet(), { desiredNumberScheduled: 0 }), "unverified"],
  ["a ReplicaSet that is short of a pod", observed(replicaSet({ replicas: 2 }), counts(2, 2, 1)), "waiting"],
  [
    "a Pod that crashed long ago",
    pod({ ready: true, restartCount: 9 }, { status: { conditions: [condition("Ready")] } }),
    "ready",
  ],
  ["a Job that has only started", observed(job(), { active: 1 }), "waiting"],
  ["a Job that is retrying", observed(job(), { active: 1, failed: 2 }), "waiting"],
  ["a Job that is about to give up", having(job(), condition("FailureTarget")), "failed"],
  ["a Job whose Complete is false", having(job(), condition("Complete", "False")), "waiting"],
  ["a Job that completed", having(job(), condition("Complete")), "ready"],
  ["a CronJob", named("batch/v1", "CronJob", "a"), "ready"],
  ["a LoadBalancer with no address", balancer, "unverified"],
  ["a LoadBalancer with one", observed(balancer, { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } }), "ready"],
  [
    "a Service of another group",
    having(named("serving.knative.dev/v1", "Service", "a"), condition("Ready", "Unknown")),
    "waiting",
  ],
  ["a bound claim", observed(claim(), { phase: "Bound" }), "ready"],
  ["a claim that lost its volume", observed(claim(), { phase: "Lost" }), "failed"],
  [
    "an autoscaler with no metrics yet",
    having(autoscaler, condition("ScalingActive", "False", { reason: "FailedGetResourceMetric" })),
    "unverified",
  ],
  [
    "an autoscaler with a bad selector",
    having(autoscaler, condition("ScalingActive", "False", { reason: "InvalidSelector" })),
    "failed",
  ],
  [
    "a budget that allows nothing",
    observed(named("policy/v1", "PodDisruptionBudget", "a"), { disruptionsAllowed: 0 }),
    "ready",
  ],
  ["a quota whose old limits are in force", observed(quota, { hard: { pods: "1" } }), "waiting"],
  ["a quota in force", observed(quota, { hard: { pods: "2" } }), "ready"],
  ["a token Secret that was filled in", { ...token, data: { token: "eA==" } }, "ready"],
  ["a token Secret that was not", token, "unverified"],
  ["a new CRD", crd, "waiting"],
  ["an established CRD", having(crd, condition("Established")), "ready"],
  ["a CRD whose names are taken", having(crd, condition("NamesAccepted", "False")), "failed"],
  ["an APIService with no endpoints", having(apiService, condition("Available", "False")), "waiting"],
  ["a custom resource with no status", named("example.com/v1", "Widget", "a"), "unverified"],
  ["something that is no API object", {}, "unverified"],
];

test.each(CASES)("%s", (_, object, state) => {
  expect(assessHealth(object).state).toBe(state);
});

test("a Job's restarts are left to its backoff limit, but a pod that cannot start fails it", () => {
  const running = observed(job(), { active: 1 });
  const stateWith = (child: object) => healthOf(running, contextOf(running, { Job: [child] })).state;
  expect(stateWith(pod({ restartCount: 5 }, { spec: { restartPolicy: "OnFailure" } }))).toBe("waiting");
  expect(stateWith(pod(waiting("InvalidImageName")))).toBe("failed");
});

test("a token Secret is waited for, and its deletion names its account", () => {
  const annotations = { "kubernetes.io/service-account.name": "nobody" };
  expect(healthOf(token, contextOf(token)).state).toBe("waiting");
  expect(goneCause({ ...token, metadata: { annotations } }).message).toContain('ServiceAccount "nobody"');
  expect(goneCause(deployment()).code).toBe("deleted");
});

function pathsIn(value: unknown): string[][] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) => [[key], ...pathsIn(child).map((path) => [key, ...path])]);
}

test("an object of any shape gets a state and a detail", () => {
  const edits = fc.array(fc.tuple(fc.nat(), fc.jsonValue({ maxDepth: 2 })), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(fc.constantFrom(...CASES.slice(0, -1)), edits, ([, good], changes) => {
      const object = JSON.parse(JSON.stringify(good));
      for (const [choice, value] of changes) {
        const paths = pathsIn(object);
        const path = paths[choice % paths.length]!;
        path.slice(0, -1).reduce((parent, key) => parent[key], object)[path.at(-1)!] = structuredClone(value);
      }
      expect(assessHealth(object)).toMatchObject({
        state: expect.stringMatching(/^(ready|unverified|waiting|failed)$/),
        detail: expect.any(String),
      });
    }),
    { ...SEEDED, numRuns: 3000 },
  );
});
