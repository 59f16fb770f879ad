import { expect, test } from "vitest";
import { configMap, deployment, job, taskPod } from "../../test/support/manifests.ts";
import {
  changesOf,
  condition,
  deployed,
  DISCOVERY,
  edited,
  EMPTY,
  observed,
  planOf,
  stepLines,
} from "../../test/support/recorded.ts";
import { foreignAdoptionProblems, misplacedReleaseProblems } from "./other-namespaces.ts";
import { leftNamespaceProblems } from "./partial-input.ts";
import { isPausedByHand, withoutPauses } from "./pauses.ts";
import { findRemovals } from "./removals.ts";
import { isRunningTask } from "./running-tasks.ts";
import { holdProblems } from "./strategy.ts";

function draftOf(manifests, state, policy = {}) {
  const changes = changesOf(manifests, state);
  const { removals } = findRemovals(changes, state, { discovery: DISCOVERY, claimOwners: new Map() }, policy);
  return { changes, removals };
}

const within = (namespace, object) => ({ ...object, metadata: { ...object.metadata, namespace } });
const web = (namespace, name = "web") => within(namespace, deployment({ name }));
const map = (namespace, name = "settings") => within(namespace, configMap({ name }));

test.each([
  ["moves its workload", true, [web("prod")], [web("staging")]],
  ["moves and renames it", true, [web("prod", "prod-web")], [web("staging", "staging-web")]],
  [
    "moves it, beside one that is shared",
    true,
    [web("prod"), web("ops", "agent")],
    [web("staging", "next"), web("ops", "agent")],
  ],
  ["moves it, and leaves config behind", true, [web("prod"), map("prod")], [web("staging"), map("prod")]],
  ["drops one of two environments", true, [web("prod"), web("staging")], [web("staging")]],
  ["moves, and has no workload", true, [map("prod")], [map("staging")]],
  ["moves one workload of two", false, [web("prod"), web("prod", "api")], [web("prod"), web("ops", "api")]],
  ["drops a namespace's only workload", false, [web("prod"), web("ops", "agent")], [web("prod")]],
  ["drops it, and renames another", false, [web("prod"), web("ops", "agent")], [web("prod", "shop")]],
  ["drops a namespace's only config", false, [web("prod"), map("ops")], [web("prod")]],
  ["adds a namespace", false, [web("prod")], [web("prod"), web("staging")]],
])("a release that %s: needing --yes is %s", (_, expected, before, after) => {
  expect(leftNamespaceProblems(draftOf(after, deployed(before))).length > 0).toBe(expected);
  expect(leftNamespaceProblems(draftOf(after, deployed(before), { prune: false }))).toEqual([]);
});

const found = (object) => ({
  ...EMPTY,
  live: new Map(changesOf([object]).map((one) => [one.key, observed(one.object)])),
});

test.each([
  ["is live in another namespace", 1, web("prod"), found(web("prod")), {}],
  ["is live there, with --yes", 1, web("prod"), found(web("prod")), { yes: true }],
  ["is live there, with --adopt", 0, web("prod"), found(web("prod")), { adopt: true }],
  ["is live there, and the release's own", 0, web("prod"), deployed([web("prod")]), {}],
  ["is new there", 0, web("prod"), EMPTY, {}],
  ["is live in the given namespace", 0, web("shop"), found(web("shop")), {}],
])("with -n, an object that %s has %i refusals", (_, count, object, state, policy) => {
  expect(foreignAdoptionProblems(changesOf([object], state), "shop", state, policy)).toHaveLength(count);
});

const NAMESPACE = { apiVersion: "v1", kind: "Namespace", metadata: { name: "prod" } };

test.each([
  ["is new and all elsewhere", 1, [NAMESPACE, web("prod"), map("ops")], EMPTY],
  ["is new and partly elsewhere", 0, [web("prod"), configMap()], EMPTY],
  ["is new and has no namespaced object", 0, [NAMESPACE], EMPTY],
  ["is already elsewhere", 0, [web("prod"), map("prod")], deployed([web("prod")])],
])("with -n, a release that %s has %i doubts", (_, count, manifests, state) => {
  expect(misplacedReleaseProblems(changesOf(manifests, state), "shop", state)).toHaveLength(count);
});

const owner = (manager, operation = "Update", more = {}) => ({
  manager,
  operation,
  fieldsV1: { "f:spec": { "f:paused": {}, ...more } },
});
const pausedBy = (live, ...managedFields) => ({
  ...live,
  metadata: { ...live.metadata, managedFields },
  spec: { ...live.spec, paused: true },
});
const PASSED: any = { digest: "a", good: "a" };
const UNFINISHED: any = { digest: "a" };

test.each([
  ["kubectl", true, owner("kubectl-rollout"), UNFINISHED],
  ["a dashboard", true, owner("Mozilla"), PASSED],
  ["rollout pause", true, owner("tiderun-pause"), UNFINISHED],
  ["0.1.0's rollout pause", true, owner("tiderun-edit"), PASSED],
  ["an interrupted deploy", false, owner("tiderun-edit"), UNFINISHED],
  ["an interrupted first deploy", false, owner("tiderun-edit"), undefined],
  ["an interrupted set image", false, owner("tiderun-edit", "Update", { "f:template": {} }), PASSED],
  ["our last manifest", false, owner("tiderun", "Apply"), PASSED],
  ["Helm's manifest", false, owner("helm"), undefined],
])("a pause by %s: by hand is %s", (_, expected, entry, recorded) => {
  expect(isPausedByHand(pausedBy(observed(deployment()), entry), recorded)).toBe(expected);
});

test.each([
  ["by hand", false, "kubectl-rollout", {}],
  ["by hand and in the manifest", true, "kubectl-rollout", { paused: true }],
  ["by a deploy, which the apply ends by itself", undefined, "tiderun-edit", {}],
])("to end a pause %s, the apply has paused: %s", (_, expected, manager, spec) => {
  const state = edited(deployed([deployment({ spec })]), "web", (live) => pausedBy(live, owner(manager)));
  const [change]: any = withoutPauses(draftOf([deployment({ spec })], state)).changes;
  expect(change.toApply.spec.paused).toBe(expected);
});

const RUNS = { running: {} };
const DONE = { terminated: { exitCode: 0 } };
const waits = (reason) => ({ waiting: { reason } });
const JOB = observed(job(), { active: 1 });

function podOf(main, { init, sidecar, injected, phase = "Running", metadata }: any = {}) {
  const present = (all) => all.filter(({ state }) => state);
  const inits = present([
    { name: "proxy", state: sidecar, restartPolicy: "Always" },
    { name: "prepare", state: init },
  ]);
  const mains = present([
    { name: "migrate", state: main },
    { name: "mesh", state: injected },
  ]);
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "one", ownerReferences: [{ controller: true, uid: JOB.metadata.uid }], ...metadata },
    spec: { restartPolicy: "Never", initContainers: inits, containers: mains },
    status: { phase, initContainerStatuses: inits, containerStatuses: mains },
  } as any;
}

test.each([
  ["runs", true, podOf(RUNS)],
  ["runs an init container", true, podOf(waits("PodInitializing"), { init: RUNS, phase: "Pending" })],
  ["is past its init container", true, podOf(waits("PodInitializing"), { init: DONE, phase: "Pending" })],
  ["cannot pull after its init container", false, podOf(waits("ImagePullBackOff"), { init: DONE, phase: "Pending" })],
  ["cannot pull beside a sidecar", false, podOf(waits("ImagePullBackOff"), { sidecar: RUNS, phase: "Pending" })],
  [
    "cannot pull beside an injected container",
    false,
    podOf(waits("ImagePullBackOff"), { injected: RUNS, phase: "Pending" }),
  ],
  ["cannot mount", false, podOf(waits("PodInitializing"), { init: waits("PodInitializing"), phase: "Pending" })],
  ["has no node", false, podOf(undefined, { phase: "Pending" })],
  ["is kept only by an injected container", false, podOf(DONE, { injected: RUNS })],
  ["is being deleted", false, podOf(RUNS, { metadata: { deletionTimestamp: "now" } })],
  ["has failed", false, podOf({ terminated: { exitCode: 1 } }, { phase: "Failed" })],
])("a task whose pod %s: running is %s", (_, expected, pod) => {
  expect(isRunningTask(JOB, [pod])).toBe(expected);
  expect(isRunningTask(pod, undefined, taskPod({ name: "migrate" }))).toBe(expected);
});

test.each([
  ["is between two of its pods", true, observed(job(), { succeeded: 1 }), []],
  ["was suspended there", false, observed(job({ spec: { suspend: true } }), { succeeded: 1 }), []],
  ["is complete", false, observed(job(), { succeeded: 1, conditions: [condition("Complete")] }), []],
  ["has a pod that may not be read", true, JOB, undefined],
  ["only selects another's pod", false, JOB, [podOf(RUNS, { metadata: { ownerReferences: [] } })]],
])("a Job that %s: running is %s", (_, expected, task, pods) => {
  expect(isRunningTask(task, pods)).toBe(expected);
});

const migrate = (version) => job({ version, annotations: { "tiderun.dev/stage": "before" } });
const RUNNING = deployed([migrate("v1")]);
const COMPLETE = edited(RUNNING, "migrate", (live) => observed(live, { conditions: [condition("Complete")] }));

test.each([
  [
    "replaces a running task",
    RUNNING,
    [configMap(), migrate("v2")],
    {},
    "await-tasks Job, apply ConfigMap, await-tasks Job, apply Job",
  ],
  ["prunes one", RUNNING, [configMap()], {}, "await-tasks, apply ConfigMap, await-tasks, prune"],
  ["replaces one with --no-wait", RUNNING, [migrate("v2")], { wait: false }, "await-tasks Job, apply Job"],
  ["prunes nothing with --no-wait", RUNNING, [configMap()], { wait: false }, "apply ConfigMap"],
  ["leaves one as it is", RUNNING, [configMap(), migrate("v1")], {}, "apply ConfigMap"],
  ["replaces a finished task", COMPLETE, [migrate("v2")], {}, "apply Job"],
])("the steps of a deploy that %s", (_, state, manifests, policy, expected) => {
  const { changes, removals } = draftOf(manifests, state);
  const lines = stepLines(planOf(changes, removals, policy)).filter((line) => !line.startsWith("await "));
  expect(lines.join(", ")).toBe(expected);
});

test.each([
  [0, undefined, []],
  [1, false, []],
  [1, false, [{}, { canHold: () => false }]],
  [0, false, [{}, { canHold: () => true }]],
])("there are %i refusals of promote: %s with the strategies %j", (count, promote, strategies) => {
  expect(holdProblems(strategies, { changes: [], removals: [] }, { promote })).toHaveLength(count);
});
