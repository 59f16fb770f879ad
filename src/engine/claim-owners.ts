// Follows owner references upwards from claims, volumes and Namespaces, to find the objects that hold data.

import type { Runtime } from "../kube/runtime.ts";
import { groupKindOf, groupOf, type KubeObject } from "../model/object.ts";
import { type ResourceType, TYPES, versionsOf } from "../model/resource-type.ts";
import { type ClaimOwners, HOLDS_DATA, isEphemeralClaim, mayOwnData } from "../plan/data-owners.ts";
import { groupBy } from "../util/data.ts";
import { type Listed, listEach } from "./read.ts";

/** The UIDs of all that owns data in a namespace, or without one in the cluster, and what kept us from finding more. */
async function ownersOfData(
  runtime: Runtime,
  namespace: string | undefined,
  known: readonly KubeObject[],
): Promise<{ owners: Set<string>; obstacles: string[] }> {
  const discovery = await runtime.cluster.discover(runtime);
  const lists = new Map<string, Promise<Listed>>();
  const obstacles: string[] = [];
  const listOf = async (type: ResourceType): Promise<KubeObject[]> => {
    const list = lists.get(groupKindOf(type)) ?? listEach(runtime, [type], namespace);
    lists.set(groupKindOf(type), list);
    const { objects, obstacle } = await list;
    if (obstacle) obstacles.push(obstacle);
    return objects;
  };
  const objectsOfKind = async (group: string, kind: string): Promise<KubeObject[]> => {
    const [type] = versionsOf(discovery, { group, kind });
    if (!type && discovery.brokenGroups.includes(group)) obstacles.push(`the API group ${group} does not answer`);
    // Nothing in a namespace can own an object of the whole cluster, so no chain leads back from one.
    return type && (type.namespaced || !namespace) ? listOf(type) : [];
  };

  const types = [TYPES.PersistentVolumeClaim, ...(namespace ? [] : [TYPES.PersistentVolume, TYPES.Namespace])];
  const knownUids = new Set(known.map(({ metadata }) => metadata.uid));
  const owners = new Set<string>();
  let dependents = (await Promise.all(types.map(listOf))).flat().filter((object) => !isEphemeralClaim(object));
  while (dependents.length > 0) {
    const references = dependents
      .flatMap(({ metadata }) => metadata.ownerReferences ?? [])
      .filter(({ uid }) => !owners.has(uid));
    const uids = new Set(references.map(({ uid }) => uid));
    for (const uid of uids) owners.add(uid);
    const unread = references.filter(({ uid }) => !knownUids.has(uid));
    const kinds = groupBy(unread, ({ apiVersion, kind }) => `${apiVersion}/${kind}`);
    const read = await Promise.all(
      [...kinds.values()].flatMap(([first]) => (first ? [objectsOfKind(groupOf(first.apiVersion), first.kind)] : [])),
    );
    dependents = [...known, ...read.flat()].filter(({ metadata }) => uids.has(metadata.uid ?? ""));
  }
  return { owners, obstacles: [...new Set(obstacles)].toSorted() };
}

/** Those of the objects whose deletion would take data with it, and those of which that cannot be ruled out. */
export async function claimOwnersAmong(runtime: Runtime, objects: readonly KubeObject[]): Promise<ClaimOwners> {
  const scopes = groupBy(objects.filter(mayOwnData), ({ metadata }) => metadata.namespace);
  const found = await Promise.all(
    [...scopes].map(async ([namespace, suspects]) => {
      const { owners, obstacles } = await ownersOfData(runtime, namespace, objects);
      return suspects.flatMap(({ metadata: { uid = "" } }): [string, string][] => {
        if (owners.has(uid)) return [[uid, HOLDS_DATA]];
        return obstacles.length > 0 ? [[uid, `${obstacles.join(" and ")}, so it may hold data`]] : [];
      });
    }),
  );
  return new Map(found.flat());
}
