// Finds references to objects that do not exist.
import { backendsOf, tlsSecretsOf } from "../../model/ingress.ts";
import { isKind } from "../../model/kinds.ts";
import type { KubeObject } from "../../model/object.ts";
import { type Reference, referencesOf } from "../../model/pod-template.ts";
import { at } from "../../util/data.ts";
import { missingCause } from "../container.ts";
import type { MissingDependency } from "../types.ts";
import type { Diagnosis, SnapshotIndex } from "./snapshot-index.ts";

/** Whether a dependency exists. Undefined when its kind was not listed. */
export function isPresent(
  dependency: MissingDependency,
  namespace: string | undefined,
  snapshot: SnapshotIndex,
): boolean | undefined {
  const { kind, name } = dependency;
  if (kind === "ResourceQuota" || !snapshot.isListed(kind, namespace)) return undefined;
  const object = snapshot.find({ group: "", kind, namespace, name });
  const key = "key" in dependency ? dependency.key : undefined;
  return object !== undefined && (!key || (at(object, "data", key) ?? at(object, "binaryData", key)) !== undefined);
}

function missing(reference: Reference, namespace: string | undefined, snapshot: SnapshotIndex): Diagnosis[] {
  const whole = { kind: reference.kind, name: reference.name };
  const dependency = [whole, reference].find((part) => isPresent(part, namespace, snapshot) === false);
  // A missing pull Secret is only a warning. The node goes on without it, and may well get the image.
  return dependency ? [{ ...missingCause(dependency), severity: reference.pull ? "warning" : "error" }] : [];
}

export function diagnoseReferences(podOwner: KubeObject, snapshot: SnapshotIndex): Diagnosis[] {
  return referencesOf(podOwner)
    .filter(({ optional, pull }) => pull || !optional)
    .flatMap((reference) => missing(reference, podOwner.metadata.namespace, snapshot));
}

/** The port name of a backend that AWS's controller reads from an annotation. It needs no Service. */
const BY_ANNOTATION = "use-annotation";

export function diagnoseIngress(ingress: KubeObject, snapshot: SnapshotIndex): Diagnosis[] {
  const { namespace } = ingress.metadata;
  const routes = snapshot.isListed("Service", namespace) ? backendsOf(ingress) : [];
  const backends = routes.flatMap(({ service: name, port }): Diagnosis[] => {
    if (port === BY_ANNOTATION) return [];
    const diagnosis = { severity: "error", code: "missing-backend" } as const;
    const service = snapshot.find({ group: "", kind: "Service", namespace, name });
    if (!service || !isKind(service, "Service")) {
      const hint = "Create the Service, as with tiderun expose, or correct the backend's name.";
      return [{ ...diagnosis, message: `it routes to Service "${name}", which does not exist`, hint }];
    }
    const { ports = [], type } = service.spec ?? {};
    if (type === "ExternalName" || ports.some((one) => one.port === port || one.name === port)) return [];
    const offered = ports.map((one) => (one.name ? `${one.port} (${one.name})` : one.port)).join(", ");
    const hint = offered ? `Route to one of the Service's own ports: ${offered}.` : "Give the Service that port.";
    return [{ ...diagnosis, message: `it routes to port ${port} of Service "${name}", which has no such port`, hint }];
  });
  return [
    ...backends,
    ...tlsSecretsOf(ingress).flatMap((name) => missing({ kind: "Secret", name }, namespace, snapshot)),
  ];
}
