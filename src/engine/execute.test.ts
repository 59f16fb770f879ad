// The engine's rules about time and order. The cluster here only stores objects, and the clock is a fake.
import { expect, test } from "vitest";
import { fakeClock } from "../../test/support/fake-clock.ts";
import { configMap, deployment, job } from "../../test/support/manifests.ts";
import { changesOf, deployed, DISCOVERY, observed, planOf, pod } from "../../test/support/recorded.ts";
import { DEFAULT_HEALTH_OPTIONS } from "../health/defaults.ts";
import { ApiError } from "../kube/api-error.ts";
// Loaded here, or the fake clock would run on while the step imports it.
import "../metrics/monitor.ts";
import { createRedactor } from "../model/redact.ts";
import { findRemovals } from "../plan/removals.ts";
import type { Plan } from "../plan/types.ts";
import { teardown } from "../strategies/teardown.ts";
import { execute } from "./execute.ts";

type Server = {
  answer?: (object: any, now: number) => void;
  stored?: any[];
  policy?: object;
  timeout?: number;
  metric?: (now: number) => number | undefined;
  /** The objects that the watches bring, by the second at which they do. */
  news?: Record<number, any[]>;
};

async function run(plan: Plan, { answer, stored = [], policy = {}, timeout, metric, news = {} }: Server = {}) {
  const clock = fakeClock();
  const objects = new Map<string, any>(stored.map((object) => [object.metadata.name, object]));
  const writes: string[] = [];
  const cluster: any = {
    get: async ({ name }) => objects.get(name),
    list: async () => [],
    async follow({ type }, { onList, onChange }) {
      onList([]);
      for (const [second, changed] of Object.entries(news))
        for (const object of changed.filter(({ kind }) => kind === type.kind))
          clock.after(Number(second) * 1000, () =>
            onChange({ ...object, metadata: { ...object.metadata, resourceVersion: second } }, false),
          );
    },
    remove: async () => true,
    async proxy() {
      const value = metric?.(clock.now());
      const result = value === undefined ? [] : [{ metric: {}, value: [0, String(value)] }];
      return { from: "target", status: 200, body: JSON.stringify({ data: { resultType: "vector", result } }) };
    },
    async apply(_type, object, { beforeSend }) {
      await beforeSend(false);
      answer?.(object, clock.now());
      writes.push(`${object.metadata.name} at ${Math.round(clock.now() / 1000)}s`);
      return objects.set(object.metadata.name, observed(object)).get(object.metadata.name);
    },
  };
  const runtime = { cluster, clock, emit: () => {}, signal: new AbortController().signal, redactor: createRedactor() };
  const executions = await clock.run(
    Promise.all(execute(runtime, plan, { policy, waits: { health: DEFAULT_HEALTH_OPTIONS, timeout } })),
  );
  return { executions, outcome: executions[0]?.outcome, writes, seconds: Math.round(clock.now() / 1000) };
}

const drain = (seconds: number) => ({
  work: () => ({ beforeMain: [{ type: "observe" as const, keys: [], for: seconds * 1000 }] }),
});
const refusal = (code: number, message: string) => new ApiError(code, { message });

test("a rollout that never starts times out at --timeout", async () => {
  const plan = planOf(changesOf([deployment()]), [], {}, { timeout: 90_000 });
  expect(await run(plan, { timeout: 90_000 })).toMatchObject({ outcome: "timed-out", seconds: 90 });
});

test("with no --timeout, it fails at its progress deadline", async () => {
  const { outcome, seconds } = await run(planOf(changesOf([deployment({ spec: { progressDeadlineSeconds: 300 } })])));
  expect([outcome === "succeeded", Math.round(seconds / 60)]).toEqual([false, 5]);
});

test("a wait that was asked for does not count against --timeout", async () => {
  const plan = planOf(changesOf([deployment()]), [], {}, { timeout: 90_000, strategies: [drain(3600)] });
  expect(await run(plan, { timeout: 90_000 })).toMatchObject({
    outcome: "timed-out",
    writes: ["web at 3600s"],
    seconds: 3690,
  });
});

/** The Deployment `web`, its ReplicaSet and its ready pods. */
function webWith(replicas: number, ready: number) {
  const web = observed(deployment({ spec: { replicas } }), { replicas, updatedReplicas: replicas });
  const ownedBy = ({ kind, metadata: { name, uid } }: any) => ({
    ownerReferences: [{ kind, name, uid, controller: true }],
  });
  const metadata = { name: "web-1", ...ownedBy(web) };
  const set = observed(
    { apiVersion: "apps/v1", kind: "ReplicaSet", metadata, spec: web.spec },
    { availableReplicas: ready },
  );
  const pods = Array.from({ length: ready }, (_, index) =>
    pod(undefined, { metadata: { name: `web-1-${index}`, uid: `pod-${index}`, ...ownedBy(set) } }),
  );
  return [web, set, ...pods];
}

test.each([
  ["is ready before the drain ends", { 30: webWith(2, 2) }, "succeeded", 36],
  ["is never ready", {}, "timed-out", 40],
])(
  "an autoscaler adds a pod to a drain that has outlasted --timeout, and it %s",
  async (_, later, outcome, seconds) => {
    const changes = changesOf([deployment()]);
    const work = () => ({ afterTasks: [{ type: "observe" as const, keys: [changes[0]!.key], for: 30_000 }] });
    const plan = planOf(changes, [], {}, { timeout: 10_000, strategies: [{ work }] });
    const news = { 1: webWith(1, 1), 20: webWith(2, 1), ...later };
    expect(await run(plan, { timeout: 10_000, news })).toMatchObject({ outcome, seconds });
  },
);

test("a deletion that never ends times out at its step's deadline", async () => {
  const state = deployed([configMap()]);
  const { removals } = findRemovals([], state, { discovery: DISCOVERY, claimOwners: new Map() }, {});
  const result = await run(planOf([], removals, {}, { strategies: [teardown(120_000)] }), {
    stored: [...state.live.values()],
  });
  expect([result.outcome, Math.round(result.seconds / 10)]).toEqual(["timed-out", 12]);
});

test.each([
  [4, "succeeded"],
  [30, "failed"],
])("a write that the server's caches reject for %i seconds has %s", async (seconds, outcome) => {
  const answer = (_: unknown, now: number) => {
    if (now < seconds * 1000) throw refusal(403, "status unknown for quota: compute");
  };
  expect((await run(planOf(changesOf([configMap()])), { answer })).outcome).toBe(outcome);
});

test.each([
  [false, []],
  [true, ["late at 0s"]],
])("with keepsGoing: %s, what follows a refused write is %j", async (keepsGoing, writes) => {
  const late = configMap({ name: "late", annotations: { "tiderun.dev/stage": "after" } });
  const answer = ({ metadata }: any) => {
    if (metadata.name === "settings") throw refusal(422, "it is guarded");
  };
  expect(await run(planOf(changesOf([configMap(), late])), { answer, policy: { keepsGoing } })).toMatchObject({
    outcome: "failed",
    writes,
  });
});

test("a task that keeps running is waited for until --timeout, and nothing is written", async () => {
  const state = deployed([job()]);
  const plan = planOf(changesOf([configMap(), job({ version: "v2" })], state), [], {}, { timeout: 600_000 });
  const result = await run(plan, { stored: [observed(job(), { succeeded: 1 })], timeout: 600_000 });
  expect([result.outcome, result.writes, Math.round(result.seconds / 10)]).toEqual(["timed-out", [], 60]);
  expect(result.executions[0]).toMatchObject({ problems: [{ code: "task-running" }] });
});

/** A step of 30s with one check, which waits 20s more for evidence. */
function checkedStep(key: string) {
  const check = { name: "latency", target: "", query: "latency", max: 2 };
  const checks = [{ key, check, prometheus: { service: "monitoring/prometheus:9090" }, service: "" }];
  return { type: "observe" as const, keys: [key], for: 30_000, evidenceWait: 20_000, checks };
}

const from = (seconds: number, value: number, before?: number) => (now: number) =>
  now >= seconds * 1000 ? value : before;

test.each([
  ["a number within its bound", "required", from(0, 1), "succeeded", 30, "ready", []],
  ["evidence that comes late", "required", from(40, 1), "succeeded", 40, "ready", []],
  ["no evidence in a canary's step", "required", from(999, 1), "failed", 50, "ready", ["no-evidence"]],
  ["no evidence in a watch period", "wanted", from(999, 1), "succeeded", 50, "unverified", []],
  ["a breach that begins just before the end", "wanted", from(28, 9, 1), "failed", 93, "ready", ["check-failed"]],
  [
    "one bad sample at the end",
    "wanted",
    (now: number) => (now > 28_000 && now < 33_000 ? 9 : 1),
    "succeeded",
    33,
    "ready",
    [],
  ],
] as const)("a step of 30s with %s", async (_, evidence, metric, outcome, seconds, state, codes) => {
  const changes = changesOf([configMap()]);
  const step = { ...checkedStep(changes[0]!.key), evidence };
  const plan = planOf(changes, [], {}, { strategies: [{ work: () => ({ afterTasks: [step] }) }], timeout: 5000 });
  const { executions, ...result } = await run(plan, { metric, timeout: 5000 });
  expect(result).toMatchObject({ outcome, seconds });
  expect(executions[0]).toMatchObject({ resources: [{ state }], problems: codes.map((code) => ({ code })) });
});

test.each([
  ["at once", from(0, 1), 120],
  ["10s late", from(40, 1), 130],
])(
  "when a step of 30s has its evidence %s, the rest gets a --timeout of 90s and no more",
  async (_, metric, seconds) => {
    const changes = changesOf([configMap(), deployment()]);
    const step = checkedStep(changes[0]!.key);
    const plan = planOf(changes, [], {}, { strategies: [{ work: () => ({ beforeMain: [step] }) }], timeout: 90_000 });
    expect(await run(plan, { metric, timeout: 90_000 })).toMatchObject({ outcome: "timed-out", seconds });
  },
);
