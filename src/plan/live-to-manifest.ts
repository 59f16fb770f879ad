import { LAST_APPLIED } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { REVISION_NUMBER } from "../model/pod-template.ts";
import { at, fieldsAt, isFields, withValue } from "../util/data.ts";
import { pick, setOf, union } from "./field-set.ts";

const BOOKKEEPING = [LAST_APPLIED, REVISION_NUMBER, "deprecated.daemonset.template.generation"];

/** A live object without its status and what only the server and clients' bookkeeping write. */
export function contentOf(object: KubeObject): KubeObject {
  const { name, namespace, labels, finalizers, ownerReferences } = object.metadata;
  const annotations = Object.fromEntries(
    Object.entries(object.metadata.annotations ?? {}).filter(([key]) => !BOOKKEEPING.includes(key)),
  );
  const metadata = Object.entries({ name, namespace, labels, annotations, finalizers, ownerReferences }).filter(
    ([, value]) => value !== undefined && !(isFields(value) && Object.keys(value).length === 0),
  );
  return { ...withValue(object, ["status"], undefined), metadata: { name, ...Object.fromEntries(metadata) } };
}

/** A live object as a manifest: what clients have set, with no default that the server filled in by itself. */
export function manifestOf(live: KubeObject): KubeObject {
  const { apiVersion, metadata } = live;
  const entries = (metadata.managedFields ?? []).filter(
    ({ subresource, manager }) => subresource !== "status" && manager !== "kube-controller-manager",
  );
  const isComparable = entries.length > 0 && entries.every((entry) => entry.apiVersion === apiVersion);
  const picked = isComparable ? pick(live, union(...entries.map(setOf))) : live;
  // A Secret's keys have no owner when they were applied as stringData.
  return withValue(manifestFrom(live, picked), ["data"], at(live, "data"));
}

/** Some fields of a live object as a manifest, with the object's identity. */
export function manifestFrom(
  { apiVersion, kind, metadata: { name, namespace } }: KubeObject,
  fields: unknown,
): KubeObject {
  const metadata = { ...fieldsAt(fields, "metadata"), name, namespace };
  return contentOf({ ...fieldsAt(fields), apiVersion, kind, metadata });
}
