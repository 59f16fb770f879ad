// A plan as people read it.
import { routingOf } from "../health/service.ts";
import { type Session, warnOf } from "../kube/runtime.ts";
import { declaredBy, refText, waveOf } from "../model/dependencies.ts";
import { isKind } from "../model/kinds.ts";
import { idOf } from "../model/object.ts";
import { locationOf } from "../model/problem.ts";
import type { PlannedChange, PlanResult } from "../model/result.ts";
import { isChanging } from "../plan/changes.ts";
import { rollsPods } from "../plan/rolls.ts";
import { stageOf } from "../plan/stages.ts";
import { type Change, type Plan, type Removal, valuesAt } from "../plan/types.ts";
import { spareInUse } from "./in-use.ts";
import { previewTraffic } from "./preview-traffic.ts";

function plannedRemoval({ id, keep }: Removal, stage = "prune"): PlannedChange {
  return { ...id, action: keep ? "kept" : "pruned", stage, reason: keep };
}

function orderOf({ object }: Change): Pick<PlannedChange, "dependsOn" | "wave"> {
  const names = declaredBy(object).map((ref) =>
    refText(ref.namespace === object.metadata.namespace ? { ...ref, namespace: undefined } : ref),
  );
  const wave = waveOf(object);
  return { ...(names.length > 0 && { dependsOn: [...new Set(names)] }), ...(wave !== undefined && { wave }) };
}

export async function previewOf(
  session: Session,
  plan: Plan,
): Promise<Pick<PlanResult, "resources" | "changes" | "traffic">> {
  const { diffOf } = await import("../plan/diff.ts");
  const all = Object.values(plan.changes).filter(({ untouched, write }) => !untouched || write);
  for (const change of all) {
    const { backends, toApply } = change;
    const fault = backends && isKind(toApply, "Service") ? routingOf(toApply, backends) : undefined;
    if (fault) warnOf(session, [{ ...locationOf(change), code: fault.code, message: fault.message, hint: fault.hint }]);
  }
  const planned = (change: Change): PlannedChange[] => {
    const { key, object, action, source, reason, deferred, predecessors = [] } = change;
    const stage = plan.stages[key] ?? stageOf(change);
    const diff = action === "kept" ? undefined : diffOf(change, session.redactor);
    const why =
      reason ??
      (change.adopted ? "it is taken over" : deferred ? "it can be checked only once what it needs exists" : undefined);
    return [
      ...valuesAt(plan.removals, predecessors).map((removal) => plannedRemoval(removal, stage)),
      { ...idOf(object), action, stage, source, rolls: rollsPods(change), ...orderOf(change), reason: why, diff },
    ];
  };

  const early = new Set(all.filter(isChanging).flatMap(({ predecessors = [] }) => predecessors));
  const deleted = new Set(plan.steps.flatMap((step) => (step.type === "delete" ? step.keys : [])));
  const rolling = all.filter(rollsPods).flatMap(({ live }) => live ?? []);
  const namespaces = all.map(({ object }) => object.metadata.namespace);
  const removals = await spareInUse(
    session,
    Object.values(plan.removals).filter(({ key }) => !early.has(key) && !deleted.has(key)),
    { incomplete: [], rolling },
    namespaces,
  );
  const changes = [
    ...all.filter(({ action }) => action !== "unchanged").flatMap(planned),
    ...[
      ...valuesAt(
        plan.removals,
        [...deleted].filter((key) => !early.has(key)),
      ),
      ...removals,
    ].map((removal) => plannedRemoval(removal)),
  ];
  const unchanged = all
    .filter(({ action }) => action === "unchanged")
    .map(({ object }) => ({ ...idOf(object), action: "unchanged" as const }));
  const traffic = await previewTraffic(session, plan);
  return {
    changes,
    ...(traffic.length > 0 && { traffic }),
    resources: [
      ...changes.map(({ group: apiGroup, kind, namespace, name, action }) => ({
        group: apiGroup,
        kind,
        namespace,
        name,
        action,
      })),
      ...unchanged,
    ],
  };
}
