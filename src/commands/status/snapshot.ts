// Reads all that a status needs, with one list for each kind.
import type { ClusterSnapshot } from "../../health/findings/snapshot-index.ts";
import { prepareRules } from "../../health/rules.ts";
import type { HealthContext } from "../../health/types.ts";
import type { Session } from "../../kube/runtime.ts";
import type { Collection } from "../../kube/types.ts";
import { isCustom, isKind } from "../../model/kinds.ts";
import { PART_OF, RECORD_LABEL, releaseMarkOf } from "../../model/marks.ts";
import { groupKindOf, keyOf, type KubeObject, type ObjectId } from "../../model/object.ts";
import { apiVersionOf, type ResourceType, TYPES, versionsOf } from "../../model/resource-type.ts";
import { currentJudging } from "../../release/revisions.ts";
import { uniqueBy } from "../../util/data.ts";
import { withDrift } from "./drift.ts";
import type { Reader } from "./readers.ts";
import { type FoundRelease, markFor, recordsIn } from "./releases.ts";

/** What a status covers. With no `namespace`, that is the whole cluster. */
export type StatusScope = {
  namespace?: string;
  release?: string;
  /** Also covers what the namespace's releases have in other namespaces, as naming a release does. */
  wholeReleases?: boolean;
};

/** Whether the scope covers an object that was read for it. */
export function isInScope({ namespace = "", release }: StatusScope, object: KubeObject): boolean {
  return release === undefined || releaseMarkOf(object) === markFor({ namespace, name: release });
}

export type StatusSnapshot = ClusterSnapshot & { records: FoundRelease[]; unlisted: string[] };

const BUDGET_TYPE = { group: "policy", version: "v1", kind: "PodDisruptionBudget", plural: "poddisruptionbudgets" };

/** The Secrets to list. It leaves out the bulky records of past revisions, ours and Helm's, which no pod refers to. */
export const SECRETS: Collection = {
  type: TYPES.Secret,
  labelSelector: `${RECORD_LABEL}!=contents`,
  fieldSelector: "type!=helm.sh/release.v1",
};

/** The reasons of routine Events, which are not listed. Most Events have one, and no health rule reads them. */
const ROUTINE = [
  "Scheduled",
  "Pulling",
  "Pulled",
  "Created",
  "Started",
  "Killing",
  "SuccessfulCreate",
  "SuccessfulDelete",
];

const COLLECTIONS: readonly Collection[] = [
  ...[
    TYPES.Ingress,
    TYPES.Service,
    TYPES.Deployment,
    TYPES.StatefulSet,
    TYPES.DaemonSet,
    TYPES.ReplicaSet,
    TYPES.ReplicationController,
    TYPES.ControllerRevision,
    TYPES.Job,
    TYPES.CronJob,
    TYPES.Pod,
    TYPES.PersistentVolumeClaim,
    TYPES.HorizontalPodAutoscaler,
    BUDGET_TYPE,
    TYPES.ConfigMap,
    TYPES.Lease,
    TYPES.ServiceAccount,
  ].map((type) => ({ type })),
  SECRETS,
  { type: TYPES.Event, fieldSelector: ROUTINE.map((reason) => `reason!=${reason}`).join() },
];

const GATEWAY_GROUP = "gateway.networking.k8s.io";
const DRAWN_ROUTES = ["HTTPRoute", "GRPCRoute"];

const USUAL_KINDS = new Set(COLLECTIONS.map(({ type }) => groupKindOf(type)));

/** With objects in more of the other namespaces than this, one list of each kind covers the cluster. */
const MOST_ELSEWHERE = 3;

const blankOf = (type: ResourceType): KubeObject => ({
  apiVersion: apiVersionOf(type),
  kind: type.kind,
  metadata: { name: "" },
});

export async function readStatusSnapshot(session: Session, read: Reader, scope: StatusScope): Promise<StatusSnapshot> {
  const objects: KubeObject[][] = [];
  const listed = new Set<string>();
  const unlisted = new Set<string>();
  /** The kinds and namespaces in which every object of a release has been seen. */
  const seen = new Set<string>();
  const gather = async (collections: readonly Collection[]): Promise<void> => {
    const lists = await Promise.all(collections.map(read));
    for (const [index, { type, namespace, labelSelector }] of collections.entries()) {
      const items = lists[index];
      objects.push(items ?? []);
      if (items) seen.add(`${groupKindOf(type)}/${namespace ?? ""}`);
      if (!items) unlisted.add(type.kind);
      else if (labelSelector !== PART_OF) listed.add(`${type.kind}/${namespace ?? ""}`);
    }
  };
  const usualIn = (namespace: string | undefined): Collection[] => COLLECTIONS.map((one) => ({ ...one, namespace }));
  const [discovery] = await Promise.all([session.cluster.discover(session), gather(usualIn(scope.namespace))]);

  // A second round reads the other namespaces and kinds that the releases' records name.
  const records = recordsIn(objects.flat()).filter(({ id }) => (scope.release ?? id.name) === id.name);
  const rules = new Map(records.map(({ id, head }) => [markFor(id), currentJudging(head?.revisions ?? [])?.health]));
  await prepareRules([...rules.values()].flatMap((own) => own ?? []));
  const entries = records.flatMap(({ head }) => head?.inventory ?? []);
  const isElsewhere = (namespace?: string): boolean =>
    Boolean(scope.namespace && namespace && namespace !== scope.namespace);
  const covered = entries.filter(({ namespace }) => scope.release || scope.wholeReleases || !isElsewhere(namespace));
  const elsewhere = [...new Set(covered.map(({ namespace }) => namespace).filter(isElsewhere))];
  const isWide = scope.wholeReleases && elsewhere.length > MOST_ELSEWHERE;
  const placeOf = (namespace?: string): string | undefined => (isWide ? undefined : scope.namespace && namespace);
  const unusual = uniqueBy(
    entries.filter((entry) => !USUAL_KINDS.has(groupKindOf(entry))),
    (entry) => `${groupKindOf(entry)}/${placeOf(entry.namespace)}`,
  ).flatMap((entry) =>
    versionsOf(discovery, entry)
      .slice(0, 1)
      .map((type) => ({ type, namespace: placeOf(entry.namespace), labelSelector: PART_OF })),
  );
  const routes = DRAWN_ROUTES.flatMap((kind) => versionsOf(discovery, { group: GATEWAY_GROUP, kind }).slice(0, 1));

  const definitions = new Map<string, HealthContext["definition"]>();
  const define = async (type: ResourceType): Promise<void> => {
    const fieldSelector = `metadata.name=${type.plural}.${type.group}`;
    const [crd] = (await read({ type: TYPES.CustomResourceDefinition, fieldSelector })) ?? [];
    definitions.set(groupKindOf(type), { crd, hasStatus: type.subresources?.includes("status") ?? false });
  };
  const hasDaemons = objects.flat().some((object) => isKind(object, "DaemonSet.apps"));
  const [nodes, slices, routed] = await Promise.all([
    // Nodes are not reported as unlisted. Few accounts may list them, and they only excuse a DaemonSet's pods.
    hasDaemons ? read({ type: TYPES.Node }) : undefined,
    // Nor are endpoints, which only excuse a Service whose pods are of a kind that is not listed.
    read({ type: TYPES.EndpointSlice, namespace: scope.namespace }),
    // Nor are the routes that no release has, which the cluster role `view` does not cover.
    Promise.all(routes.map((type) => read({ type, namespace: scope.namespace }))),
    gather([...(isWide ? [undefined] : elsewhere).flatMap(usualIn), ...unusual]),
    ...[...new Set([...unusual.map(({ type }) => type), ...routes])]
      .filter((type) => isCustom(blankOf(type)))
      .map(define),
  ]);

  // Objects are sorted, so that the report does not depend on the order in which watches deliver.
  const all = [...objects, nodes, slices, ...routed].flatMap((list) => list ?? []);
  const byKey = new Map(all.map((object) => [keyOf(object), object] as const).toSorted(([a], [b]) => (a < b ? -1 : 1)));
  // The objects of a kind that is no longer served are gone.
  const wasRead = (id: ObjectId): boolean =>
    [id.namespace ?? "", ""].some((namespace) => seen.has(`${groupKindOf(id)}/${namespace}`)) ||
    (versionsOf(discovery, id).length === 0 && !discovery.brokenGroups.includes(id.group));
  return {
    now: session.clock.now(),
    objects: [...byKey.values()],
    isListed: (kind, namespace = "") => listed.has(`${kind}/${namespace}`) || listed.has(`${kind}/`),
    definitionOf: (custom) => definitions.get(groupKindOf(custom)),
    rulesOf: (object) => rules.get(releaseMarkOf(object) ?? ""),
    records: await withDrift(records, { objects: byKey, wasRead }, read, scope.namespace),
    unlisted: [...unlisted].toSorted(),
  };
}
