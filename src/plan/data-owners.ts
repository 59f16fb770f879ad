// Which objects hold data: by their kind, or because data would be collected as garbage once they are gone.

import { CRD, isCustom, isKind } from "../model/kinds.ts";
import { groupOf, type KubeObject } from "../model/object.ts";
import { textAt } from "../util/data.ts";

export const HOLDS_DATA = "it holds data";

/** By UID, what owns a claim, a volume or a Namespace through any number of steps, or may. Each has the words for that. */
export type ClaimOwners = ReadonlyMap<string, string>;

/** Whether it takes a look at the cluster to tell if the object holds data. */
export function mayOwnData(object: KubeObject): boolean {
  const isRoute = groupOf(object.apiVersion) === "gateway.networking.k8s.io" && object.kind.endsWith("Route");
  return (isCustom(object) && !isRoute) || isKind(object, "StatefulSet.apps");
}

/** Whether it is the claim of a pod's `ephemeral` volume, which is meant to go with the pod. */
export function isEphemeralClaim(object: KubeObject): boolean {
  const { name, ownerReferences = [] } = object.metadata;
  return (
    isKind(object, "PersistentVolumeClaim") &&
    ownerReferences.some(
      (owner) =>
        owner.controller && owner.apiVersion === "v1" && owner.kind === "Pod" && name.startsWith(`${owner.name}-`),
    )
  );
}

const DATA_KINDS = [
  "PersistentVolumeClaim",
  "PersistentVolume",
  "Namespace",
  CRD,
  "VolumeSnapshot.snapshot.storage.k8s.io",
];

/** Says that deleting the object would delete data, or why it might. Undefined when it would not. */
export function dataIn(object: KubeObject, claimOwners: ClaimOwners): string | undefined {
  const deletesClaims = textAt(object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") === "Delete";
  return deletesClaims || isKind(object, ...DATA_KINDS) ? HOLDS_DATA : claimOwners.get(object.metadata.uid ?? "");
}

export function holdsData(object: KubeObject, claimOwners: ClaimOwners): boolean {
  return dataIn(object, claimOwners) !== undefined;
}
