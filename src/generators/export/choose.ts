// Which objects an export holds: those asked for and what they need, without what a cluster makes by itself.
import { INGRESS, backendsOf, tlsSecretsOf } from "../../model/ingress.ts";
import { isKind } from "../../model/kinds.ts";
import { ACTIVE, PREVIEW_OF, VERSION_OF } from "../../model/marks.ts";
import { keyOf, type KubeObject, nameOf, type ObjectId } from "../../model/object.ts";
import { referencesOf, templateOf } from "../../model/pod-template.ts";
import { indexByPodLabels } from "../../model/selector.ts";
import { at, type Fields, groupBy, isFields, itemsAt, textAt } from "../../util/data.ts";

const RBAC = "rbac.authorization.k8s.io";
const MADE_FOR_EACH_NAMESPACE = /^ConfigMap\/(kube-root-ca\.crt|openshift-service-ca\.crt|istio-ca-root-cert)$/;
const RECORD_TYPES = ["tiderun.dev/release", "helm.sh/release.v1", "kubernetes.io/service-account-token"];

/** Whether every namespace gets this object, so that it is never a missing dependency. */
function isInEveryNamespace(id: ObjectId): boolean {
  return MADE_FOR_EACH_NAMESPACE.test(nameOf(id)) || nameOf(id) === "ServiceAccount/default";
}

function automaticTest(objects: readonly KubeObject[]): (object: KubeObject) => boolean {
  const claimStems = new Set(
    objects.flatMap((set) =>
      itemsAt(set, "spec", "volumeClaimTemplates").map(
        (claim) => `${set.metadata.namespace}/${textAt(claim, "metadata", "name")}-${set.metadata.name}`,
      ),
    ),
  );
  return (object) => {
    const { name, namespace, ownerReferences = [], deletionTimestamp, labels, annotations } = object.metadata;
    if (ownerReferences.length > 0 || deletionTimestamp || annotations?.[PREVIEW_OF]) return true;
    if (namespace === "default" && name === "kubernetes" && /^(Service|EndpointSlice)$/.test(object.kind)) return true;
    if (isKind(object, "Secret")) return RECORD_TYPES.includes(textAt(object, "type") ?? "");
    if (isKind(object, "PersistentVolumeClaim")) return claimStems.has(`${namespace}/${name.replace(/-\d+$/, "")}`);
    if (nameOf(object) === "ServiceAccount/default")
      return [object.imagePullSecrets, object.automountServiceAccountToken, labels, annotations].every(
        (set) => set === undefined,
      );
    return MADE_FOR_EACH_NAMESPACE.test(nameOf(object));
  };
}

/** Turns blue-green's versions and copies of config back into what the manifests said, keeping the version that serves. */
export function unversioning(objects: readonly KubeObject[]): (object: KubeObject) => KubeObject[] {
  const plainNameOf = ({ metadata }: KubeObject): string | undefined => metadata.annotations?.[VERSION_OF];
  const versioned = objects.filter(plainNameOf);
  if (versioned.length === 0) return (object) => [object];
  const names = new Map(versioned.map((object) => [object.metadata.name, plainNameOf(object)]));
  const rank = ({ metadata }: KubeObject): string =>
    `${Number(metadata.annotations?.[ACTIVE] === "true")} ${metadata.creationTimestamp}`;
  const serving = new Map(
    versioned
      .filter((object) => isKind(object, "Deployment.apps"))
      .toSorted((a, b) => rank(a).localeCompare(rank(b)))
      .map((object) => [`${object.metadata.namespace}/${plainNameOf(object)}`, keyOf(object)]),
  );
  const kept = new Set(serving.values());
  // Replaces versioned names throughout the spec. Each ends in a hash, so a text that equals one is a reference to it.
  const inValue = (value: unknown): unknown => {
    if (typeof value === "string") return names.get(value) ?? value;
    return Array.isArray(value) ? value.map(inValue) : isFields(value) ? inFields(value) : value;
  };
  const inFields = (fields: Fields): Fields =>
    Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, inValue(value)]));
  return (object) => {
    if (plainNameOf(object) && !kept.has(keyOf(object))) return [];
    const metadata = { ...object.metadata, name: plainNameOf(object) ?? object.metadata.name };
    return [{ ...object, metadata, ...(isFields(object.spec) && { spec: inFields(object.spec) }) }];
  };
}

type Dependency = ObjectId & { optional?: boolean };

function dependenciesOf(object: KubeObject): Dependency[] {
  const { namespace } = object.metadata;
  const named = (kind: string, name: string | undefined, more: Partial<Dependency> = {}): Dependency[] =>
    name ? [{ group: "", kind, namespace, name, ...more }] : [];
  if (isKind(object, INGRESS)) {
    const services = backendsOf(object).flatMap(({ service }) => named("Service", service));
    return [...services, ...tlsSecretsOf(object).flatMap((name) => named("Secret", name))];
  }
  if (isKind(object, "ServiceAccount"))
    return itemsAt(object, "imagePullSecrets").flatMap((secret) => named("Secret", textAt(secret, "name")));
  if (at(object, "roleRef", "kind") === "Role")
    return named("Role", textAt(object, "roleRef", "name"), { group: RBAC });
  if (!templateOf(object)) return [];
  const references = referencesOf(object).filter(({ kind }) => kind !== "PriorityClass");
  return [
    ...references.flatMap(({ kind, name, optional }) => named(kind, name, { optional })),
    ...(references.some(({ kind }) => kind === "ServiceAccount") ? [] : named("ServiceAccount", "default")),
    ...named("Service", textAt(object, "spec", "serviceName"), { optional: true }),
  ];
}

/**
 * Returns a lookup for the keys of what an object serves: a Service's pods, an Ingress's Services, a binding's
 * accounts.
 */
function servedTest(seeds: readonly KubeObject[]): (object: KubeObject) => string[] {
  const selectedBy = indexByPodLabels(seeds);
  return (object) => {
    if (isKind(object, "Service")) return selectedBy(object).map(keyOf);
    if (isKind(object, INGRESS))
      return dependenciesOf(object).flatMap((need) => (need.kind === "Service" ? keyOf(need) : []));
    return itemsAt(object, "subjects")
      .filter(({ kind }) => kind === "ServiceAccount")
      .map(({ name, namespace = object.metadata.namespace }) =>
        keyOf({ group: "", kind: "ServiceAccount", namespace: String(namespace), name: String(name) }),
      );
  };
}

export type ExportSelection = {
  objects: KubeObject[];
  /** The dependencies that are not exported. `found` is the object, if it was seen in the cluster. */
  missing: { by: KubeObject; need: ObjectId; found?: KubeObject }[];
};

/** Chooses the objects to export. `pool` holds those that references may lead to. */
export function choose(asked: readonly KubeObject[], pool: readonly KubeObject[]): ExportSelection {
  const isAutomatic = automaticTest([...asked, ...pool]);
  const seeds = asked.filter((object) => !isAutomatic(object));
  const byKey = new Map([...pool, ...asked].map((object) => [keyOf(object), object]));
  const servedBy = servedTest(seeds);
  const servers = groupBy(
    pool.filter((one) => !isAutomatic(one)).flatMap((server) => servedBy(server).map((key) => ({ key, server }))),
    ({ key }) => key,
  );

  const chosen = new Map(seeds.map((object) => [keyOf(object), object]));
  const seedKeys = new Set(chosen.keys());
  // A Map's iterator also visits what is added on the way.
  for (const [key, object] of chosen) {
    // An Ingress that several apps share must not bring the other apps' Services along.
    const needs = dependenciesOf(object).filter(({ kind }) => kind !== "Service" || seedKeys.has(key));
    const reached = [
      ...needs.flatMap((need) => byKey.get(keyOf(need)) ?? []).filter((one) => !isAutomatic(one)),
      ...(servers.get(key) ?? []).map(({ server }) => server),
    ];
    for (const next of reached) if (!chosen.has(keyOf(next))) chosen.set(keyOf(next), next);
  }

  const objects = [...chosen.values()];
  const uids = new Set(objects.map(({ metadata }) => metadata.uid));
  const missing = objects.flatMap((by) =>
    dependenciesOf(by).flatMap(({ optional, ...need }) => {
      const found = byKey.get(keyOf(need));
      const comesWithOwner = found?.metadata.ownerReferences?.some(({ uid }) => uids.has(uid));
      return chosen.has(keyOf(need)) || isInEveryNamespace(need) || comesWithOwner || (optional && !found)
        ? []
        : [{ by, need, found }];
    }),
  );
  return { objects, missing };
}
