import { isDeepStrictEqual } from "node:util";
import { at, type Fields, fieldsAt, isFields, itemsAt, textAt, withValue } from "../util/data.ts";
import { isKind, isWorkload } from "./kinds.ts";
import type { KubeObject } from "./object.ts";

export const RESTARTED_AT = "kubectl.kubernetes.io/restartedAt";
export const CHANGE_CAUSE = "kubernetes.io/change-cause";
/** An annotation on a Deployment and its ReplicaSets. */
export const REVISION_NUMBER = "deployment.kubernetes.io/revision";
/** A label on the pods and ControllerRevisions of a StatefulSet or DaemonSet. */
export const REVISION_HASH = "controller-revision-hash";

/** Where an object keeps the `metadata` and `spec` of its pods. For a Pod that is the root. */
export function templatePathOf(object: KubeObject): string[] | undefined {
  if (isWorkload(object) || isKind(object, "Job.batch")) return ["spec", "template"];
  if (isKind(object, "CronJob.batch")) return ["spec", "jobTemplate", "spec", "template"];
  if (isKind(object, "PodTemplate")) return ["template"];
  return isKind(object, "Pod") ? [] : undefined;
}

export function templateOf(object: KubeObject): Fields | undefined {
  const path = templatePathOf(object);
  const template = path && at(object, ...path);
  return isFields(template) ? template : undefined;
}

export function podLabelsOf(object: KubeObject): Fields {
  return fieldsAt(templateOf(object), "metadata", "labels");
}

/** The containers of an object's pod template, init containers first. */
export function containersOf(object: KubeObject): Fields[] {
  const spec = at(templateOf(object), "spec");
  return [...itemsAt(spec, "initContainers"), ...itemsAt(spec, "containers")];
}

/** Compares stored templates, apart from what controllers add to their own copies and the given annotations. */
export function sameTemplate(a: unknown, b: unknown, ignoredAnnotations: readonly string[] = []): boolean {
  const essence = (template: unknown): unknown => ({
    labels: withValue(fieldsAt(template, "metadata", "labels"), ["pod-template-hash"], undefined),
    annotations: ignoredAnnotations.reduce(
      (annotations, key) => withValue(annotations, [key], undefined),
      fieldsAt(template, "metadata", "annotations"),
    ),
    spec: at(template, "spec"),
  });
  return isDeepStrictEqual(essence(a), essence(b));
}

/** Something that a pod needs. `pull` marks a Secret that only the node reads, to pull images. */
export type Reference = {
  kind: "ConfigMap" | "Secret" | "PersistentVolumeClaim" | "ServiceAccount" | "PriorityClass";
  name: string;
  key?: string;
  optional?: boolean;
  pull?: boolean;
};

export function referencesOf(object: KubeObject): Reference[] {
  const spec = at(templateOf(object), "spec");
  const references: Reference[] = [];
  const add = (kind: Reference["kind"], holder: unknown, field = "name", extra: Partial<Reference> = {}): void => {
    const name = textAt(holder, field);
    if (name)
      references.push({ kind, name, key: textAt(holder, "key"), optional: at(holder, "optional") === true, ...extra });
  };
  for (const container of containersOf(object)) {
    for (const { valueFrom } of itemsAt(container, "env")) {
      add("ConfigMap", at(valueFrom, "configMapKeyRef"));
      add("Secret", at(valueFrom, "secretKeyRef"));
    }
    for (const { configMapRef, secretRef } of itemsAt(container, "envFrom")) {
      add("ConfigMap", configMapRef);
      add("Secret", secretRef);
    }
  }
  for (const volume of itemsAt(spec, "volumes")) {
    add("Secret", volume.secret, "secretName");
    add("Secret", volume.azureFile, "secretName");
    add("PersistentVolumeClaim", volume.persistentVolumeClaim, "claimName");
    for (const source of [volume, ...itemsAt(volume, "projected", "sources")]) add("ConfigMap", source.configMap);
    for (const source of itemsAt(volume, "projected", "sources")) add("Secret", source.secret);
    for (const driver of Object.values(volume))
      add("Secret", at(driver, "secretRef") ?? at(driver, "nodePublishSecretRef"));
  }
  for (const secret of itemsAt(spec, "imagePullSecrets")) add("Secret", secret, "name", { pull: true, optional: true });
  add("ServiceAccount", spec, textAt(spec, "serviceAccountName") ? "serviceAccountName" : "serviceAccount");
  add("PriorityClass", spec, "priorityClassName");
  return references;
}
