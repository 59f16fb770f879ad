// krane's scope of pruning: whatever `kubectl apply` has marked, whoever ran it.
import { isKind } from "../../model/kinds.ts";
import { LAST_APPLIED, releaseMarkOf } from "../../model/marks.ts";
import { groupKindOf, type KubeObject } from "../../model/object.ts";
import type { Discovery, ResourceType } from "../../model/resource-type.ts";
import { typesDefinedBy } from "../../plan/resolve.ts";
import type { ApplyPolicy, Desired } from "../../plan/types.ts";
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

function looksDecrypted(object: KubeObject): boolean {
  return isKind(object, "Secret") && object.metadata.labels?.name === object.metadata.name;
}

/** Why krane's profile does not prune a marked object. */
export function keptByKrane(
  live: KubeObject,
  { desired, lacksEjson }: { desired: readonly Desired[]; lacksEjson: boolean },
  { wait }: ApplyPolicy,
): string | undefined {
  const release = releaseMarkOf(live);
  if (release) return `it belongs to the release ${release}`;
  if (lacksEjson && looksDecrypted(live)) return "it may come from a secrets.ejson, and this deploy was given none";
  const isInUse = typesDefinedBy(live).some((type) =>
    desired.some((one) => groupKindOf(one.type) === groupKindOf(type)),
  );
  if (isInUse) return "the manifests still have objects of its kind";
  return wait === false ? "nothing is pruned with --no-verify-result" : undefined;
}
