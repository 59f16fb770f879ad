// What every rollback leaves alone, whether it is automatic or asked for.

import { CRD, isKind, isTask, isWorkload } from "../model/kinds.ts";
import { isOwnedElsewhere } from "../model/marks.ts";
import { type KubeObject, nameOf } from "../model/object.ts";
import { isIngressOrRoute } from "../model/service-refs.ts";
import { at, numberAt, textAt, withValue } from "../util/data.ts";
import { CLAIMS_STAY, namedBy } from "./exemptions.ts";
import { isApiHook } from "./stages.ts";
import type { ApplyPolicy, Change, Desired, LiveState, Removal } from "./types.ts";

export const TASKS_STAY = "a rollback leaves tasks as they are";

function skipReasonFor(
  { object, transient }: Desired,
  live: KubeObject | undefined,
  isForeign: boolean,
): string | undefined {
  if (isTask(object)) return "a rollback runs no task";
  if (transient) return "it serves only a deploy's hooks";
  if (isForeign) return "it now belongs to another release";
  return live && isKind(object, "PersistentVolumeClaim", CRD) ? CLAIMS_STAY : undefined;
}

/** Keeps a StatefulSet at its present size, where a smaller one would delete claims. */
function withoutClaimLoss(desired: Desired, live: KubeObject | undefined): Desired {
  const { restores } = desired;
  const object = withValue(
    desired.object,
    ["spec", "replicas"],
    restores?.replicas ?? at(desired.object, "spec", "replicas"),
  );
  const deletesClaims = (set: KubeObject): boolean =>
    textAt(set, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") === "Delete";
  if (!live || !isKind(object, "StatefulSet.apps") || ![object, live].some(deletesClaims)) return desired;
  const rangeOf = (set: KubeObject): [number, number] => {
    const start = numberAt(set, "spec", "ordinals", "start") ?? 0;
    return [start, start + (numberAt(set, "spec", "replicas") ?? 1)];
  };
  const [[start, end], [liveStart, liveEnd]] = [rangeOf(object), rangeOf(live)];
  if (liveStart === liveEnd || (start <= liveStart && end >= liveEnd)) return desired;
  const sized = ["replicas", "ordinals"].reduce<KubeObject>(
    (set, field) => withValue(set, ["spec", field], at(live, "spec", field)),
    object,
  );
  const reason = `it keeps its ${liveEnd - liveStart} replicas, since scaling down would delete claims`;
  return { ...desired, object: sized, restores: restores && { entry: restores.entry }, outOfSync: true, reason };
}

/** Marks the manifests that a rollback must not apply, and adjusts those that it could not apply safely. */
export function withRollbackLimits(all: readonly Desired[], state: LiveState, policy: ApplyPolicy): Desired[] {
  return all.map((desired) => {
    if (desired.untouched || desired.skipReason) return desired;
    const live = state.live.get(desired.key);
    const skipReason = skipReasonFor(desired, live, !policy.adopt && isOwnedElsewhere(live, state.release));
    return skipReason ? { ...desired, skipReason } : withoutClaimLoss(desired, live);
  });
}

/** Why a rollback does not delete this object. */
export function keptByRollback(live: KubeObject): string | undefined {
  if (isTask(live)) return TASKS_STAY;
  return isKind(live, "PersistentVolumeClaim", CRD) ? CLAIMS_STAY : undefined;
}

/** Why a removal has to stay, given the objects that the server would not put back. */
export function keptAfterRefusals({ key }: Removal, refusals: readonly Change[]): string | undefined {
  const mayNeedAnything = (live: KubeObject): boolean =>
    isWorkload(live) || isKind(live, "Service") || isIngressOrRoute(live) || isApiHook(live);
  for (const { object, live } of refusals) {
    if (!live) return `${nameOf(object)} could not be put back, and this may stand in for it`;
    if (mayNeedAnything(live) || namedBy(live).includes(key))
      return `${nameOf(object)} could not be put back, and may need it`;
  }
  return undefined;
}
