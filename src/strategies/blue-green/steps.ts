// The steps around a switch of traffic.
import { settingsOf } from "../../model/annotations.ts";
import { ACTIVE } from "../../model/marks.ts";
import { idOf, type KubeObject } from "../../model/object.ts";
import { applySteps, awaitSteps } from "../../plan/step-builders.ts";
import type { ApplyPolicy, Change, Removal, Route, Step } from "../../plan/types.ts";
import { contestedConfig, isVersioned, selectsPodsOf, switchesOf, type TrafficSwitch } from "./switches.ts";

const DEFAULT_DRAIN = 10_000;

export type Switchover = {
  /** Changes that these steps apply, and so are left out of their own stages. */
  postponed: Change[];
  beforeMain: Step[];
  afterTasks: Step[];
};

function routeOf(services: readonly Change[], deployment: KubeObject, selectorFrom: "live" | "toApply"): Route {
  return {
    deployment: idOf(deployment),
    services: services.flatMap((service) => (service.live && service[selectorFrom]) ?? []),
  };
}

const wasServing = ({ serving, others }: TrafficSwitch): Removal[] =>
  others.filter((other) => serving.includes(other) || other.live.metadata.annotations?.[ACTIVE] !== undefined);

function drainSteps(handovers: readonly TrafficSwitch[], fallback: Route[]): Step[] {
  const drained = handovers.filter((handover) => wasServing(handover).length > 0);
  if (drained.length === 0) return [];
  const drainOf = (handover: TrafficSwitch): number =>
    handover.to.settings.drain ??
    settingsOf(wasServing(handover)[0]?.live ?? handover.to.toApply).drain ??
    DEFAULT_DRAIN;
  const changes = drained.filter(({ from }) => from).map(({ to }) => to);
  return [{ type: "drain", milliseconds: Math.max(...drained.map(drainOf)), changes, fallback }];
}

function deleteSteps(handovers: readonly TrafficSwitch[]): Step[] {
  const removals = handovers.flatMap(({ others }) => others).filter(({ keep }) => !keep);
  return removals.length > 0 ? [{ type: "delete", removals, withPods: true }] : [];
}

/**
 * A plain Deployment that has the traffic has it through Services that are tied to its present pods. So the versions
 * beside it go first, and its Services are untied as it starts to roll.
 */
function staysPlain({ to, from }: TrafficSwitch): boolean {
  return !isVersioned(to.toApply) && to.live !== undefined && from === undefined;
}

export function switchoverFor(
  changes: readonly Change[],
  removals: readonly Removal[],
  rules: ApplyPolicy,
): Switchover {
  const all = switchesOf(changes, removals);
  const calledOff = all.filter(staysPlain);
  const handovers = all.filter((handover) => !staysPlain(handover));
  const moving = handovers.filter(
    ({ to, from }) =>
      from !== undefined || (isVersioned(to.toApply) && to.live?.metadata.annotations?.[ACTIVE] !== "true"),
  );
  const isHeld = rules.promote === false && moving.length > 0;
  // A Service cannot select "no version", so it is tied to the plain Deployment's pods until the versions are gone.
  const leavingVersions = handovers.filter(({ to }) => !isVersioned(to.toApply));
  const untied = leavingVersions.flatMap(({ services }) => services.filter(({ live }) => live));
  const switched = [
    ...new Set(
      // With nothing to take over from, only a new Service goes early, since other workloads may need it to start.
      moving.flatMap(({ from, services, dependents }) =>
        from || isHeld ? [...services, ...dependents] : services.filter(({ live }) => live),
      ),
    ),
  ].filter((change) => !untied.includes(change));
  const late = [...untied, ...contestedConfig(handovers, changes)];
  const inTheWay = handovers.filter(
    ({ to, from }) => !isVersioned(to.toApply) || (from && !isVersioned(from.live) && late.length > 0),
  );

  const stayWithOld = moving.flatMap(({ to, from, services }) =>
    from
      ? [
          routeOf(
            services.filter(({ live }) => selectsPodsOf(live, to.toApply) && selectsPodsOf(live, from.live)),
            from.live,
            "live",
          ),
        ]
      : [],
  );
  const fallback = moving.flatMap(({ to, from, services }) =>
    from ? [{ ...routeOf(services, from.live, "live"), instead: idOf(to.toApply) }] : [],
  );
  const stale = handovers.flatMap((handover) =>
    handover.others.filter((other) => !wasServing(handover).includes(other)),
  );

  const hold: Step[] = [...(stale.length > 0 ? [{ type: "prune" as const, removals: stale }] : []), { type: "hold" }];
  const routes = moving.map(({ to, from, services }) => ({
    deployment: idOf(to.toApply),
    services: services.filter((service) => service.live ?? !untied.includes(service)).map(({ toApply }) => toApply),
    instead: from?.id,
  }));
  const move: Step = { type: "switch", changes: switched.filter(({ write }) => write), routes, fallback };
  const pin: Step = { type: "pin", routes: stayWithOld };
  return {
    postponed: [...switched, ...late],
    beforeMain: [
      ...drainSteps(calledOff, []),
      ...deleteSteps(calledOff),
      ...(stayWithOld.some(({ services }) => services.length > 0) ? [pin] : []),
    ],
    afterTasks: [
      ...(isHeld ? hold : []),
      ...(moving.length > 0 ? [move] : []),
      ...drainSteps(handovers, fallback),
      ...deleteSteps(inTheWay),
      ...applySteps("switch", late),
      ...awaitSteps([...switched, ...late]),
    ],
  };
}
