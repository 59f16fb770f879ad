// Takes the traffic back from a canary that a newer deploy, a rollback or an abort gives up.

import { canaryMarkOf } from "../../model/canary.ts";
import { idOf, keyOf, type KubeObject } from "../../model/object.ts";
import type { ResourceType } from "../../model/resource-type.ts";
import type { Route, StagedWork } from "../../plan/steps.ts";
import type { Changes } from "../../plan/strategy.ts";
import type { Change } from "../../plan/types.ts";
import { selectsPodsOf, type TrafficSwitch } from "../blue-green/switches.ts";
import { backendsAmong } from "./canaries.ts";
import { backendsFor, isWeightedRoute, withoutSplits } from "./weights.ts";

/** The version that an abandoned canary's traffic returns to. */
function stableOf({ to, from }: TrafficSwitch): KubeObject | undefined {
  return from?.live ?? to.live;
}

/** The live routes that have a backend of a version which is going. */
function splitRoutes(
  { abandoned }: TrafficSwitch,
  { changes, removals }: Changes,
): { type: ResourceType; object: KubeObject }[] {
  const own = removals.filter(({ live }) => abandoned.some((canary) => selectsPodsOf(live, canary.live)));
  const backends = backendsAmong(own.map(({ live }) => live));
  return [...changes, ...removals].flatMap(({ live, type }) =>
    live &&
    isWeightedRoute(live) &&
    backends.some(({ service, canary }) => backendsFor(live, { ...service, name: canary }).length > 0)
      ? [{ type, object: withoutSplits(live, backends) }]
      : [],
  );
}

function sharedServices({ abandoned, services }: TrafficSwitch): Change[] {
  return services.filter(({ live }) => abandoned.some((canary) => selectsPodsOf(live, canary.live)));
}

/** The changes whose objects are edited to take the traffic back, and so must be written afterwards. */
export function steeredBackIn(one: TrafficSwitch, planned: Changes): Change[] {
  if (one.abandoned.length === 0) return [];
  const routes = new Set(splitRoutes(one, planned).map(({ object }) => keyOf(object)));
  return [...sharedServices(one), ...planned.changes.filter(({ key }) => routes.has(key))];
}

/** It comes before all other work, since nothing should keep users on a version that is given up. */
export function abandonWork(switches: readonly TrafficSwitch[], planned: Changes): StagedWork[] {
  const routes = switches.flatMap((one): Route[] => {
    const stable = stableOf(one);
    if (!stable || one.abandoned.length === 0) return [];
    const replicas = Math.max(...one.abandoned.map(({ live }) => canaryMarkOf(live)?.stableReplicas ?? 0));
    const weights = [
      { deployment: idOf(stable), weight: 100, replicas },
      ...one.abandoned.map(({ id }) => ({ deployment: id, weight: 0 })),
    ];
    const services = sharedServices(one).flatMap(({ live }) => live ?? []);
    const split = splitRoutes(one, planned);
    return [
      { router: "service-selector", services, weights },
      ...(split.length > 0 ? [{ router: "gateway" as const, routes: split, weights }] : []),
    ];
  });
  return routes.length > 0 ? [{ type: "route-back", routes }] : [];
}
