import { isWorkload } from "../../model/kinds.ts";
import type { KubeObject } from "../../model/object.ts";
import { checkOverlaps } from "../../plan/selector-overlap.ts";
import type { Check } from "../profile.ts";

/** Gives the check that no workload's selector would take another's pods. `mayOverlap` excuses a pair. */
export function overlapCheck(mayOverlap?: (a: KubeObject, b: KubeObject) => boolean): Check {
  return async (_session, { changes }, { outsiders }) => {
    const newcomers = changes.filter(({ object, live }) => isWorkload(object) && !live);
    const others = await Promise.all(
      [...new Set(newcomers.map(({ object }) => object.metadata.namespace))].map(outsiders.workloads),
    );
    return checkOverlaps(changes, others.flat(), mayOverlap);
  };
}
