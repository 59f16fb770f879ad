// A plan as people read it.
import { spareInUse } from "../../engine/prune.ts";
import { routingFault } from "../../health/service.ts";
import { isKind } from "../../model/kinds.ts";
import { idOf, type KubeObject, nameOf } from "../../model/object.ts";
import { locationOf } from "../../model/problem.ts";
import type { PlannedChange, PlanResult } from "../../model/result.ts";
import { rollsPods } from "../../plan/rolls.ts";
import { stageOf } from "../../plan/stages.ts";
import { planGroup } from "../../plan/steps.ts";
import type { ApplyPolicy, Change, Removal } from "../../plan/types.ts";
import type { Session } from "../session.ts";
import type { Draft } from "./draft.ts";

export function plannedRemoval({ id, keep }: Removal, stage = "prune"): PlannedChange {
  return { ...id, action: keep ? "kept" : "pruned", stage, reason: keep };
}

export async function previewOf(
  session: Session,
  draft: Draft,
  rules: ApplyPolicy,
): Promise<Pick<PlanResult, "resources" | "changes">> {
  const { diffOf } = await import("../../plan/diff.ts");
  const group = planGroup(draft.changes, draft.removals, rules);
  for (const change of group.changes) {
    const fault =
      change.backends && isKind(change.toApply, "Service")
        ? routingFault(change.toApply, change.backends.candidates)
        : undefined;
    if (fault)
      session.emit({
        type: "warning",
        warning: { ...locationOf(change), code: fault.code, message: fault.message, hint: fault.hint },
      });
  }
  const stages = new Map(
    group.steps.flatMap((step) =>
      step.type === "apply" || step.type === "switch"
        ? step.changes.map((change) => [change, step.type === "apply" ? step.stage : step.type] as const)
        : [],
    ),
  );
  const planned = (change: Change): PlannedChange[] => {
    const { object, action, source, reason, deferred, predecessors = [] } = change;
    const stage = stages.get(change) ?? stageOf(change);
    const diff = action === "kept" ? undefined : session.redactor.text(diffOf(change));
    const why =
      reason ??
      (change.adopted ? "it is taken over" : deferred ? "it can be checked only once what it needs exists" : undefined);
    return [
      ...predecessors.map((removal) => plannedRemoval(removal, stage)),
      { ...idOf(object), action, stage, source, rolls: rollsPods(change), reason: why, diff },
    ];
  };

  const early = new Set(group.changes.flatMap(({ predecessors = [] }) => predecessors.map(({ key }) => key)));
  const rolling = group.changes.filter(rollsPods).flatMap(({ live }) => live ?? []);
  const namespaces = group.changes.map(({ object }) => object.metadata.namespace);
  const removals = await spareInUse(
    session,
    group.removals.filter(({ key }) => !early.has(key)),
    { incomplete: [], rolling },
    namespaces,
  );
  const changes = [
    ...group.changes.filter(({ action }) => action !== "unchanged").flatMap(planned),
    ...removals.map((removal) => plannedRemoval(removal)),
  ];
  const unchanged = group.changes
    .filter(({ action }) => action === "unchanged")
    .map(({ object }) => ({ ...idOf(object), action: "unchanged" as const }));
  return {
    changes,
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

/** Secrets are left out, not masked, so that a mask can never be applied. So is whatever holds a generated value. */
export function withoutSecrets(
  objects: readonly KubeObject[],
  generated: Readonly<Record<string, string>> = {},
): { manifests: KubeObject[]; omitted: string[] } {
  const values = Object.values(generated);
  const holdsValue = (value: unknown): boolean =>
    typeof value === "string"
      ? values.some((secret) => value.includes(secret))
      : typeof value === "object" && value !== null && Object.values(value).some(holdsValue);
  const isSecret = (object: KubeObject): boolean =>
    isKind(object, "Secret") || (values.length > 0 && holdsValue(object));
  return { manifests: objects.filter((object) => !isSecret(object)), omitted: objects.filter(isSecret).map(nameOf) };
}
