import { expect, test } from "vitest";
import { configMap, deployment, secret, service, statefulSet } from "../../test/support/manifests.ts";
import { named, observed } from "../../test/support/recorded.ts";
import { keyOf } from "../model/object.ts";
import { exemptionsOf } from "./exemptions.ts";

const reads = { container: { envFrom: [{ secretRef: { name: "credentials" } }] } };
const db = (options = {}) => statefulSet({ name: "db", spec: { volumeClaimTemplates: [{}] }, ...options });
const widget = named("example.com/v1", "Widget", "one", { spec: { password: { name: "credentials" } } });
const crd = named("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets", {
  spec: { group: "example.com", names: { kind: "Widget" }, versions: [{ name: "v1", served: true }] },
});

type Case = {
  updated?: any[];
  created?: any[];
  untouched?: any[];
  failed?: string[];
  broken?: string[];
  data?: string[];
};

function staying({ updated = [], created = [], untouched = [], failed = [], broken = [], data = [] }: Case): string {
  const written = [...updated, ...created].map((manifest) => {
    const live = observed(manifest);
    return { key: keyOf(live), live, before: updated.includes(manifest) ? live : undefined };
  });
  const keysNamed = (names: string[]) =>
    written.filter(({ live }) => names.includes(live.metadata.name)).map(({ key }) => key);
  const exempt = exemptionsOf({
    written,
    untouched: untouched.map((manifest) => observed(manifest)),
    claimOwners: new Map(data.map((name) => [`uid-${name}`, "it holds data"])),
    failed: new Set(keysNamed(failed)),
    brokenByRollback: new Map(keysNamed(broken).map((key) => [key, "broken"])),
  });
  return written.flatMap(({ key, live }) => (exempt.has(key) ? live.metadata.name : [])).join(" ");
}

test.each<[string, Case, string]>([
  ["ordinary objects", { updated: [deployment(reads), secret()], created: [configMap()] }, ""],
  ["one that is marked", { updated: [configMap({ annotations: { "tiderun.dev/rollback": "never" } })] }, "settings"],
  ["a database that passed", { updated: [db(), deployment()], failed: ["web"] }, "db"],
  ["a database that failed", { updated: [db()], failed: ["db"] }, ""],
  ["a StatefulSet with no claims", { updated: [statefulSet({ name: "db" })] }, ""],
  ["a database and its own Secret", { updated: [db(reads), secret()] }, "db credentials"],
  ["a database and a shared Secret", { updated: [db(reads), secret()], untouched: [deployment(reads)] }, "db"],
  ["a database and its new Service", { updated: [db()], created: [service({ name: "db" })] }, "db db"],
  ["a new custom resource and its Secret", { created: [widget, secret(), configMap()] }, "one credentials"],
  ["a changed custom resource", { updated: [widget] }, ""],
  ["a changed custom resource with data", { updated: [widget], data: ["one"] }, "one"],
  [
    "a new kind and its operator",
    { created: [crd, widget, deployment({ name: "operator" })], updated: [deployment()] },
    "widgets one operator",
  ],
  [
    "a workload that going back broke",
    { updated: [deployment(reads), secret(), deployment({ name: "worker", ...reads })], broken: ["web"] },
    "web credentials",
  ],
])("what a rollback leaves of %s", (_, given, expected) => {
  expect(staying(given)).toBe(expected);
});
