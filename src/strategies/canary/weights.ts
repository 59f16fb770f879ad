// Divides a Gateway API route's traffic for a Service between two versions, and joins it again.

import { isKind } from "../../model/kinds.ts";
import type { KubeObject, ObjectId } from "../../model/object.ts";
import { type Fields, itemsAt, numberAt, withValue } from "../../util/data.ts";

/** A route's backends for `service` give `share` percent of their traffic to the Service named `canary`. */
export type Split = { service: ObjectId; canary: string; share: number };

/** The largest weight that the Gateway API allows. */
const MAX_WEIGHT = 1_000_000;
/** Shares have two decimals, so this many parts make them whole numbers. */
const PARTS = 10_000;

export function isWeightedRoute(object: KubeObject): boolean {
  return isKind(object, "HTTPRoute.gateway.networking.k8s.io", "GRPCRoute.gateway.networking.k8s.io");
}

const weightOf = (backend: Fields): number => numberAt(backend, "weight") ?? 1;
const greatestDivisor = (a: number, b: number): number => (b === 0 ? a : greatestDivisor(b, a % b));

function refersTo(route: KubeObject, backend: Fields, service: Pick<ObjectId, "namespace" | "name">): boolean {
  const { group = "", kind = "Service", name, namespace = route.metadata.namespace } = backend;
  return group === "" && kind === "Service" && name === service.name && namespace === service.namespace;
}

/** The route's backends that are this Service. */
export function backendsFor(route: KubeObject, service: Pick<ObjectId, "namespace" | "name">): Fields[] {
  const backends = itemsAt(route, "spec", "rules").flatMap((rule) => itemsAt(rule, "backendRefs"));
  return backends.filter((backend) => refersTo(route, backend, service));
}

export function sendsTrafficTo(route: KubeObject, service: ObjectId): boolean {
  return backendsFor(route, service).some((backend) => weightOf(backend) > 0);
}

/** The same shares in the smallest whole numbers, or as near to them as the largest weight allows. */
function inLowestTerms(backends: readonly Fields[]): Fields[] {
  const weights = backends.map(weightOf);
  const divisor = Math.max(weights.reduce(greatestDivisor, 0), Math.max(...weights) / MAX_WEIGHT, 1);
  const isWhole = weights.every((weight) => weight % divisor === 0);
  const scale = isWhole ? divisor : Math.max(...weights) / MAX_WEIGHT;
  return backends.map((backend) => ({
    ...backend,
    weight: weightOf(backend) === 0 ? 0 : Math.max(1, Math.round(weightOf(backend) / scale)),
  }));
}

/** A copy in which each rule that `reshape` answers for has other backends. */
function withBackends(route: KubeObject, reshape: (backends: Fields[]) => Fields[] | undefined): KubeObject {
  const rules = itemsAt(route, "spec", "rules").map((rule) => {
    const backends = reshape(itemsAt(rule, "backendRefs"));
    return backends ? { ...rule, backendRefs: inLowestTerms(backends) } : rule;
  });
  return withValue(route, ["spec", "rules"], rules);
}

/** The route with these splits. Its other backends keep their share, and its other rules stay as they are. */
export function withSplits(route: KubeObject, splits: readonly Split[]): KubeObject {
  const splitOf = (backend: Fields): Split | undefined =>
    weightOf(backend) > 0 ? splits.find(({ service }) => refersTo(route, backend, service)) : undefined;
  const divide = (backend: Fields): Fields[] => {
    const split = splitOf(backend);
    if (!split) return [{ ...backend, weight: weightOf(backend) * PARTS }];
    const parts = Math.round((split.share / 100) * PARTS);
    return [
      { ...backend, weight: weightOf(backend) * (PARTS - parts) },
      { ...backend, name: split.canary, weight: weightOf(backend) * parts },
    ];
  };
  return withBackends(route, (backends) => (backends.some(splitOf) ? backends.flatMap(divide) : undefined));
}

/** The route with each canary's weight given back to its Service. A canary's backend follows the one that it came from. */
export function withoutSplits(route: KubeObject, splits: readonly Omit<Split, "share">[]): KubeObject {
  const isCanaryOf = (backend: Fields | undefined, stable: Fields | undefined): boolean =>
    backend !== undefined &&
    stable !== undefined &&
    splits.some(
      ({ service, canary }) =>
        refersTo(route, stable, service) && refersTo(route, backend, { ...service, name: canary }),
    );
  return withBackends(route, (backends) => {
    const joined = backends.flatMap((backend, index) => {
      if (isCanaryOf(backend, backends[index - 1])) return [];
      const next = backends[index + 1];
      return [next && isCanaryOf(next, backend) ? { ...backend, weight: weightOf(backend) + weightOf(next) } : backend];
    });
    return joined.length < backends.length ? joined : undefined;
  });
}
