// The sets of fields in `managedFields`: `f:name` is a mapping's key, and `k:{…}` and `v:…` are a list's items.
import { isDeepStrictEqual } from "node:util";
import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1.js";
import { at, type Fields, fieldsAt, isFields } from "../util/data.ts";

export type FieldSet = Fields;

export function setOf({ fieldsV1 }: ManagedFieldsEntry): FieldSet {
  return isFields(fieldsV1) ? fieldsV1 : {};
}

export function isEmpty(set: FieldSet): boolean {
  return Object.keys(set).length === 0;
}

export function pathOf(...fields: readonly string[]): string[] {
  return fields.map((field) => `f:${field}`);
}

export function union(...sets: readonly FieldSet[]): FieldSet {
  const keys = new Set(sets.flatMap((set) => Object.keys(set)));
  return Object.fromEntries(
    [...keys].map((key) => [key, union(...sets.filter((set) => key in set).map((set) => fieldsAt(set, key)))]),
  );
}

/** The part of the set at or under a path. */
export function under(set: FieldSet, path: readonly string[]): FieldSet {
  const found = at(set, ...path);
  return isFields(found) ? path.reduceRight((inner, key) => ({ [key]: inner }), found) : {};
}

/** A parent that loses its last child goes too, since an empty one would mean all of its value. */
export function subtract(set: FieldSet, taken: FieldSet): FieldSet {
  return Object.fromEntries(
    Object.keys(set).flatMap((key) => {
      if (!(key in taken)) return [[key, set[key]]];
      const rest = subtract(fieldsAt(set, key), fieldsAt(taken, key));
      return isEmpty(rest) ? [] : [[key, rest]];
    }),
  );
}

/** The set of everything in a value made of mappings. */
export function setCovering(value: unknown): FieldSet {
  if (!isFields(value)) return {};
  return {
    ".": {},
    ...Object.fromEntries(Object.entries(value).map(([key, child]) => [`f:${key}`, setCovering(child)])),
  };
}

export function itemKeysOf(set: FieldSet): string[] {
  return Object.keys(set).filter((key) => key.startsWith("k:") || key.startsWith("v:"));
}

export function isItem(itemKey: string, item: unknown): boolean {
  const identity: unknown = JSON.parse(itemKey.slice(2));
  if (itemKey.startsWith("v:") || !isFields(identity)) return isDeepStrictEqual(identity, item);
  // A manifest may leave out the one key field that has a default.
  return Object.entries(identity).every(
    ([field, value]) => (at(item, field) ?? (field === "protocol" ? "TCP" : undefined)) === value,
  );
}

/** The part of a value that a set names. */
export function pick(value: unknown, set: FieldSet): unknown {
  if (isEmpty(set)) return value;
  if (Array.isArray(value)) {
    const keys = itemKeysOf(set);
    return value.flatMap((item: unknown) => {
      const key = keys.find((candidate) => isItem(candidate, item));
      return key === undefined ? [] : [pick(item, fieldsAt(set, key))];
    });
  }
  if (!isFields(value)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([key, child]) =>
      `f:${key}` in set ? [[key, pick(child, fieldsAt(set, `f:${key}`))]] : [],
    ),
  );
}

/** The part of a set that names fields which the value has too. */
export function alsoIn(set: FieldSet, value: unknown): FieldSet {
  if (isEmpty(set)) return set;
  const childOf = (key: string): unknown => {
    if (key.startsWith("f:")) return at(value, key.slice(2));
    return key !== "." && Array.isArray(value) ? value.find((item) => isItem(key, item)) : undefined;
  };
  const shared = Object.keys(set).filter((key) => childOf(key) !== undefined);
  // The dot keeps a set that has lost all its children from meaning the whole value.
  return { ".": {}, ...Object.fromEntries(shared.map((key) => [key, alsoIn(fieldsAt(set, key), childOf(key))])) };
}
