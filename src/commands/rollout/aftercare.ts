// Small writes that follow a change. They only help, so the server's refusal of one changes no verdict.
import type { Health, HealthOptions } from "../../health/types.ts";
import { ApiError } from "../../kube/api-error.ts";
import { beforeWrite } from "../../kube/runtime.ts";
import type { ProblemCode } from "../../model/codes.ts";
import { isKind } from "../../model/kinds.ts";
import { type KubeObject, nameOf } from "../../model/object.ts";
import { about } from "../../model/problem.ts";
import { onceObserved, takeSnapshot } from "../../watch/snapshot.ts";
import { isPaused } from "../../workloads/pause.ts";
import { removePod } from "../../workloads/retry.ts";
import { markOutcome } from "../../workloads/revisions.ts";
import { type Session, warnOf } from "../session.ts";

export function isSeenComplete(health: Health | undefined): boolean {
  return health?.state === "ready" && !health.partial;
}

/** Records on the workload's current revision that it is failing, or that it turned out well after all. */
export async function noteOutcome(
  { cluster }: Session,
  workload: KubeObject,
  { health, failing }: { health?: Health; failing?: ProblemCode },
): Promise<void> {
  if (!failing && !isSeenComplete(health)) return;
  await markOutcome(cluster, workload, failing).catch((error: unknown) => {
    if (!(error instanceof ApiError)) throw error;
  });
}

const OBSERVED_WITHIN = 10_000;

/** The watcher does this for a rollout that is waited for. Without it, this one would never start. */
export async function freeStuckPods(session: Session, workload: KubeObject, policy: HealthOptions): Promise<void> {
  if (!isKind(workload, "StatefulSet.apps") || isPaused(workload)) return;
  try {
    const { health } = await takeSnapshot(session, await onceObserved(session, workload, OBSERVED_WITHIN), policy);
    for (const pod of health.stuckPods ?? []) {
      await removePod(session.cluster, pod, { beforeSend: beforeWrite(session) });
      session.emit({ type: "note", message: `deleted ${nameOf(pod)}, on which ${nameOf(workload)} was stuck` });
    }
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    const message = `a pod that is not ready may block its rollout, and could not be deleted: ${error.message}`;
    warnOf(session, [{ code: "server-error", ...about(workload), message }]);
  }
}
