// What an automatic rollback leaves on the new version: data, and whatever that needs to go on working.

import { settingsOf } from "../model/annotations.ts";
import { CRD, isCustom, isKind, isTask, isWorkload } from "../model/kinds.ts";
import { groupKindOf, groupOf, type Key, keyOf, type KubeObject, nameOf } from "../model/object.ts";
import { podLabelsOf, referencesOf } from "../model/pod-template.ts";
import { matches, selectorOf } from "../model/selector.ts";
import { itemsAt, numberAt, textAt, uniqueBy } from "../util/data.ts";
import { referencedKeysOf } from "./config-mark.ts";
import { type ClaimOwners, dataIn, HOLDS_DATA, holdsData } from "./data-owners.ts";
import { dependenciesAmong } from "./dependencies.ts";
import { reasonToKeep } from "./removals.ts";
import { typesDefinedBy } from "./resolve.ts";
import { BINDINGS, ROLES } from "./stages.ts";
import { byKey, valuesAt } from "./types.ts";

export const CLAIMS_STAY = "a rollback leaves claims and CRDs as they are";

/** An object that the failed deploy wrote. `before` is absent when the deploy created it. */
export type Written = { key: Key; live: KubeObject; before?: KubeObject };

export type ExemptionFacts = {
  written: readonly Written[];
  /** The release's other live objects. */
  untouched: readonly KubeObject[];
  claimOwners: ClaimOwners;
  /** The objects whose own rollout failed. */
  failed: ReadonlySet<Key>;
  /** The workloads that fail on the old version, each with the reason to leave it on the new. */
  brokenByRollback: ReadonlyMap<Key, string>;
};

/** Whether a downgrade could meet data that the new version has already changed. */
export function runsOnData(live: KubeObject, claimOwners: ClaimOwners): boolean {
  if (isCustom(live)) return holdsData(live, claimOwners);
  return (
    isKind(live, "StatefulSet.apps") &&
    (itemsAt(live, "spec", "volumeClaimTemplates").length > 0 ||
      referencesOf(live).some(({ kind }) => kind === "PersistentVolumeClaim"))
  );
}

/** Whether a StatefulSet's rollout has updated no more pods than are unready. It is then stuck, or has barely begun. */
export function mayHaveNoReadyUpdate(live: KubeObject): boolean {
  const count = (field: string): number => numberAt(live, "status", field) ?? 0;
  const wanted = numberAt(live, "spec", "replicas") ?? 1;
  return isKind(live, "StatefulSet.apps") && count("updatedReplicas") <= wanted - count("readyReplicas");
}

function ownReason({ key, live, before }: Written, { claimOwners, failed }: ExemptionFacts): string | undefined {
  if ([live, before].some((object) => object && settingsOf(object).rollback === "never"))
    return "it is marked tiderun.dev/rollback: never";
  if (isKind(live, "PersistentVolumeClaim", CRD)) return CLAIMS_STAY;
  if (!before && isCustom(live)) return "an automatic rollback deletes no custom resource";
  if (runsOnData(live, claimOwners) && !failed.has(key))
    return `${dataIn(live, claimOwners) ?? HOLDS_DATA}, and its own rollout did not fail`;
  return before ? undefined : reasonToKeep(live, {}, claimOwners);
}

function stringsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(stringsIn) : [];
}

/** The keys of the objects that this one names. A custom resource has no known fields, so any text in it may be a name. */
export function namedBy(object: KubeObject): Key[] {
  const { namespace } = object.metadata;
  if (isKind(object, ...BINDINGS)) return [roleKeyOf(object)];
  if (!isCustom(object)) return referencedKeysOf(object);
  const { metadata: _metadata, status: _status, apiVersion: _apiVersion, kind: _kind, ...content } = object;
  return stringsIn(content).flatMap((name) =>
    ["Secret", "ConfigMap"].map((kind) => keyOf({ group: "", kind, namespace, name })),
  );
}

function roleKeyOf(binding: KubeObject): Key {
  const [kind = "", name = ""] = ["kind", "name"].map((field) => textAt(binding, "roleRef", field));
  const namespace = kind === "Role" ? binding.metadata.namespace : undefined;
  return keyOf({ group: "rbac.authorization.k8s.io", kind, namespace, name });
}

function isBoundBy(workload: KubeObject, binding: KubeObject): boolean {
  const account = referencesOf(workload).find(({ kind }) => kind === "ServiceAccount")?.name ?? "default";
  return itemsAt(binding, "subjects").some(
    ({ kind, name, namespace = binding.metadata.namespace }) =>
      kind === "ServiceAccount" && name === account && namespace === workload.metadata.namespace,
  );
}

/**
 * The written workloads that may be the operator of a custom kind whose CRD is in the release: those with a role on its
 * API group. Where the release has no such role and the CRD is new, any new workload may be.
 */
function operatorsOf(resource: KubeObject, { written, untouched, failed }: ExemptionFacts): Written[] {
  const all = [...written.map(({ live }) => live), ...untouched];
  const defines = (crd: KubeObject): boolean =>
    typesDefinedBy(crd).some((type) => groupKindOf(type) === groupKindOf(resource));
  if (!all.some(defines)) return [];
  const covers = (role: KubeObject): boolean =>
    itemsAt(role, "rules").some(({ apiGroups }) => stringsIn(apiGroups).includes(groupOf(resource.apiVersion)));
  const roles = new Set(all.filter((object) => isKind(object, ...ROLES) && covers(object)).map(keyOf));
  const bindings = all.filter((object) => isKind(object, ...BINDINGS) && roles.has(roleKeyOf(object)));
  const isNewKind = written.some(({ live, before }) => !before && defines(live));
  const mayOperate = ({ live, before }: Written): boolean =>
    bindings.length > 0 ? bindings.some((binding) => isBoundBy(live, binding)) : isNewKind && !before;
  return written.filter((one) => isWorkload(one.live) && !failed.has(one.key) && mayOperate(one));
}

/** Whether `other` exists to serve this workload, without the workload naming it. */
export function serves(other: KubeObject, workload: KubeObject): boolean {
  if (isKind(other, ...BINDINGS)) return isBoundBy(workload, other);
  return (
    isKind(other, "Service") &&
    other.metadata.namespace === workload.metadata.namespace &&
    matches(selectorOf(other), podLabelsOf(workload))
  );
}

/** The written objects that stay as the failed deploy left them, each with the reason. */
export function exemptionsOf(facts: ExemptionFacts): Map<Key, string> {
  const { written, untouched, brokenByRollback } = facts;
  const reasons = new Map<Key, string>();
  const exempt = (key: Key, reason: string | undefined): void => {
    if (reason && !reasons.has(key)) reasons.set(key, reason);
  };
  for (const one of written) exempt(one.key, brokenByRollback.get(one.key) ?? ownReason(one, facts));
  const resources = written.filter(({ key, live }) => reasons.has(key) && isCustom(live));
  for (const { live } of uniqueBy(resources, (one) => groupKindOf(one.live)))
    for (const { key } of operatorsOf(live, facts))
      exempt(key, `it may be the operator of ${nameOf(live)}, which stays`);

  // What an object on the old version also needs goes back with that object.
  const oldVersion = [...written.flatMap(({ key, before }) => (reasons.has(key) ? [] : (before ?? []))), ...untouched];
  const oldWorkloads = oldVersion.filter(isWorkload);
  const namedByOld = new Set(
    oldVersion.filter((object) => !isTask(object) && !isKind(object, ...BINDINGS)).flatMap(namedBy),
  );
  const isShared = ({ key, before }: Written): boolean =>
    before !== undefined && (namedByOld.has(key) || oldWorkloads.some((workload) => serves(before, workload)));

  const writtenByKey = byKey(written);
  const dependencies = dependenciesAmong(written.map(({ live }) => live));
  const servers = written.filter(({ live }) => isKind(live, "Service", ...BINDINGS));
  // A Map's iterator also visits what is added on the way, so what those objects need is found too.
  for (const key of reasons.keys()) {
    const user = writtenByKey[key]?.live;
    if (!user) continue;
    const reason = `${nameOf(user)} stays, and needs it`;
    for (const needed of valuesAt(writtenByKey, namedBy(user)))
      if (brokenByRollback.has(key) || !isShared(needed)) exempt(needed.key, reason);
    for (const needed of valuesAt(writtenByKey, dependencies.get(key) ?? []))
      if (!needed.before && !facts.failed.has(needed.key)) exempt(needed.key, reason);
    for (const server of isWorkload(user) ? servers : [])
      if (serves(server.live, user) && !isShared(server)) exempt(server.key, reason);
  }
  return reasons;
}
