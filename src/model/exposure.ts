// How users write ports, Service types and hosts, in flags and in annotations alike.

export type Protocol = "TCP" | "UDP" | "SCTP";

/** A port to expose. `port` is the Service's and `target` the container's, and at least one is set. */
export type PortRequest = { port?: number; target?: number | string; protocol?: Protocol };

export const PORT_FORMS =
  "a number from 1 to 65535, a port's name, or SERVICE_PORT:CONTAINER_PORT, with /udp if needed";
export const HOST_FORMS = "a DNS name in lower case, such as shop.example.com, with no scheme, port or path";
export const SERVICE_TYPES = ["ClusterIP", "NodePort", "LoadBalancer"] as const;

export type ServiceType = (typeof SERVICE_TYPES)[number];

export const PROTOCOLS: readonly Protocol[] = ["TCP", "UDP", "SCTP"];

/** A port's number or its name. */
export function parsePortReference(text: string): number | string | undefined {
  if (/^\d{1,5}$/.test(text)) return Number(text) >= 1 && Number(text) <= 65_535 ? Number(text) : undefined;
  return text.length <= 15 && /[a-z]/.test(text) && /^[a-z\d]+(-[a-z\d]+)*$/.test(text) ? text : undefined;
}

export function parsePort(text: string): PortRequest | undefined {
  const [, left = "", right, suffix] = /^([^:/]+)(?::([^:/]+))?(?:\/(\w+))?$/.exec(text.trim()) ?? [];
  const protocol = PROTOCOLS.find((known) => known === suffix?.toUpperCase());
  const first = parsePortReference(left);
  if (first === undefined || (suffix !== undefined && !protocol)) return undefined;
  if (right === undefined) return typeof first === "number" ? { port: first, protocol } : { target: first, protocol };
  const target = parsePortReference(right);
  return typeof first === "number" && target !== undefined ? { port: first, target, protocol } : undefined;
}

/** Parses ports with commas between. Undefined if any of them is bad. */
export function parsePorts(text: string): PortRequest[] | undefined {
  const ports = text.split(",").map(parsePort);
  return ports.every((port) => port !== undefined) ? ports : undefined;
}

export function parseServiceType(text: string): ServiceType | undefined {
  return SERVICE_TYPES.find((type) => type.toLowerCase() === text.toLowerCase());
}

export function isDnsName(text: string): boolean {
  return text.length <= 253 && text.split(".").every((label) => /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(label));
}

/** Whether an Ingress accepts the host: a DNS name, with or without a wildcard in front, and no IP address. */
export function isHost(text: string): boolean {
  return isDnsName(text.replace(/^\*\./, "")) && !/^[\d.]+$/.test(text);
}
