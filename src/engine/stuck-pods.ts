// A StatefulSet never replaces a pod that is not ready, so its rollout waits until someone deletes that pod.

import { isReady } from "../health/pod.ts";
import type { HealthOptions } from "../health/types.ts";
import { ApiError, hasCode, isRejected } from "../kube/api-error.ts";
import { beforeWrite, type Runtime, warnOf } from "../kube/runtime.ts";
import { isKind } from "../model/kinds.ts";
import { type KubeObject, nameOf } from "../model/object.ts";
import { about } from "../model/problem.ts";
import { isDeniedByRole } from "../plan/parse-api-error.ts";
import { onceObserved, takeSnapshot } from "../watch/snapshot.ts";
import type { Remedies } from "../watch/watch-state.ts";
import { isPaused } from "../workloads/pause.ts";
import { removePod } from "../workloads/retry.ts";

const OBSERVED_WITHIN = 10_000;

function warnOfStuckPod(
  runtime: Runtime,
  workload: KubeObject,
  error: ApiError,
  pod = "a pod that is not ready",
): void {
  const message = `${pod} blocks the rollout, and could not be deleted: ${error.message}`;
  const hint = "Delete that pod.";
  warnOf(runtime, [{ code: isDeniedByRole(error) ? "forbidden" : "server-error", ...about(workload), message, hint }]);
}

/** Gives the function that deletes the pods which a watcher finds stuck. A refusal is a warning, and is not tried again. */
export function stuckPodDeleter(runtime: Runtime): Remedies["deleteStuckPods"] {
  const tried = new Set<string | undefined>();
  return async (workload, pods) => {
    for (const pod of pods.filter(({ metadata }) => !tried.has(metadata.uid))) {
      tried.add(pod.metadata.uid);
      try {
        if (await removePod(runtime.cluster, pod, { beforeSend: beforeWrite(runtime) }))
          runtime.emit({
            type: "note",
            message: `deleted ${nameOf(pod)}, which ${isReady(pod) ? "" : "is not ready and "}kept ${nameOf(workload)} from updating`,
          });
      } catch (error) {
        if (isRejected(error)) warnOfStuckPod(runtime, workload, error, nameOf(pod));
        else if (!hasCode(error, 409)) throw error;
      }
    }
  };
}

/** The same for a rollout that nobody waits for, which would otherwise never start. */
export async function deleteStuckPodsNow(
  runtime: Runtime,
  workload: KubeObject,
  options: HealthOptions,
): Promise<void> {
  if (!isKind(workload, "StatefulSet.apps") || isPaused(workload)) return;
  try {
    const { health } = await takeSnapshot(runtime, await onceObserved(runtime, workload, OBSERVED_WITHIN), options);
    await stuckPodDeleter(runtime)(workload, health.stuckPods ?? []);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    warnOfStuckPod(runtime, workload, error);
  }
}
