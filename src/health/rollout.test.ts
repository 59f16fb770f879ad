import fc from "fast-check";
import { expect, test } from "vitest";
import { daemonSet, deployment, statefulSet } from "../../test/support/manifests.ts";
import { condition, contextOf, named, NOW, observed, pod, SEEDED, waiting } from "../../test/support/recorded.ts";
import { healthOf } from "./assess.ts";

const PODS = {
  ready: (more) => pod(undefined, more),
  starting: (more) => pod({}, more),
  doomed: (more) => pod(waiting("InvalidImageName"), more),
  evicted: (more) => pod({ restartCount: 9 }, { ...more, status: { phase: "Failed", reason: "Evicted" } }),
  terminating: (more) =>
    pod(undefined, { ...more, metadata: { ...more.metadata, deletionTimestamp: "2026-01-01T00:00:00Z" } }),
  old: (more) => pod(undefined, more),
} satisfies Record<string, (more: any) => unknown>;
type PodState = keyof typeof PODS;
type Options = { rule?: string; spec?: object; status?: object; claimed?: number; around?: object; replaced?: any };

/** A workload whose status agrees with its pods, unless it has `claimed` more available ones than there are. */
function judge(kind: string, replicas: number, states: PodState[], options: Options = {}) {
  const count = (...wanted: PodState[]) => states.filter((state) => wanted.includes(state)).length;
  const [updated, old] = [count("ready", "starting", "doomed"), count("old")];
  const fresh = count("ready") + (options.claimed ?? 0);
  const pods = states.map((state, index) => {
    const labels = { "controller-revision-hash": state === "old" ? "old" : "new" };
    return PODS[state]({ metadata: { name: `web-${index}`, labels }, spec: { nodeName: `node-${index}` } });
  });
  const annotations = options.rule ? { "tiderun.dev/required-rollout": options.rule } : undefined;
  const build = { Deployment: deployment, StatefulSet: statefulSet, DaemonSet: daemonSet }[kind]!;
  const workload = observed(build({ name: "web", replicas, annotations, spec: options.spec }), {
    replicas: updated + old,
    updatedReplicas: updated,
    availableReplicas: fresh + old,
    currentRevision: "old",
    updateRevision: "new",
    desiredNumberScheduled: replicas,
    currentNumberScheduled: updated + old,
    updatedNumberScheduled: updated,
    numberAvailable: fresh + old,
    ...options.status,
  });
  const spec = { template: workload.spec.template };
  const metadata = { name: "web-new", labels: { "controller-revision-hash": "new" } };
  const children = {
    Deployment: [observed(named("apps/v1", "ReplicaSet", "web-new", { spec }), { availableReplicas: fresh })],
    ReplicaSet: pods.filter((_, index) => states[index] !== "old"),
    StatefulSet: pods,
    DaemonSet: [...pods, named("apps/v1", "ControllerRevision", "", { metadata, data: { spec } })],
  };
  return healthOf(workload, { ...contextOf(workload, children, options.around), replaced: options.replaced });
}

const KINDS = ["Deployment", "StatefulSet", "DaemonSet"];
const CASES: [string, number, PodState[], Options, string][] = [
  ["all new pods are ready", 2, ["ready", "ready"], {}, "ready"],
  ["status is of an earlier generation", 1, ["ready"], { status: { observedGeneration: 1 } }, "waiting"],
  ["only old pods are ready", 2, ["old", "starting"], {}, "waiting"],
  ["status is ahead of the pods", 1, ["starting"], { claimed: 1 }, "waiting"],
  ["the pods are ahead of status", 1, ["ready"], { claimed: -1 }, "waiting"],
  ["one more pod is terminating", 1, ["ready", "terminating"], {}, "ready"],
  ["a pod was evicted", 1, ["evicted"], {}, "waiting"],
  ["one of the required pods is doomed", 2, ["ready", "doomed"], {}, "failed"],
  ["a doomed pod leaves the count in reach", 2, ["starting", "doomed"], { rule: "1" }, "waiting"],
  ["all new pods so far are doomed", 3, ["old", "old", "doomed"], { rule: "1" }, "failed"],
  ["the required count is ready", 3, ["old", "starting", "ready"], { rule: "1" }, "ready"],
  ["a tiny percentage would round to zero", 2, ["starting", "starting"], { rule: "0%" }, "waiting"],
  ["the count is more than there are replicas", 1, ["ready"], { rule: "9" }, "ready"],
  ["none is required", 1, ["starting"], { rule: "none" }, "unverified"],
];

test.each(KINDS.flatMap((kind) => CASES.map((row) => [kind, ...row] as const)))(
  "a %s where %s",
  (kind, _, replicas, states, options, state) => {
    expect(judge(kind, replicas, states, options).state).toBe(state);
  },
);

test.each([
  [5, "25%", "25%", 4],
  [3, "25%", "25%", 3],
  [10, 3, 1, 7],
  [2, "100%", 1, 1],
  [3, "10%", 0, 2],
])("maxUnavailable: %i replicas at %s, with a surge of %s, need %i", (replicas, maxUnavailable, maxSurge, needed) => {
  const spec = { strategy: { rollingUpdate: { maxUnavailable, maxSurge } } };
  expect(judge("Deployment", replicas, [], { rule: "maxUnavailable", spec }).progress?.required).toBe(needed);
});

test("a Deployment is not done while an old pod is still to be replaced", () => {
  expect(judge("Deployment", 1, ["ready", "old"]).state).toBe("waiting");
});

test("a passed progress deadline fails, unless it was there before the write", () => {
  const expired = condition("Progressing", "False", { reason: "ProgressDeadlineExceeded", lastUpdateTime: "then" });
  const web = observed(deployment(), { conditions: [expired] });
  expect(healthOf(web, contextOf(web)).cause?.code).toBe("progress-deadline");
  expect(healthOf(web, { ...contextOf(web), written: web }).state).toBe("waiting");
});

test.each<[PodState, string, object, string]>([
  ["ready", "v0", { updateRevision: "new" }, "waiting"],
  ["doomed", "v0", { updateRevision: "new" }, "waiting"],
  ["ready", "v0", { updateRevision: "old" }, "ready"],
  ["doomed", "v0", { updateRevision: "old" }, "failed"],
  ["ready", "v0", { updateRevision: "new", observedGeneration: 1 }, "ready"],
  ["ready", "v1", { updateRevision: "new" }, "ready"],
])("a StatefulSet with a %s pod, which replaced one of %s with the status %j, is %s", (state, version, status, to) => {
  const replaced = observed(statefulSet({ name: "web", version }), status);
  expect(judge("StatefulSet", 1, [state], { replaced }).state).toBe(to);
});

test("a StatefulSet's partition needs only the pods at or above it", () => {
  const spec = { updateStrategy: { rollingUpdate: { partition: 2 } } };
  expect(judge("StatefulSet", 3, ["old", "old", "ready"], { spec })).toMatchObject({ state: "ready", partial: true });
  expect(judge("StatefulSet", 3, ["old", "old", "starting"], { spec }).state).toBe("waiting");
  expect(judge("StatefulSet", 2, ["old", "old"], { spec }).state).toBe("unverified");
});

test.each(["StatefulSet", "DaemonSet"])("an OnDelete %s is waited for only with required-rollout", (kind) => {
  const spec = { updateStrategy: { type: "OnDelete" } };
  expect(judge(kind, 1, ["old"], { spec }).state).toBe("unverified");
  expect(judge(kind, 1, ["old"], { spec, rule: "full" }).state).toBe("waiting");
});

const nodes = (statuses: Record<string, string>) =>
  new Map(
    Object.entries(statuses).map(([name, status]) => [name, { status: { conditions: [condition("Ready", status)] } }]),
  );

test.each([
  ["is not ready", "ready", { nodes: nodes({ "node-0": "True", "node-1": "Unknown" }) }],
  ["joined late", "ready", { nodes: nodes({ "node-0": "True" }), lateNodes: nodes({ "node-1": "True" }) }],
  ["is ready", "waiting", { nodes: nodes({ "node-0": "True", "node-1": "True" }) }],
  ["may not be read", "waiting", {}],
])("a DaemonSet with an unready pod on a node that %s is %s", (_, state, around) => {
  expect(judge("DaemonSet", 2, ["ready", "starting"], { around }).state).toBe(state);
});

test("a DaemonSet with no ready node does not pass", () => {
  expect(judge("DaemonSet", 1, ["starting"], { around: { nodes: nodes({ "node-0": "False" }) } }).state).toBe(
    "waiting",
  );
});

test.each(KINDS)("a %s's new containers must stay up, whatever their probes and minReadySeconds", (kind) => {
  const upFor = (age: number) => ({ historyOf: () => ({ crashesBefore: 0, upSince: NOW - age }) });
  const spec = { minReadySeconds: 1 };
  expect(judge(kind, 1, ["ready"], { spec, around: upFor(4999) })).toMatchObject({
    state: "waiting",
    recheckAt: NOW + 1,
  });
  expect(judge(kind, 1, ["ready"], { spec, around: upFor(5000) }).state).toBe("ready");
});

test.each(KINDS)("a %s fails when its new pods are rejected again and again", (kind) => {
  const rejected = (hash: string) => () =>
    ["01", "02", "03"].map((second) => {
      const metadata = {
        creationTimestamp: `2026-01-01T00:00:${second}Z`,
        labels: { "controller-revision-hash": hash },
      };
      return pod({}, { metadata, status: { phase: "Failed", reason: "AppArmor", message: "Pod was rejected: no" } });
    });
  expect(judge(kind, 1, [], { around: { failedPodsOf: rejected("new") } }).cause?.code).toBe("pod-rejected");
  expect(judge(kind, 1, [], { around: { failedPodsOf: rejected("new") } }).state).toBe("failed");
  if (kind !== "Deployment")
    expect(judge(kind, 1, [], { around: { failedPodsOf: rejected("old") } }).state).toBe("waiting");
});

test.each([
  ["is created", 1, undefined, "unverified"],
  ["gets another template", 2, statefulSet({ replicas: 0, version: "v0" }), "unverified"],
  ["is scaled down, and gets another template", 2, statefulSet({ version: "v0" }), "unverified"],
  ["is only scaled down", 2, statefulSet(), "ready"],
])("a workload with no replicas that %s", (_, generation, before, state) => {
  const set = observed(statefulSet({ replicas: 0 }), { replicas: 0 });
  set.metadata.generation = generation;
  const health = healthOf(set, { ...contextOf(set), before });
  expect([health.state, health.untried ?? false]).toEqual([state, state === "unverified"]);
});

test.each([
  ["the higher one's hash", "higher", "1", "ready"],
  ["the lower one's hash, and the present template generation", "lower", "2", "ready"],
  ["the lower one's hash, and an earlier template generation", "lower", "1", "waiting"],
])("a DaemonSet with two revisions of one template, whose pod has %s", (_, hash, generation, state) => {
  const set = observed(daemonSet({ annotations: { "deprecated.daemonset.template.generation": "2" } }), {
    desiredNumberScheduled: 1,
    currentNumberScheduled: 1,
    numberAvailable: 1,
  });
  const records = ["lower", "higher"].map((name, index) => {
    const metadata = { name, labels: { "controller-revision-hash": name } };
    return named("apps/v1", "ControllerRevision", "", { metadata, revision: index + 1, data: { spec: set.spec } });
  });
  const labels = { "controller-revision-hash": hash, "pod-template-generation": generation };
  for (const listed of [records, records.toReversed()]) {
    const children = { DaemonSet: [...listed, pod(undefined, { metadata: { labels } })] };
    expect(healthOf(set, contextOf(set, children)).state).toBe(state);
  }
});

/** Each word is a pod's revision, in order of ordinal. A `!` marks one that is not ready. */
function judgeSet(podManagementPolicy: string, line: string) {
  const pods = line.split(" ").map((word, index) => {
    const metadata = { name: `db-${index}`, labels: { "controller-revision-hash": word.replace("!", "") } };
    return pod(word.endsWith("!") ? {} : undefined, { metadata });
  });
  const status = { replicas: 3, currentRevision: "old", updateRevision: "new" };
  const set = observed(statefulSet({ replicas: 3, spec: { podManagementPolicy } }), status);
  return healthOf(set, contextOf(set, { StatefulSet: pods }));
}

test.each([
  ["OrderedReady", "old old bad!", ["db-2"]],
  ["OrderedReady", "old old old!", []],
  ["Parallel", "old old bad!", ["db-2"]],
  ["Parallel", "bad! old bad", ["db-0"]],
  ["Parallel", "old old old!", ["db-2"]],
  ["Parallel", "old! old! old!", ["db-2"]],
  ["Parallel", "old! old! new!", []],
  ["Parallel", "old! old! new", ["db-1"]],
  ["Parallel", "old! old old", []],
])("a StatefulSet under %s, with the pods %s, is stuck on %j", (policy, line, names) => {
  expect(judgeSet(policy, line).stuckPods?.map(({ metadata }) => metadata.name)).toEqual(names);
});

test("an old pod that holds up a StatefulSet, and is left to recover, is named", () => {
  expect(judgeSet("Parallel", "old! old old").detail).toContain("the old pod db-0 is not ready");
});

test("no verdict passes with fewer ready pods than required", () => {
  const state = fc.constantFrom<PodState>("ready", "ready", "ready", ...(Object.keys(PODS) as PodState[]));
  const rule = fc.oneof(
    fc.constant("full"),
    fc.nat(7).map(String),
    fc.nat(100).map((percent) => `${percent}%`),
  );
  const inputs = [
    fc.constantFrom(...KINDS),
    fc.integer({ min: 1, max: 6 }),
    fc.array(state, { maxLength: 8 }),
    rule,
    fc.nat(3),
  ] as const;
  let passes = 0;
  fc.assert(
    fc.property(...inputs, (kind, replicas, states, required, claimed) => {
      const verdict = judge(kind, replicas, states, { rule: required, claimed }).state;
      if (verdict === "waiting" || verdict === "failed") return;
      passes++;
      const asked = required.endsWith("%") ? (replicas * Number.parseInt(required)) / 100 : Number(required);
      const needed = required === "full" ? replicas : Math.min(replicas, Math.max(1, asked));
      expect(states.filter((one) => one === "ready").length).toBeGreaterThanOrEqual(needed);
    }),
    { ...SEEDED, numRuns: 1000 },
  );
  expect(passes).toBeGreaterThan(100);
});
