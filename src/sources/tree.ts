import { Refusal } from "../model/problem.ts";
import { type Fields, isFields } from "../util/data.ts";
import { LIMITS, pastLimit, spend, type InputUsage } from "./limits.ts";

/** Sets a key safely. Plain assignment would take the key `__proto__` for the prototype. */
export function setField(fields: Fields, key: string, value: unknown): void {
  if (key !== "__proto__") fields[key] = value;
  else Object.defineProperty(fields, key, { value, enumerable: true, writable: true, configurable: true });
}

/** A copy as plain data, in which no two places share a mapping or a list. Counts against `usage` when given one. */
export function freshTree(root: unknown, source: string, usage?: InputUsage): unknown {
  const path: (string | number)[] = [];

  function copyAt(key: string | number, value: unknown): unknown {
    if (path.push(key) > LIMITS.depth) throw pastLimit("depth", source);
    const result = copy(value);
    path.pop();
    return result;
  }

  function copy(value: unknown): unknown {
    if (usage) spend(usage, "values", 1, source);
    if (usage && typeof value === "string") spend(usage, "text", value.length, source);
    if (value === undefined || value === null) return null;
    if (["string", "boolean", "bigint"].includes(typeof value) || Number.isFinite(value)) return value;
    if (value instanceof Date) return value.toJSON();
    if (Array.isArray(value)) return Array.from(value, (item, index) => copyAt(index, item));
    if (!isFields(value) || Object.prototype.toString.call(value) !== "[object Object]") {
      const message = `${path.join(".") || "The object"} is not a value that JSON can hold`;
      throw new Refusal({ code: "invalid-manifest", source, message });
    }
    const fields: Fields = {};
    for (const key of Object.keys(value)) setField(fields, key, copyAt(key, value[key]));
    return fields;
  }

  return copy(root);
}
