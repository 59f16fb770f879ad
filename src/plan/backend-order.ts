import { isWorkload } from "../model/kinds.ts";
import { keyOf } from "../model/object.ts";
import { indexByPodLabels } from "../model/selector.ts";
import { isIngressOrRoute, serviceRefsOf } from "../model/service-refs.ts";
import { isChanging } from "./changes.ts";
import type { Edge } from "./graph.ts";
import type { OrderRule } from "./slots.ts";
import { keysOf } from "./types.ts";

/** A route or an Ingress that has traffic is pointed at a new Service only once that Service's new workloads are ready. */
export const backendsBeforeRoutes: OrderRule = {
  edges(changes, _slots, { policy }) {
    const routes = changes.filter((change) => change.live && isChanging(change) && isIngressOrRoute(change.toApply));
    if (routes.length === 0 || policy.wait === false) return [];
    const created = changes.filter(({ action }) => action === "created");
    const selectedBy = indexByPodLabels(created.map(({ toApply }) => toApply).filter(isWorkload));
    return routes.flatMap(({ key, toApply }): Edge[] => {
      const named = new Set(serviceRefsOf(toApply).map(({ id }) => keyOf(id)));
      const services = created.filter((change) => named.has(change.key));
      const workloads = [...new Set(services.flatMap((service) => selectedBy(service.toApply).map(keyOf)))];
      return services.length > 0
        ? [{ from: [...keysOf(services), ...workloads], ready: workloads, to: [key], yields: true }]
        : [];
    });
  },
};
