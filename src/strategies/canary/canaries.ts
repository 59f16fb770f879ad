// Finds the switches of traffic that go in steps, and works out from the live objects how far they have got.

import { type CanaryMark, canaryMarkOf, type CanaryStep, DEFAULT_CANARY_STEPS } from "../../model/canary.ts";
import { isKind } from "../../model/kinds.ts";
import { VERSION_OF } from "../../model/marks.ts";
import { idOf, keyOf, type KubeObject, nameOf } from "../../model/object.ts";
import type { Position } from "../../plan/steps.ts";
import type { ApplyPolicy, Change } from "../../plan/types.ts";
import { digestOf } from "../../util/json.ts";
import { hasReadyPod, replicasOf, selectsPodsOf, stableSizeOf, type TrafficSwitch } from "../versions/switches.ts";
import { isWeightedRoute, sendsTrafficTo, type Split } from "./weights.ts";

/** A new version that takes the traffic from `stable` in steps. */
export type Canary = TrafficSwitch & {
  stable: KubeObject;
  steps: readonly CanaryStep[];
  /** The routes that divide its traffic by weight. With none, its Services divide it by the count of pods. */
  routes: Change[];
  /** For each Service in those routes, the name of the new version's own. */
  backends: Omit<Split, "share">[];
  /** How many pods each version has when it takes all the traffic. */
  replicas: { stable: number; full: number };
  /** Where an earlier command left it, if its steps are the same and the traffic is still there. */
  mark?: CanaryMark;
};

export function positionAt({ routes, replicas: { stable, full } }: Canary, wanted: number): Position {
  const within = (pods: number): number => Math.min(full, Math.max(1, pods));
  if (routes.length > 0 || wanted === 0)
    return { wanted, share: wanted, replicas: within(Math.ceil((full * wanted) / 100)) };
  const shareOf = (pods: number): number => (100 * pods) / (pods + stable);
  const ideal = (stable * wanted) / (100 - wanted);
  const [fewer, more] = [within(Math.floor(ideal)), within(Math.ceil(ideal))];
  const replicas = wanted - shareOf(fewer) <= shareOf(more) - wanted ? fewer : more;
  return { wanted, share: Number(shareOf(replicas).toFixed(2)), replicas };
}

/** The share that a canary wants during the step with this index. It keeps its last one through holds and past its end. */
export function wantedAt({ steps }: Canary, index: number): number {
  return steps.slice(0, index + 1).findLast((step) => step !== "hold")?.share ?? 0;
}

/** The versions' own Services among these, with the Service that each stands beside. */
export function backendsAmong(services: readonly KubeObject[]): Omit<Split, "share">[] {
  return services.flatMap((own) => {
    const name = isKind(own, "Service") ? own.metadata.annotations?.[VERSION_OF] : undefined;
    return name ? [{ service: { ...idOf(own), name }, canary: own.metadata.name }] : [];
  });
}

function isCarried({ to, services, routes, backends }: Omit<Canary, "mark">): boolean {
  if (routes.length === 0) return services.every(({ live }) => !live || selectsPodsOf(live, to.toApply));
  const isSplit = (route: KubeObject): boolean =>
    backends.some(({ service, canary }) => sendsTrafficTo(route, { ...service, name: canary }));
  return routes.some(({ live }) => live && isSplit(live));
}

/** Why a version that asks for steps takes none, though it takes over from another. */
export function reasonForNoSteps({ to, from }: TrafficSwitch): string | undefined {
  if (!from || to.settings.strategy !== "canary") return undefined;
  if (stableSizeOf(from.live, to.live) === 0 || replicasOf(to.toApply) === 0) return "one of the versions has no pods";
  const isDown = !hasReadyPod(from.live) && !canaryMarkOf(to.live);
  return isDown
    ? `${nameOf(from.live)} has no ready pod, so there is nothing to compare with or to protect`
    : undefined;
}

export function canariesOf(switches: readonly TrafficSwitch[], changes: readonly Change[]): Canary[] {
  const canaries = switches.flatMap((one): Canary[] => {
    const { to, from, services } = one;
    if (!from || to.settings.strategy !== "canary" || reasonForNoSteps(one)) return [];
    const objects = changes.map(({ toApply }) => toApply);
    const all = changes.filter(({ toApply, action }) => isWeightedRoute(toApply) && action !== "kept");
    const backends = backendsAmong(objects.filter((object) => selectsPodsOf(object, to.toApply))).filter(
      ({ service }) =>
        services.some(({ key, live }) => key === keyOf(service) && selectsPodsOf(live, from.live)) &&
        all.some(({ toApply }) => sendsTrafficTo(toApply, service)),
    );
    const canary = {
      ...one,
      stable: from.live,
      steps: to.settings.canarySteps ?? DEFAULT_CANARY_STEPS,
      routes: all.filter(({ toApply }) => backends.some(({ service }) => sendsTrafficTo(toApply, service))),
      backends,
      replicas: { stable: stableSizeOf(from.live, to.live), full: to.fullSize?.replicas ?? replicasOf(to.toApply) },
    };
    const mark = canaryMarkOf(to.live);
    const holds = mark?.of === digestOf(canary.steps) && (mark.share === 0 || isCarried(canary));
    return [{ ...canary, mark: holds ? mark : undefined }];
  });
  // They advance together, so one that starts afresh takes the others back with it.
  return canaries.every(({ mark }) => mark) ? canaries : canaries.map((canary) => ({ ...canary, mark: undefined }));
}

/** The index of the step that these canaries go on with. They advance together, so it is the earliest of theirs. */
export function nextStepOf(canaries: readonly Canary[], { promoting }: ApplyPolicy): number {
  const next = ({ mark }: Canary): number => (mark ? mark.step - (mark.held && promoting ? 0 : 1) : 0);
  return Math.min(...canaries.map(next));
}

export function stepCountOf(canaries: readonly Canary[]): number {
  return Math.max(0, ...canaries.map(({ steps }) => steps.length));
}
