// Reads what is live, in as few requests as the number of objects allows.
import { hasHealthRule } from "../health/assess.ts";
import { ApiError, hasCode, ifAllowed } from "../kube/api-error.ts";
import { addressOf, type Runtime } from "../kube/runtime.ts";
import { isCustom, isKind } from "../model/kinds.ts";
import { PART_OF } from "../model/marks.ts";
import { keyOf, type KubeObject, type ObjectId } from "../model/object.ts";
import { apiVersionOf, type ResourceType, TYPES } from "../model/resource-type.ts";
import { unreachedWebhookIn } from "../plan/parse-api-error.ts";
import type { Desired } from "../plan/types.ts";
import { groupBy } from "../util/data.ts";

export type Wanted = { id: ObjectId; type: ResourceType };

/** `partial` has the keys of objects of which only the metadata was read. */
export type Survey = { live: Map<string, KubeObject>; partial: Set<string> };

/** A list makes the server read every object of the kind, other owners' too, so a few are fetched by name. */
const FEW = 5;

export function emptySurvey(): Survey {
  return { live: new Map(), partial: new Set() };
}

async function fetchWhole({ cluster, signal }: Runtime, survey: Survey, wanted: readonly Wanted[]): Promise<void> {
  await Promise.all(
    wanted.map(async ({ id, type }) => {
      const object = await cluster.get(addressOf(type, id), { signal });
      survey.partial.delete(keyOf(id));
      if (object) survey.live.set(keyOf(id), object);
      else survey.live.delete(keyOf(id));
    }),
  );
}

async function surveyKind(
  runtime: Runtime,
  survey: Survey,
  wanted: readonly Wanted[],
  setId: string | undefined,
): Promise<void> {
  const [first] = wanted;
  if (!first || wanted.length <= FEW) return fetchWhole(runtime, survey, wanted);
  const { type, id } = first;
  const metadataOnly = !hasHealthRule({ apiVersion: apiVersionOf(type), kind: type.kind, metadata: { name: "" } });
  const keys = new Set(wanted.map((one) => keyOf(one.id)));
  const list = async (labelSelector?: string): Promise<boolean> => {
    const items = await ifAllowed(
      runtime.cluster.list({ type, namespace: id.namespace, labelSelector, metadataOnly }, runtime),
    );
    for (const item of items ?? []) {
      const key = keyOf(item);
      if (!keys.delete(key)) continue;
      survey.live.set(key, item);
      if (metadataOnly) survey.partial.add(key);
    }
    return items !== undefined;
  };
  if (setId) await list(`${PART_OF}=${setId}`);
  if (keys.size > FEW && (await list())) return;
  await fetchWhole(
    runtime,
    survey,
    wanted.filter((one) => keys.has(keyOf(one.id))),
  );
}

/** Adds the wanted objects to the survey. `setId` is the label that most of them are expected to have. */
export async function lookUp(
  runtime: Runtime,
  survey: Survey,
  wanted: readonly Wanted[],
  setId?: string,
): Promise<void> {
  const kinds = groupBy(wanted, ({ id, type }) => `${apiVersionOf(type)}/${type.kind}/${id.namespace}`);
  await Promise.all(
    [...kinds.values()].map((ofKind) =>
      surveyKind(runtime, survey, ofKind, setId).catch((error: unknown) => {
        // A conversion webhook that is down must not stop the deploy that would mend it.
        if (!(error instanceof ApiError && hasCode(error, 500) && unreachedWebhookIn(error))) throw error;
      }),
    ),
  );
}

/** Reads in full those of these objects of which the survey has only the metadata. */
export function fillIn(runtime: Runtime, survey: Survey, wanted: readonly Wanted[]): Promise<void> {
  return fetchWhole(
    runtime,
    survey,
    wanted.filter(({ id }) => survey.partial.has(keyOf(id))),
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

/** The UIDs of those of the objects whose deletion would take claims with it, directly or through a StatefulSet. */
export async function claimOwnersAmong(runtime: Runtime, objects: readonly KubeObject[]): Promise<Set<string>> {
  const suspects = objects.filter((object) => isCustom(object) || isKind(object, "StatefulSet.apps"));
  const namespaces = suspects.map(({ metadata }) => metadata.namespace);
  const [claims = [], sets = []] = await Promise.all(
    [TYPES.PersistentVolumeClaim, TYPES.StatefulSet].map((type) => listIn(runtime, [type], namespaces, true)),
  );
  const ownersOf = ({ metadata }: KubeObject): string[] => metadata.ownerReferences?.map(({ uid }) => uid) ?? [];
  const direct = new Set(claims.flatMap(ownersOf));
  return new Set([...direct, ...sets.filter(({ metadata }) => direct.has(metadata.uid ?? "")).flatMap(ownersOf)]);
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
