// The writes that a watcher may ask for, when Kubernetes would leave a rollout standing.
import { ApiError, isRejected } from "../kube/api-error.ts";
import { addressOf, type Runtime } from "../kube/runtime.ts";
import { idOf, nameOf } from "../model/object.ts";
import { Unreachable } from "../model/problem.ts";
import type { Remedies } from "../watch/watch-state.ts";
import { wakeController } from "../workloads/retry.ts";
import { stuckPodDeleter } from "./stuck-pods.ts";

/** Waking only saves time, since the controller tries again in the end. So a refusal is let pass, and not asked for twice. */
function controllerWaker(runtime: Runtime): Remedies["wakeControllerOf"] {
  const outcomes = new Map<string | undefined, "woken" | "refused">();
  return async (owner, type) => {
    const last = outcomes.get(owner.metadata.uid);
    if (last === "refused") return;
    try {
      await wakeController(runtime.cluster, addressOf(type, idOf(owner)));
      outcomes.set(owner.metadata.uid, "woken");
      if (!last)
        runtime.emit({ type: "note", message: `woke the controller of ${nameOf(owner)}, which a quota had refused` });
    } catch (error) {
      if (!(error instanceof ApiError || error instanceof Unreachable)) throw error;
      if (isRejected(error)) outcomes.set(owner.metadata.uid, "refused");
    }
  };
}

export function remediesFor(runtime: Runtime): Remedies {
  return { deleteStuckPods: stuckPodDeleter(runtime), wakeControllerOf: controllerWaker(runtime) };
}
