import { isDeepStrictEqual } from "node:util";
import { healthAlone } from "../../health/assess.ts";
import { isObserved } from "../../health/conditions.ts";
import { isRolling } from "../../model/kinds.ts";
import type { KubeObject } from "../../model/object.ts";
import { isOnTrial } from "../../model/record.ts";
import { rollsPods } from "../../plan/rolls.ts";
import type { Change } from "../../plan/types.ts";
import { templateDigestOf } from "../../release/inventory.ts";
import { at, numberAt } from "../../util/data.ts";
import type { Check } from "../profile.ts";

/** The fields of a workload's spec that can start or replace pods, apart from its template and its count. */
const STEERING = ["paused", "updateStrategy", "ordinals"];

function keepsItsPods(change: Change, live: KubeObject, after: KubeObject): boolean {
  const count = (workload: KubeObject): number => numberAt(workload, "spec", "replicas") ?? 1;
  const isSame = (field: string): boolean => isDeepStrictEqual(at(live, "spec", field), at(after, "spec", field));
  return !rollsPods(change) && count(after) <= count(live) && STEERING.every(isSame);
}

/** Takes out of the verdict a workload that had passed with these very pods, has broken since, and keeps them. */
export const alreadyBrokenCheck: Check = (_session, _planned, { state }) => ({
  annotate(change) {
    const { key, live, dryRunResult, settings } = change;
    if (!live || !dryRunResult || !isRolling(live) || !keepsItsPods(change, live, dryRunResult)) return change;
    const entry = state.inventory.get(key);
    const hadPassed = entry?.good !== undefined && !isOnTrial(entry) && entry.template === templateDigestOf(live);
    const isUnhealthy = ["waiting", "failed"].includes(healthAlone(live, settings).state) && isObserved(live);
    return hadPassed && isUnhealthy ? { ...change, wasUnhealthy: true } : change;
  },
});
