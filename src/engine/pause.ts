import { ApiError } from "../kube/api-error.ts";
import type { Runtime } from "../kube/runtime.ts";
import type { ObjectId } from "../model/object.ts";
import { about, Refusal } from "../model/problem.ts";
import { pauseWorkload } from "../workloads/pause.ts";

/** Makes rollouts inert, and resolves to those that now are. It is meant to follow an abort, so it heeds no signal. */
export async function pauseAll(
  { cluster, emit, assertLockHeld }: Runtime,
  ids: readonly ObjectId[],
): Promise<ObjectId[]> {
  const paused = await Promise.all(
    ids.map(async (id) => {
      try {
        await pauseWorkload(cluster, id, { beforeSend: async () => assertLockHeld?.() });
        return [id];
      } catch (error) {
        if (!(error instanceof ApiError || error instanceof Refusal)) throw error;
        emit({
          type: "warning",
          warning: { code: "server-error", ...about(id), message: `it could not be paused: ${error.message}` },
        });
        return [];
      }
    }),
  );
  return paused.flat();
}
