import { describe, expect, test } from "vitest";
import { FAILED_MARK } from "../model/marks.ts";
import { partitionToHold } from "./pause.ts";
import { planRetry } from "./retry.ts";
import { revisionsFrom } from "./revisions.ts";
import { restartStampFor } from "./template.ts";
import { chooseRevision, lastGoodRevision } from "./undo.ts";

const template = (image, labels) => ({
  metadata: { labels: { app: "web", ...labels } },
  spec: { containers: [{ image }] },
});
const ownedBy = (uid) => ({ ownerReferences: uid && [{ uid, controller: true }] });
const deployment = (image, spec) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "web", uid: "web" },
  spec: { template: template(image), ...spec },
});
const replicaSet = (number, { owner = "web", failed, was } = {}) => ({
  apiVersion: "apps/v1",
  kind: "ReplicaSet",
  metadata: {
    name: `rs${number}`,
    uid: `rs${number}`,
    labels: failed && { [FAILED_MARK]: failed },
    annotations: { "deployment.kubernetes.io/revision": `${number}`, "deployment.kubernetes.io/revision-history": was },
    ...ownedBy(owner),
  },
  spec: { template: template(`v${number}`, { "pod-template-hash": "x" }) },
});
const pod = (owner, ready = true, metadata = {}) => ({
  metadata: { ...ownedBy(owner), ...metadata },
  status: { conditions: [{ type: "Ready", status: ready ? "True" : "False" }] },
});

test("history is in order of number, takes in orphans, and leaves out another's records", () => {
  const records = [replicaSet(10), replicaSet(9, { owner: null }), replicaSet(3, { owner: "other" }), replicaSet(0)];
  expect(revisionsFrom(deployment("v10"), records, [])).toMatchObject([
    { number: 9, current: false },
    { number: 10, current: true },
  ]);
});

test.each([
  ["its template generation", "v1", "1", [0, 1]],
  ["the hash of the lower", "v1", undefined, [0, 1]],
  ["the hash of the lower, during a later rollout", "v2", "0", [0, 1, 0]],
])(
  "of a DaemonSet's two revisions with one template, the higher has the pod with %s",
  (_, image, generation, counts) => {
    const annotations = { "deprecated.daemonset.template.generation": "1" };
    const set = { ...deployment(image), kind: "DaemonSet", metadata: { name: "web", uid: "web", annotations } };
    const records = ["v1", "v1", "v2"].slice(0, counts.length).map((version, index) => ({
      apiVersion: "apps/v1",
      kind: "ControllerRevision",
      metadata: { name: `web-h${index}`, labels: { "controller-revision-hash": `h${index}` }, ...ownedBy("web") },
      revision: index + 1,
      data: { spec: { template: template(version) } },
    }));
    const labels = { "controller-revision-hash": "h0", "pod-template-generation": generation };
    const revisions = revisionsFrom(set, records, [pod("web", true, { labels })]);
    expect(revisions.map(({ pods }) => pods.length)).toEqual(counts);
    expect(revisions.filter(({ failure }) => failure)).toEqual([]);
  },
);

describe("undo", () => {
  const choose = (workload, records, pods = [], number = 0) =>
    chooseRevision(workload, revisionsFrom(workload, records, pods), number);
  const failed = replicaSet(2, { failed: "crash-loop" });

  test.each([
    ["the one before", [replicaSet(2)], [], 2, []],
    ["past one marked as failed", [failed], [], 1, [2]],
    ["to a marked one that has healed", [failed], [pod("rs2")], 2, []],
    ["past one that never replaced its predecessor", [replicaSet(2)], [pod("rs1"), pod("rs3", false)], 1, [2]],
    ["to one that was replacing its predecessor", [replicaSet(2)], [pod("rs1"), pod("rs2")], 2, []],
  ])("goes %s", (_, middle, pods, target, skipped) => {
    const choice = choose(deployment("v3"), [replicaSet(1), ...middle, replicaSet(3)], pods);
    expect([choice.target.number, choice.skipped.map(({ number }) => number)]).toEqual([target, skipped]);
    expect(choice.target.template).toEqual(template(`v${target}`));
  });

  test("from a template that has no revision yet goes to the latest", () => {
    expect(choose(deployment("edited while paused"), [replicaSet(1), replicaSet(2)]).target.number).toBe(2);
  });

  test("goes to a failed revision that is named", () => {
    expect(choose(deployment("v3"), [failed, replicaSet(3)], [], 2).target.number).toBe(2);
  });

  test.each([
    [deployment("v1"), [replicaSet(1)], /has not changed since/],
    [deployment("v3"), [replicaSet(3)], /have been deleted/],
    [deployment("v3", { revisionHistoryLimit: 0 }), [replicaSet(3)], /revisionHistoryLimit is 0/],
    [deployment("v3"), [failed, replicaSet(3)], /every earlier one failed: 2 \(crash-loop\)/],
  ])("says why there is no way back (%#)", (workload, records, why) => {
    expect(() => choose(workload, records)).toThrow(why);
  });

  test("says where a renumbered revision went", () => {
    const problems = [expect.objectContaining({ hint: expect.stringContaining("now revision 3") })];
    expect(() => choose(deployment("v3"), [replicaSet(3, { was: "1" })], [], 1)).toThrow(
      expect.objectContaining({ problems }),
    );
  });
});

test.each([
  ["a pod is not ready", [1, 2], [pod("rs2"), pod("rs2", false), pod("rs1", false)], "pods"],
  ["no pod could be created", [1, 2], [pod("rs1")], "replica-set"],
  ["a new ReplicaSet would get another number", [2], [], "wake"],
  ["only some pods could be created", [1, 2], [pod("rs2")], "wake"],
])("a retry when %s", (_, numbers, pods, by) => {
  const workload = deployment("v2");
  const retry = planRetry(
    workload,
    revisionsFrom(
      workload,
      numbers.map((number) => replicaSet(number)),
      pods,
    ),
  );
  expect([retry.by, retry.pods]).toEqual([by, by === "pods" ? [pods[1]] : undefined]);
});

test.each([
  ["works", {}, [pod("rs2")], false, 2],
  ["runs no pods", {}, [], false, 2],
  ["has not replaced the one before", {}, [pod("rs1"), pod("rs2", false)], false, 1],
  ["is failing beside the one before", {}, [pod("rs1"), pod("rs2"), pod("rs2", false)], true, 1],
  ["failed its rollout", { failed: "crash-loop" }, [pod("rs2", false)], true, 1],
  ["broke long after its rollout", {}, [pod("rs2", false)], true, undefined],
])("the last good revision, when the current one %s", (_, marks, pods, isFailing, number) => {
  const workload = deployment("v2");
  const revisions = revisionsFrom(workload, [replicaSet(1), replicaSet(2, marks)], pods);
  expect(lastGoodRevision(workload, revisions, isFailing)?.number).toBe(number);
});

const EVERY_POD = 2 ** 31 - 1;

test.each([
  ["old old new", {}, 2],
  ["old new new", {}, 1],
  ["new old new", {}, 2],
  ["old gone new", {}, 2],
  ["old old old", {}, EVERY_POD],
  ["new new new", {}, EVERY_POD],
  ["old new new", { ordinals: { start: 5 } }, 1],
  ["old new new", { updateStrategy: { rollingUpdate: { partition: 2 } } }, 2],
])("pods %s with %j are held at %i", (line, spec, partition) => {
  const set = {
    metadata: { name: "db", uid: "db", generation: 2 },
    spec: { replicas: 3, ...spec },
    status: { observedGeneration: 2, updateRevision: "new" },
  };
  const pods = line.split(" ").flatMap((hash, index) => {
    const name = `db-${index + (spec.ordinals?.start ?? 0)}`;
    return hash === "gone" ? [] : [pod("db", true, { name, labels: { "controller-revision-hash": hash } })];
  });
  expect(partitionToHold(set, pods)).toBe(partition);
});

test("a second restart within one second still changes the template", () => {
  const annotations = { "kubectl.kubernetes.io/restartedAt": restartStampFor(deployment("v1"), 500) };
  expect(Object.values(annotations)).toEqual(["1970-01-01T00:00:00Z"]);
  expect(restartStampFor(deployment("v1", { template: { metadata: { annotations } } }), 900)).toBe(
    "1970-01-01T00:00:01Z",
  );
});
