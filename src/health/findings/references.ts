// Finds references to objects that do not exist.
import { INGRESS, tlsSecretsOf } from "../../model/ingress.ts";
import { isKind } from "../../model/kinds.ts";
import type { KubeObject } from "../../model/object.ts";
import { type Reference, referencesOf } from "../../model/pod-template.ts";
import { serviceRefsOf } from "../../model/service-refs.ts";
import { at } from "../../util/data.ts";
import { backendProblem } from "../backends.ts";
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

/** Diagnoses an Ingress or a Gateway API route. */
export function diagnoseBackends(route: KubeObject, snapshot: SnapshotIndex): Diagnosis[] {
  const backends = serviceRefsOf(route).flatMap((ref): Diagnosis[] => {
    const fault = snapshot.isListed("Service", ref.id.namespace) && backendProblem(ref, snapshot.find(ref.id));
    return fault ? [{ ...fault, severity: "error" }] : [];
  });
  const secrets = isKind(route, INGRESS) ? tlsSecretsOf(route) : [];
  return [
    ...backends,
    ...secrets.flatMap((name) => missing({ kind: "Secret", name }, route.metadata.namespace, snapshot)),
  ];
}
