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
  return Object.entries(identity).every(([field, value]) =>
    field === "protocol" ? (at(item, field) || "TCP") === (value || "TCP") : at(item, field) === value,
  );
}

export function keyOfItem(set: FieldSet, item: unknown): string | undefined {
  return itemKeysOf(set).find((key) => isItem(key, item));
}

/** The part of a set under one key. Undefined when the set does not have the key. */
export function childIn(set: FieldSet | undefined, key: string): FieldSet | undefined {
  return set && key in set ? fieldsAt(set, key) : undefined;
}

/** The part of a value that a path of a set's keys leads to. */
export function valueAt(value: unknown, path: readonly string[]): unknown {
  return path.reduce((current: unknown, key): unknown => {
    if (key.startsWith("f:")) return at(current, key.slice(2));
    return key !== "." && Array.isArray(current) ? current.find((item) => isItem(key, item)) : undefined;
  }, value);
}

/** The paths of the fields in a set that have none below them. */
export function leavesOf(set: FieldSet): string[][] {
  return Object.keys(set).flatMap((key) => {
    if (key === ".") return [];
    const inner = leavesOf(fieldsAt(set, key));
    return inner.length > 0 ? inner.map((path) => [key, ...path]) : [[key]];
  });
}

/** A path as people write it, such as `spec.ports[port=80,protocol=TCP].nodePort`. */
export function pathText(path: readonly string[]): string {
  const textOf = (key: string): string => {
    if (key.startsWith("f:")) return `.${key.slice(2)}`;
    return `[${key.slice(2).replaceAll('":', "=").replaceAll(/[{}"]/g, "")}]`;
  };
  return path.map(textOf).join("").slice(1);
}

/** The part of a set that names fields which the value does not have. */
export function absentFrom(set: FieldSet, value: unknown): FieldSet {
  return Object.fromEntries(
    Object.keys(set).flatMap((key) => {
      if (key === ".") return [];
      const child = valueAt(value, [key]);
      if (child === undefined) return [[key, set[key]]];
      const inner = absentFrom(fieldsAt(set, key), child);
      return isEmpty(inner) ? [] : [[key, inner]];
    }),
  );
}

/** The fields that are in both sets. */
export function intersection(one: FieldSet, other: FieldSet): FieldSet {
  return Object.fromEntries(
    Object.keys(one).flatMap((key) => {
      const [mine, theirs] = [fieldsAt(one, key), childIn(other, key)];
      const inner = theirs && intersection(mine, theirs);
      return inner && (!isEmpty(inner) || (isEmpty(mine) && isEmpty(theirs))) ? [[key, inner]] : [];
    }),
  );
}

/** The part of a value that a set names. */
export function pick(value: unknown, set: FieldSet): unknown {
  if (isEmpty(set)) return value;
  if (Array.isArray(value)) {
    const keys = itemKeysOf(set);
    return value.flatMap((item: unknown) => {
      // A port that is listed twice has two keys.
      const sets = keys.filter((key) => isItem(key, item)).map((key) => fieldsAt(set, key));
      return sets.length === 0 ? [] : [pick(item, union(...sets))];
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
  const childOf = (key: string): unknown => valueAt(value, [key]);
  const shared = Object.keys(set).filter((key) => childOf(key) !== undefined);
  // The dot keeps a set that has lost all its children from meaning the whole value.
  return { ".": {}, ...Object.fromEntries(shared.map((key) => [key, alsoIn(fieldsAt(set, key), childOf(key))])) };
}
