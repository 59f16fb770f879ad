// krane's scope of pruning: whatever `kubectl apply` has marked, whoever ran it.
import { isKind } from "../../model/kinds.ts";
import { LAST_APPLIED, RELEASE_MARK } from "../../model/marks.ts";
import { groupKindOf, idOf, keyOf, type KubeObject } from "../../model/object.ts";
import type { Discovery, ResourceType } from "../../model/resource-type.ts";
import { reasonToKeep } from "../../plan/removals.ts";
import { typesDefinedBy } from "../../plan/resolve.ts";
import type { ApplyPolicy, Desired, Removal } from "../../plan/types.ts";
import { uniqueBy } from "../../util/data.ts";

const NEVER_PRUNED = ["Namespace", "Node", "ControllerRevision.apps", "Event", "Event.events.k8s.io"];

export function prunableTypes({ types }: Discovery, namespaced: boolean): ResourceType[] {
  return uniqueBy(types, groupKindOf).filter(
    (type) =>
      type.namespaced === namespaced &&
      ["list", "delete"].every((verb) => type.verbs?.includes(verb)) &&
      !NEVER_PRUNED.includes(groupKindOf(type)),
  );
}

export function isPrunable({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[LAST_APPLIED] !== undefined && !metadata.deletionTimestamp;
}

export type Leftover = { live: KubeObject; type: ResourceType };

export type PruneFacts = {
  claimOwners: ReadonlySet<string>;
  /** The namespace has keys for a secrets.ejson, and the deploy was given none. */
  lacksEjson: boolean;
};

function looksDecrypted(object: KubeObject): boolean {
  return isKind(object, "Secret") && object.metadata.labels?.name === object.metadata.name;
}

export function removalsAmong(
  leftovers: readonly Leftover[],
  desired: readonly Desired[],
  { claimOwners, lacksEjson }: PruneFacts,
  rules: ApplyPolicy,
): Removal[] {
  const kinds = new Set(desired.map(({ type }) => groupKindOf(type)));
  const ownReason = (live: KubeObject): string | undefined => {
    const release = live.metadata.annotations?.[RELEASE_MARK];
    if (release) return `it belongs to the release ${release}`;
    if (lacksEjson && looksDecrypted(live)) return "it may come from a secrets.ejson, and this deploy was given none";
    const isInUse = typesDefinedBy(live).some((type) => kinds.has(groupKindOf(type)));
    return isInUse ? "the manifests still have objects of its kind" : undefined;
  };
  return leftovers.map(({ live, type }) => ({
    key: keyOf(live),
    id: idOf(live),
    type,
    live,
    keep: ownReason(live) ?? reasonToKeep(live, rules, claimOwners),
  }));
}
