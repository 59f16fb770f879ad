// Builds the pod template that `--image` or `-f` asks for.
import { type Session, warnOf } from "../../kube/runtime.ts";
import { isKind } from "../../model/kinds.ts";
import { type KubeObject, type Manifest, nameOf } from "../../model/object.ts";
import { containersOf, podLabelsOf, templateOf } from "../../model/pod-template.ts";
import { about, locationOf, type Problem, Refusal, refuseIfAny } from "../../model/problem.ts";
import { matches, selectorOf } from "../../model/selector.ts";
import { setImages } from "../../sources/images.ts";
import { loadManifests } from "../../sources/load.ts";
import { type Fields, fieldsAt, itemsAt, textAt, withValue } from "../../util/data.ts";
import type { RollingUpdateOptions } from "./options.ts";

export async function readFile(session: Session, { files, objects, stdin }: RollingUpdateOptions): Promise<Manifest> {
  const { manifests, problems, warnings } = await loadManifests({ files, objects, stdin }, session);
  refuseIfAny(problems);
  warnOf(session, warnings);
  const [only, ...others] = manifests;
  if (!only || others.length > 0 || !isKind(only.object, "ReplicationController", "Deployment.apps")) {
    const held = manifests.slice(0, 5).map(({ object }) => nameOf(object));
    const message = `-f must hold one ReplicationController or Deployment, and holds ${held.join(", ")}`;
    throw new Refusal({ code: "usage", message, hint: "For a set of manifests, use tiderun deploy." });
  }
  const { namespace = session.namespace } = only.object.metadata;
  const refuse = (message: string): Refusal => new Refusal({ code: "invalid-manifest", ...locationOf(only), message });
  if (namespace !== session.namespace) throw refuse(`its namespace is ${namespace}, not ${session.namespace}`);
  if (!templateOf(only.object)) throw refuse("it has no spec.template");
  return only;
}

export function withImage(
  deployment: KubeObject,
  { image = "", container, imagePullPolicy }: RollingUpdateOptions,
): Fields {
  const object = structuredClone(deployment);
  const names = itemsAt(templateOf(object), "spec", "containers").map((one) => textAt(one, "name") ?? "");
  const name = container ?? (names.length === 1 ? names[0] : undefined);
  if (name === undefined) {
    const hint = `Choose one with --container: ${names.join(", ")}.`;
    throw new Refusal({ code: "usage", message: "The pods have several containers", hint });
  }
  refuseIfAny(setImages([{ object }], { [name]: image }));
  for (const one of containersOf(object)) {
    if (one.name === name && imagePullPolicy !== undefined) one.imagePullPolicy = imagePullPolicy;
  }
  return fieldsAt(object, "spec", "template");
}

/**
 * Takes the template from the file, but keeps the selector's labels. kubectl's command required a new value for one of
 * them, and a Deployment's selector cannot change.
 */
export function fromFile(deployment: KubeObject, file: Manifest): { template: Fields; warnings: Problem[] } {
  const [written, present] = [podLabelsOf(file.object), podLabelsOf(deployment)];
  const broken = (selectorOf(deployment) ?? []).filter((requirement) => !matches([requirement], written));
  return {
    template: broken.reduce(
      (template, { key }) => withValue(template, ["metadata", "labels", key], present[key]),
      fieldsAt(file.object, "spec", "template"),
    ),
    warnings: broken.map(({ key }) => ({
      code: "label-kept",
      ...locationOf(file),
      message: `the label ${key} stays ${JSON.stringify(present[key]) ?? "unset"}, because the selector of ${nameOf(deployment)} needs it`,
      hint: "Put the version in a label that is not in the selector.",
    })),
  };
}

/** Warns of the ways in which the Services in front of the pods could fail requests during the update. */
export function trafficWarnings(before: KubeObject, after: KubeObject, services: readonly KubeObject[]): Problem[] {
  const warning = (service: KubeObject, message: string, hint: string): Problem[] => [
    { code: "may-drop-requests", ...about(service), message, hint },
  ];
  const has = (workload: KubeObject, ...path: string[]): boolean =>
    containersOf(workload).some((container) => Object.keys(fieldsAt(container, ...path)).length > 0);
  return services.flatMap((service) => {
    const selects = (workload: KubeObject): boolean => matches(selectorOf(service), podLabelsOf(workload));
    if (!selects(before)) return [];
    if (!selects(after)) return warning(service, "it will not select the new pods", "Keep the labels that it selects.");
    const gaps = [
      ...(has(after, "readinessProbe") ? [] : ["the new pods have no readiness probe"]),
      ...(has(before, "lifecycle", "preStop") ? [] : ["the old pods have no preStop hook"]),
    ];
    const hint = "A readiness probe and a preStop sleep of a few seconds give the Service time to follow.";
    return gaps.length > 0 ? warning(service, `it may fail requests, because ${gaps.join(", and ")}`, hint) : [];
  });
}
