// Takes the traffic back from canaries that are given up, or that start again from their first step.

import { canaryMarkOf } from "../../model/canary.ts";
import { isKind } from "../../model/kinds.ts";
import { idOf, keyOf, type KubeObject } from "../../model/object.ts";
import type { GatewayRoute, Route, StagedWork, Weight } from "../../plan/steps.ts";
import type { Changes } from "../../plan/strategy.ts";
import type { Change } from "../../plan/types.ts";
import { hasReadyPod, selectsPodsOf, type TrafficSwitch } from "../versions/switches.ts";
import { backendsAmong, type Canary } from "./canaries.ts";
import { backendsFor, isWeightedRoute, withoutSplits } from "./weights.ts";

/** `versions` may have a share of the traffic, and all of it should be with `stable`. */
export type Retreat = TrafficSwitch & { stable: KubeObject; versions: KubeObject[] };

/** `canaries` are those that take steps. Only the ones among them that go on from a mark keep their traffic. */
export function retreatsOf(switches: readonly TrafficSwitch[], canaries: readonly Canary[]): Retreat[] {
  return switches.flatMap((one): Retreat[] => {
    const { to, from, abandoned } = one;
    const goesOn = canaries.some((canary) => canary.to === to && canary.mark);
    const restarted = from && to.live && canaryMarkOf(to.live) && !goesOn ? [to.live] : [];
    const [stable, versions] = [from?.live ?? to.live, [...abandoned.map(({ live }) => live), ...restarted]];
    return stable && versions.length > 0 ? [{ ...one, stable, versions }] : [];
  });
}

/** Whether only the canaries still serve. They then keep their traffic until the new version can take it. */
export function isStranded({ from, stable, versions }: Retreat): boolean {
  return from !== undefined && !hasReadyPod(stable) && versions.some(hasReadyPod);
}

/** The live routes that lead to these versions, each joined again. One route may lead to several. */
function joinedRoutes(retreats: readonly Retreat[], { changes, removals }: Changes): GatewayRoute["routes"] {
  const present = [...changes, ...removals].flatMap(({ live, type }) => (live ? [{ type, object: live }] : []));
  const versions = retreats.flatMap((retreat) => retreat.versions);
  const own = present.filter(
    ({ object }) => isKind(object, "Service") && versions.some((one) => selectsPodsOf(object, one)),
  );
  const backends = backendsAmong(own.map(({ object }) => object));
  const isSplit = (route: KubeObject): boolean =>
    backends.some(({ service, canary }) => backendsFor(route, { ...service, name: canary }).length > 0);
  return present
    .filter(({ object }) => isWeightedRoute(object) && isSplit(object))
    .map(({ type, object }) => ({ type, object: withoutSplits(object, backends) }));
}

function sharedServices({ versions, services }: Retreat): Change[] {
  return services.filter(({ live }) => versions.some((version) => selectsPodsOf(live, version)));
}

export function splitRoutesOf(retreats: readonly Retreat[], planned: Changes): Change[] {
  const keys = new Set(retreats.length > 0 ? joinedRoutes(retreats, planned).map(({ object }) => keyOf(object)) : []);
  return planned.changes.filter(({ key }) => keys.has(key));
}

/** The changes whose objects are edited to take the traffic back, and so must be written afterwards. */
export function steeredBack(retreats: readonly Retreat[], planned: Changes): Change[] {
  return [...retreats.flatMap(sharedServices), ...splitRoutesOf(retreats, planned)];
}

/** The work that takes traffic from abandoned canaries. It comes first, so that nothing keeps users on one. */
export function retreatWork(retreats: readonly Retreat[], planned: Changes): StagedWork[] {
  if (retreats.length === 0) return [];
  const weightsOf = ({ stable, versions }: Retreat): Weight[] => [
    {
      deployment: idOf(stable),
      weight: 100,
      replicas: Math.max(...versions.map((version) => canaryMarkOf(version)?.stableReplicas ?? 0)),
    },
    ...versions.map((version) => ({ deployment: idOf(version), weight: 0 })),
  ];
  const selectors = retreats.map((retreat): Route => ({
    router: "service-selector",
    services: sharedServices(retreat).flatMap(({ live }) => live ?? []),
    weights: weightsOf(retreat),
  }));
  const routes = joinedRoutes(retreats, planned);
  const gateways: Route[] =
    routes.length > 0 ? [{ router: "gateway", routes, weights: retreats.flatMap(weightsOf) }] : [];
  return [{ type: "route-back", routes: [...selectors, ...gateways] }];
}
