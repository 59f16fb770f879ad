// Only a Deployment has a pause of its own. The other two kinds are held by one field of their update strategy.
import type { CallOptions, Cluster, WriteOptions } from "../kube/types.ts";
import { jsonAnnotation } from "../model/json-annotation.ts";
import { isKind, type Pod } from "../model/kinds.ts";
import { EDIT_MANAGER, PAUSE_MANAGER, PAUSED_STRATEGY } from "../model/marks.ts";
import { controllerUidOf, type KubeObject, type ObjectId } from "../model/object.ts";
import { REVISION_HASH } from "../model/pod-template.ts";
import { about, Refusal } from "../model/problem.ts";
import { at, type Fields, fieldsAt, isFields, itemsAt, numberAt, textAt, withValue } from "../util/data.ts";
import { handedBack, type Owner, ownersOf } from "./field-owners.ts";
import { type Edit, editWorkload, listPods } from "./workload.ts";

/** The annotation's content: the strategy before the pause, the value that holds it, and who owned that field. */
type Saved = { strategy: Fields; held: unknown; owners: Owner[] };

const PAUSED = ["spec", "paused"];
const STRATEGY = ["spec", "updateStrategy"];
const ANNOTATION = ["metadata", "annotations", PAUSED_STRATEGY];
/** A partition above every pod, even after scaling up. */
const EVERY_POD = 2 ** 31 - 1;

/** The field of the strategy that holds a rollout. A StatefulSet on OnDelete needs none, and keeps its type. */
function leverOf(workload: KubeObject, strategy = fieldsAt(workload, ...STRATEGY)): string[] {
  return isKind(workload, "StatefulSet.apps") && strategy.type !== "OnDelete"
    ? ["rollingUpdate", "partition"]
    : ["type"];
}

function savedOf(workload: KubeObject): Saved | undefined {
  if (textAt(workload, ...ANNOTATION) === undefined) return undefined;
  const content = jsonAnnotation(workload, PAUSED_STRATEGY);
  const strategy = at(content, "strategy");
  if (isFields(strategy)) return { strategy, held: at(content, "held"), owners: itemsAt(content, "owners") };
  throw new Refusal({
    code: "invalid-annotation",
    ...about(workload),
    message: `${PAUSED_STRATEGY} does not hold a saved strategy`,
    hint: "Set spec.updateStrategy to what it should be, and remove the annotation.",
  });
}

/** What was saved, unless someone has set the field since, which ended the pause and makes their value the one to keep. */
function holdOf(workload: KubeObject): Saved | undefined {
  const saved = savedOf(workload);
  return saved && at(workload, ...STRATEGY, ...leverOf(workload, saved.strategy)) === saved.held ? saved : undefined;
}

export function isPaused(workload: KubeObject): boolean {
  return isKind(workload, "Deployment.apps") ? at(workload, ...PAUSED) === true : holdOf(workload) !== undefined;
}

/** Just above the highest pod that is not updated, so that a deleted pod comes back as the version that it was. */
export function partitionToHold(set: KubeObject, pods: readonly Pod[]): number {
  if (numberAt(set, "status", "observedGeneration") !== set.metadata.generation) return EVERY_POD;
  const updated = new Set(
    pods
      .filter((pod) => controllerUidOf(pod) === set.metadata.uid && !pod.metadata.deletionTimestamp)
      .filter(({ metadata }) => metadata.labels?.[REVISION_HASH] === at(set, "status", "updateRevision"))
      .map(({ metadata }) => metadata.name),
  );
  const replicas = numberAt(set, "spec", "replicas") ?? 1;
  const first = numberAt(set, "spec", "ordinals", "start") ?? 0;
  let partition = replicas;
  while (updated.has(`${set.metadata.name}-${first + partition - 1}`) && partition > 0) partition--;
  // With no rollout half done, it is the next change of the template that must be held.
  if (partition === 0 || partition === replicas) return EVERY_POD;
  return Math.max(partition, numberAt(set, ...STRATEGY, "rollingUpdate", "partition") ?? 0);
}

function withHold<T extends object>(target: T, workload: KubeObject, saved: Saved): T {
  const held = withValue(target, [...STRATEGY, ...leverOf(workload, saved.strategy)], saved.held);
  return withValue(held, ANNOTATION, JSON.stringify(saved));
}

/** For a workload that gets a new template, which a paused StatefulSet's updated pods would otherwise take too. */
export function heldEntirely(workload: KubeObject): KubeObject {
  const saved = isKind(workload, "StatefulSet.apps") ? holdOf(workload) : undefined;
  return typeof saved?.held === "number" ? withHold(workload, workload, { ...saved, held: EVERY_POD }) : workload;
}

/** `target` with the fields that pause the workload: a merge patch, if it starts out empty. */
async function withPause<T extends object>(
  target: T,
  cluster: Cluster,
  live: KubeObject,
  options?: CallOptions,
): Promise<T> {
  if (isKind(live, "Deployment.apps")) return withValue(target, PAUSED, true);
  const lever = leverOf(live);
  const held = lever.includes("partition") ? partitionToHold(live, await listPods(cluster, live, options)) : "OnDelete";
  const owners = ownersOf(live, [...STRATEGY, ...lever]).filter(({ manager }) => manager !== EDIT_MANAGER);
  const strategy = fieldsAt(live, ...STRATEGY);
  return withHold(target, live, { strategy, held, owners: owners.length > 0 ? owners : (savedOf(live)?.owners ?? []) });
}

/** The workload as a pause would leave it. */
export async function paused(cluster: Cluster, workload: KubeObject, options?: CallOptions): Promise<KubeObject> {
  return isPaused(workload) ? workload : withPause(workload, cluster, workload, options);
}

/**
 * Stops a rollout where it is, and holds back later ones. No running pod is touched. The next deploy ends a pause by
 * `recovery`, and tells a Deployment's pause by `hand` from it by the field manager.
 */
export function pauseWorkload(
  cluster: Cluster,
  id: ObjectId,
  options?: WriteOptions,
  by: "hand" | "recovery" = "hand",
): Promise<Edit> {
  const decide = (live: KubeObject): Promise<Fields> | undefined =>
    isPaused(live) ? undefined : withPause({}, cluster, live, options);
  const manager = by === "hand" && id.kind === "Deployment" ? PAUSE_MANAGER : EDIT_MANAGER;
  return editWorkload(cluster, id, decide, options, manager);
}

/** The field to set to end the pause, and its value, which is undefined to remove it. */
function releaseOf(workload: KubeObject): { path: string[]; value: unknown } | undefined {
  // Removing the field, unlike setting it to false, leaves nothing owned.
  if (isKind(workload, "Deployment.apps")) return isPaused(workload) ? { path: PAUSED, value: undefined } : undefined;
  const saved = holdOf(workload);
  if (!saved) return undefined;
  const lever = leverOf(workload, saved.strategy);
  const value = at(saved.strategy, ...lever);
  if (value === saved.held) return undefined;
  const hadBlock = at(saved.strategy, ...lever.slice(0, 1)) !== undefined;
  return { path: [...STRATEGY, ...(hadBlock ? lever : lever.slice(0, 1))], value };
}

function restoring(workload: KubeObject): Fields | undefined {
  const release = releaseOf(workload);
  return release && withValue({}, release.path, release.value ?? null);
}

/** The workload as a resume would leave it. */
export function resumed(workload: KubeObject): KubeObject {
  const release = releaseOf(workload);
  return withValue(release ? withValue(workload, release.path, release.value) : workload, ANNOTATION, undefined);
}

function forgetting(workload: KubeObject): Fields | undefined {
  const saved = savedOf(workload);
  if (!saved) return undefined;
  const path = [...STRATEGY, ...leverOf(workload, saved.strategy)];
  const isOurs = ownersOf(workload, path).some(({ manager }) => manager === EDIT_MANAGER);
  const managedFields = isOurs ? handedBack(workload, path, saved.owners) : undefined;
  return { metadata: { annotations: { [PAUSED_STRATEGY]: null }, managedFields } };
}

/**
 * Whoever changes a field becomes its owner, so handing it back takes a second write. The annotation goes with that
 * one, so that a resume which was cut short can be run again.
 */
export async function resumeWorkload(cluster: Cluster, id: ObjectId, options?: WriteOptions): Promise<Edit> {
  const restored = await editWorkload(cluster, id, restoring, options);
  if (!savedOf(restored.object)) return restored;
  if (options?.dryRun) return { object: withValue(restored.object, ANNOTATION, undefined), changed: true };
  return { object: (await editWorkload(cluster, id, forgetting, options)).object, changed: true };
}
