// An app may crash until its database is up. Those crashes say nothing about the app, so they do not count.

import { containersIn, crashCountOf } from "../health/container.ts";
import type { Health, RelatedObjects } from "../health/types.ts";
import { isKind, onlyKind, type Pod } from "../model/kinds.ts";
import { type KubeObject, nameOf } from "../model/object.ts";
import { numberAt } from "../util/data.ts";

type Watched = {
  stored: KubeObject;
  object: KubeObject;
  write?: unknown;
  health?: Health;
  isBackend?: boolean;
  isCrashing?: boolean;
};

/** For how long after its write a workload's crashes may be excused. */
export const BACKEND_WAIT = 300_000;
const RECHECK_EVERY = 1000;

/** The workload's pods, apart from those that are stopping. */
function podsOf(workload: KubeObject, { childrenOf }: RelatedObjects): Pod[] {
  const children = childrenOf(workload).flatMap((child) =>
    isKind(child, "ReplicaSet.apps") ? childrenOf(child) : [child],
  );
  return onlyKind(children, "Pod").filter((pod) => !pod.metadata.deletionTimestamp);
}

/** Whether a container of the workload's pods has ended, and is not ready again. */
export function hasCrashed(workload: KubeObject, related: RelatedObjects): boolean {
  return podsOf(workload, related).some((pod) =>
    containersIn(pod).some((container) => !container.status.ready && crashCountOf(container) > 0),
  );
}

/** A workload that this command wrote and a Service selects, and that has no ready pod yet, through no fault of its own. */
export function startingBackend<T extends Watched>(app: T, all: readonly T[], sinceWrite: number): T | undefined {
  const isStarting = ({ isBackend, write, health, isCrashing, object }: T): boolean =>
    isBackend === true &&
    write !== undefined &&
    (health?.state ?? "waiting") === "waiting" &&
    !isCrashing &&
    !numberAt(object, "status", "readyReplicas") &&
    !numberAt(object, "status", "numberReady");
  return sinceWrite < BACKEND_WAIT ? all.find((other) => other !== app && isStarting(other)) : undefined;
}

/** Says in a waiting workload's progress line that its crashes are being excused. */
export function excused(health: Health, backend: KubeObject | undefined, now: number): Health {
  if (!backend || health.state !== "waiting") return health;
  const detail = `it crashes, which does not count while ${nameOf(backend)} has no ready pod`;
  return { ...health, detail, recheckAt: Math.min(health.recheckAt ?? Infinity, now + RECHECK_EVERY) };
}
