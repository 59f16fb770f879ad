import { expect, test } from "vitest";
import { configMap, daemonSet, deployment, service } from "../../../test/support/manifests.ts";
import { changesOf, deployed, desiredOf, DISCOVERY, EMPTY } from "../../../test/support/recorded.ts";
import { nameOf } from "../../model/object.ts";
import { findRemovals } from "../../plan/removals.ts";
import type { LiveState } from "../../plan/types.ts";
import { splitByAddon } from "./components.ts";
import { areVersions, parseName, withVersionedSelectors } from "../../strategies/addon-versions.ts";

test.each([
  ["heapster-v1.1.0.beta1", undefined, "heapster", "v1.1.0.beta1"],
  ["heapster-v1.1.0-beta1", undefined, "heapster", "v1.1.0-beta1"],
  ["heapster-1.2", undefined, "heapster", "1.2"],
  ["kube-dns-v11", undefined, "kube-dns", "v11"],
  ["kube-dns-v2-rc1", undefined, "kube-dns", "v2-rc1"],
  ["calico-v3-node-v1.2", undefined, "calico-v3-node", "v1.2"],
  ["heapster-old", "old", "heapster", "old"],
  ["heapster-v2", "v1", "heapster", "v2"],
  ["scaffold", "old", "scaffold", undefined],
  ["kube-dns", undefined, "kube-dns", undefined],
  ["worker-2", undefined, "worker-2", undefined],
  ["v1.2", undefined, "v1.2", undefined],
])("%s with the version label %s is %s at %s", (name, label, base, version) => {
  const metadata = { name, labels: label ? { version: label } : undefined };
  expect(parseName({ apiVersion: "apps/v1", kind: "Deployment", metadata })).toEqual({ base, version });
});

const dns = (version: string, options = {}) => deployment({ name: `dns-${version}`, ...options });

test.each([
  ["another version", true, dns("v2")],
  ["another kind", true, daemonSet({ name: "dns-v1" })],
  ["no version", true, deployment({ name: "dns" })],
  ["itself", false, dns("v1")],
  ["another base", false, deployment({ name: "dns-cache-v1" })],
  ["a Service", false, service({ name: "dns-v2" })],
  ["another namespace", false, { ...dns("v2"), metadata: { name: "dns-v2", namespace: "far" } }],
])("%s is a version of dns-v1: %s", (_, expected, other) => {
  expect(areVersions(dns("v1"), other)).toBe(expected);
});

test("a selector gains the version, unless the workload runs without it", () => {
  const selectorIn = ({ live }: LiveState) =>
    withVersionedSelectors(desiredOf([dns("v1")]), live).desired[0]?.object.spec;
  expect(selectorIn(EMPTY)).toMatchObject({ selector: { matchLabels: { version: "v1" } } });
  expect(selectorIn(deployed([dns("v1")]))).not.toHaveProperty("selector.matchLabels.version");
});

function planOf(manifests: any[], state: LiveState) {
  const changes = changesOf(manifests, state);
  const { removals } = findRemovals(changes, state, { discovery: DISCOVERY, claimOwners: new Map() }, {});
  return { changes, removals };
}

test.each([
  ["a new version", dns("v2"), { "new.yaml": ["Deployment/dns-v1", "ConfigMap/settings"] }],
  ["the same workload", dns("v1"), { "new.yaml": ["ConfigMap/settings"] }],
  ["nothing of it", deployment(), { "new.yaml": [], "old.yaml": ["Deployment/dns-v1", "ConfigMap/settings"] }],
])("the leftovers of a file that is gone, when a new file has %s", (_, manifest, expected) => {
  const before = deployed([dns("v1"), configMap()]);
  const inventory = new Map([...before.inventory].map(([key, entry]) => [key, { ...entry, addon: "old.yaml" }]));
  const { changes, removals } = planOf([manifest], before);
  const addons = splitByAddon(
    { changes: changes.map((change) => ({ ...change, addon: "new.yaml" })), removals },
    inventory,
  );
  const entries = addons.map((addon) => [addon.name, addon.removals.map(({ id }) => nameOf(id))]);
  expect(Object.fromEntries(entries)).toEqual(expected);
});
