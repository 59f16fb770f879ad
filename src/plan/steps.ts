// Puts changes in order.
import { CRD, isCustom, isKind, isWorkload } from "../model/kinds.ts";
import { groupOf, keyOf, type KubeObject } from "../model/object.ts";
import { indexByPodLabels } from "../model/selector.ts";
import { switchoverFor } from "../strategies/blue-green/steps.ts";
import { at, groupBy, itemsAt, textAt } from "../util/data.ts";
import { isApiHook, isAwaitedWithMain, stageOf } from "./stages.ts";
import { applySteps, awaitSteps } from "./step-builders.ts";
import type { ApplyPolicy, Change, Group, Removal, Step } from "./types.ts";

function serviceKeysOf(object: KubeObject): string[] {
  const references = isApiHook(object)
    ? [at(object, "spec", "service"), ...itemsAt(object, "webhooks").map((hook) => at(hook, "clientConfig", "service"))]
    : [at(object, "spec", "conversion", "webhook", "clientConfig", "service")];
  return references.flatMap((service) => {
    const name = textAt(service, "name");
    return name ? [keyOf({ group: "", kind: "Service", namespace: textAt(service, "namespace"), name })] : [];
  });
}

function groupsHandledBy(object: KubeObject): unknown[] {
  const rules = itemsAt(object, "webhooks").flatMap((hook) => itemsAt(hook, "rules"));
  return [at(object, "spec", "group"), ...rules.flatMap(({ apiGroups }) => apiGroups)];
}

/** Hooks that are being written, the release's workloads that serve them, and the custom resources that they handle. */
function hookParties(changes: readonly Change[]): { hooks: Change[]; servers: Change[]; handled: Change[] } {
  const callers = changes.filter(({ object, write }) => write && (isApiHook(object) || isKind(object, CRD)));
  const services = new Map(changes.map(({ key, object }) => [key, object]));
  const served = callers.filter(({ object }) => serviceKeysOf(object).some((key) => services.has(key)));
  if (served.length === 0) return { hooks: [], servers: [], handled: [] };
  const selectedBy = indexByPodLabels(changes.map(({ object }) => object).filter(isWorkload));
  const serving = new Set(
    served
      .flatMap(({ object }) => serviceKeysOf(object))
      .flatMap((key) => services.get(key) ?? [])
      .flatMap(selectedBy),
  );
  const groups = new Set(served.flatMap(({ object }) => groupsHandledBy(object)));
  const isEarly = (change: Change): boolean => stageOf(change) !== "after";
  return {
    hooks: served.filter((change) => isApiHook(change.object) && isEarly(change)),
    servers: changes.filter((change) => serving.has(change.object) && isEarly(change)),
    handled: changes.filter(
      (change) => isCustom(change.object) && groups.has(groupOf(change.object.apiVersion)) && isEarly(change),
    ),
  };
}

function stageSteps(stage: string, changes: readonly Change[], postponed: ReadonlySet<Change>): Step[] {
  // A quota rejects what it counts until its controller has seen it.
  const rank = ({ object, weight = 0 }: Change): number => (isKind(object, "ResourceQuota") ? -Infinity : weight);
  return [...groupBy(changes, rank)]
    .toSorted(([a], [b]) => a - b)
    .flatMap(([, wave]) => [
      ...applySteps(stage, wave),
      ...awaitSteps(wave.filter((change) => !postponed.has(change))),
    ]);
}

export function planGroup(changes: readonly Change[], removals: readonly Removal[], rules: ApplyPolicy): Group {
  const { hooks, servers, handled } = hookParties(changes);
  const late = new Set([...hooks, ...handled]);
  const switchover = switchoverFor(changes, removals, rules);
  const switched = new Set(switchover.postponed);
  const stages = groupBy(
    changes.filter((change) => !late.has(change) && !switched.has(change)),
    stageOf,
  );
  const [definitions = [], config = [], before = [], main = [], after = []] = (
    ["definitions", "config", "before", "main", "after"] as const
  ).map((name) => stages.get(name));
  const postponed = new Set(
    [...config, ...before].filter(
      (change) => isAwaitedWithMain(change.object) && (stageOf(change) === "config" || !isCustom(change.object)),
    ),
  );
  const steps = [
    ...stageSteps("definitions", definitions, postponed),
    ...stageSteps("config", config, postponed),
    ...stageSteps("before", before, postponed),
    ...switchover.beforeMain,
    ...applySteps("main", main),
    ...awaitSteps(servers),
    ...applySteps("main", hooks),
    ...awaitSteps(handled.length > 0 ? hooks : []),
    ...applySteps("main", handled),
    ...awaitSteps([...postponed, ...main, ...late]),
    ...stageSteps("after", after, new Set()),
    ...switchover.afterTasks,
  ];

  const ordered = [...definitions, ...config, ...before, ...main, ...late, ...after, ...switched];
  if (rules.wait === false) {
    // Later stages still depend on earlier ones, so only the waits that no write follows are left out.
    const kept = removals.map((removal) => ({ ...removal, keep: removal.keep ?? "nothing is pruned with --no-wait" }));
    return {
      changes: ordered,
      removals: kept,
      steps: steps.slice(0, steps.findLastIndex(({ type }) => type === "apply" || type === "switch") + 1),
    };
  }
  const early = new Set(changes.flatMap(({ predecessors = [] }) => predecessors));
  const prunable = removals.filter((removal) => !removal.keep && !early.has(removal));
  return {
    changes: ordered,
    removals: [...removals],
    steps: prunable.length > 0 ? [...steps, { type: "prune", removals: prunable }] : steps,
  };
}
