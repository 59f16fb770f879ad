// Reads all that a status needs, with one list for each kind.
import { hasHealthRule } from "../../health/assess.ts";
import type { ClusterSnapshot } from "../../health/findings/snapshot-index.ts";
import { healthRuleFor, prepareRules } from "../../health/rules.ts";
import type { HealthContext } from "../../health/types.ts";
import type { Session } from "../../kube/runtime.ts";
import type { Collection } from "../../kube/types.ts";
import { isCustom, isKind } from "../../model/kinds.ts";
import { PART_OF, RECORD_LABEL } from "../../model/marks.ts";
import { groupKindOf, keyOf, type KubeObject } from "../../model/object.ts";
import { apiVersionOf, type ResourceType, TYPES, versionsOf } from "../../model/resource-type.ts";
import { currentJudging } from "../../release/revisions.ts";
import { uniqueBy } from "../../util/data.ts";
import type { Reader } from "./readers.ts";
import { type FoundRelease, markFor, recordsIn, releaseMarkOf } from "./releases.ts";

/** What a status covers. With no `namespace`, that is the whole cluster. */
export type StatusScope = { namespace?: string; release?: string };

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
  ].map((type) => ({ type })),
  SECRETS,
  { type: TYPES.ServiceAccount, metadataOnly: true },
  { type: TYPES.Event, fieldSelector: ROUTINE.map((reason) => `reason!=${reason}`).join() },
];

const USUAL_KINDS = new Set(COLLECTIONS.map(({ type }) => groupKindOf(type)));

const blankOf = (type: ResourceType): KubeObject => ({
  apiVersion: apiVersionOf(type),
  kind: type.kind,
  metadata: { name: "" },
});

export async function readStatusSnapshot(session: Session, read: Reader, scope: StatusScope): Promise<StatusSnapshot> {
  const objects: KubeObject[][] = [];
  const listed = new Set<string>();
  const unlisted = new Set<string>();
  const gather = async (collections: readonly Collection[]): Promise<void> => {
    const lists = await Promise.all(collections.map(read));
    for (const [index, { type, namespace, labelSelector }] of collections.entries()) {
      const items = lists[index];
      objects.push(items ?? []);
      if (!items) unlisted.add(type.kind);
      else if (labelSelector !== PART_OF) listed.add(`${type.kind}/${namespace ?? ""}`);
    }
  };
  const usualIn = (namespace: string | undefined): Collection[] => COLLECTIONS.map((one) => ({ ...one, namespace }));
  await gather(usualIn(scope.namespace));

  // A second round reads the other namespaces and kinds that the releases' records name.
  const records = recordsIn(objects.flat()).filter(({ id }) => (scope.release ?? id.name) === id.name);
  const rules = new Map(records.map(({ id, head }) => [markFor(id), currentJudging(head?.revisions ?? [])?.health]));
  const allRules = [...rules.values()].flatMap((own) => own ?? []);
  await prepareRules(allRules);
  const entries = records.flatMap(({ head }) => head?.inventory ?? []);
  const elsewhere = new Set(
    entries.flatMap(({ namespace }) =>
      scope.release && namespace && namespace !== scope.namespace ? [namespace] : [],
    ),
  );
  const unusual = entries.filter((entry) => !USUAL_KINDS.has(groupKindOf(entry)));
  const discovery = unusual.length > 0 ? await session.cluster.discover(session) : { types: [], brokenGroups: [] };
  const judged = uniqueBy(unusual, (entry) => `${groupKindOf(entry)}/${scope.namespace && entry.namespace}`).flatMap(
    (entry) =>
      versionsOf(discovery, entry)
        .slice(0, 1)
        .filter((type) => hasHealthRule(blankOf(type)) || healthRuleFor(blankOf(type), allRules))
        .map((type) => ({ type, namespace: scope.namespace && entry.namespace, labelSelector: PART_OF })),
  );

  const definitions = new Map<string, HealthContext["definition"]>();
  const define = async (type: ResourceType): Promise<void> => {
    const fieldSelector = `metadata.name=${type.plural}.${type.group}`;
    const [crd] = (await read({ type: TYPES.CustomResourceDefinition, fieldSelector })) ?? [];
    definitions.set(groupKindOf(type), { crd, hasStatus: type.subresources?.includes("status") ?? false });
  };
  const hasDaemons = objects.flat().some((object) => isKind(object, "DaemonSet.apps"));
  const [nodes, slices] = await Promise.all([
    // Nodes are not reported as unlisted. Few accounts may list them, and they only excuse a DaemonSet's pods.
    hasDaemons ? read({ type: TYPES.Node }) : undefined,
    // Nor are endpoints, which only excuse a Service whose pods are of a kind that is not listed.
    read({ type: TYPES.EndpointSlice, namespace: scope.namespace }),
    gather([...[...elsewhere].flatMap(usualIn), ...judged]),
    ...[...new Set(judged.map(({ type }) => type))].filter((type) => isCustom(blankOf(type))).map(define),
  ]);

  // Objects are sorted, so that the report does not depend on the order in which watches deliver.
  const sorted = [...objects.flat(), ...(nodes ?? []), ...(slices ?? [])]
    .map((object) => ({ object, key: keyOf(object) }))
    .toSorted((a, b) => (a.key < b.key ? -1 : 1));
  return {
    now: session.clock.now(),
    objects: sorted.map(({ object }) => object),
    isListed: (kind, namespace = "") => listed.has(`${kind}/${namespace}`) || listed.has(`${kind}/`),
    definitionOf: (custom) => definitions.get(groupKindOf(custom)),
    rulesOf: (object) => rules.get(releaseMarkOf(object) ?? ""),
    records,
    unlisted: [...unlisted].toSorted(),
  };
}
