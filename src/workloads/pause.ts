// Pauses and resumes a workload of any of the three kinds.
import type { CallOptions, Cluster, WriteOptions } from "../kube/types.ts";
import { isKind, type Pod } from "../model/kinds.ts";
import { EDIT_MANAGER, PAUSE_MANAGER, PAUSED_STRATEGY } from "../model/marks.ts";
import { controllerUidOf, type KubeObject, type ObjectId } from "../model/object.ts";
import { REVISION_HASH } from "../model/pod-template.ts";
import { about, Refusal } from "../model/problem.ts";
import {
  leverOf,
  PAUSE_ANNOTATION,
  pauseInForce,
  savedPauseOf,
  STRATEGY,
  type StrategyPause,
  withStrategyPause,
} from "../model/strategy-pause.ts";
import { at, type Fields, fieldsAt, numberAt, textAt, withValue } from "../util/data.ts";
import { handedBack, ownersOf } from "./field-owners.ts";
import { type Edit, editWorkload, listPods } from "./workload.ts";

type PausedBy = "hand" | "recovery";

const PAUSED = ["spec", "paused"];
/** A partition above every pod, even after scaling up. */
const EVERY_POD = 2 ** 31 - 1;

function savedOf(workload: KubeObject): StrategyPause | undefined {
  const saved = savedPauseOf(workload);
  if (saved || textAt(workload, ...PAUSE_ANNOTATION) === undefined) return saved;
  throw new Refusal({
    code: "invalid-annotation",
    ...about(workload),
    message: `${PAUSED_STRATEGY} does not hold a saved strategy`,
    hint: "Set spec.updateStrategy to what it should be, and remove the annotation.",
  });
}

function holdOf(workload: KubeObject): StrategyPause | undefined {
  return pauseInForce(workload, savedOf(workload));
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

/** For a workload that gets a new template, which a paused StatefulSet's updated pods would otherwise take too. */
export function heldEntirely(workload: KubeObject): KubeObject {
  const saved = isKind(workload, "StatefulSet.apps") ? holdOf(workload) : undefined;
  return typeof saved?.held === "number"
    ? withStrategyPause(workload, workload, { ...saved, held: EVERY_POD })
    : workload;
}

/** `target` with the fields that pause the workload: a merge patch, if it starts out empty. */
async function withPause<T extends object>(
  target: T,
  cluster: Cluster,
  live: KubeObject,
  by: PausedBy,
  options?: CallOptions,
): Promise<T> {
  if (isKind(live, "Deployment.apps")) return withValue(target, PAUSED, true);
  const lever = leverOf(live);
  const held = lever.includes("partition") ? partitionToHold(live, await listPods(cluster, live, options)) : "OnDelete";
  const owners = ownersOf(live, [...STRATEGY, ...lever]).filter(({ manager }) => manager !== EDIT_MANAGER);
  const strategy = fieldsAt(live, ...STRATEGY);
  return withStrategyPause(target, live, {
    strategy,
    held,
    owners: owners.length > 0 ? owners : (savedOf(live)?.owners ?? []),
    byHand: by === "hand" || undefined,
  });
}

/** The workload as a pause would leave it. */
export async function paused(cluster: Cluster, workload: KubeObject, options?: CallOptions): Promise<KubeObject> {
  return isPaused(workload) ? workload : withPause(workload, cluster, workload, "hand", options);
}

/**
 * Stops a rollout where it is, and holds back later ones. No running pod is touched. The next deploy ends a pause by
 * `recovery`. It knows one by `hand` by a Deployment's field manager, and by the annotation of the other kinds.
 */
export function pauseWorkload(
  cluster: Cluster,
  id: ObjectId,
  options?: WriteOptions,
  by: PausedBy = "hand",
): Promise<Edit> {
  const decide = (live: KubeObject): Promise<Fields> | undefined =>
    isPaused(live) ? undefined : withPause({}, cluster, live, by, options);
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
  return withValue(release ? withValue(workload, release.path, release.value) : workload, PAUSE_ANNOTATION, undefined);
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
  if (options?.dryRun) return { object: withValue(restored.object, PAUSE_ANNOTATION, undefined), changed: true };
  return { object: (await editWorkload(cluster, id, forgetting, options)).object, changed: true };
}
