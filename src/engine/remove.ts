// Deleting: only the very object that was planned for, and only while it still has the same owner.
import { ApiError } from "../kube/api-error.ts";
import { addressOf, beforeWrite, type Runtime } from "../kube/runtime.ts";
import type { RemoveOptions } from "../kube/types.ts";
import { isKind, isTask, isWorkload } from "../model/kinds.ts";
import { PART_OF } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { about, type Problem } from "../model/problem.ts";
import { keepMarkOn, RECREATED } from "../plan/removals.ts";
import type { Removal } from "../plan/types.ts";
import { poll } from "../util/clock.ts";
import { formatDuration } from "../util/duration.ts";

export const DELETION_LIMIT = 300_000;
/** A deletion that takes longer than this gets a progress line. */
const QUIET_FOR = 1000;

/** What becomes of a workload's pods. `await` keeps the object until they are gone, and `keep` leaves them running. */
export type PodFate = "delete" | "await" | "keep";

function propagationFor(live: KubeObject, pods: PodFate): RemoveOptions["propagation"] {
  if (pods === "keep") return "Orphan";
  const hasPods = isWorkload(live) || isTask(live) || isKind(live, "CronJob.batch");
  return pods === "await" && hasPods ? "Foreground" : "Background";
}

export async function remove(
  runtime: Runtime,
  { id, type, live }: Removal,
  pods: PodFate = "delete",
): Promise<"gone" | "re-created" | "claimed"> {
  const address = addressOf(type, id);
  // The plan may be minutes old.
  const current = await runtime.cluster.get(address, runtime);
  if (!current) return "gone";
  if (current.metadata.uid !== live.metadata.uid) return "re-created";
  const isClaimed = current.metadata.labels?.[PART_OF] !== live.metadata.labels?.[PART_OF];
  if (isClaimed || keepMarkOn(current) !== keepMarkOn(live)) return "claimed";
  const wasDeleted = await runtime.cluster.remove(address, {
    uid: live.metadata.uid,
    propagation: propagationFor(live, pods),
    beforeSend: beforeWrite(runtime),
  });
  return wasDeleted || !(await runtime.cluster.get(address, runtime)) ? "gone" : "re-created";
}

/** `handled` has each removal, with `keep` set if the object stays. `refusals` are the server's reasons for some of those. */
export async function removeAll(
  runtime: Runtime,
  removals: readonly Removal[],
  pods?: PodFate,
): Promise<{ handled: Removal[]; refusals: Problem[] }> {
  const refusals: Problem[] = [];
  const handled = await Promise.all(
    removals.map(async (removal): Promise<Removal> => {
      try {
        const outcome = await remove(runtime, removal, pods);
        if (outcome === "gone") return removal;
        return { ...removal, keep: outcome === "claimed" ? "someone has claimed it in the meantime" : RECREATED };
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        refusals.push({ code: "not-pruned", ...about(removal.id), message: error.message });
        return { ...removal, keep: "the server refused to delete it" };
      }
    }),
  );
  return { handled, refusals };
}

function obstacleOf(object: KubeObject): string {
  const finalizers = object.metadata.finalizers?.filter((finalizer) => finalizer !== "foregroundDeletion") ?? [];
  if (finalizers.length > 0) return `held by the finalizer ${finalizers.join(", ")}`;
  return isKind(object, "Namespace") ? "waiting for its contents to go" : "waiting for its pods to stop";
}

/** Resolves to a problem for each object that is still there after `limit` milliseconds. */
export async function awaitGone(runtime: Runtime, removals: readonly Removal[], limit: number): Promise<Problem[]> {
  const begun = runtime.clock.now();
  const told = new Map<string, string>();
  let pending = [...removals];
  await poll(runtime, limit, async () => {
    const current = await Promise.all(pending.map(({ type, id }) => runtime.cluster.get(addressOf(type, id), runtime)));
    pending = pending.flatMap((removal, index) => {
      const live = current[index];
      return live && live.metadata.uid === removal.live.metadata.uid ? [{ ...removal, live }] : [];
    });
    for (const { key, id, live } of runtime.clock.now() - begun > QUIET_FOR ? pending : []) {
      const detail = `being deleted: ${obstacleOf(live)}`;
      if (told.get(key) !== detail) runtime.emit({ type: "health", object: id, state: "waiting", detail });
      told.set(key, detail);
    }
    return pending.length === 0;
  });
  return pending.map(({ id, live }) => ({
    code: "deletion-stuck",
    ...about(id),
    message: `it is still there after ${formatDuration(limit)}, ${obstacleOf(live)}`,
    hint: "Check the controller that should finish it, then run the command again.",
  }));
}
