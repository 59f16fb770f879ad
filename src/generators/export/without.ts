import type { KubeObject } from "../../model/object.ts";
import { at, type Fields, isFields, withValue } from "../../util/data.ts";

type Test = (field: unknown, holder: Fields) => boolean;

/** Fields that stay when they become empty, because empty does not mean the same as absent. */
const KEPT_EMPTY = new Set(["spec", "selector", "projected", "downwardAPI"]);

function inFields<T extends Fields>(fields: T, [key = "", ...rest]: readonly string[], test: Test): T {
  const field = at(fields, key);
  if (field === undefined) return fields;
  if (rest.length === 0) return test(field, fields) ? withValue(fields, [key], undefined) : fields;
  if (rest[0] === "*" && Array.isArray(field)) {
    const items = field.map((item: unknown) => (isFields(item) ? inFields(item, rest.slice(1), test) : item));
    return withValue(fields, [key], items);
  }
  const child = isFields(field) ? inFields(field, rest, test) : undefined;
  if (!child || child === field) return fields;
  return withValue(fields, [key], Object.keys(child).length > 0 || KEPT_EMPTY.has(key) ? child : undefined);
}

/** Removes the field at a path, and the mappings that this leaves empty. `*` stands for each item of a list. */
export function without(object: KubeObject, path: readonly string[], when: Test = () => true): KubeObject {
  return inFields(object, path, when);
}
