// Finds references to objects that do not exist.
import { routesOf, tlsSecretsOf } from "../../model/ingress.ts";
import { isKind } from "../../model/kinds.ts";
import type { KubeObject } from "../../model/object.ts";
import { type Reference, referencesOf } from "../../model/pod-template.ts";
import { at } from "../../util/data.ts";
import { missingCause } from "../container.ts";
import type { MissingDependency } from "../types.ts";
import type { Fault, Scene } from "./scene.ts";

/** Whether a dependency exists. Undefined when its kind was not listed. */
export function isPresent(lack: MissingDependency, namespace: string | undefined, scene: Scene): boolean | undefined {
  const { kind, name } = lack;
  if (kind === "ResourceQuota" || !scene.isListed(kind, namespace)) return undefined;
  const object = scene.find({ group: "", kind, namespace, name });
  const key = "key" in lack ? lack.key : undefined;
  return object !== undefined && (!key || (at(object, "data", key) ?? at(object, "binaryData", key)) !== undefined);
}

function missing(reference: Reference, namespace: string | undefined, scene: Scene): Fault[] {
  const whole = { kind: reference.kind, name: reference.name };
  const lack = [whole, reference].find((part) => isPresent(part, namespace, scene) === false);
  // A missing pull Secret is only a warning. The node goes on without it, and may well get the image.
  return lack ? [{ ...missingCause(lack), severity: reference.pull ? "warning" : "error" }] : [];
}

export function referenceFaults(runner: KubeObject, scene: Scene): Fault[] {
  return referencesOf(runner)
    .filter(({ optional, pull }) => pull || !optional)
    .flatMap((reference) => missing(reference, runner.metadata.namespace, scene));
}

/** The port name of a backend that AWS's controller reads from an annotation. It needs no Service. */
const BY_ANNOTATION = "use-annotation";

export function ingressFaults(ingress: KubeObject, scene: Scene): Fault[] {
  const { namespace } = ingress.metadata;
  const routes = scene.isListed("Service", namespace) ? routesOf(ingress) : [];
  const backends = routes.flatMap(({ service: name, port }): Fault[] => {
    if (port === BY_ANNOTATION) return [];
    const fault = { severity: "error", code: "missing-backend" } as const;
    const service = scene.find({ group: "", kind: "Service", namespace, name });
    if (!service || !isKind(service, "Service")) {
      const hint = "Create the Service, as with tiderun expose, or correct the backend's name.";
      return [{ ...fault, message: `it routes to Service "${name}", which does not exist`, hint }];
    }
    const { ports = [], type } = service.spec ?? {};
    if (type === "ExternalName" || ports.some((one) => one.port === port || one.name === port)) return [];
    const offered = ports.map((one) => (one.name ? `${one.port} (${one.name})` : one.port)).join(", ");
    const hint = offered ? `Route to one of the Service's own ports: ${offered}.` : "Give the Service that port.";
    return [{ ...fault, message: `it routes to port ${port} of Service "${name}", which has no such port`, hint }];
  });
  return [...backends, ...tlsSecretsOf(ingress).flatMap((name) => missing({ kind: "Secret", name }, namespace, scene))];
}
