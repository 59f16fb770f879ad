// Readies canaries before the dry run: their first size, and the objects that their steps will edit.

import { idOf, type Key, keyOf, type KubeObject } from "../../model/object.ts";
import { locationOf, type Problem } from "../../model/problem.ts";
import { boundFieldsOf } from "../../plan/autoscalers.ts";
import type { Changes } from "../../plan/strategy.ts";
import { type ApplyPolicy, type Change, keysOf } from "../../plan/types.ts";
import { itemsAt, withValue } from "../../util/data.ts";
import { routesToNew } from "../versions/steps.ts";
import { replicasOf, selectsPodsOf, switchesOf, type TrafficSwitch, withoutVersion } from "../versions/switches.ts";
import { canariesOf, type Canary, nextStepOf, positionAt, reasonForNoSteps, wantedAt } from "./canaries.ts";
import { editsOf } from "./edits.ts";
import { retreatsOf, steeredBack } from "./retreats.ts";
import { backendsFor } from "./weights.ts";

/** A Service's ports and a route's are changed only at the end, so both versions must be reachable through today's. */
function unreachableProblems({ to, services, routes, backends, stable }: Canary): Problem[] {
  const portsOf = (service: KubeObject): string[] =>
    itemsAt(service, "spec", "ports").map(({ port, targetPort = port }) => JSON.stringify([port, targetPort]));
  const serves = ({ key, live, toApply }: Change): boolean => {
    if (!live || !selectsPodsOf(live, stable)) return true;
    if (routes.length === 0)
      return (
        selectsPodsOf(withoutVersion(live), to.toApply) &&
        portsOf(live).every((port) => portsOf(toApply).includes(port))
      );
    const used = backends.some(({ service }) => keyOf(service) === key)
      ? routes.flatMap((route) => backendsFor(route.toApply, idOf(live)))
      : [];
    return used.every(({ port }) => itemsAt(live, "spec", "ports").some((served) => served.port === port));
  };
  return services
    .filter((service) => !serves(service))
    .map((service) => ({
      code: "early-traffic",
      ...locationOf(service),
      message: "its selector or its ports change, so it cannot reach both versions during the canary's steps",
      hint: "Make that change in a deploy of its own, or use tiderun.dev/strategy: blue-green for this one.",
    }));
}

/** A new Service is created at the switch. No step can send traffic through it, or write a route that names it. */
function newServiceProblems({ services, routes, stable }: Canary, changes: readonly Change[]): Problem[] {
  const isServed = services.some(({ live }) => selectsPodsOf(live, stable));
  return routesToNew(services, changes)
    .filter((route) => !isServed || routes.includes(route))
    .map((route) => ({
      code: "early-traffic",
      ...locationOf(route),
      message: "it leads to a new Service, which has no part in the canary's steps",
      hint: "Add that Service in a deploy of its own, or use tiderun.dev/strategy: blue-green for this one.",
    }));
}

/** The changes whose objects a canary's steps edit. */
function steeredBy({ routes, services, dependents }: Canary): Change[] {
  const autoscalers = dependents.filter(({ toApply }) => boundFieldsOf(toApply));
  return [...routes, ...(routes.length > 0 ? [] : services), ...autoscalers];
}

/** A version that a fix would have to wait behind takes the traffic at once, and says so. */
function withReason(one: TrafficSwitch): [Key, Change][] {
  const reason = reasonForNoSteps(one);
  return reason ? [[one.to.key, { ...one.to, reason: `it takes no canary steps: ${reason}` }]] : [];
}

export function prepareCanaries(planned: Changes, policy: ApplyPolicy): Changes & { problems: Problem[] } {
  const { changes, removals } = planned;
  const switches = switchesOf(changes, removals);
  const canaries = policy.judgesTraffic === false ? [] : canariesOf(switches, changes);
  const next = nextStepOf(canaries, policy);
  const sized = canaries.map((canary): [Key, Change] => {
    const { to, mark, replicas } = canary;
    const size = mark && to.live ? replicasOf(to.live) : positionAt(canary, wantedAt(canary, next)).replicas;
    const toApply = withValue(to.toApply, ["spec", "replicas"], size);
    const fullSize = { replicas: replicas.full, outOfSync: to.outOfSync };
    return [to.key, { ...to, toApply, fullSize, keepReplicas: false, outOfSync: true, standby: true }];
  });
  const revised = new Map([...(policy.judgesTraffic === false ? [] : switches.flatMap(withReason)), ...sized]);
  const steered = new Set(
    keysOf([...canaries.flatMap(steeredBy), ...steeredBack(retreatsOf(switches, canaries), planned)]),
  );
  for (const { id } of editsOf(canaries, planned)) steered.add(keyOf(id));
  const prepared = (change: Change): Change =>
    steered.has(change.key) && !change.untouched && change.action !== "kept"
      ? { ...change, steered: true, write: true, action: change.live ? "updated" : "created" }
      : (revised.get(change.key) ?? change);
  return {
    changes: changes.map(prepared),
    removals,
    problems: canaries.flatMap((canary) => [...unreachableProblems(canary), ...newServiceProblems(canary, changes)]),
  };
}
