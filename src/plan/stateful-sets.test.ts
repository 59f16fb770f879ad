import { expect, test } from "vitest";
import { claim, statefulSet } from "../../test/support/manifests.ts";
import { observed } from "../../test/support/recorded.ts";
import { changedFieldsAmong } from "./changed-fields.ts";
import { claimsLostBy, growthsOf, isClaimOf, labelsToMatch } from "./stateful-sets.ts";

const template = (storage = "1Gi", name = "data", more = {}) => ({
  metadata: { name },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage } }, ...more },
});
const set = (spec = {}, status = {}) =>
  observed(statefulSet({ spec: { volumeClaimTemplates: [template()], ...spec } }), status);
const wiping = (spec = {}, status = {}) =>
  set({ persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" }, ...spec }, status);
const claimNamed = (name: string, metadata = {}, storage = "1Gi") =>
  observed({ ...claim({ spec: { resources: { requests: { storage } } } }), metadata: { name, ...metadata } });

test.each([
  ["fewer replicas", wiping({ replicas: 3 }), wiping(), ["data-db-1", "data-db-2"]],
  ["dropped replicas", wiping({ replicas: 2 }), wiping({ replicas: undefined }), ["data-db-1"]],
  ["no replicas", wiping(), wiping({ replicas: 0 }), ["data-db-0"]],
  ["later ordinals", wiping({ replicas: 2 }), wiping({ replicas: 2, ordinals: { start: 1 } }), ["data-db-0"]],
  ["dropped ordinals", wiping({ ordinals: { start: 5 } }), wiping(), ["data-db-5"]],
  ["a policy that comes with it", set({ replicas: 2 }), wiping(), ["data-db-1"]],
  ["a policy that comes while pods leave", set({}, { replicas: 2 }), wiping(), ["data-db-1"]],
  ["a scale-down that was allowed before", wiping({}, { replicas: 2 }), wiping(), []],
  ["a policy that goes with it", wiping({ replicas: 2 }), set(), []],
  ["more replicas", wiping(), wiping({ replicas: 2 }), []],
  ["no claim templates", wiping({ replicas: 2, volumeClaimTemplates: [] }), wiping({ volumeClaimTemplates: [] }), []],
])("the claims lost by %s", (_, live, next, lost) => {
  expect(claimsLostBy(live, next)).toEqual(lost);
});

const labels = { app: "db" };
test.each([
  [true, "data-db-0", {}],
  [true, "data-db-7", { labels }],
  [false, "data-db-2024", {}],
  [false, "data-db-0", { namespace: "other" }],
  [false, "data-db-1-0", { labels }],
  [false, "data-db-00", { labels }],
  [false, "logs-db-0", { labels }],
])("a claim of the set: %s for %s with %j", (expected, name, metadata) => {
  expect(isClaimOf(claimNamed(name, metadata), set())).toBe(expected);
});

test.each([
  ["1Gi", "2Gi", ["data-db-0"]],
  ["1Gi", "4Gi", ["data-db-0", "data-db-1"]],
  ["1Gi", "1024Mi", []],
  ["4Gi", "2Gi", []],
])("a template that goes from %s to %s grows %j", (from, to, grown) => {
  const [live, next] = [from, to].map((size) => set({ replicas: 2, volumeClaimTemplates: [template(size)] }));
  const claims = [claimNamed("data-db-0"), claimNamed("data-db-1", {}, "3Gi"), claimNamed("other")];
  expect(growthsOf(live, next, claims).map((one) => [one.claim.metadata.name, one.size])).toEqual(
    grown.map((name) => [name, to]),
  );
});

test.each([
  [{ matchLabels: { app: "db" } }, {}],
  [{ matchLabels: { app: "db", tier: "data" } }, { tier: "data" }],
  [{ matchExpressions: [{ key: "old", operator: "DoesNotExist" }] }, { old: null }],
])("the labels that a pod needs for the selector %j", (selector, patch) => {
  const next = set();
  next.spec.selector = selector;
  next.spec.template.metadata.labels = { app: "db", tier: "data", extra: "unselected" };
  expect(labelsToMatch(next, { app: "db", old: "yes" })).toEqual(patch);
});

const TEMPLATE = "spec.volumeClaimTemplates[0].spec";
const stored = {
  ...template("1Gi", "data", { volumeMode: "Filesystem", storageClassName: "fast" }),
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  status: { phase: "Pending" },
};
const fast = (size = "1024Mi") => template(size, "data", { storageClassName: "fast" });
test.each([
  [{ serviceName: "other", replicas: 5 }, ["spec.serviceName"]],
  [{ podManagementPolicy: "Parallel" }, ["spec.podManagementPolicy"]],
  [{ selector: { matchLabels: { app: "x" } } }, ["spec.selector.matchLabels.app"]],
  [{ volumeClaimTemplates: [fast("2Gi")] }, [`${TEMPLATE}.resources.requests.storage`]],
  [{ volumeClaimTemplates: [template()] }, [`${TEMPLATE}.storageClassName`]],
  [{ volumeClaimTemplates: [fast(), template("1Gi", "logs")] }, ["spec.volumeClaimTemplates"]],
  [{ volumeClaimTemplates: undefined }, ["spec.volumeClaimTemplates"]],
  [{}, ["spec"]],
])("the immutable fields that %j changes", (spec, fields) => {
  const live = set({ podManagementPolicy: "OrderedReady", volumeClaimTemplates: [stored] });
  expect(changedFieldsAmong(["spec"], set({ volumeClaimTemplates: [fast()], ...spec }), live)).toEqual(fields);
});
