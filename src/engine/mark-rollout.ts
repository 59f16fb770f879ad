import { ApiError } from "../kube/api-error.ts";
import type { Runtime } from "../kube/runtime.ts";
import type { ProblemCode } from "../model/codes.ts";
import type { KubeObject } from "../model/object.ts";
import { Unreachable } from "../model/problem.ts";
import { markOutcome } from "../workloads/revisions.ts";

/**
 * Notes on a workload's current revision the code that it is failing with, or with none that it turned out well. That
 * keeps `rollout undo` from returning to a failure. It only helps, so a refusal changes no verdict.
 */
export async function markRollout(
  { cluster }: Runtime,
  workload: KubeObject,
  failing: ProblemCode | undefined,
): Promise<void> {
  await markOutcome(cluster, workload, failing).catch((error: unknown) => {
    if (!(error instanceof ApiError || error instanceof Unreachable)) throw error;
  });
}
