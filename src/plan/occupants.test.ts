import { expect, test } from "vitest";
import { named, OUR_LABELS, RELEASE } from "../../test/support/recorded.ts";
import { CREATED_FOR, PART_OF, RECORD_LABEL, RELEASE_LABEL } from "../model/marks.ts";
import { isEphemeralClaim, mayOwnData } from "./data-owners.ts";
import { occupantOf } from "./occupants.ts";

const object = (kind: string, name: string, metadata = {}, apiVersion = "v1") =>
  named(apiVersion, kind, name, { metadata: { name, namespace: "shop", uid: name, ...metadata } });
const recordOf = (release: string) =>
  object("Secret", `tiderun.${release}`, { labels: { [RECORD_LABEL]: "head", [RELEASE_LABEL]: release } });
const ownedBy = (apiVersion: string, kind: string, name: string) => ({
  ownerReferences: [{ apiVersion, kind, name, uid: name, controller: true }],
});

const declared = object("Namespace", "shop", { labels: OUR_LABELS });
const created = object("Namespace", "shop", { annotations: { [CREATED_FOR]: "app" } });

test.each([
  ["another release's record", true, true, recordOf("billing")],
  ["another release's object", true, true, object("ConfigMap", "a", { labels: { [PART_OF]: "another" } })],
  ["a Helm release", true, true, object("Secret", "a", { labels: { owner: "helm", name: "redis" } })],
  ["a marked object", true, true, object("ConfigMap", "a", { annotations: { "tiderun.dev/prune": "never" } })],
  ["one that Helm keeps", true, true, object("Secret", "a", { annotations: { "helm.sh/resource-policy": "keep" } })],
  ["a hand-made object", false, true, object("ConfigMap", "a")],
  ["what a cluster-wide object owns", false, true, object("Secret", "a", ownedBy("example.com/v1", "Store", "s"))],
  ["what a neighbour owns", false, false, object("Pod", "a", ownedBy("apps/v1", "ReplicaSet", "web"))],
  ["our own record", false, false, recordOf("app")],
  ["our own lock", false, false, object("Lease", "tiderun.app", {}, "coordination.k8s.io/v1")],
  ["what is deleted anyway", false, false, object("ConfigMap", "going")],
  ["what is being deleted", false, false, object("ConfigMap", "a", { deletionTimestamp: "now" })],
  ["the default account", false, false, object("ServiceAccount", "default")],
])("%s keeps a Namespace of the manifests (%s), and one that was only created (%s)", (_, first, second, inside) => {
  const occupancy = {
    release: RELEASE,
    contents: [inside],
    going: new Set(["going"]),
    kinds: new Set(["ReplicaSet.apps"]),
  };
  expect([declared, created].map((one) => occupantOf(one, occupancy) !== undefined)).toEqual([first, second]);
});

test.each([
  [true, "example.com/v1", "Db"],
  [true, "apps/v1", "StatefulSet"],
  [true, "example.com/v1", "HTTPRoute"],
  [true, "gateway.networking.k8s.io/v1", "Gateway"],
  [false, "gateway.networking.k8s.io/v1", "HTTPRoute"],
  [false, "gateway.networking.k8s.io/v1alpha2", "TCPRoute"],
  [false, "apps/v1", "Deployment"],
])("may own data: %s for %s %s", (expected, apiVersion, kind) => {
  expect(mayOwnData(named(apiVersion, kind, "one"))).toBe(expected);
});

test.each([
  [true, "web-0-scratch", ownedBy("v1", "Pod", "web-0")],
  [false, "data-web-0", ownedBy("v1", "Pod", "web-0")],
  [false, "db-data", ownedBy("example.com/v1", "Db", "db")],
  [false, "data", {}],
])("an ephemeral claim: %s for %s", (expected, name, metadata) => {
  expect(isEphemeralClaim(object("PersistentVolumeClaim", name, metadata))).toBe(expected);
});
