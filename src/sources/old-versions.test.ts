import { expect, test } from "vitest";
import { loadText, yamlOf } from "../../test/support/input.ts";
import { withLiveSelector } from "../model/selector.ts";

const template = { metadata: { labels: { app: "a" } } };
const selector = { matchLabels: { app: "a" } };
const unlimited = { revisionHistoryLimit: 2147483647, progressDeadlineSeconds: 2147483647 };
const rolling = (maxSurge) => ({ type: "RollingUpdate", rollingUpdate: { maxSurge, maxUnavailable: 1 } });
const load = (version, kind, spec) =>
  loadText(yamlOf(kind, "a", `spec: ${JSON.stringify({ template, ...spec })}`, version));

test.each([
  ["extensions/v1beta1", "Deployment", {}, { selector, ...unlimited, strategy: rolling(1) }],
  [
    "extensions/v1beta1",
    "Deployment",
    { strategy: { rollingUpdate: { maxSurge: 0 } } },
    { selector, ...unlimited, strategy: rolling(0) },
  ],
  [
    "extensions/v1beta1",
    "Deployment",
    { strategy: { type: "Recreate" } },
    { selector, ...unlimited, strategy: { type: "Recreate" } },
  ],
  ["extensions/v1beta1", "DaemonSet", { templateGeneration: 2 }, { selector, updateStrategy: { type: "OnDelete" } }],
  ["extensions/v1beta1", "ReplicaSet", {}, { selector }],
  ["apps/v1beta1", "Deployment", {}, { selector, revisionHistoryLimit: 2 }],
  ["apps/v1beta1", "StatefulSet", {}, { selector, updateStrategy: { type: "OnDelete" } }],
  ["apps/v1beta2", "StatefulSet", {}, {}],
])("%s %s %j keeps its old defaults", async (version, kind, written, expected) => {
  const { manifests, warnings } = await load(version, kind, written);
  expect(manifests[0].object.apiVersion).toBe("apps/v1");
  expect(manifests[0].object.spec).toEqual({ template, ...expected });
  expect(manifests[0].object.metadata.labels).toEqual(expected.selector?.matchLabels);
  expect(warnings).toMatchObject([{ code: "old-api-version" }]);
});

test("other kinds are left for the cluster to judge", async () => {
  expect((await load("extensions/v1beta1", "Ingress", {})).manifests[0].object.apiVersion).toBe("extensions/v1beta1");
});

test("only a defaulted selector gives way to the live one", async () => {
  const live = { spec: { selector: { matchLabels: { tier: "web" } } } };
  const [defaulted] = (await load("apps/v1beta1", "Deployment", {})).manifests;
  const [written] = (await load("apps/v1beta1", "Deployment", { selector })).manifests;
  expect(withLiveSelector(defaulted, live).object.spec.selector).toEqual(live.spec.selector);
  expect(withLiveSelector(defaulted, undefined).object.spec.selector).toEqual(selector);
  expect(withLiveSelector(written, live).object.spec.selector).toEqual(selector);
});
