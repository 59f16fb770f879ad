// Removes what is not the user's to apply. These functions change the loader's own tree in place.
import { isKind } from "../model/kinds.ts";
import { LAST_APPLIED } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { REVISION_NUMBER } from "../model/pod-template.ts";
import { at, fieldsAt, isFields, itemsAt } from "../util/data.ts";

const SERVER_METADATA = [
  "uid",
  "resourceVersion",
  "managedFields",
  "creationTimestamp",
  "deletionTimestamp",
  "deletionGracePeriodSeconds",
  "generation",
  "selfLink",
];

const SERVER_ANNOTATIONS = [
  LAST_APPLIED,
  REVISION_NUMBER,
  "deployment.kubernetes.io/revision-history",
  "deployment.kubernetes.io/desired-replicas",
  "deployment.kubernetes.io/max-replicas",
  "deprecated.daemonset.template.generation",
];

const JOB_UID_LABELS = ["controller-uid", "batch.kubernetes.io/controller-uid"];

function dropNulls(value: unknown): void {
  if (Array.isArray(value)) for (const item of value) dropNulls(item);
  if (!isFields(value)) return;
  for (const key of Object.keys(value)) {
    if (value[key] === null) Reflect.deleteProperty(value, key);
    else if (typeof value[key] === "object") dropNulls(value[key]);
  }
}

/** Drops null values, as `kubectl apply` does. A null annotation becomes empty, and lists keep their nulls. */
export function resolveNulls(object: unknown): void {
  const annotations = fieldsAt(object, "metadata", "annotations");
  for (const key of Object.keys(annotations)) annotations[key] ??= "";
  dropNulls(object);
}

/** Removes keys from a mapping, and the mapping too if that empties it. */
function dropKeys(holder: unknown, field: string, keys: readonly string[]): void {
  const fields = fieldsAt(holder, field);
  const present = keys.filter((key) => Object.hasOwn(fields, key));
  for (const key of present) Reflect.deleteProperty(fields, key);
  if (present.length > 0 && Object.keys(fields).length === 0) Reflect.deleteProperty(fieldsAt(holder), field);
}

export function dropServerFields(object: KubeObject): void {
  delete object.status;
  dropKeys(object, "metadata", SERVER_METADATA);
  dropKeys(object.metadata, "annotations", SERVER_ANNOTATIONS);
  if (isKind(object, "StatefulSet.apps")) {
    for (const claim of itemsAt(object, "spec", "volumeClaimTemplates")) delete claim.status;
  }
  // A saved Job's UID labels are dropped, because the new Job gets another UID.
  if (isKind(object, "Job.batch") && at(object, "spec", "manualSelector") !== true) {
    dropKeys(object.metadata, "labels", JOB_UID_LABELS);
    dropKeys(at(object, "spec", "template", "metadata"), "labels", JOB_UID_LABELS);
    dropKeys(at(object, "spec", "selector"), "matchLabels", JOB_UID_LABELS);
    const selector = at(object, "spec", "selector");
    if (isFields(selector) && Object.keys(selector).length === 0) delete fieldsAt(object, "spec").selector;
  }
}
