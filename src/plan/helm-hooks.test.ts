import { expect, test } from "vitest";
import { claim, configMap, deployment, job } from "../../test/support/manifests.ts";
import { desiredOf, EMPTY, named, planOf } from "../../test/support/recorded.ts";
import { nameOf } from "../model/object.ts";
import { decideChanges } from "./changes.ts";
import { placeHooks, sortOutHooks, withSecondRuns } from "./helm-hooks.ts";
import { reasonToKeepHook } from "./hook-cleanup.ts";

const hook = (object, events, more = {}) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { "helm.sh/hook": events, ...more } },
});
const SPENT = { "helm.sh/hook-delete-policy": "before-hook-creation, Hook-Succeeded" };
const placed = (manifests, occasion = "install") =>
  placeHooks(withSecondRuns(desiredOf(manifests)).desired, () => [`pre-${occasion}`, `post-${occasion}`]);
const stepsOf = (manifests, occasion?, policy = {}) =>
  planOf(decideChanges(placed(manifests, occasion), EMPTY, {}).changes, [], policy).steps;

test.each([
  ["PRE-INSTALL", "install", ["migrate before"]],
  ["pre-install,post-install", "install", ["migrate before", "migrate-post after"]],
  ["pre-install,post-install,post-upgrade", "upgrade", ["migrate after", "migrate-post dormant"]],
  ["post-install,pre-upgrade", "install", ["migrate after"]],
])("a hook for %s, on an %s", (events, occasion, expected) => {
  const places = placed([hook(job(), events)], occasion).map(
    ({ object, stage, dormant }) => `${object.metadata.name} ${dormant ? "dormant" : stage}`,
  );
  expect(places).toEqual(expected);
});

test("a second run has a name that fits, and that nothing else has", () => {
  const both = (name) => hook(job({ name }), "pre-install,post-install");
  const long = withSecondRuns(desiredOf(["a", "b"].map((end) => both("x".repeat(62) + end))));
  expect(long.desired.map(({ object }) => object.metadata.name.length)).toEqual([63, 63, 63, 63]);
  expect(withSecondRuns(desiredOf([both("a"), job({ name: "a-post" })])).problems).toMatchObject([
    { code: "duplicate-object" },
  ]);
});

test("only a release keeps hooks for later", () => {
  const manifests = ["test", "pre-delete", "pre-upgrade,post-rollback"].map((events) => ({
    object: hook(job(), events),
  }));
  expect(sortOutHooks(manifests, true)).toMatchObject({ manifests: [manifests[2]], hooks: manifests.slice(1) });
  expect(sortOutHooks(manifests, false)).toMatchObject({
    hooks: [],
    warnings: [{ message: expect.stringContaining("pre-delete") }],
  });
});

test("a delete policy passes over data, and whatever the app needs", () => {
  const binding = named("rbac.authorization.k8s.io/v1", "RoleBinding", "app", {
    roleRef: { kind: "Role", name: "app" },
    subjects: [{ kind: "ServiceAccount", name: "app" }],
  });
  const others = [
    claim(),
    named("v1", "Namespace", "spare"),
    configMap(),
    named("v1", "ServiceAccount", "app"),
    named("rbac.authorization.k8s.io/v1", "Role", "app"),
    binding,
  ];
  const all = [
    deployment({ pod: { serviceAccountName: "app" }, annotations: { "tiderun.dev/depends-on": "ConfigMap/named" } }),
    hook(configMap({ name: "named" }), "pre-install", SPENT),
    ...others.map((object) => hook(object, "pre-install", SPENT)),
    hook(configMap({ name: "kept" }), "pre-install", { ...SPENT, "helm.sh/resource-policy": "keep" }),
  ];
  expect(placed(all).flatMap(({ object, transient }) => (transient ? nameOf(object) : []))).toEqual([
    "ConfigMap/settings",
  ]);
});

test.each([
  [undefined, "it has not ended"],
  ["Failed", "it has failed"],
  ["Complete", undefined],
])("hook-succeeded on a Job whose condition is %s", (type, reason) => {
  const object = hook(job(), "pre-install", SPENT);
  const status = { conditions: type ? [{ type, status: "True" }] : [] };
  expect(reasonToKeepHook({ object }, { ...object, status })).toBe(reason);
});

test.each([
  ["post-install,post-upgrade", {}, { evenIfCrashing: true }],
  ["post-upgrade", {}, { evenIfCrashing: false }],
  ["post-upgrade", { "tiderun.dev/stage": "after" }, undefined],
  ["post-upgrade", { "tiderun.dev/depends-on": "Deployment/web" }, undefined],
])("the wait before a hook for %s with %j", (events, more, expected) => {
  const steps = stepsOf([deployment(), hook(job(), events, more)], "upgrade");
  expect(steps.find(({ yieldsToHooks }) => yieldsToHooks)?.yieldsToHooks?.evenIfCrashing).toBe(
    expected?.evenIfCrashing,
  );
  expect(steps.at(-1).endsExcuses).toBe(expected && true);
});

test("--no-wait ends with the hook's write", () => {
  const steps = stepsOf([deployment(), hook(job(), "post-install")], "install", { wait: false });
  expect(steps.map(({ type }) => type)).toEqual(["apply", "await", "apply"]);
});

test("a weight that is not a whole number is 0", () => {
  const weights = { a: "1", b: "2.5", c: "-1" };
  const hooks = Object.entries(weights).map(([name, weight]) =>
    hook(job({ name }), "pre-install", { "helm.sh/hook-weight": weight }),
  );
  expect(placed(hooks).map(({ weight }) => weight)).toEqual([3, 2, 1]);
});
