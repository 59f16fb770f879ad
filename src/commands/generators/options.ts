// Checks the options of `new`, `expose` and `shard`.
import {
  HOST_FORMS,
  isDnsName,
  isHost,
  parsePorts,
  parseServiceType,
  PORT_FORMS,
  type PortRequest,
  SERVICE_TYPES,
} from "../../model/exposure.ts";
import { IMAGE_FORMS, type ImageName, parseImage } from "../../model/image.ts";
import { misuse, Refusal } from "../../model/problem.ts";
import { type Exposure, isServiceName } from "../../plan/expose/objects.ts";
import { badOption } from "../validate.ts";

export type ExposureOptions = {
  name?: string;
  /** Each is a number, a port's name or `SERVICE_PORT:CONTAINER_PORT`, and may end in `/udp` or `/sctp`. */
  ports?: readonly (number | string)[];
  allPorts?: boolean;
  /** `ClusterIP`, `NodePort` or `LoadBalancer`. */
  type?: string;
  /** Adds an Ingress. */
  host?: string;
  tlsSecret?: string;
  ingressClass?: string;
};

function portsOf(given: number | string): PortRequest[] {
  const ports = parsePorts(String(given));
  if (ports) return ports;
  throw badOption("--port", given, PORT_FORMS);
}

export function exposureOf(options: ExposureOptions): Exposure {
  const { name, allPorts, host, tlsSecret, ingressClass } = options;
  const ports = (options.ports ?? []).flatMap(portsOf);
  const type = options.type === undefined ? undefined : parseServiceType(options.type);
  if (options.type !== undefined && !type) throw badOption("--type", options.type, SERVICE_TYPES.join(" or "));
  if (name !== undefined && !isServiceName(name))
    throw badOption("--name", name, "at most 63 lower-case letters, digits and inner hyphens, with a letter first");
  if (allPorts && ports.length > 0) throw misuse("--port and --all-ports do not go together");
  if (host !== undefined && !isHost(host)) throw badOption("--host", host, HOST_FORMS);
  for (const [flag, value] of Object.entries({ "--tls-secret": tlsSecret, "--ingress-class": ingressClass })) {
    if (value === undefined) continue;
    if (host === undefined) throw misuse(`${flag} is for an Ingress, which needs --host`);
    if (!isDnsName(value)) throw badOption(flag, value, "a name of lower-case letters, digits, hyphens and dots");
  }
  return { name, ports, allPorts, type, host, tlsSecret, ingressClass };
}

export function imageOf(text: string): ImageName {
  const image = parseImage(text);
  if (image) return image;
  throw new Refusal({
    code: "invalid-image",
    message: `${JSON.stringify(text)} is not an image`,
    hint: `Write ${IMAGE_FORMS}.`,
  });
}

export function checkReplicas(what: string, count: number): void {
  if (!Number.isInteger(count) || count < 0 || count >= 2 ** 31)
    throw badOption(what, count, "a whole number, 0 or more");
}

/** Checks environment variables. A bad name in `--secret` is not quoted: it may be a value whose name was forgotten. */
export function checkVariables(flag: string, variables: Readonly<Record<string, string>>): void {
  const form = "letters, digits, _, . and -, with no digit first";
  for (const [name, value] of Object.entries(variables)) {
    if (!/^[a-z_.-][\w.-]{0,252}$/i.test(name))
      throw flag === "--secret"
        ? misuse(`A name in ${flag} is not ${form}`)
        : badOption(`A name in ${flag}`, name, form);
    if (typeof value !== "string" || value.includes("\0"))
      throw misuse(`The value of ${name} in ${flag} must be text with no NUL character`);
  }
}
