// Works out a Service's ports from those that containers declare and those that were asked for.
import type { PortRequest, Protocol } from "../../model/exposure.ts";
import type { KubeObject } from "../../model/object.ts";
import { templateOf } from "../../model/pod-template.ts";
import { about, Refusal } from "../../model/problem.ts";
import { at, type Fields, itemsAt, numberAt, textAt, uniqueBy } from "../../util/data.ts";
import { filled } from "./printed.ts";

export type Port = { number: number; protocol: string; name?: string };

type PortMapping = { port: number; to: Port };

export function formatPort({ number, protocol }: Port): string {
  return protocol === "TCP" ? String(number) : `${number}/${protocol.toLowerCase()}`;
}

export function listPorts(ports: readonly Port[]): string {
  return ports.map((port) => formatPort(port) + (port.name ? ` (${port.name})` : "")).join(", ");
}

/** The value of a port's `protocol` field. It is undefined for TCP, which is the default. */
export function protocolField({ protocol }: Port): string | undefined {
  return protocol === "TCP" ? undefined : protocol;
}

/** Reads a container's ports, or a Service's. */
export function portsIn(holder: unknown, field: "containerPort" | "port"): Port[] {
  return itemsAt(holder, "ports").flatMap((port) => {
    const number = numberAt(port, field);
    return number ? [{ number, protocol: textAt(port, "protocol") ?? "TCP", name: textAt(port, "name") }] : [];
  });
}

/**
 * The declared ports in the order written, sidecars last. A port keeps its name only if a Service can find it by that.
 */
function declaredPortsOf(workload: KubeObject): Port[] {
  const spec = at(templateOf(workload), "spec");
  const regular = itemsAt(spec, "containers").flatMap((container) => portsIn(container, "containerPort"));
  const ofSidecars = itemsAt(spec, "initContainers")
    .filter(({ restartPolicy }) => restartPolicy === "Always")
    .flatMap((container) => portsIn(container, "containerPort"));
  const isFoundByName = (port: Port): boolean => regular.find(({ name }) => name === port.name) === port;
  return uniqueBy(
    [...regular, ...ofSidecars].map((port) => (isFoundByName(port) ? port : { ...port, name: undefined })),
    formatPort,
  );
}

function noPort(workload: KubeObject, message: string, hint: string): Refusal {
  return new Refusal({ code: "no-port", ...about(workload), message, hint });
}

function mappingFor(workload: KubeObject, { port, target, protocol }: PortRequest, isAlone: boolean): PortMapping {
  const all = declaredPortsOf(workload);
  const declared = all.filter((one) => (protocol ?? one.protocol) === one.protocol);
  const wanted = target ?? port;
  const found = declared.filter(({ number, name }) => number === wanted || name === wanted);
  const match = found.find((one) => one.protocol === "TCP") ?? found[0];
  if (match) return { port: port ?? match.number, to: match };

  const theirs = all.length > 0 ? `Its containers declare ${listPorts(all)}.` : "Its containers declare no port.";
  if (typeof wanted !== "number") throw noPort(workload, `no container has a port named ${wanted}`, theirs);
  const [first] = declared;
  // A container may listen on a port that it does not declare.
  if (target !== undefined || !first)
    return { port: port ?? wanted, to: { number: wanted, protocol: protocol ?? "TCP" } };
  if (isAlone) return { port: wanted, to: first };
  const hint = `${theirs} Say where it leads, as in ${wanted}:${first.number}.`;
  throw noPort(workload, `port ${wanted} is one of several, and no container declares it`, hint);
}

/** The ports of that protocol. If none is declared with it, the declared numbers are used with it, as kubectl does. */
function withProtocol(ports: readonly Port[], protocol: Protocol | undefined): Port[] {
  const own = ports.filter((port) => (protocol ?? port.protocol) === port.protocol);
  return own.length > 0 || !protocol ? own : ports.map(({ number }) => ({ number, protocol }));
}

/** The Service's ports. `others` are the declared ports that were left out because none was asked for. */
export function servicePortsFor(
  workload: KubeObject,
  requests: readonly PortRequest[],
  allPorts: boolean,
  protocol?: Protocol,
): { ports: Fields[]; others: Port[] } {
  const declared = withProtocol(declaredPortsOf(workload), protocol);
  const mappings =
    requests.length > 0
      ? requests.map((request) =>
          mappingFor(workload, { ...request, protocol: request.protocol ?? protocol }, requests.length === 1),
        )
      : declared.slice(0, allPorts ? undefined : 1).map((to) => ({ port: to.number, to }));
  if (mappings.length === 0) {
    const hint = "Give the port that it listens on, or add it to the container's ports.";
    throw noPort(workload, "its containers declare no port", hint);
  }
  const labels = mappings.map(({ port, to }) => formatPort({ ...to, number: port }));
  const repeated = labels.find((label, index) => labels.indexOf(label) < index);
  if (repeated) throw noPort(workload, `port ${repeated} is asked for twice`, "Give each Service port once.");

  const ports = mappings.map(({ port, to }, index) => {
    const ownsName = mappings.findIndex((mapping) => mapping.to.name === to.name) === index;
    const numbered = mappings.length > 1 ? `port-${labels[index]?.replace("/", "-")}` : undefined;
    const name = (ownsName ? to.name : undefined) ?? numbered;
    return filled({ name, port, targetPort: to.name ?? to.number, protocol: protocolField(to) });
  });
  return { ports, others: requests.length > 0 ? [] : declared.slice(mappings.length) };
}
