// Who owns one field, according to `managedFields`, and handing it back to them.
import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1.js";
import { EDIT_MANAGER } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import type { Owner } from "../model/strategy-pause.ts";
import { pathOf, setOf, subtract, union } from "../plan/field-set.ts";
import { at, withValue } from "../util/data.ts";

export function ownersOf({ metadata }: KubeObject, path: readonly string[]): Owner[] {
  return (metadata.managedFields ?? [])
    .filter(({ fieldsV1 }) => at(fieldsV1, ...pathOf(...path)) !== undefined)
    .map(({ manager, operation }) => ({ manager, operation }));
}

function isEntryOf(entry: ManagedFieldsEntry, { manager, operation }: Owner): boolean {
  return entry.manager === manager && entry.operation === operation && !entry.subresource;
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
  const field = withValue({}, pathOf(...path), {});
  const vanished = owners
    .filter((owner) => !entries.some((entry) => isEntryOf(entry, owner)))
    .map((owner) => ({ ...owner, apiVersion: object.apiVersion, fieldsType: "FieldsV1" }));
  return [...entries, ...vanished].map((entry) => {
    if (owners.some((owner) => isEntryOf(entry, owner))) return { ...entry, fieldsV1: union(setOf(entry), field) };
    return entry.manager === EDIT_MANAGER ? { ...entry, fieldsV1: subtract(setOf(entry), field) } : entry;
  });
}
