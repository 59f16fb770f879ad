// Compares where traffic goes now with where it would go after a deploy.

import { backendProblem, undeclaredPorts } from "../health/backends.ts";
import { routingProblem, routingOf } from "../health/service.ts";
import type { Backends, Cause } from "../health/types.ts";
import { settingsOf } from "../model/annotations.ts";
import type { Service } from "../model/kinds.ts";
import { type Key, keyOf, type KubeObject } from "../model/object.ts";
import { podLabelsOf } from "../model/pod-template.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { matches, selectorOf } from "../model/selector.ts";
import { type ServiceRef, serviceRefsOf } from "../model/service-refs.ts";
import { uniqueBy } from "../util/data.ts";
import type { Live } from "./types.ts";

/** An object as it is, and as it would be. With no `before` it is new. `isOnTrial` says that `before` never passed. */
export type Transition<T = KubeObject> = {
  before?: T;
  after: T;
  source?: string;
  isChanged: boolean;
  isOnTrial?: boolean;
};

/** A fault in routing. One that `breaks` something is the deploy's doing. */
export type RoutingFinding = { problem: Problem; breaks: boolean };

const MEANT = 'If that is meant, annotate it with tiderun.dev/wait: "false".';

function finding({ after, source }: Transition, { code, message, hint }: Cause, breaks: boolean): RoutingFinding {
  const location = locationOf({ object: after, source });
  if (!breaks || settingsOf(after).wait === false)
    return { problem: { code, ...location, message, hint }, breaks: false };
  return { problem: { code, ...location, message: `after this deploy ${message}`, hint: `${hint} ${MEANT}` }, breaks };
}

/** The Services that routes name, by key. One that could not be read is in `unknown`. */
export type Services = { before: Live; after: Live; own: ReadonlySet<Key>; unknown: ReadonlySet<Key> };

/** `leaving` are the routes that the deploy removes, whose traffic a renamed one takes over. */
export function backendFindings(
  routes: readonly Transition[],
  leaving: readonly KubeObject[],
  { before, after, own, unknown }: Services,
  mayAppear: boolean,
): RoutingFinding[] {
  const refsIn = (route: KubeObject | undefined): ServiceRef[] => (route ? serviceRefsOf(route) : []);
  const works = (ref: ServiceRef): boolean => !backendProblem(ref, before.get(keyOf(ref.id)));
  return routes.flatMap((route) => {
    const earlier = (route.before ? [route.before] : leaving).flatMap(refsIn);
    const findings = refsIn(route.after).flatMap((ref) => {
      const key = keyOf(ref.id);
      const fault = unknown.has(key) ? undefined : backendProblem(ref, after.get(key));
      if (!fault) return [];
      const isSame = ({ id, port }: ServiceRef): boolean => keyOf(id) === key && port === ref.port;
      const wasBroken = earlier.some(isSame) && !works(ref);
      const worked = earlier.some((old) => (old.entry === ref.entry || isSame(old)) && works(old));
      const maySupply = mayAppear && !after.has(key);
      return [finding(route, fault, !wasBroken && !maySupply && (worked || (own.has(key) && after.has(key))))];
    });
    return uniqueBy(findings, ({ problem }) => problem.message);
  });
}

/** What a Service could select now and after the deploy, and the keys of the workloads whose pods the deploy replaces. */
export type Selectable = Pick<Backends, "mayAppear" | "hasReadyEndpoint"> & {
  before: readonly KubeObject[];
  after: readonly KubeObject[];
  rolled: ReadonlySet<Key>;
};

/** Whether the fault is in what the Service had before. A new port that is stale takes nothing away. */
function losesTraffic({ before, after }: Transition<Service>, candidates: readonly KubeObject[]): boolean {
  const ports = after.spec?.ports?.filter(({ port }) => before?.spec?.ports?.some((old) => old.port === port));
  const kept = ports?.length ? { ...after, spec: { ...after.spec, ports } } : after;
  return routingProblem(kept, candidates) !== undefined;
}

/** `backends` is present when the Service is to be judged by them, once it is written. */
export function serviceFindings(
  service: Transition<Service>,
  { before, after, rolled, mayAppear, hasReadyEndpoint }: Selectable,
): { findings: RoutingFinding[]; backends?: Backends } {
  const faultBefore = service.before && routingProblem(service.before, before);
  const selects = (one: Service, candidates: readonly KubeObject[]): KubeObject[] =>
    candidates.filter((candidate) => matches(selectorOf(one), podLabelsOf(candidate)));
  const backends: Backends = {
    candidates: after,
    mayAppear,
    hasReadyEndpoint,
    workedBefore: service.before && selectorOf(service.before) && !faultBefore,
    wasBroken:
      !service.isOnTrial &&
      faultBefore?.certain === true &&
      faultBefore.message === routingProblem(service.after, after)?.message,
  };
  const fault = routingOf(service.after, backends);
  const workedAtAll = service.before !== undefined && selectorOf(service.before) !== undefined && !faultBefore?.certain;
  if (fault?.certain && workedAtAll && losesTraffic(service, after))
    return { findings: [finding(service, fault, true)], backends };
  if (fault && !service.isChanged) return { findings: mayAppear ? [] : [finding(service, fault, false)] };
  if (!service.isChanged) return { findings: [] };
  if (fault) return { findings: [], backends: { ...backends, workedBefore: false } };

  const selected = selects(service.after, after);
  const keepsPods = selected.every((one) => !rolled.has(keyOf(one)) && before.some((old) => keyOf(old) === keyOf(one)));
  const wasUndeclared = new Set(
    service.before && undeclaredPorts(service.before, selects(service.before, before)).map(({ port }) => port),
  );
  const moved = (port: number): boolean =>
    keepsPods &&
    !faultBefore &&
    !wasUndeclared.has(port) &&
    service.before?.spec?.ports?.some((old) => old.port === port) === true;
  return {
    findings: undeclaredPorts(service.after, selected).map((cause) => finding(service, cause, moved(cause.port))),
    backends,
  };
}
