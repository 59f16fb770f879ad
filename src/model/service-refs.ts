// Ingresses and Gateway API routes: the objects that send traffic to Services.

import { at, type Fields, itemsAt, numberAt, textAt } from "../util/data.ts";
import { backendsOf, INGRESS } from "./ingress.ts";
import { isKind } from "./kinds.ts";
import type { KubeObject, ObjectId } from "./object.ts";

/** One reference to a Service. `entry` says which traffic goes there, such as its host and path. */
export type ServiceRef = { entry: string; id: ObjectId; port?: string | number };

export const ROUTES = ["HTTP", "GRPC", "TLS", "TCP", "UDP"].map(
  (protocol) => `${protocol}Route.gateway.networking.k8s.io`,
);

export function isIngressOrRoute(object: KubeObject): boolean {
  return isKind(object, INGRESS, ...ROUTES);
}

/** The conditions of a route's rule, with the defaults that the server fills in. */
function matchesOf(rule: Fields): string[] {
  const matches = itemsAt(rule, "matches").map((match) => {
    const method = [textAt(match, "method"), textAt(match, "method", "service"), textAt(match, "method", "method")];
    return [textAt(match, "path", "value") ?? "/", ...method].filter(Boolean).join(" ");
  });
  return matches.length > 0 ? matches : ["/"];
}

export function serviceRefsOf(route: KubeObject): ServiceRef[] {
  const refTo = (
    entry: string,
    name: string,
    port?: string | number,
    namespace = route.metadata.namespace,
  ): ServiceRef => ({
    entry,
    id: { group: "", kind: "Service", namespace, name },
    port,
  });
  if (isKind(route, INGRESS)) return backendsOf(route).map(({ url = "", service, port }) => refTo(url, service, port));
  const hostnames = at(route, "spec", "hostnames");
  const hosts = Array.isArray(hostnames) && hostnames.length > 0 ? hostnames.map(String) : ["*"];
  return itemsAt(route, "spec", "rules").flatMap((rule) =>
    itemsAt(rule, "backendRefs")
      .filter(({ group = "", kind = "Service", weight }) => group === "" && kind === "Service" && weight !== 0)
      .flatMap((ref) =>
        hosts.flatMap((host) =>
          matchesOf(rule).map((match) =>
            refTo(host + match, String(ref.name), numberAt(ref, "port"), textAt(ref, "namespace")),
          ),
        ),
      ),
  );
}
