// The Service and the Ingress in front of a workload.
import type { PortRequest, Protocol, ServiceType } from "../../model/exposure.ts";
import { isKind } from "../../model/kinds.ts";
import { FAILED_MARK, PART_OF, VERSION, VERSION_OF } from "../../model/marks.ts";
import { type KubeObject, nameOf } from "../../model/object.ts";
import { podLabelsOf, REVISION_HASH } from "../../model/pod-template.ts";
import { about, Refusal } from "../../model/problem.ts";
import { selectorOf } from "../../model/selector.ts";
import type { Fields } from "../../util/data.ts";
import { listPorts, portsIn, servicePortsFor } from "./ports.ts";
import { filled, type Generated } from "./printed.ts";

export type Exposure = {
  name?: string;
  ports?: readonly PortRequest[];
  allPorts?: boolean;
  /** For the ports that name none of their own. */
  protocol?: Protocol;
  type?: ServiceType;
  /** The labels of the new objects. */
  labels?: Fields;
  /** In place of the one that is worked out from the workload. */
  selector?: Fields;
  /** Further fields of the Service's `spec`. */
  spec?: Fields;
  host?: string;
  tlsSecret?: string;
  ingressClass?: string;
};

export const TRACK = "track";

/** Labels that differ between the versions and tracks of one app, or that the cluster adds. */
const UNSTABLE_LABELS = new Set([
  TRACK,
  "version",
  "app.kubernetes.io/version",
  "helm.sh/chart",
  "pod-template-hash",
  "rollouts-pod-template-hash",
  REVISION_HASH,
  "pod-template-generation",
  "topology.kubernetes.io/region",
  "topology.kubernetes.io/zone",
  VERSION,
  FAILED_MARK,
  PART_OF,
]);

function isStable([key, value]: [string, unknown]): boolean {
  // `deployment` is unstable only when it holds a hash, as from kubectl's rolling-update. Other tools put the app's
  // name there.
  return !UNSTABLE_LABELS.has(key) && !(key === "deployment" && /^[\da-f]{32}(-orig)?$/.test(String(value)));
}

/**
 * The Service's selector: the stable labels that the workload selects by or, if there are none, the pods' other stable
 * labels.
 */
function serviceSelectorFor(workload: KubeObject): Fields {
  const stable = Object.entries(podLabelsOf(workload)).filter(isStable);
  const keys = new Set(selectorOf(workload)?.map(({ key }) => key));
  const selecting = stable.filter(([key]) => keys.has(key));
  if (stable.length > 0) return Object.fromEntries(selecting.length > 0 ? selecting : stable);
  throw new Refusal({
    code: "not-exposable",
    ...about(workload),
    message: "its pods have no label for a Service to select, version and track labels aside",
    hint: `Label them, as with app: ${workload.metadata.name}.`,
  });
}

export function isServiceName(name: string): boolean {
  return /^[a-z]([a-z\d-]{0,61}[a-z\d])?$/.test(name);
}

function serviceNameFor(workload: KubeObject): string {
  const name = (workload.metadata.annotations?.[VERSION_OF] ?? workload.metadata.name).replaceAll(".", "-");
  if (isServiceName(name)) return name;
  throw new Refusal({
    code: "not-exposable",
    ...about(workload),
    message: "a Service cannot have its name, as a Service's starts with a letter and has at most 63 characters",
    hint: "Give the Service another name, with expose --name.",
  });
}

function ingressFor(
  service: KubeObject,
  number: number,
  { name, labels, host, tlsSecret, ingressClass }: Exposure,
): KubeObject {
  const { namespace } = service.metadata;
  const backend = { service: { name: service.metadata.name, port: { number } } };
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "Ingress",
    metadata: { name: name ?? service.metadata.name, ...filled({ namespace, labels }) },
    spec: filled({
      ingressClassName: ingressClass,
      tls: tlsSecret && [{ hosts: [host], secretName: tlsSecret }],
      rules: [{ host, http: { paths: [{ path: "/", pathType: "Prefix", backend }] } }],
    }),
  };
}

/** An Ingress to the port that was asked for, or else to the first that can carry HTTP. */
function exposeService(service: KubeObject, exposure: Exposure): Generated {
  const [request] = exposure.ports ?? [];
  const wanted = request?.port ?? request?.target;
  const ports = portsIn(service.spec, "port");
  const usable = ports.filter(({ protocol }) => protocol === "TCP");
  const port = usable.find(({ number, name }) => wanted === undefined || number === wanted || name === wanted);
  if (!port) {
    throw new Refusal({
      code: "no-port",
      ...about(service),
      message: `it has no TCP port${wanted === undefined ? "" : ` ${wanted}`} for an Ingress to lead to`,
      ...(ports.length > 0 && { hint: `Its ports are ${listPorts(ports)}.` }),
    });
  }
  const others = wanted === undefined ? usable.slice(1) : [];
  const note = `The Ingress leads to port ${port.number} of ${nameOf(service)}, and not to ${listPorts(others)}.`;
  return { objects: [ingressFor(service, port.number, exposure)], notes: others.length > 0 ? [note] : [] };
}

function exposeWorkload(workload: KubeObject, exposure: Exposure): Generated {
  const { ports: requests = [], allPorts = false, type } = exposure;
  const selector = exposure.selector ?? serviceSelectorFor(workload);
  const { ports, others } = servicePortsFor(workload, requests, allPorts, exposure.protocol);
  const service = {
    apiVersion: "v1",
    kind: "Service",
    metadata: {
      name: exposure.name ?? serviceNameFor(workload),
      ...filled({ namespace: workload.metadata.namespace, labels: exposure.labels }),
    },
    spec: filled({ type: type === "ClusterIP" ? undefined : type, selector, ports, ...exposure.spec }),
  };
  const exposed = ports[0]?.port;
  const note = `${nameOf(service)} exposes port ${String(exposed)}, and not ${listPorts(others)}. Choose with --port, or take all with --all-ports.`;
  const ingress = exposure.host === undefined ? undefined : exposeService(service, { ...exposure, ports: [] });
  return {
    objects: [service, ...(ingress?.objects ?? [])],
    notes: [...(others.length > 0 ? [note] : []), ...(ingress?.notes ?? [])],
  };
}

/** For a workload or a Pod, a Service and, with a host, an Ingress. For a Service, the Ingress alone. */
export function exposeObject(object: KubeObject, exposure: Exposure): Generated {
  return isKind(object, "Service") ? exposeService(object, exposure) : exposeWorkload(object, exposure);
}
