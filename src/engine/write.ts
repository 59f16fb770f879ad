// The one path by which a manifest reaches the cluster, for real or as a dry run.
import { ApiError, hasCode } from "../kube/api-error.ts";
import { addressOf, type Runtime } from "../kube/runtime.ts";
import type { WriteOptions } from "../kube/types.ts";
import { HANDOVER_MANAGER, MANAGER } from "../model/marks.ts";
import { idOf, type KubeObject } from "../model/object.ts";
import { locationOf, Refusal } from "../model/problem.ts";
import { isPredecessor } from "../plan/managers.ts";
import { type Conflict, conflictsIn } from "../plan/parse-api-error.ts";
import { repeatsEnv, withDistinctPortKeys } from "../plan/repeated-items.ts";
import { takeoverFor } from "../plan/takeover.ts";
import type { ApplyPolicy, Change } from "../plan/types.ts";
import { at, withValue } from "../util/data.ts";
import { writeWhole } from "./write-whole.ts";

const TAKEOVER_TRIES = 10;

/** Takes contested fields from manual edits and earlier tools, and from other appliers only when told to. */
export async function applyChange(
  { cluster }: Runtime,
  change: Change,
  policy: ApplyPolicy,
  options: WriteOptions,
  onOverride?: (conflicts: Conflict[]) => void,
): Promise<KubeObject> {
  if (repeatsEnv(change.toApply)) return writeWhole(cluster, change, options);
  const { type } = change;
  const toApply = withDistinctPortKeys(change.toApply);
  try {
    return await cluster.apply(type, toApply, { ...options, manager: MANAGER });
  } catch (error) {
    const conflicts = error instanceof ApiError ? conflictsIn(error) : [];
    if (conflicts.length === 0) throw error;
    const guarded = conflicts.filter(({ manager, isApply }) => isApply && !isPredecessor(manager, isApply));
    if (guarded.length > 0 && !policy.forceConflicts) {
      throw new Refusal({
        code: "field-conflict",
        ...locationOf(change),
        message: guarded.map(({ manager, field }) => `${field} is managed by "${manager}"`).join("; "),
        hint: "Leave those fields out of the manifest, or take them with --force-conflicts.",
      });
    }
    onOverride?.(conflicts.filter(({ manager }) => manager !== HANDOVER_MANAGER));
    return cluster.apply(type, toApply, { ...options, manager: MANAGER, force: true });
  }
}

/** Rewrites who owns the live object's fields, and nothing else, so that the apply can remove what it should. */
export async function takeOver(
  { cluster }: Runtime,
  { type, toApply, live, keepReplicas, takeover: how }: Change,
  options: WriteOptions,
): Promise<void> {
  const address = addressOf(type, idOf(toApply));
  for (let object = live, tries = 1; object; tries++) {
    const takeover = takeoverFor(object, toApply, keepReplicas, how);
    if (!takeover) return;
    // An empty list means "no change" to the server, and a list of one empty entry means "none".
    const managedFields = takeover.managedFields.length > 0 ? takeover.managedFields : [{}];
    const patch = { metadata: { resourceVersion: object.metadata.resourceVersion, managedFields } };
    try {
      await cluster.patch(address, { type: "merge", body: patch }, { ...options, manager: MANAGER });
      return;
    } catch (error) {
      if (!hasCode(error, 404, 409) || tries === TAKEOVER_TRIES) throw error;
      object = await cluster.get(address);
    }
  }
}

/** A replacement starts at the count that an autoscaler or a person had set. */
export function asReplacement(change: Change): Change {
  const replicas = change.keepReplicas ? at(change.live, "spec", "replicas") : undefined;
  return replicas === undefined
    ? change
    : { ...change, toApply: withValue(change.toApply, ["spec", "replicas"], replicas) };
}

/** Gives a workload back a count that no manifest sets. It is written so that the next apply does not drop it. */
export async function restoreCount(
  { cluster }: Runtime,
  { type, toApply, restores, action }: Change,
  options: WriteOptions,
): Promise<void> {
  if (restores?.replicas === undefined || action === "replaced") return;
  const patch = { type: "merge", body: { spec: { replicas: restores.replicas } } } as const;
  await cluster.patch(addressOf(type, idOf(toApply)), patch, { ...options, manager: HANDOVER_MANAGER });
}
