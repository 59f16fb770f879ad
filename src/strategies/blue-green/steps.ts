// The blue-green strategy: the work around a switch of traffic.

import { settingsOf } from "../../model/annotations.ts";
import { ACTIVE } from "../../model/marks.ts";
import { idOf, type KubeObject } from "../../model/object.ts";
import { TYPES } from "../../model/resource-type.ts";
import { needs } from "../../plan/permissions.ts";
import type { Route, StagedWork } from "../../plan/steps.ts";
import type { Changes, Strategy, StrategyWork } from "../../plan/strategy.ts";
import { type ApplyPolicy, type Change, keysOf, type Removal } from "../../plan/types.ts";
import { awaitWork, writeWork } from "../../plan/work.ts";
import { groupBy } from "../../util/data.ts";
import {
  contestedConfig,
  isVersioned,
  prepareSwitches,
  selectsPodsOf,
  switchesOf,
  type TrafficSwitch,
} from "./switches.ts";

const DEFAULT_DRAIN = 10_000;

function routeTo(deployment: KubeObject, services: KubeObject[], from?: KubeObject): Route {
  const idle = from ? [{ deployment: idOf(from), weight: 0 }] : [];
  return { router: "service-selector", services, weights: [{ deployment: idOf(deployment), weight: 100 }, ...idle] };
}

const liveOf = (changes: readonly Change[]): KubeObject[] => changes.flatMap(({ live }) => live ?? []);

const wasServing = ({ serving, others }: TrafficSwitch): Removal[] =>
  others.filter((other) => serving.includes(other) || other.live.metadata.annotations?.[ACTIVE] !== undefined);

function drainWork(switches: readonly TrafficSwitch[], fallback: Route[]): StagedWork[] {
  const drained = switches.filter((one) => wasServing(one).length > 0);
  if (drained.length === 0) return [];
  const drainOf = (one: TrafficSwitch): number =>
    one.to.settings.drain ?? settingsOf(wasServing(one)[0]?.live ?? one.to.toApply).drain ?? DEFAULT_DRAIN;
  const keys = drained.filter(({ from }) => from).map(({ to }) => to.key);
  return [{ type: "observe", stage: "drain", keys, for: Math.max(...drained.map(drainOf)), fallback }];
}

function deleteWork(switches: readonly TrafficSwitch[]): StagedWork[] {
  const keys = keysOf(switches.flatMap(({ others }) => others).filter(({ keep }) => !keep));
  return keys.length > 0 ? [{ type: "delete", keys }] : [];
}

/** Ties the Services that would select both versions to the old one, before the new one has pods. */
function pinWork(moving: readonly TrafficSwitch[]): StagedWork[] {
  const routes = moving.flatMap(({ to, from, services }) => {
    const shared = liveOf(services).filter(
      (live) => from && selectsPodsOf(live, to.toApply) && selectsPodsOf(live, from.live),
    );
    return from && shared.length > 0 ? [routeTo(from.live, shared)] : [];
  });
  return routes.length > 0 ? [{ type: "route", keys: [], routes, fallback: [], keepsTraffic: true }] : [];
}

/** Removes the versions that never had traffic, and stops. */
function holdWork(switches: readonly TrafficSwitch[]): StagedWork[] {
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

function switchWork({ changes, removals }: Changes, policy: ApplyPolicy): StrategyWork {
  const states = groupBy(switchesOf(changes, removals), stateOf);
  const [calledOff = [], moving = [], moved = []] = (["called-off", "moving", "moved"] as const).map((state) =>
    states.get(state),
  );
  const switches = [...moving, ...moved];
  const isHeld = policy.promote === false && moving.length > 0;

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

  const routes = moving.map(({ to, from, services }) =>
    routeTo(
      to.toApply,
      services.map(({ toApply }) => toApply),
      from?.live,
    ),
  );
  const fallback = moving.flatMap(({ to, from, services }) =>
    from ? [routeTo(from.live, liveOf(services), to.toApply)] : [],
  );
  const keys = keysOf(switched.filter(({ write }) => write));
  return {
    withheld: keysOf([...switched, ...late]),
    beforeMain: [...drainWork(calledOff, []), ...deleteWork(calledOff), ...pinWork(moving)],
    afterTasks: [
      ...(isHeld ? holdWork(switches) : []),
      ...(moving.length > 0 ? [{ type: "route" as const, stage: "switch", keys, routes, fallback }] : []),
      ...drainWork(switches, fallback),
      ...deleteWork(inTheWay),
      ...writeWork("switch", late),
      ...awaitWork([...switched, ...late]),
    ],
  };
}

export const blueGreen: Strategy = {
  adjust: prepareSwitches,
  work: switchWork,
  canHold: ({ changes, removals }) =>
    changes.some(({ toApply }) => isVersioned(toApply)) ||
    switchesOf(changes, removals).some((one) => stateOf(one) === "moving"),
  permissions: ({ changes, removals }) =>
    switchesOf(changes, removals).flatMap(({ to, from }) =>
      from ? needs(["list"], TYPES.EndpointSlice, to.object.metadata.namespace) : [],
    ),
};
