// What keeps a Namespace or a CRD from being deleted, since everything in it would go too.

import { isKind } from "../model/kinds.ts";
import {
  CREATED_FOR,
  headNameOf,
  isOwnedElsewhere,
  PART_OF,
  RECORD_LABEL,
  RELEASE_LABEL,
  RELEASE_MARK,
  type ReleaseId,
} from "../model/marks.ts";
import { groupKindOf, groupOf, type KubeObject, nameOf } from "../model/object.ts";
import { keepMarkOn } from "./removals.ts";

export type Occupancy = {
  release?: ReleaseId;
  /** The objects in the Namespace, or of the CRD's kind. */
  contents: readonly KubeObject[];
  /** The UIDs of what the command deletes anyway. */
  going: ReadonlySet<string | undefined>;
  /** The kinds that `contents` covers. */
  kinds: ReadonlySet<string>;
};

/** What the cluster puts into every namespace by itself. */
const FURNITURE = ["ServiceAccount/default", "ConfigMap/kube-root-ca.crt", "ConfigMap/openshift-service-ca.crt"];

/** The name of the release that a Secret is a record of. */
function recordedReleaseOf(object: KubeObject): string | undefined {
  const { labels = {} } = object.metadata;
  return isKind(object, "Secret") && labels[RECORD_LABEL] ? labels[RELEASE_LABEL] : undefined;
}

function isOwnRecordOrLock(object: KubeObject, release: ReleaseId | undefined): boolean {
  if (!release || object.metadata.namespace !== release.namespace) return false;
  if (isKind(object, "Lease.coordination.k8s.io")) return object.metadata.name === headNameOf(release.name);
  return recordedReleaseOf(object) === release.name;
}

function otherReleaseOf(object: KubeObject, release: ReleaseId | undefined): string | undefined {
  const { labels = {}, annotations = {}, namespace } = object.metadata;
  const recorded = recordedReleaseOf(object);
  if (recorded) return `the release ${namespace}/${recorded}`;
  if (isKind(object, "Secret", "ConfigMap") && labels.owner === "helm" && labels.name)
    return `the Helm release ${labels.name}`;
  if (!isOwnedElsewhere(object, release)) return undefined;
  const owner = annotations[RELEASE_MARK];
  return `${nameOf(object)} of ${owner ? `the release ${owner}` : "another tool's ApplySet"}`;
}

/** Whether the object stands for itself. One that has an owner in the namespace stays or goes with that owner. */
function isResident(object: KubeObject, { going, kinds }: Occupancy): boolean {
  const followsOwner = object.metadata.ownerReferences?.every(
    ({ uid, apiVersion, kind }) => going.has(uid) || kinds.has(groupKindOf({ group: groupOf(apiVersion), kind })),
  );
  return !followsOwner && !FURNITURE.includes(nameOf(object)) && !isKind(object, "Endpoints");
}

/** Why a Namespace or a CRD has to stay. One that only `--create-namespace` made must be empty. */
export function occupantOf(container: KubeObject, occupancy: Occupancy): string | undefined {
  const { release, contents, going } = occupancy;
  const others = contents.filter(
    (object) =>
      !going.has(object.metadata.uid) && !object.metadata.deletionTimestamp && !isOwnRecordOrLock(object, release),
  );
  const [other] = others.flatMap((object) => otherReleaseOf(object, release) ?? []);
  if (other) return `it holds ${other}`;
  const marked = others.find((object) => keepMarkOn(object));
  if (marked) return `it holds ${nameOf(marked)}, which stays because ${keepMarkOn(marked)}`;
  const { annotations = {}, labels = {} } = container.metadata;
  const mustBeEmpty = annotations[CREATED_FOR] !== undefined && labels[PART_OF] === undefined;
  const resident = mustBeEmpty ? others.find((object) => isResident(object, occupancy)) : undefined;
  return resident && `it still holds ${nameOf(resident)}`;
}
