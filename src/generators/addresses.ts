// How to reach an app, from its Service and Ingress as the cluster has them.
import { isKind, type Service } from "../model/kinds.ts";
import { type KubeObject, nameOf } from "../model/object.ts";
import { itemsAt, textAt } from "../util/data.ts";

export type AppAddress = {
  object: string;
  via: "ingress" | "load-balancer" | "node-port" | "cluster";
  /** A URL for an Ingress, a bare port for a node port, and otherwise `host:port`. */
  address: string;
  protocol: string;
};

function serviceAddresses(service: Service): AppAddress[] {
  const { name, namespace } = service.metadata;
  const balancers = (service.status?.loadBalancer?.ingress ?? []).flatMap(
    ({ hostname, ip }) => hostname ?? (ip?.includes(":") ? `[${ip}]` : ip) ?? [],
  );
  return (service.spec?.ports ?? []).flatMap(({ port, nodePort, protocol = "TCP" }) => {
    const by = (via: AppAddress["via"], address: string): AppAddress => ({
      object: nameOf(service),
      via,
      address,
      protocol,
    });
    return [
      ...balancers.map((host) => by("load-balancer", `${host}:${port}`)),
      ...(nodePort ? [by("node-port", String(nodePort))] : []),
      by("cluster", `${name}.${namespace}.svc:${port}`),
    ];
  });
}

export function addressesOf(object: KubeObject): AppAddress[] {
  if (isKind(object, "Service")) return serviceAddresses(object);
  const scheme = itemsAt(object, "spec", "tls").length > 0 ? "https" : "http";
  return itemsAt(object, "spec", "rules").map((rule) => ({
    object: nameOf(object),
    via: "ingress",
    address: `${scheme}://${textAt(rule, "host")}/`,
    protocol: "TCP",
  }));
}
