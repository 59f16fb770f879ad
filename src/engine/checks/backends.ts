// Reads the Ingresses, routes and Services that a plan could disconnect.

import { ifAllowed } from "../../kube/api-error.ts";
import { addressOf, type Session } from "../../kube/runtime.ts";
import { INGRESS } from "../../model/ingress.ts";
import { isKind } from "../../model/kinds.ts";
import { controllerUidOf, groupKindOf, type Key, keyOf, type KubeObject } from "../../model/object.ts";
import { TYPES } from "../../model/resource-type.ts";
import { isIngressOrRoute, ROUTES, serviceRefsOf } from "../../model/service-refs.ts";
import { backendFindings, type RoutingFinding } from "../../plan/routing.ts";
import type { Changes } from "../../plan/strategy.ts";
import { itemsAt, uniqueBy } from "../../util/data.ts";
import type { Outsiders } from "./outsiders.ts";
import { disturbed, namespacesOf, transitionOf, unchanged } from "./transitions.ts";

export async function checkBackends(
  session: Session,
  planned: Changes,
  outsiders: Outsiders,
  mayAppear: boolean,
): Promise<RoutingFinding[]> {
  const { changes, removals } = planned;
  const losesPort = (live: KubeObject, next: KubeObject): boolean =>
    itemsAt(live, "spec", "ports").some(
      ({ port, name }) => !itemsAt(next, "spec", "ports").some((one) => one.port === port && one.name === name),
    );
  const shrinking = disturbed(planned, (live) => isKind(live, "Service"), losesPort);
  const shrinkingKeys = new Set(shrinking.map(keyOf));
  const { types } = await session.cluster.discover(session);
  const routeTypes = uniqueBy(
    types.filter((type) => [INGRESS, ...ROUTES].includes(groupKindOf(type))),
    groupKindOf,
  );
  const lists = await Promise.all(
    namespacesOf(shrinking).flatMap((namespace) => routeTypes.map((type) => outsiders.ofType(type, namespace))),
  );
  // A controller's own route, such as a certificate's solver, follows its owner.
  const foreign = lists
    .flat()
    .filter((one) => !controllerUidOf(one) && serviceRefsOf(one).some(({ id }) => shrinkingKeys.has(keyOf(id))));
  const own = changes.filter(({ toApply, action }) => isIngressOrRoute(toApply) && action !== "kept").map(transitionOf);
  if (own.length + foreign.length === 0) return [];

  const going = removals.filter(({ keep }) => !keep).map(({ live }) => live);
  const ownServices = changes.filter(({ toApply, action }) => isKind(toApply, "Service") && action !== "kept");
  const before = new Map([...ownServices.flatMap(({ live }) => live ?? []), ...going].map((one) => [keyOf(one), one]));
  const after = new Map(ownServices.map(({ key, toApply }) => [key, toApply]));
  const services = { before, after, own: new Set(after.keys()), unknown: new Set<Key>() };
  const routes = [...own, ...foreign.map(unchanged)];
  const leaving = going.filter(isIngressOrRoute);
  const named = [...routes.flatMap((one) => [one.after, ...(one.before ? [one.before] : [])]), ...leaving].flatMap(
    serviceRefsOf,
  );
  const unread = uniqueBy(
    named.map(({ id }) => id),
    keyOf,
  ).filter((id) => !before.has(keyOf(id)) && !after.has(keyOf(id)));
  await Promise.all(
    unread.map(async (id) => {
      const read = await ifAllowed(
        session.cluster.get(addressOf(TYPES.Service, id), session).then((service) => ({ service })),
        400,
      );
      if (!read) services.unknown.add(keyOf(id));
      else if (read.service) for (const state of [before, after]) state.set(keyOf(id), read.service);
    }),
  );
  return backendFindings(routes, leaving, services, mayAppear);
}
