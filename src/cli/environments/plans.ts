// The plans of several environments as one, in which a change that is the same in several is listed once.
import type { PlannedChange, PlanResult } from "../../model/result.ts";
import { groupBy } from "../../util/data.ts";
import type { ShownChange } from "../print/plan.ts";

export function mergedChanges(plans: ReadonlyMap<string, PlanResult>): ShownChange[] {
  const all = [...plans].flatMap(([environment, { changes, namespace }]) =>
    changes.map((change) => ({
      environment,
      change: change.namespace === namespace ? { ...change, namespace: undefined } : change,
    })),
  );
  // Each environment's overlay may be the source of the same change.
  const keyOf = ({ source: _source, ...rest }: PlannedChange): string => JSON.stringify(rest);
  const merged = [...groupBy(all, ({ change }) => keyOf(change)).values()].flatMap((alike) =>
    alike.slice(0, 1).map(({ change }) => ({
      ...change,
      source: alike.every((one) => one.change.source === change.source) ? change.source : undefined,
      environments: alike.map(({ environment }) => environment),
    })),
  );
  return [...groupBy(merged, ({ stage }) => stage).values()].flat();
}
