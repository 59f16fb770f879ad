// The work around a switch of all traffic from one version to another.

import { settingsOf } from "../../model/annotations.ts";
import { canaryMarkOf } from "../../model/canary.ts";
import { ACTIVE } from "../../model/marks.ts";
import { idOf, keyOf, type KubeObject } from "../../model/object.ts";
import { isIngressOrRoute, serviceRefsOf } from "../../model/service-refs.ts";
import { isChanging } from "../../plan/changes.ts";
import type { Fallback, Route, StagedWork } from "../../plan/steps.ts";
import { type Change, keysOf, type Removal } from "../../plan/types.ts";
import { groupBy } from "../../util/data.ts";
import { contestedConfig, isVersioned, selectsPodsOf, type TrafficSwitch } from "./switches.ts";

const DEFAULT_DRAIN = 10_000;

function routeTo(deployment: KubeObject, services: KubeObject[], from?: KubeObject): Route {
  const idle = from ? [{ deployment: idOf(from), weight: 0 }] : [];
  return { router: "service-selector", services, weights: [{ deployment: idOf(deployment), weight: 100 }, ...idle] };
}

const liveOf = (changes: readonly Change[]): KubeObject[] => changes.flatMap(({ live }) => live ?? []);

const wasServing = ({ serving, others }: TrafficSwitch): Removal[] =>
  others.filter(
    (other) =>
      serving.includes(other) ||
      other.live.metadata.annotations?.[ACTIVE] !== undefined ||
      (canaryMarkOf(other.live)?.share ?? 0) > 0,
  );

/** How long the versions that had traffic stay, if there are any. */
export function drainOf(switches: readonly TrafficSwitch[]): number | undefined {
  const drains = switches.flatMap((one) =>
    wasServing(one)
      .slice(0, 1)
      .map(({ live }) => one.to.settings.drain ?? settingsOf(live).drain ?? DEFAULT_DRAIN),
  );
  return drains.length > 0 ? Math.max(...drains) : undefined;
}

/** A drain during which no version takes over. */
export function drainWork(switches: readonly TrafficSwitch[]): StagedWork[] {
  const drain = drainOf(switches);
  return drain === undefined ? [] : [{ type: "observe", stage: "drain", keys: [], for: drain }];
}

export function deleteWork(switches: readonly TrafficSwitch[]): StagedWork[] {
  const keys = keysOf(switches.flatMap(({ others }) => others).filter(({ keep }) => !keep));
  return keys.length > 0 ? [{ type: "delete", keys }] : [];
}

/** Ties the Services that would select both versions to the old one, before the new one has pods. */
export function pinWork(moving: readonly TrafficSwitch[]): StagedWork[] {
  const routes = moving.flatMap(({ to, from, services }) => {
    const shared = liveOf(services).filter(
      (live) => from && selectsPodsOf(live, to.toApply) && selectsPodsOf(live, from.live),
    );
    return from && shared.length > 0 ? [routeTo(from.live, shared)] : [];
  });
  return routes.length > 0 ? [{ type: "route", keys: [], routes, isPartial: true, keepsTraffic: true }] : [];
}

/** Removes the versions that never had traffic, and stops. */
export function holdWork(switches: readonly TrafficSwitch[]): StagedWork[] {
  const keys = keysOf(switches.flatMap((one) => one.others.filter((other) => !wasServing(one).includes(other))));
  return [...(keys.length > 0 ? [{ type: "prune" as const, stage: "prune", keys }] : []), { type: "hold" }];
}

/**
 * - `called-off`: a plain Deployment has the traffic and keeps it. Its Services are tied to its present pods, so the
 *   versions beside it go first, and the Services are untied as it starts to roll.
 * - `moving`: the traffic is not yet where it should be.
 * - `moved`: it is, and only the old versions are left to drain.
 */
function stateOf({ to, from }: TrafficSwitch): "called-off" | "moving" | "moved" {
  if (from) return "moving";
  if (!isVersioned(to.toApply)) return to.live ? "called-off" : "moved";
  return to.live?.metadata.annotations?.[ACTIVE] === "true" ? "moved" : "moving";
}

export function byState(switches: readonly TrafficSwitch[]): Record<"calledOff" | "moving" | "moved", TrafficSwitch[]> {
  const states = groupBy(switches, stateOf);
  return {
    calledOff: states.get("called-off") ?? [],
    moving: states.get("moving") ?? [],
    moved: states.get("moved") ?? [],
  };
}

/**
 * What is written with the switch, the routes that lead to a Service which is new then, what is written only after the
 * drain, and the versions that must be gone before that.
 */
export type Withheld = { switched: Change[]; leading: Change[]; late: Change[]; inTheWay: TrafficSwitch[] };

/** The changing routes and Ingresses that lead to one of these Services, where it does not exist yet. */
export function routesToNew(services: readonly Change[], changes: readonly Change[]): Change[] {
  const absent = new Set(keysOf(services.filter(({ live }) => !live)));
  return changes.filter(
    (change) =>
      absent.size > 0 &&
      isIngressOrRoute(change.toApply) &&
      isChanging(change) &&
      serviceRefsOf(change.toApply).some(({ id }) => absent.has(keyOf(id))),
  );
}

export function withheldFor(
  moving: readonly TrafficSwitch[],
  switches: readonly TrafficSwitch[],
  changes: readonly Change[],
  isHeld: boolean,
): Withheld {
  // A Service cannot select "no version", so it is tied to the plain Deployment's pods until the versions are gone.
  const untied = switches
    .filter(({ to }) => !isVersioned(to.toApply))
    .flatMap(({ services }) => services.filter(({ live }) => live));
  // With nothing to take over from, only a new Service goes early, since other workloads may need it to start.
  const waiting = moving.flatMap(({ from, services, dependents }) =>
    from || isHeld ? [...services, ...dependents] : services.filter(({ live }) => live),
  );
  const switched = [...new Set(waiting)].filter((change) => !untied.includes(change));
  const late = [...untied, ...contestedConfig(switches, changes)];
  const inTheWay = switches.filter(
    ({ to, from }) => !isVersioned(to.toApply) || (from && !isVersioned(from.live) && late.length > 0),
  );
  return { switched, leading: routesToNew(switched, changes), late, inTheWay };
}

export function routesBackToPrevious(moving: readonly TrafficSwitch[]): Route[] {
  return moving.flatMap(({ to, from, services }) => (from ? [routeTo(from.live, liveOf(services), to.toApply)] : []));
}

export function switchWork(
  moving: readonly TrafficSwitch[],
  switched: readonly Change[],
  fallback: Fallback,
): StagedWork[] {
  const routes = moving.map(({ to, from, services }) =>
    routeTo(
      to.toApply,
      services.map(({ toApply }) => toApply),
      from?.live,
    ),
  );
  const keys = keysOf(switched.filter(({ write }) => write));
  return moving.length > 0 ? [{ type: "route", stage: "switch", keys, routes, fallback }] : [];
}
