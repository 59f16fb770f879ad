import { expect, test } from "vitest";
import { replicaSet } from "../../test/support/manifests.ts";
import { contextOf, NOW, observed, pod } from "../../test/support/recorded.ts";
import { healthOf } from "./assess.ts";

const ago = (seconds: number) => new Date(NOW - seconds * 1000).toISOString();
const born = (seconds: number) => ({ creationTimestamp: ago(seconds) });

const rejected = (reason: string) => (age: number) =>
  pod(
    {},
    {
      metadata: born(age),
      status: { phase: "Failed", reason, message: "Pod was rejected: no", containerStatuses: [] },
    },
  );
/** It ran for 20 seconds. */
const ended = (reason?: string) => (age: number) =>
  pod(
    { state: { terminated: { exitCode: 137, finishedAt: ago(age - 20) } } },
    { metadata: born(age), status: { phase: "Failed", reason, message: "usage exceeds the limit" } },
  );
const [forbidden, outOfCpu, evicted] = [rejected("SysctlForbidden"), rejected("OutOfcpu"), ended("Evicted")];
const ready = (age: number) => pod(undefined, { metadata: born(age) });
const starting = (age: number) => pod({}, { metadata: born(age), status: { phase: "Pending" } });

function verdictOf(pods: object[], around = {}, settings = {}) {
  const set = observed(replicaSet({ replicas: 3 }));
  const { state, stalled, cause } = healthOf(set, { ...contextOf(set, { ReplicaSet: pods }, around), settings });
  return [stalled ? "stalled" : state, cause?.code].filter(Boolean).join(" ");
}

test.each([
  ["a node forbids twice", [2, 1].map(forbidden), "waiting pod-rejected"],
  ["a node forbids three times", [3, 2, 1].map(forbidden), "failed pod-rejected"],
  ["a node forbids all at once", [1, 1, 1, 1].map(forbidden), "waiting pod-rejected"],
  ["one node forbids, and another accepts", [...[4, 3, 2].map(forbidden), starting(1)], "waiting"],
  ["one node accepts, and another forbids", [ready(9), ...[4, 3, 2].map(forbidden)], "failed pod-rejected"],
  ["a full node rejects", [3, 2, 1].map(outOfCpu), "stalled pod-rejected"],
  ["are evicted one after another", [...[90, 60, 30].map(evicted), starting(9)], "failed pod-failed"],
  ["are evicted together", [34, 32, 30].map(evicted), "waiting pod-failed"],
  ["were evicted before one became ready", [...[90, 60, 30].map(evicted), ready(9)], "waiting"],
  ["were evicted long ago", [900, 800, 700].map(evicted), "waiting"],
  ["are preempted", [90, 60, 30].map(ended("Preempting")), "waiting"],
  ["are shut down with their nodes", [90, 60, 30].map(ended("Terminated")), "waiting"],
  ["are deleted", [90, 60, 30].map(ended()), "waiting"],
])("pods that %s", (_, pods, verdict) => {
  expect(verdictOf(pods)).toBe(verdict);
});

test("where pods were watched, those that were seen to fail count, and no others", () => {
  const failed = [3, 2, 1].map(forbidden);
  expect(verdictOf([], { failedPodsOf: () => failed })).toBe("failed pod-rejected");
  expect(verdictOf(failed, { failedPodsOf: () => [] })).toBe("waiting");
});

test("rejected pods do not decide while enough others run", () => {
  const pods = [pod({}, { metadata: born(9) }), ...[3, 2, 1].map(forbidden)];
  expect(verdictOf(pods, {}, { requiredRollout: { count: 1 } })).toBe("waiting pod-rejected");
  expect(verdictOf(pods, {}, { requiredRollout: { count: 2 } })).toBe("failed pod-rejected");
});
