import { expect, test } from "vitest";
import { applySetIdOf, PART_OF } from "../../model/marks.ts";
import { idOf, keyOf, type KubeObject } from "../../model/object.ts";
import { driftOf } from "./release.ts";

const release = { name: "shop", namespace: "prod" };
const OURS = "tiderun";

type Case = {
  kind?: string;
  wanted: object;
  live: object;
  owners: Record<string, object>;
  isUnderWay?: boolean;
  restored?: boolean;
};

/** An owner is a manager's name, with `/scale` for that subresource. */
function drift({ kind = "Deployment", wanted, live, owners, isUnderWay = false, restored }: Case) {
  const apiVersion = kind === "Deployment" ? "apps/v1" : "v1";
  const object: KubeObject = { apiVersion, kind, metadata: { name: "web" }, ...wanted };
  const managedFields = Object.entries(owners).map(([name, fieldsV1]) => {
    const [manager, subresource] = name.split("/");
    return { manager, subresource, fieldsV1, operation: manager === OURS ? "Apply" : "Update" };
  });
  const metadata = { name: "web", labels: { [PART_OF]: applySetIdOf(release) }, managedFields };
  const manifests = new Map([[keyOf(object), { object }]]);
  const entry = { ...idOf(object), digest: "known", fingerprint: restored ? undefined : "earlier" };
  return driftOf(release, [entry], { current: manifests, applied: manifests, isUnderWay }, () => ({
    apiVersion,
    kind,
    metadata,
    ...live,
  }))
    .flatMap(({ fields }) => fields)
    .map(({ path, change, manager }) => [path, change, manager].join(" ").trim());
}

const field = (name: string, wanted: unknown, live: unknown, owner?: string, more: Partial<Case> = {}): Case => ({
  wanted: { spec: { [name]: wanted } },
  live: { spec: { [name]: live } },
  owners: owner ? { [owner]: { "f:spec": { [`f:${name}`]: {} } } } : {},
  ...more,
});
const key = (wanted: object, manager: string): Case => ({
  kind: "ConfigMap",
  wanted: { data: wanted },
  live: { data: { ...wanted, extra: "1" } },
  owners: { [manager]: { "f:data": { "f:extra": {} } } },
});
const sidecar = (manager: string): Case => {
  const owning = (name: string) => ({
    "f:spec": { "f:containers": { [`k:{"name":"${name}"}`]: { ".": {}, "f:name": {} } } },
  });
  return {
    wanted: { spec: { containers: [{ name: "web" }] } },
    live: { spec: { containers: [{ name: "web" }, { name: "proxy" }] } },
    owners: { [OURS]: owning("web"), [manager]: owning("proxy") },
  };
};
const traffic = (isUnderWay: boolean) =>
  field("selector", { app: "web" }, { app: "web", v: "1" }, "tiderun-edit", { kind: "Service", isUnderWay });

test.each<[string, Case, string]>([
  ["an edit", field("image", "a", "b", "kubectl-set"), "spec.image changed kubectl-set"],
  ["a controller's edit of our field", field("image", "a", "b", "keel"), "spec.image changed keel"],
  ["a removed field", field("image", "a", undefined), "spec.image removed"],
  ["an added field", field("image", undefined, "b", "k9s"), "spec.image added k9s"],
  ["a count set by hand", field("replicas", 1, 3, "kubectl/scale"), "spec.replicas changed kubectl"],
  ["an addition inside a whole list", field("rules", [{ a: 1 }], [{ a: 1, host: "x" }], "oc"), "spec.rules changed oc"],
  ["a key from any manager", key({ a: "1" }, "some-script"), "data.extra added some-script"],
  ["a container added by hand", sidecar("kubectl-edit"), "spec.containers[name=proxy] added kubectl-edit"],
  [
    "a hotfix that a rollback put back",
    field("image", "a", "b", OURS, { restored: true }),
    "spec.image changed tiderun",
  ],
  ["a traffic edit that has outlived its deploy", traffic(false), "spec.selector changed tiderun-edit"],
  [
    "set image during a hold",
    field("template", "a", "b", "tiderun-edit", { isUnderWay: true }),
    "spec.template changed tiderun-edit",
  ],
])("%s is drift", (_, given, found) => {
  expect(drift(given)).toEqual([found]);
});

test.each<[string, Case]>([
  ["a default", field("strategy", undefined, { type: "RollingUpdate" })],
  ["what a webhook made of our value", field("image", "a", "mirror/a", OURS)],
  ["a zero that the server drops", field("hostNetwork", false, undefined)],
  ["a quantity in another spelling", field("limits", { cpu: 0.5 }, { cpu: "500m" }, "kubectl-edit")],
  ["a default in a list that was edited back", field("ports", [{ port: 1 }], [{ port: 1, protocol: "TCP" }], "oc")],
  ["a placeholder that was filled", field("caBundle", "", "abc", "cainjector")],
  ["an injected container", sidecar("mesh-operator")],
  ["a key in an empty ConfigMap", key({}, "some-operator")],
  ["an autoscaler's count", field("replicas", 1, 3, "kube-controller-manager/scale")],
  ["a count that the manifest leaves open", field("replicas", undefined, 3, "kubectl/scale")],
  ["a canary's count", field("replicas", 4, 1, "tiderun-edit", { isUnderWay: true })],
  ["a traffic edit during a hold", traffic(true)],
])("%s is not", (_, given) => {
  expect(drift(given)).toEqual([]);
});
