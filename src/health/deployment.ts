import { type Deployment, onlyKind, type ReplicaSet } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { sameTemplate } from "../model/pod-template.ts";
import { conditionOf, failed, holds, isObserved, UNOBSERVED } from "./conditions.ts";
import { failedPodsOf } from "./failed-pods.ts";
import { pausedHealth, podsOf, rolloutHealth, scaled } from "./rollout.ts";
import type { HealthContext, Health } from "./types.ts";

/** The Deployment's current ReplicaSet: the oldest with its template, as the controller chooses. */
export function currentReplicaSet(deployment: Deployment, children: readonly KubeObject[]): ReplicaSet | undefined {
  return onlyKind(children, "ReplicaSet.apps")
    .filter(({ spec }) => sameTemplate(spec?.template, deployment.spec?.template))
    .toSorted((a, b) => (a.metadata.creationTimestamp ?? "").localeCompare(b.metadata.creationTimestamp ?? ""))[0];
}

function maxUnavailableOf({ spec }: Deployment, desired: number): number {
  const { maxUnavailable, maxSurge } = spec?.strategy?.rollingUpdate ?? {};
  const unavailable = scaled(maxUnavailable, desired, Math.floor);
  const bothRoundToZero = maxSurge !== undefined && unavailable === 0 && scaled(maxSurge, desired, Math.ceil) === 0;
  return bothRoundToZero ? 1 : unavailable;
}

/**
 * Whether this rollout passed its progress deadline. A condition from before our write is the last rollout's, and is
 * ignored.
 */
function hasPassedDeadline(deployment: Deployment, { written, settings }: HealthContext): boolean {
  if (settings.timeout !== undefined) return false;
  const progressing = conditionOf(deployment, "Progressing");
  if (progressing?.reason !== "ProgressDeadlineExceeded") return false;
  const before = conditionOf(written, "Progressing");
  return before?.reason !== progressing.reason || before.lastUpdateTime !== progressing.lastUpdateTime;
}

export function deploymentHealth(deployment: Deployment, context: HealthContext): Health {
  const { spec, status = {} } = deployment;
  if (spec?.paused) return pausedHealth(deployment);
  if (!isObserved(deployment)) return UNOBSERVED;

  const desired = spec?.replicas ?? 1;
  const updated = status.updatedReplicas ?? 0;
  const old = Math.max(0, (status.replicas ?? 0) - updated);
  const current = context.related && currentReplicaSet(deployment, context.related.childrenOf(deployment));
  // With no ReplicaSet to ask, suppose that every old pod is among the available ones.
  const available = current
    ? (current.status?.availableReplicas ?? 0)
    : Math.max(0, (status.availableReplicas ?? 0) - old);
  const health: Health =
    context.related && !current
      ? { state: "waiting", detail: conditionOf(deployment, "Progressing")?.message || "waiting for its ReplicaSet" }
      : rolloutHealth(
          deployment,
          {
            desired,
            updated,
            available,
            old,
            maxUnavailable: maxUnavailableOf(deployment, desired),
            pods: current && podsOf(current, context),
            failedPods: current && failedPodsOf(current, context),
            rejection: holds(current ?? deployment, "ReplicaFailure")?.message,
            owner: current,
          },
          context,
        );
  if (health.state !== "waiting" || !hasPassedDeadline(deployment, context)) return health;
  const message = `no progress within its progress deadline of ${spec?.progressDeadlineSeconds ?? 600}s: ${health.detail}`;
  return { ...failed({ ...health.cause, code: "progress-deadline", message }), progress: health.progress };
}
