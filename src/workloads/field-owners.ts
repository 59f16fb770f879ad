// Who owns one field, according to `managedFields`, and handing it back to them.
import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1.js";
import { at, type Fields, fieldsAt, withValue } from "../model/data.ts";
import { EDIT_MANAGER } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";

export type Owner = Pick<ManagedFieldsEntry, "manager" | "operation">;

const keysOf = (path: readonly string[]): string[] => path.map((field) => `f:${field}`);

export function ownersOf({ metadata }: KubeObject, path: readonly string[]): Owner[] {
  return (metadata.managedFields ?? [])
    .filter(({ fieldsV1 }) => at(fieldsV1, ...keysOf(path)) !== undefined)
    .map(({ manager, operation }) => ({ manager, operation }));
}

/** An emptied parent has to go too, since an empty set means that the parent itself is owned. */
function without(fields: Fields, [key = "", ...rest]: readonly string[]): Fields {
  if (at(fields, key, ...rest) === undefined) return fields;
  const child = rest.length > 0 ? without(fieldsAt(fields, key), rest) : {};
  return withValue(fields, [key], Object.keys(child).length > 0 ? child : undefined);
}

/**
 * The object's `managedFields` with a field moved from our edits to its earlier owners. Merely letting go would not
 * do: a field that nobody owns stays behind when it is dropped from a manifest.
 */
export function handedBack(
  object: KubeObject,
  path: readonly string[],
  owners: readonly Owner[],
): ManagedFieldsEntry[] {
  const entries = object.metadata.managedFields ?? [];
  const is = (entry: ManagedFieldsEntry, owner: Owner): boolean =>
    entry.manager === owner.manager && entry.operation === owner.operation && !entry.subresource;
  const heirs = at(object, ...path) === undefined ? [] : owners;
  const vanished = heirs
    .filter((owner) => !entries.some((entry) => is(entry, owner)))
    .map((owner) => ({ ...owner, apiVersion: object.apiVersion, fieldsType: "FieldsV1" }));
  return [...entries, ...vanished].map((entry) => {
    const fields = fieldsAt(entry, "fieldsV1");
    if (heirs.some((owner) => is(entry, owner))) return { ...entry, fieldsV1: withValue(fields, keysOf(path), {}) };
    return entry.manager === EDIT_MANAGER ? { ...entry, fieldsV1: without(fields, keysOf(path)) } : entry;
  });
}
