// Reads what is live, in as few requests as the number of objects allows.
import { hasHealthRule } from "../health/assess.ts";
import { ApiError, hasCode, ifAllowed } from "../kube/api-error.ts";
import { addressOf, type Runtime } from "../kube/runtime.ts";
import { isCustom } from "../model/kinds.ts";
import { PART_OF } from "../model/marks.ts";
import { idOf, keyOf, type KubeObject, type ObjectId } from "../model/object.ts";
import { apiVersionOf, type ResourceType, TYPES } from "../model/resource-type.ts";
import { unreachedWebhookIn } from "../plan/parse-api-error.ts";
import type { Desired } from "../plan/types.ts";
import { groupBy } from "../util/data.ts";

export type TypedId = { id: ObjectId; type: ResourceType };

/** `partial` has the keys of objects of which only the metadata was read. */
export type Reads = { live: Map<string, KubeObject>; partial: Set<string> };

/** A list makes the server read every object of the kind, other owners' too, so a few are fetched by name. */
const FEW = 5;

export type LookupOptions = {
  /** The label that most of the objects are expected to have. */
  setId?: string;
  /** Read all of each object, even of a kind with no health rule. */
  whole?: boolean;
};

export function toLookUp({ object, type }: Pick<Desired, "object" | "type">): TypedId {
  return { id: idOf(object), type };
}

export function emptyReads(): Reads {
  return { live: new Map(), partial: new Set() };
}

async function fetchWhole({ cluster, signal }: Runtime, reads: Reads, wanted: readonly TypedId[]): Promise<void> {
  await Promise.all(
    wanted.map(async ({ id, type }) => {
      const object = await cluster.get(addressOf(type, id), { signal });
      reads.partial.delete(keyOf(id));
      if (object) reads.live.set(keyOf(id), object);
      else reads.live.delete(keyOf(id));
    }),
  );
}

async function lookUpKind(
  runtime: Runtime,
  reads: Reads,
  wanted: readonly TypedId[],
  { setId, whole }: LookupOptions,
): Promise<void> {
  const [first] = wanted;
  if (!first || wanted.length <= FEW) return fetchWhole(runtime, reads, wanted);
  const { type, id } = first;
  const metadataOnly =
    !whole && !hasHealthRule({ apiVersion: apiVersionOf(type), kind: type.kind, metadata: { name: "" } });
  const keys = new Set(wanted.map((one) => keyOf(one.id)));
  const list = async (labelSelector?: string): Promise<boolean> => {
    const items = await ifAllowed(
      runtime.cluster.list({ type, namespace: id.namespace, labelSelector, metadataOnly }, runtime),
    );
    for (const item of items ?? []) {
      const key = keyOf(item);
      if (!keys.delete(key)) continue;
      reads.live.set(key, item);
      if (metadataOnly) reads.partial.add(key);
    }
    return items !== undefined;
  };
  if (setId) await list(`${PART_OF}=${setId}`);
  if (keys.size > FEW && (await list())) return;
  await fetchWhole(
    runtime,
    reads,
    wanted.filter((one) => keys.has(keyOf(one.id))),
  );
}

/** Adds the wanted objects to `reads`. */
export async function lookUp(
  runtime: Runtime,
  reads: Reads,
  wanted: readonly TypedId[],
  options: LookupOptions = {},
): Promise<void> {
  const kinds = groupBy(wanted, ({ id, type }) => `${apiVersionOf(type)}/${type.kind}/${id.namespace}`);
  await Promise.all(
    [...kinds.values()].map((ofKind) =>
      lookUpKind(runtime, reads, ofKind, options).catch((error: unknown) => {
        // A conversion webhook that is down must not stop the deploy that would mend it.
        if (!(error instanceof ApiError && hasCode(error, 500) && unreachedWebhookIn(error))) throw error;
      }),
    ),
  );
}

/** Reads in full those of these objects of which `reads` has only the metadata. */
export function fillIn(runtime: Runtime, reads: Reads, wanted: readonly TypedId[]): Promise<void> {
  return fetchWhole(
    runtime,
    reads,
    wanted.filter(({ id }) => reads.partial.has(keyOf(id))),
  );
}

/** Undefined when any of the lists is forbidden. */
export async function listIn(
  runtime: Runtime,
  types: readonly ResourceType[],
  namespaces: Iterable<string | undefined>,
  metadataOnly = false,
): Promise<KubeObject[] | undefined> {
  const collections = [...new Set(namespaces)].flatMap((namespace) =>
    namespace ? types.map((type) => ({ type, namespace, metadataOnly })) : [],
  );
  const lists = await Promise.all(
    collections.map((collection) => ifAllowed(runtime.cluster.list(collection, runtime))),
  );
  return lists.includes(undefined) ? undefined : lists.flatMap((list) => list ?? []);
}

/** `obstacle` says why some of the objects may be missing. */
export type Listed = { objects: KubeObject[]; obstacle?: string };

/** The objects of these types in a namespace, or without one in the cluster, as far as the server will list them. */
export async function listEach(
  runtime: Runtime,
  types: readonly ResourceType[],
  namespace: string | undefined,
  metadataOnly = true,
): Promise<Listed> {
  const place = namespace ? `in the namespace ${namespace}` : "in the cluster";
  const lists = await Promise.all(
    types.map(async (type): Promise<Listed> => {
      try {
        return { objects: await runtime.cluster.list({ type, namespace, metadataOnly }, runtime) };
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        // A kind that has just been removed has no objects.
        if (error.code === 404) return { objects: [] };
        const resource = [type.plural, type.group].filter(Boolean).join(".");
        const who = error.code === 403 ? "this account may not" : "the server failed to";
        return { objects: [], obstacle: `${who} list ${resource} ${place}` };
      }
    }),
  );
  return { objects: lists.flatMap(({ objects }) => objects), obstacle: lists.find((one) => one.obstacle)?.obstacle };
}

/** The live CRD of each custom resource, by the resource's key, where the account may read it. */
export async function definitionsOf(runtime: Runtime, desired: readonly Desired[]): Promise<Map<string, KubeObject>> {
  const kinds = groupBy(
    desired.filter(({ object }) => isCustom(object)),
    ({ type }) => `${type.plural}.${type.group}`,
  );
  const found = await Promise.all(
    [...kinds].map(async ([name, instances]) => {
      const crd = await ifAllowed(runtime.cluster.get({ type: TYPES.CustomResourceDefinition, name }, runtime));
      return crd ? instances.map(({ key }) => [key, crd] as const) : [];
    }),
  );
  return new Map(found.flat());
}
