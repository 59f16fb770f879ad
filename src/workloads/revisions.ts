// A workload's history, as its own ReplicaSets or ControllerRevisions tell it.
import { hasTemplateGeneration } from "../health/daemon-set.ts";
import { currentReplicaSet } from "../health/deployment.ts";
import { isLeaving, isReady } from "../health/pod.ts";
import { ifAllowed } from "../kube/api-error.ts";
import type { CallOptions, Cluster, WriteOptions } from "../kube/types.ts";
import type { ProblemCode } from "../model/codes.ts";
import { isKind, type Pod } from "../model/kinds.ts";
import { EDIT_MANAGER, FAILED_MARK } from "../model/marks.ts";
import { controllerUidOf, type KubeObject } from "../model/object.ts";
import { CHANGE_CAUSE, REVISION_HASH, REVISION_NUMBER, sameTemplate, templateOf } from "../model/pod-template.ts";
import { about, Refusal } from "../model/problem.ts";
import { type ResourceType, TYPES } from "../model/resource-type.ts";
import { type Fields, fieldsAt, groupBy, numberAt, textAt, withValue } from "../util/data.ts";
import { listPods, listSelected } from "./workload.ts";

export type WorkloadRevision = {
  number: number;
  /** The ReplicaSet or ControllerRevision. */
  record: KubeObject;
  /** As the workload had it, without what its controller adds. */
  template: Fields;
  changeCause?: string;
  current: boolean;
  /** Those that are not on their way out. */
  pods: Pod[];
  /** Why it is known to have failed. */
  failure?: string;
};

export function recordTypeOf(workload: KubeObject): ResourceType {
  return isKind(workload, "Deployment.apps") ? TYPES.ReplicaSet : TYPES.ControllerRevision;
}

function numberOf(record: KubeObject): number {
  const annotated = record.metadata.annotations?.[REVISION_NUMBER];
  return numberAt(record, "revision") ?? (Number(annotated) || 0);
}

function templateIn(record: KubeObject): Fields {
  const stored = templateOf(record) ?? fieldsAt(record, "data", "spec", "template");
  const added = [["$patch"], ["metadata", "creationTimestamp"], ["metadata", "labels", "pod-template-hash"]];
  return added.reduce((template, path) => withValue(template, path, undefined), stored);
}

/** A StatefulSet's pods carry the record's name, and a DaemonSet's only its hash. */
function belongsTo(pod: Pod, record: KubeObject): boolean {
  if (isKind(record, "ReplicaSet.apps")) return controllerUidOf(pod) === record.metadata.uid;
  const hash = pod.metadata.labels?.[REVISION_HASH];
  const isSame = hash === record.metadata.name || hash === record.metadata.labels?.[REVISION_HASH];
  return hash !== undefined && isSame && controllerUidOf(pod) === controllerUidOf(record);
}

/**
 * Gives the record that a pod counts under. A DaemonSet can have two records with one template and leave its pods on
 * the lower, so they count under the higher.
 */
function recordFinder(
  workload: KubeObject,
  records: readonly KubeObject[],
  current: KubeObject | undefined,
): (pod: Pod) => KubeObject | undefined {
  const ownRecordOf = (pod: Pod): KubeObject | undefined => records.find((record) => belongsTo(pod, record));
  if (!isKind(workload, "DaemonSet.apps")) return ownRecordOf;
  const highest = new Map<KubeObject | undefined, KubeObject | undefined>(
    records.map((record) => [record, records.findLast((other) => sameTemplate(templateIn(other), templateIn(record)))]),
  );
  return (pod) =>
    controllerUidOf(pod) === workload.metadata.uid && hasTemplateGeneration(workload, pod)
      ? current
      : highest.get(ownRecordOf(pod));
}

/** Kubernetes records no outcome, so this goes by our own mark, and by what the pods show. */
function failureOf({ number, record, pods, current }: WorkloadRevision, all: WorkloadRevision[]): string | undefined {
  const mark = record.metadata.labels?.[FAILED_MARK];
  // A failure can heal with nobody there to take the mark off.
  if (mark !== undefined && !(pods.length > 0 && pods.every(isReady))) return mark || "failed";
  if (current || pods.some(isReady)) return undefined;
  const survivor = all.findLast((other) => other.number < number && !other.current && other.pods.some(isReady));
  return survivor && `never replaced revision ${survivor.number}`;
}

/** Oldest first. Ownerless records count, since the controller adopts them after an orphaning delete. */
export function revisionsFrom(workload: KubeObject, selected: readonly KubeObject[], pods: Pod[]): WorkloadRevision[] {
  const records = selected
    .filter((record) => [workload.metadata.uid, undefined].includes(controllerUidOf(record)))
    .filter((record) => numberOf(record) > 0 && !record.metadata.deletionTimestamp)
    .toSorted((a, b) => numberOf(a) - numberOf(b));
  const current = isKind(workload, "Deployment.apps")
    ? currentReplicaSet(workload, records)
    : records.findLast((record) => sameTemplate(templateIn(record), templateOf(workload)));
  const podsByRecord = groupBy(
    pods.filter((pod) => !isLeaving(pod)),
    recordFinder(workload, records, current),
  );
  const revisions = records.map((record) => ({
    number: numberOf(record),
    record,
    template: templateIn(record),
    changeCause: record.metadata.annotations?.[CHANGE_CAUSE],
    current: record === current,
    pods: podsByRecord.get(record) ?? [],
  }));
  return revisions.map((revision) => ({ ...revision, failure: failureOf(revision, revisions) }));
}

export async function listRevisions(
  cluster: Cluster,
  workload: KubeObject,
  options?: CallOptions,
): Promise<WorkloadRevision[]> {
  const [records, pods] = await Promise.all([
    listSelected(cluster, workload, recordTypeOf(workload), options),
    ifAllowed(listPods(cluster, workload, options)),
  ]);
  return revisionsFrom(workload, records, pods ?? []);
}

export function revisionNumbered(
  workload: KubeObject,
  revisions: readonly WorkloadRevision[],
  number: number,
): WorkloadRevision {
  const found = revisions.find((revision) => revision.number === number);
  if (found) return found;
  const renumbered = revisions.find(({ record }) =>
    textAt(record, "metadata", "annotations", "deployment.kubernetes.io/revision-history")
      ?.split(",")
      .includes(String(number)),
  );
  const hint = renumbered
    ? `Its template was rolled out again, and is now revision ${renumbered.number}.`
    : `Its revisions are: ${revisions.map((revision) => revision.number).join(", ") || "none"}.`;
  const message = `it has no revision ${number}`;
  throw new Refusal({ code: "revision-not-found", ...about(workload), message, hint });
}

/**
 * Notes that a revision failed, for a later undo to skip it, or with no code takes the note off. It is a label because
 * `kubectl rollout undo` would spread an annotation to the Deployment, and from there to every later revision.
 */
async function markRevision(
  cluster: Cluster,
  workload: KubeObject,
  { record: { metadata } }: WorkloadRevision,
  code: ProblemCode | undefined,
  options?: WriteOptions,
): Promise<void> {
  if (metadata.labels?.[FAILED_MARK] === code) return;
  const address = { type: recordTypeOf(workload), namespace: metadata.namespace, name: metadata.name };
  const body = { metadata: { labels: { [FAILED_MARK]: code ?? null } } };
  await ifAllowed(cluster.patch(address, { type: "merge", body }, { ...options, manager: EDIT_MANAGER }));
}

/** Marks the revision that has this workload's template, if there is one yet. */
export async function markOutcome(
  cluster: Cluster,
  workload: KubeObject,
  code: ProblemCode | undefined,
  options?: WriteOptions,
): Promise<void> {
  const records = await ifAllowed(listSelected(cluster, workload, recordTypeOf(workload), options));
  const revision = revisionsFrom(workload, records ?? [], []).find(({ current }) => current);
  if (revision) await markRevision(cluster, workload, revision, code, options);
}
