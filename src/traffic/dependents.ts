import type { Runtime } from "../kube/runtime.ts";
import { isKind } from "../model/kinds.ts";
import { keyOf, type KubeObject } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import { scaleTargetOf, targetPathOf } from "../plan/autoscalers.ts";
import type { Change } from "../plan/types.ts";
import { selectsPodsOf } from "../strategies/versions/switches.ts";
import { at } from "../util/data.ts";
import { editTraffic, type TrafficEdit } from "./edit.ts";

/** Of these written objects, points the autoscalers and disruption budgets of `failed` back to where they were. */
export async function pointDependentsBack(
  runtime: Runtime,
  written: readonly Change[],
  failed: KubeObject,
): Promise<Problem[]> {
  const edits = written.flatMap(({ toApply, live, type }): TrafficEdit[] => {
    const target = targetPathOf(toApply);
    const follows = target
      ? scaleTargetOf(toApply) === keyOf(failed)
      : isKind(toApply, "PodDisruptionBudget.policy") && selectsPodsOf(toApply, failed);
    const path = target ?? ["spec", "selector"];
    const value = at(live, ...path);
    if (!follows || value === undefined) return [];
    return [
      { type, object: toApply, patch: { type: "json", body: [{ op: "add", path: `/${path.join("/")}`, value }] } },
    ];
  });
  return (await Promise.all(edits.map((one) => editTraffic(runtime, one)))).flat();
}
