// Lists the objects that an export starts from, and those that their references may lead to.
import { ApiError, ifAllowed } from "../kube/api-error.ts";
import { type Session, warnOf } from "../kube/runtime.ts";
import type { Collection } from "../kube/types.ts";
import { isKind } from "../model/kinds.ts";
import { applySetIdOf, headNameOf, PART_OF, releaseMarkOf } from "../model/marks.ts";
import { groupKindOf, keyOf, type KubeObject } from "../model/object.ts";
import { about, Refusal } from "../model/problem.ts";
import { TYPES, versionsOf } from "../model/resource-type.ts";
import { selectorOf } from "../model/selector.ts";
import { existingStoreOf, inRelease } from "../release/access.ts";
import { uniqueBy } from "../util/data.ts";
import { markFor, recordsIn, type FoundRelease } from "./status/releases.ts";
import { SECRETS } from "./status/snapshot.ts";

export type Gathered = { asked: KubeObject[]; pool: KubeObject[]; unlisted: string[] };

const RBAC = { group: "rbac.authorization.k8s.io", version: "v1" };
const FOLLOWED: readonly Collection[] = [
  SECRETS,
  ...[
    TYPES.ConfigMap,
    TYPES.PersistentVolumeClaim,
    TYPES.ServiceAccount,
    TYPES.Service,
    TYPES.Ingress,
    { ...RBAC, kind: "Role", plural: "roles" },
    { ...RBAC, kind: "RoleBinding", plural: "rolebindings" },
  ].map((type) => ({ type })),
];

const ENDPOINTS = { group: "", version: "v1", kind: "Endpoints", plural: "endpoints" };

/** Kinds that only controllers write, and that are never exported. */
const NEVER_WRITTEN = new Set([
  "Event",
  "Event.events.k8s.io",
  "Lease.coordination.k8s.io",
  "ControllerRevision.apps",
  "CSIStorageCapacity.storage.k8s.io",
  "CiliumEndpoint.cilium.io",
]);

/** Lists a release's objects. A kind that cannot be listed is an error, since a part of a release would not work. */
async function ofRelease(plain: Session, release: string): Promise<KubeObject[]> {
  const session = inRelease(plain, release);
  const { cluster } = session;
  const [{ head }, discovery] = await Promise.all([existingStoreOf(session), cluster.discover(session)]);
  const labelSelector = `${PART_OF}=${applySetIdOf(session.release)}`;
  const places = uniqueBy(head.inventory, (entry) => `${groupKindOf(entry)}/${entry.namespace}`);
  const lists = places.flatMap(({ namespace, ...entry }) =>
    versionsOf(discovery, entry)
      .slice(0, 1)
      .map((type) => cluster.list({ type, namespace, labelSelector }, session)),
  );
  const objects = (await Promise.all(lists)).flat();
  const present = new Set(objects.map(keyOf));
  const message = "the release deployed it, and it is gone, so it is not exported";
  warnOf(
    session,
    head.inventory
      .filter((entry) => entry.uid && !entry.ran && !present.has(keyOf(entry)))
      .map((entry) => ({ code: "object-missing", ...about(entry), message })),
  );
  return objects;
}

export async function gather(
  session: Session,
  { release, selector }: { release?: string; selector?: string },
): Promise<Gathered> {
  const { cluster, namespace } = session;
  const unlisted = new Set<string>();
  const listAll = async (collections: readonly Collection[]): Promise<KubeObject[]> => {
    const lists = collections.map((collection) =>
      cluster.list(collection, session).catch((error: unknown) => {
        if (!(error instanceof ApiError)) throw error;
        if (error.code === 400 && selector !== undefined)
          throw new Refusal({ code: "usage", message: `the selector cannot be used: ${error.message}` });
        if (![403, 404, 405].includes(error.code)) throw error;
        unlisted.add(collection.type.kind);
        return [];
      }),
    );
    return (await Promise.all(lists)).flat();
  };
  const inNamespace = async (): Promise<KubeObject[]> => {
    const { types, brokenGroups } = await cluster.discover(session);
    for (const group of brokenGroups) unlisted.add(`the kinds of ${group}`);
    const kinds = uniqueBy(types, groupKindOf).filter(
      (type) =>
        type.namespaced &&
        ["list", "create"].every((verb) => type.verbs?.includes(verb)) &&
        !NEVER_WRITTEN.has(groupKindOf(type)) &&
        groupKindOf(type) !== ENDPOINTS.kind,
    );
    const objects = await listAll(
      kinds.map((type) =>
        groupKindOf(type) === "Secret" && !selector
          ? { ...SECRETS, namespace }
          : { type, namespace, labelSelector: selector },
      ),
    );
    // Endpoints are read only for Services with no selector. Only those are written by hand, and the read draws a
    // deprecation warning.
    const isManual = (one: KubeObject): boolean =>
      isKind(one, "Service") &&
      !selectorOf(one) &&
      one.spec?.type !== "ExternalName" &&
      one.metadata.name !== "kubernetes";
    const names = new Set(objects.filter(isManual).map(({ metadata }) => metadata.name));
    const endpoints = names.size > 0 ? await listAll([{ type: ENDPOINTS, namespace }]) : [];
    return [...objects, ...endpoints.filter(({ metadata }) => names.has(metadata.name))];
  };

  const asked = await (release === undefined ? inNamespace() : ofRelease(session, release));
  const namespaces = new Set([namespace, ...asked.flatMap(({ metadata }) => metadata.namespace ?? [])]);
  const pool =
    release === undefined && selector === undefined
      ? asked
      : await listAll([...namespaces].flatMap((place) => FOLLOWED.map((one) => ({ ...one, namespace: place }))));
  return { asked, pool, unlisted: [...unlisted].toSorted() };
}

/** The records of the releases that the objects belong to, including those kept in other namespaces. */
export async function recordsBehind(
  session: Session,
  objects: readonly KubeObject[],
  pool: readonly KubeObject[],
): Promise<FoundRelease[]> {
  const near = recordsIn(pool);
  const marks = new Set(objects.flatMap((object) => releaseMarkOf(object) ?? []));
  for (const { id } of near) marks.delete(markFor(id));
  const far = await Promise.all(
    [...marks].map((mark) => {
      const [namespace, release = ""] = mark.split("/");
      return ifAllowed(session.cluster.get({ type: TYPES.Secret, namespace, name: headNameOf(release) }, session), 400);
    }),
  );
  return [...near, ...recordsIn(far.filter((head) => head !== undefined))];
}
