// The work of canaries' steps. Capacity always comes before weight.

import type { CanaryMark } from "../../model/canary.ts";
import { idOf, type Key, type KubeObject } from "../../model/object.ts";
import { boundFieldsOf } from "../../plan/autoscalers.ts";
import type { StandingEdit, Position, Route, Size, StagedWork, Weight } from "../../plan/steps.ts";
import type { ApplyPolicy, Change } from "../../plan/types.ts";
import { digestOf } from "../../util/json.ts";
import { selectsPodsOf } from "../versions/switches.ts";
import { evidenceWaitFor, plannedChecks } from "../planned-checks.ts";
import { type Canary, nextStepOf, positionAt, stepCountOf, wantedAt } from "./canaries.ts";
import { withSplits } from "./weights.ts";

type Placed = { canary: Canary; position: Position };

function weightsAt({ canary: { to, stable }, position: { share } }: Placed): Weight[] {
  return [
    { deployment: idOf(to.toApply), weight: share },
    { deployment: idOf(stable), weight: 100 - share },
  ];
}

/** The routes that split the canaries' traffic. One may lead to several canaries, so all splits are written together. */
function gatewayRoutes(placed: readonly Placed[], weights: Weight[]): Route[] {
  const splits = placed.flatMap(({ canary, position }) =>
    canary.backends.map((backend) => ({ ...backend, share: position.share })),
  );
  const routes = routesOf(placed.map(({ canary }) => canary)).map(({ type, toApply }) => ({
    type,
    object: withSplits(toApply, splits),
  }));
  return routes.length > 0 ? [{ router: "gateway", routes, weights }] : [];
}

export function routesOf(canaries: readonly Canary[]): Change[] {
  return [...new Set(canaries.flatMap(({ routes }) => routes))];
}

/** The Services through which the stable version has traffic now. */
function servingServices({ services, stable }: Canary): KubeObject[] {
  return services.flatMap(({ live }) => (live && selectsPodsOf(live, stable) ? [live] : []));
}

function routesAt(placed: readonly Placed[]): Route[] {
  const weighted = placed.filter(({ canary }) => canary.routes.length > 0);
  const counted = placed.filter(({ canary, position }) => canary.routes.length === 0 && position.share > 0);
  return [
    ...counted.map((one): Route => ({
      router: "service-selector",
      services: servingServices(one.canary),
      weights: weightsAt(one),
    })),
    ...gatewayRoutes(weighted, weighted.flatMap(weightsAt)),
  ];
}

/** The routes as their manifests have them. */
export function plainRoutes(canaries: readonly Canary[], weights: Weight[]): Route[] {
  const routes = routesOf(canaries).map(({ type, toApply }) => ({ type, object: toApply }));
  return routes.length > 0 ? [{ router: "gateway", routes, weights }] : [];
}

/** All traffic back with the stable versions. With `switched`, the Services behind routes have been moved too. */
export function routesBackToStable(canaries: readonly Canary[], switched = false): Route[] {
  const weightsOf = ({ to, stable, replicas }: Canary): Weight[] => [
    { deployment: idOf(stable), weight: 100, replicas: replicas.stable },
    { deployment: idOf(to.toApply), weight: 0 },
  ];
  const bySelector = canaries.filter(({ routes }) => switched || routes.length === 0);
  return [
    ...bySelector.map((canary): Route => ({
      router: "service-selector",
      services: servingServices(canary),
      weights: weightsOf(canary),
    })),
    ...plainRoutes(canaries, canaries.filter(({ routes }) => routes.length > 0).flatMap(weightsOf)),
  ];
}

function marksAt(placed: readonly Placed[], step: number, steps: number, held?: true): Record<Key, CanaryMark> {
  return Object.fromEntries(
    placed.map(({ canary, position: { share } }) => [
      canary.to.key,
      { step, steps, share, stableReplicas: canary.replicas.stable, of: digestOf(canary.steps), held },
    ]),
  );
}

function sizeAt({ canary, position }: Placed): Size {
  const { to, stable, replicas, dependents } = canary;
  const isAutoscaled = dependents.some(({ toApply }) => boundFieldsOf(toApply));
  const follows = isAutoscaled ? { deployment: idOf(stable), replicas: replicas.stable } : undefined;
  return { key: to.key, replicas: position.replicas, follows };
}

function observation(placed: readonly Placed[], duration: number, step: number, steps: number): StagedWork {
  const live = placed.filter(({ position }) => position.share > 0);
  const checks = live.flatMap(({ canary: { to, backends }, position }) =>
    plannedChecks(to, { service: backends[0]?.canary, isBeside: position.share < 100 }),
  );
  const shares = Object.fromEntries(live.map(({ canary, position }) => [canary.to.key, position]));
  return {
    type: "observe",
    stage: "canary",
    keys: placed.map(({ canary }) => canary.to.key),
    for: duration,
    checks,
    evidenceWait: evidenceWaitFor(checks, duration),
    evidence: "required",
    canary: { step, steps, shares },
  };
}

/** The work that takes canaries from where they are to their full size, with all of their routes' traffic. */
export function canaryWork(canaries: readonly Canary[], edits: StandingEdit[], policy: ApplyPolicy): StagedWork[] {
  if (canaries.length === 0) return [];
  const steps = stepCountOf(canaries);
  const first = policy.promoting === "full" ? steps : nextStepOf(canaries, policy);
  const fallback = { routes: routesBackToStable(canaries), onInterrupt: true };
  const route = (routes: Route[]): StagedWork[] =>
    routes.length > 0 ? [{ type: "route", stage: "canary", keys: [], routes, fallback, isPartial: true }] : [];
  const placedAt = (wanted: (canary: Canary) => number): Placed[] =>
    canaries.map((canary) => ({ canary, position: positionAt(canary, wanted(canary)) }));
  const scale = (placed: readonly Placed[], step: number, isFull?: true): StagedWork => ({
    type: "scale",
    stage: "canary",
    sizes: placed.map(sizeAt),
    marks: marksAt(placed, step, steps),
    edits,
    isFull,
  });

  // A backend that the Gateway cannot resolve answers its share with errors, so a new one starts with no weight.
  const isListed = canaries.every(({ routes, mark }) => routes.length === 0 || (mark && mark.share > 0));
  const unlisted = placedAt((canary) => canary.mark?.share ?? 0).filter(({ canary }) => canary.routes.length > 0);
  const work = isListed ? [] : route(routesAt(unlisted));

  for (let index = first; index < steps; index++) {
    const placed = placedAt((canary) => wantedAt(canary, index));
    const own = canaries.flatMap((canary) => canary.steps[index] ?? []);
    const duration = Math.max(0, ...own.map((step) => (step === "hold" ? 0 : step.for)));
    const isWaiting = canaries.every(({ mark }) => mark?.held && mark.step === index + 1);
    if (duration > 0 && !isWaiting)
      work.push(scale(placed, index + 1), ...route(routesAt(placed)), observation(placed, duration, index + 1, steps));
    if (own.includes("hold")) work.push({ type: "hold", marks: marksAt(placed, index + 1, steps, true) });
  }

  const whole = placedAt(() => 100);
  return [
    ...work,
    scale(whole, steps + 1, true),
    ...route(routesAt(whole.filter(({ canary }) => canary.routes.length > 0))),
  ];
}
