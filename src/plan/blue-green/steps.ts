// The steps around a switch of traffic.
import { settingsOf } from "../../model/annotations.ts";
import { ACTIVE } from "../../model/marks.ts";
import { idOf, type KubeObject } from "../../model/object.ts";
import { applySteps, awaitSteps } from "../step-builders.ts";
import type { Change, Removal, Route, Rules, Step } from "../types.ts";
import { contestedConfig, type Handover, handoversOf, isVersioned, selectsPodsOf } from "./handover.ts";

const DEFAULT_DRAIN = 10_000;

export type Switchover = {
  /** Changes that these steps apply, and so are left out of their own stages. */
  postponed: Change[];
  beforeMain: Step[];
  afterTasks: Step[];
};

function routeOf(services: readonly Change[], deployment: KubeObject, selectorFrom: "live" | "body"): Route {
  return {
    deployment: idOf(deployment),
    services: services.flatMap((service) => (service.live && service[selectorFrom]) ?? []),
  };
}

const wasServing = ({ from, others }: Handover): Removal[] =>
  others.filter((other) => other === from || other.live.metadata.annotations?.[ACTIVE] !== undefined);

export function switchoverFor(changes: readonly Change[], removals: readonly Removal[], rules: Rules): Switchover {
  const handovers = handoversOf(changes, removals);
  const moving = handovers.filter(
    ({ to, from }) =>
      from !== undefined || (isVersioned(to.body) && to.live?.metadata.annotations?.[ACTIVE] !== "true"),
  );
  const isHeld = rules.promote === false && moving.length > 0;
  // A Service cannot select "no version", so it is tied to the plain Deployment's pods until the versions are gone.
  const leavingVersions = handovers.filter(({ to }) => !isVersioned(to.body));
  const untied = leavingVersions.flatMap(({ services }) => services.filter(({ live }) => live));
  const switched = [
    ...new Set(
      moving.filter(({ from }) => from ?? isHeld).flatMap(({ services, followers }) => [...services, ...followers]),
    ),
  ].filter((change) => !untied.includes(change));
  const late = [...untied, ...contestedConfig(handovers, changes)];
  const inTheWay = handovers
    .filter(({ to, from }) => !isVersioned(to.body) || (from && !isVersioned(from.live) && late.length > 0))
    .flatMap(({ others }) => others);

  const stayWithOld = moving.flatMap(({ to, from, services }) =>
    from
      ? [
          routeOf(
            services.filter(({ live }) => selectsPodsOf(live, to.body) && selectsPodsOf(live, from.live)),
            from.live,
            "live",
          ),
        ]
      : [],
  );
  const drained = handovers.filter((handover) => wasServing(handover).length > 0);
  const drainOf = (handover: Handover): number =>
    handover.to.settings.drain ?? settingsOf(wasServing(handover)[0]?.live ?? handover.to.body).drain ?? DEFAULT_DRAIN;
  const fallback = moving.flatMap(({ to, from, services }) =>
    from ? [{ ...routeOf(services, from.live, "live"), instead: idOf(to.body) }] : [],
  );
  const stale = handovers.flatMap((handover) =>
    handover.others.filter((other) => !wasServing(handover).includes(other)),
  );

  const hold: Step[] = [...(stale.length > 0 ? [{ type: "prune" as const, removals: stale }] : []), { type: "hold" }];
  const routes = moving.map(({ to, from, services }) => ({
    deployment: idOf(to.body),
    services: services.filter((service) => service.live ?? !untied.includes(service)).map(({ body }) => body),
    instead: from?.id,
  }));
  const move: Step[] = [
    { type: "switch", changes: switched.filter(({ write }) => write), routes, fallback },
    ...(drained.length > 0
      ? [
          {
            type: "drain" as const,
            milliseconds: Math.max(...drained.map(drainOf)),
            changes: drained.filter(({ from }) => from).map(({ to }) => to),
            fallback,
          },
        ]
      : []),
  ];
  return {
    postponed: [...switched, ...late],
    beforeMain: stayWithOld.some(({ services }) => services.length > 0) ? [{ type: "pin", routes: stayWithOld }] : [],
    afterTasks: [
      ...(isHeld ? hold : []),
      ...(moving.length > 0 ? move : move.slice(1)),
      ...(inTheWay.length > 0 ? [{ type: "delete" as const, removals: inTheWay, withPods: true }] : []),
      ...applySteps("switch", late),
      ...awaitSteps([...switched, ...late]),
    ],
  };
}
