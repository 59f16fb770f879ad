// Whether what an Ingress, a route or a Service points at is there.

import { isKind, type Service } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { containersOf } from "../model/pod-template.ts";
import type { ServiceRef } from "../model/service-refs.ts";
import { at, itemsAt, textAt } from "../util/data.ts";
import type { Cause } from "./types.ts";

/** The port name of a backend that AWS's controller reads from an annotation. It needs no Service. */
const BY_ANNOTATION = "use-annotation";

/** Why a route's traffic would not get through this Service, which is undefined when it does not exist. */
export function backendProblem({ id: { name }, port }: ServiceRef, service: KubeObject | undefined): Cause | undefined {
  if (port === BY_ANNOTATION) return undefined;
  if (!service || !isKind(service, "Service")) {
    const hint = "Create the Service, as with tiderun expose, or correct the backend's name.";
    return { code: "missing-backend", message: `it routes to Service "${name}", which does not exist`, hint };
  }
  const { ports = [], type } = service.spec ?? {};
  if (type === "ExternalName" || ports.some((one) => one.port === port || one.name === port)) return undefined;
  const offered = ports.map((one) => (one.name ? `${one.port} (${one.name})` : one.port)).join(", ");
  const hint = offered ? `Route to one of the Service's own ports: ${offered}.` : "Give the Service that port.";
  return {
    code: "missing-backend",
    message: `it routes to port ${port} of Service "${name}", which has no such port`,
    hint,
  };
}

/** The target ports that no container declares. A container may listen on one all the same. */
export function undeclaredPorts(service: Service, selected: readonly KubeObject[]): (Cause & { port: number })[] {
  const containers = selected.flatMap(containersOf);
  const declared = new Set(
    containers
      .flatMap((container) => itemsAt(container, "ports"))
      .map((port) => `${String(port.containerPort)}/${textAt(port, "protocol") ?? "TCP"}`),
  );
  const probed = containers
    .flatMap(({ readinessProbe, livenessProbe }) => [readinessProbe, livenessProbe])
    .flatMap((probe) => ["httpGet", "tcpSocket", "grpc"].map((way) => at(probe, way, "port")));
  if (declared.size === 0) return [];
  return (service.spec?.ports ?? []).flatMap(({ port, targetPort = port, protocol = "TCP" }) => {
    if (typeof targetPort !== "number" || declared.has(`${targetPort}/${protocol}`)) return [];
    if (protocol === "TCP" && probed.includes(targetPort)) return [];
    return [
      {
        port,
        code: "undeclared-port" as const,
        message: `port ${port} targets ${targetPort}/${protocol}, which none of the selected containers declares`,
        hint: `They declare ${[...declared].join(", ")}. Correct targetPort, or declare the port if one does listen on it.`,
      },
    ];
  });
}
