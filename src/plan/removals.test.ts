import fc from "fast-check";
import { expect, test } from "vitest";
import { claim, configMap, deployment, job, secret, statefulSet } from "../../test/support/manifests.ts";
import {
  changesOf,
  deployed,
  desiredOf,
  DISCOVERY,
  edited,
  named,
  observed,
  OUR_LABELS,
  planOf,
  pod,
  SEEDED,
} from "../../test/support/recorded.ts";
import { PART_OF } from "../model/marks.ts";
import { keyOf } from "../model/object.ts";
import { deletionWaves } from "./deletion-order.ts";
import { findRemovals, spare } from "./removals.ts";
import { wrongInputProblems } from "./renames.ts";
import { keptByRollback } from "./rollback-rules.ts";
import type { ApplyPolicy, LiveState } from "./types.ts";

type Policy = ApplyPolicy & { rollback?: boolean };

function removalsOf(state: LiveState, wanted: object[] = [], policy: Policy = {}, claimOwners: string[] = []) {
  const keep = policy.rollback ? keptByRollback : undefined;
  return findRemovals(
    desiredOf(wanted),
    state,
    { discovery: DISCOVERY, claimOwners: new Map(claimOwners.map((uid) => [uid, "it holds data"])), keep },
    policy,
  ).removals;
}

const widget = named("example.com/v1", "Widget", "one");
const crd = named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", {
  spec: { group: "example.com", names: { kind: "Widget" }, versions: [{ name: "v1", served: true }] },
});
const wiping = statefulSet({ spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } } });
const DATA = { pruneData: true };

test.each<[string, object, Policy, string]>([
  ["a ConfigMap", configMap(), {}, "pruned"],
  ["a ConfigMap", configMap(), { prune: false }, "kept"],
  ["one marked prune: never", configMap({ annotations: { "tiderun.dev/prune": "never" } }), DATA, "kept"],
  ["a claim", claim(), {}, "kept"],
  ["a claim", claim(), DATA, "pruned"],
  ["a claim", claim(), { ...DATA, rollback: true }, "kept"],
  ["a Namespace", named("v1", "Namespace", "other"), {}, "kept"],
  ["a CRD", crd, {}, "kept"],
  ["a StatefulSet", statefulSet(), {}, "pruned"],
  ["a StatefulSet that takes its claims with it", wiping, {}, "kept"],
  ["a Job", job(), { rollback: true }, "kept"],
  ["a custom resource", widget, { rollback: true }, "pruned"],
])("%s that left the manifests (row %#)", (_, manifest, policy, action) => {
  expect(removalsOf(deployed([manifest]), [], policy).map(({ keep }) => (keep ? "kept" : "pruned"))).toEqual([action]);
});

test.each([
  [secret, "pre-install,pre-upgrade", "", {}, true],
  [secret, "pre-install", "", DATA, false],
  [secret, "pre-install", "hook-succeeded", {}, false],
  [secret, "pre-upgrade", "", {}, false],
  [configMap, "post-install", "", {}, true],
  [configMap, "pre-install,pre-upgrade", "", {}, false],
  [job, "pre-install", "", {}, false],
])("whether a hook stays that the chart no longer renders (row %#)", (make, events, deletes, policy, stays) => {
  const hook = make({ annotations: { "helm.sh/hook": events, "helm.sh/hook-delete-policy": deletes } });
  expect(removalsOf(deployed([hook]), [deployment()], policy)[0].keep !== undefined).toBe(stays);
});

test("what owns a claim is data", () => {
  expect(removalsOf(deployed([widget]), [], {}, ["uid-one"])[0]?.keep).toContain("--prune-data");
});

test("a Namespace or a CRD stays while the release has something in it", () => {
  const inside = { ...configMap(), metadata: { name: "inside", namespace: "other" } };
  const state = deployed([crd, widget, named("v1", "Namespace", "other"), inside]);
  expect(removalsOf(state, [widget, inside], DATA).map(({ keep }) => keep !== undefined)).toEqual([true, true]);
});

test("an object whose API group is down is neither deleted nor forgotten", () => {
  const state = edited(deployed([widget]), "one", () => undefined);
  const discovery = { types: [], brokenGroups: ["example.com"] };
  expect(findRemovals([], state, { discovery, claimOwners: new Map() }, {})).toEqual({
    removals: [],
    forgotten: [],
  });
});

const user = (metadata = {}, phase = "Running") =>
  pod(undefined, {
    metadata,
    spec: { volumes: [{ projected: { sources: [{ configMap: { name: "settings" } }] } }] },
    status: { phase },
  });
const ownedBy = (uid: string) => ({ ownerReferences: [{ uid, controller: true }] });

test.each([
  ["a running pod", true, user()],
  ["a pod that has yet to start", true, user({}, "Pending")],
  ["a finished pod", false, user({}, "Succeeded")],
  ["a pod of another namespace", false, user({ namespace: "other" })],
  ["a pod of a workload that goes too", false, user(ownedBy("uid-set"))],
])("a ConfigMap used by %s: spared is %s", (_, expected, subject) => {
  const owners = [
    { ...named("apps/v1", "ReplicaSet", ""), metadata: { name: "set", uid: "uid-set", ...ownedBy("uid-web") } },
  ];
  const [map] = spare(removalsOf(deployed([configMap(), deployment()])), { pods: [subject], owners, incomplete: [] });
  expect(map?.keep !== undefined).toBe(expected);
});

test.each([
  [[], undefined],
  [[{ name: "backup-1" }], "its Job backup-1 is still running"],
])("a CronJob whose active Jobs are %j is kept because: %s", (active, keep) => {
  const state = edited(deployed([named("batch/v1", "CronJob", "backup")]), "backup", (live) => ({
    ...live,
    status: { active },
  }));
  expect(spare(removalsOf(state), { pods: [], owners: [], incomplete: [] })[0]?.keep).toBe(keep);
});

test("deletion takes custom resources first, and the stages in reverse", () => {
  const waves = deletionWaves(removalsOf(deployed([crd, configMap(), deployment(), widget]), [], DATA));
  expect(waves.map((wave) => wave.map(({ id }) => id.kind).join())).toEqual([
    "Widget",
    "Deployment",
    "ConfigMap",
    crd.kind,
  ]);
});

const maps = (count: number) => Array.from({ length: count }, (_, i) => configMap({ name: `map${i}` }));
const webs = (...names: string[]) => names.map((name) => deployment({ name }));

test.each([
  ["loses its only workload", true, [...webs("web"), ...maps(1)], maps(1)],
  ["keeps none of its objects", true, webs("web"), webs("billing")],
  ["shrinks from 11 to 5", true, maps(11), maps(5)],
  ["shrinks from 12 to 6", false, maps(12), maps(6)],
  ["shrinks from 6 to 1", false, maps(6), maps(1)],
  ["moves to a new version", false, webs("web-v1"), webs("web-v2")],
  ["is split into shards", false, webs("web"), webs("web-0", "web-1")],
  ["merges its shards", false, webs(...Array.from({ length: 9 }, (_, i) => `web-${i}`)), webs("web")],
])("a release that %s: needing --yes is %s", (_, expected, before, after) => {
  const state = deployed(before);
  expect(wrongInputProblems(changesOf(after, state), removalsOf(state, after)).length > 0).toBe(expected);
});

test("no plan deletes what it does not own, what is wanted, or data without leave", () => {
  const FATES: Record<string, (live: any) => unknown> = {
    ours: (live) => live,
    recreated: (live) => ({ ...live, metadata: { ...live.metadata, uid: "another" } }),
    adopted: (live) => ({ ...live, metadata: { ...live.metadata, labels: { [PART_OF]: "another" } } }),
    unlabelled: (live) => ({ ...live, metadata: { ...live.metadata, labels: {} } }),
    deleted: () => undefined,
  };
  const item = fc.record({
    build: fc.constantFrom<(options: { name: string }) => any>(configMap, deployment, claim, job),
    fate: fc.constantFrom("ours", ...Object.keys(FATES)),
    wanted: fc.boolean(),
  });
  const flag = fc.boolean();
  const anyRules = fc.record(
    {
      pruneData: flag,
      adopt: flag,
      yes: flag,
      wait: flag,
      prune: flag,
      rollback: flag,
    },
    { requiredKeys: [] },
  );
  let deletions = 0;
  fc.assert(
    fc.property(fc.array(item), anyRules, (items, policy) => {
      const manifests = items.map(({ build }, index) => build({ name: `n${index}` }));
      const recorded = items.reduce((all, { fate }, i) => edited(all, `n${i}`, FATES[fate]!), deployed(manifests));
      const copy = observed({ ...configMap(), metadata: { name: "unrecorded", labels: OUR_LABELS } });
      const state = { ...recorded, live: new Map([...recorded.live, [keyOf(copy), copy]]) };
      const wanted = manifests.filter((_, index) => items[index]?.wanted);

      const { steps, removals } = planOf(changesOf(wanted, state, policy), removalsOf(state, wanted, policy), policy);
      for (const { id } of steps.flatMap((step) =>
        step.type === "prune" || step.type === "delete" ? step.keys.map((key) => removals[key]!) : [],
      )) {
        deletions++;
        expect(items[Number(id.name.slice(1))]).toMatchObject({ fate: "ours", wanted: false });
        expect([policy.prune, policy.wait]).not.toContain(false);
        expect(id.kind !== "PersistentVolumeClaim" || (policy.pruneData && !policy.rollback)).toBe(true);
      }
      expect(steps.slice(0, -1).map(({ type }) => type)).not.toContain("prune");
    }),
    SEEDED,
  );
  expect(deletions).toBeGreaterThan(30);
});
