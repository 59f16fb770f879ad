// What an object needs in order to work, though no annotation says so.

import { isCustom, isKind, isWorkload } from "../model/kinds.ts";
import { groupKindOf, groupOf, type Key, keyOf, type KubeObject } from "../model/object.ts";
import { templateOf } from "../model/pod-template.ts";
import { itemsAt, textAt } from "../util/data.ts";
import { namedBy, serves } from "./exemptions.ts";
import { typesDefinedBy } from "./resolve.ts";
import { BINDINGS, isApiHook, isSecretSource, ROLES } from "./stages.ts";
import { groupsHandledBy, serviceKeysOf } from "./webhooks.ts";

/** Kinds that bear on every pod of their namespace, or that pods and claims name in fields of many shapes. */
const SURROUNDINGS = [
  "ResourceQuota",
  "LimitRange",
  "NetworkPolicy.networking.k8s.io",
  "PersistentVolume",
  "StorageClass.storage.k8s.io",
  "RuntimeClass.node.k8s.io",
  "ResourceClaim.resource.k8s.io",
  "ResourceClaimTemplate.resource.k8s.io",
];

/**
 * Gives the keys of those of `objects` that one of them needs directly. For pods that is their config, their account
 * with its rights, and the Services that select them. For a custom resource it is its CRD, its webhooks and its operator.
 */
export function needsAmong(objects: readonly KubeObject[]): (key: Key) => Key[] {
  const byKey = new Map(objects.map((object) => [keyOf(object), object]));
  const where = (test: (object: KubeObject) => boolean): KubeObject[] => objects.filter(test);
  const workloads = where(isWorkload);
  const bindings = where((one) => isKind(one, ...BINDINGS));
  const services = where((one) => isKind(one, "Service"));
  const surroundings = where((one) => isKind(one, ...SURROUNDINGS));
  const sources = where(isSecretSource);
  const hooks = where(isApiHook);
  const definitions = new Map(objects.flatMap((crd) => typesDefinedBy(crd).map((type) => [groupKindOf(type), crd])));
  const isNear = (object: KubeObject) => (other: KubeObject) =>
    !other.metadata.namespace || other.metadata.namespace === object.metadata.namespace;

  function ofPods(object: KubeObject): KubeObject[] {
    const lacksSecret = namedBy(object).some((key) => key.startsWith("/Secret/") && !byKey.has(key));
    const headless = textAt(object, "spec", "serviceName");
    return [
      ...[...bindings, ...services].filter((other) => serves(other, object)),
      ...services.filter((service) => isNear(object)(service) && service.metadata.name === headless),
      ...[...surroundings, ...(lacksSecret ? sources : [])].filter(isNear(object)),
    ];
  }

  /** The workloads with a role on the API group. Where the release has the CRD and no such role, nothing tells which it is. */
  function operatorsOf(group: string): KubeObject[] {
    const covers = (role: KubeObject | undefined): boolean =>
      role !== undefined &&
      isKind(role, ...ROLES) &&
      itemsAt(role, "rules").some(({ apiGroups }) => Array.isArray(apiGroups) && apiGroups.includes(group));
    const granting = bindings.filter((binding) => namedBy(binding).some((key) => covers(byKey.get(key))));
    return workloads.filter((workload) => granting.some((binding) => serves(binding, workload)));
  }

  function ofCustom(object: KubeObject): KubeObject[] {
    const group = groupOf(object.apiVersion);
    const crd = definitions.get(groupKindOf(object));
    const isIssued = isSecretSource(object) && !/(Store|Issuer)$/.test(object.kind);
    return [
      ...(crd ? [crd, ...operatorsOf(group), ...ofCaller(crd)] : []),
      ...hooks.filter((hook) => groupsHandledBy(hook).includes(group)),
      ...(isIssued ? sources.filter((source) => /(Store|Issuer)$/.test(source.kind)).filter(isNear(object)) : []),
    ];
  }

  function ofCaller(caller: KubeObject): KubeObject[] {
    const called = serviceKeysOf(caller).flatMap((key) => byKey.get(key) ?? []);
    return [...called, ...workloads.filter((workload) => called.some((service) => serves(service, workload)))];
  }

  function find(key: Key): Key[] {
    const object = byKey.get(key);
    if (!object) return [];
    const found = [
      ...(templateOf(object) ? ofPods(object) : []),
      ...(isCustom(object) ? ofCustom(object) : []),
      ...(isApiHook(object) ? ofCaller(object) : []),
    ];
    const namespace = keyOf({ group: "", kind: "Namespace", name: object.metadata.namespace ?? "" });
    return [...new Set([namespace, ...namedBy(object), ...found.map(keyOf)])].filter(
      (other) => other !== key && byKey.has(other),
    );
  }

  const known = new Map<Key, Key[]>();
  return (key) => {
    const needs = known.get(key) ?? find(key);
    known.set(key, needs);
    return needs;
  };
}
