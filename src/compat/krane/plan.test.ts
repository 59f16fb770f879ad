import { expect, test } from "vitest";
import { planOf, stepLines } from "../../../test/support/recorded.ts";
import { CONFIG_MARK, LAST_APPLIED } from "../../model/marks.ts";
import { idOf } from "../../model/object.ts";
import { lastAppliedOf, withConfigStamps, withLastApplied } from "./marks.ts";
import { keptByKrane, prunableTypes } from "./removals.ts";
import { priorityKindsFirst, withDefaultTimeout, withMethod } from "./order.ts";
import { reasonToKeep } from "../../plan/removals.ts";
import { toDesired } from "../../plan/resolve.ts";

function one(kind, apiVersion = "v1", { annotations, labels, name = "x", ...rest } = {}) {
  const object = { apiVersion, kind, metadata: { name, namespace: "n", annotations, labels }, ...rest };
  const type = { ...idOf(object), plural: `${kind.toLowerCase()}s` };
  return { ...toDesired({ object }, type), action: "created", write: true, toApply: object };
}

const crdWith = (annotations) => ({ metadata: { annotations } });
function printed(changes, removals, policy, definitions) {
  const ordering = { order: [priorityKindsFirst(definitions)] };
  return stepLines(planOf(changes, removals, policy, ordering));
}

test("priority kinds go one at a time, and only krane's conditions hold up the rest", () => {
  const [plain, judged, late] = ["B", "A", "Late"].map((kind) => one(kind, "example.com/v1"));
  const definitions = new Map([
    [judged.key, crdWith({ "krane.shopify.io/instance-rollout-conditions": "true" })],
    [late.key, crdWith({ "krane.shopify.io/predeployed": "no" })],
  ]);
  const changes = [one("Deployment", "apps/v1"), one("Pod"), plain, judged, late, one("Secret"), one("ConfigMap")];
  const predeploy = ["ConfigMap", "Secret", "A"].flatMap((kind) => [`apply ${kind}`, `await ${kind}`]);
  const applied = [...predeploy, "apply B", "apply Pod", "await Pod", "apply Deployment Late"];
  const removals = [{ key: "old", live: one("Secret").object }];
  expect(printed(changes, removals, {}, definitions)).toEqual([...applied, "await B Deployment Late", "prune"]);
  expect(printed(changes, removals, { wait: false }, definitions)).toEqual(applied);
});

test("a last Pod is awaited even when nothing is verified", () => {
  expect(printed([one("Pod")], [], { wait: false }, new Map())).toEqual(["apply Pod", "await Pod"]);
});

test("the default timeout yields to an object's own", () => {
  const widget = one("Widget", "example.com/v1");
  const crd = {
    ...one("CustomResourceDefinition", "apiextensions.k8s.io/v1").object,
    ...crdWith({ "krane.shopify.io/instance-timeout": "20m" }),
  };
  const own = one("DaemonSet", "apps/v1", { annotations: { "krane.shopify.io/timeout-override": "1h" } });
  const timeouts = [one("DaemonSet", "apps/v1"), own, widget, one("Job", "batch/v1")].map(
    (change) => withDefaultTimeout(change, new Map([[widget.key, crd]])).settings.timeout,
  );
  expect(timeouts).toEqual([300_000, 3_600_000, 1_200_000, undefined]);
});

test("replace-force never deletes data, and an override is not prunable", () => {
  const annotations = { "krane.shopify.io/deploy-method-override": "replace-force" };
  const [map, claim] = ["ConfigMap", "PersistentVolumeClaim"].map((kind) => one(kind, "v1", { annotations }));
  const actionOf = (change) => withMethod({ ...change, action: "unchanged", live: change.object }, new Map()).action;
  expect([map, claim].map(actionOf)).toEqual(["replaced", "unchanged"]);
  for (const change of [map, one("Secret", "v1", { name: "ejson-keys" })])
    expect(withLastApplied(change).object.metadata.annotations?.[LAST_APPLIED]).toBeUndefined();
});

test("last-applied has a Secret's keys without its values, and is empty for a large object", () => {
  expect(JSON.parse(lastAppliedOf(one("Secret", "v1", { data: { a: "aGk=" } }).object)).data).toEqual({ a: "" });
  expect(lastAppliedOf(one("ConfigMap", "v1", { data: { a: "é".repeat(130_000) } }).object)).toBe("{}");
});

test("a restart for changed config survives a deploy that stopped after writing the config", () => {
  const spec = { template: { spec: { containers: [{ envFrom: [{ configMapRef: { name: "x" } }] }] } } };
  const asks = one("Deployment", "apps/v1", { spec, annotations: { "tiderun.dev/restart-on-config": "true" } });
  const other = one("Deployment", "apps/v1", { spec, name: "other" });
  const config = (a) => one("ConfigMap", "v1", { data: { a } });
  const deploy = (a, live, stamp) =>
    withConfigStamps([config(a), asks, other], new Map(live.map(({ key, object }) => [key, object])), stamp);
  const markOf = ({ object }) => object.spec.template.metadata?.annotations[CONFIG_MARK];

  expect(markOf(deploy("1", [config("1"), asks], "s0")[1])).toBeUndefined();
  const changed = deploy("2", [config("1"), asks], "s1");
  expect(changed.slice(1).map(markOf)).toEqual([expect.any(String), undefined]);
  expect(markOf(deploy("2", [changed[0], asks], "s2")[1])).toBe(markOf(changed[1]));
  expect(markOf(deploy("3", changed, "s3")[1])).not.toBe(markOf(changed[1]));
});

test("the kinds that are pruned", () => {
  const type = (kind, namespaced, group = "", verbs = ["list", "delete"]) => ({ kind, namespaced, group, verbs });
  const types = [
    ...["Pod", "Pod", "Event"].map((kind) => type(kind, true)),
    ...["Node", "Namespace", "PersistentVolume"].map((kind) => type(kind, false)),
    type("ControllerRevision", true, "apps"),
    type("Node", true, "example.com"),
    type("PodMetrics", true, "metrics.k8s.io", ["list"]),
  ];
  const kinds = (namespaced) => prunableTypes({ types }, namespaced).map(({ kind }) => kind);
  expect([kinds(true), kinds(false)]).toEqual([["Pod", "Node"], ["PersistentVolume"]]);
});

test.each([
  [one("Secret"), undefined],
  [one("Secret", "v1", { labels: { name: "x" } }), expect.stringContaining("secrets.ejson")],
  [one("Secret", "v1", { name: "ejson-keys" }), expect.stringContaining("keys")],
  [one("Secret", "v1", { annotations: { "tiderun.dev/release": "n/shop" } }), expect.stringContaining("n/shop")],
  [one("PersistentVolumeClaim"), expect.stringContaining("--prune-data")],
])("what is kept: %#", ({ object }, keep) => {
  expect(keptByKrane(object, { desired: [], lacksEjson: true }, {}) ?? reasonToKeep(object, {}, new Map())).toEqual(
    keep,
  );
});
