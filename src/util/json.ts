// JSON that keeps 64-bit integers exact. In manifests, an integer that a double cannot hold is a bigint.
import { hash, randomUUID } from "node:crypto";
import { type Fields, isFields } from "./data.ts";

export function toJson(value: unknown, indent?: number): string {
  try {
    return JSON.stringify(value, undefined, indent);
  } catch {
    // Only a bigint gets here. A replacer is several times slower, so it is not the first try.
    const tag = randomUUID();
    const text = JSON.stringify(
      value,
      (_, item: unknown) => (typeof item === "bigint" ? `${tag}${item}` : item),
      indent,
    );
    return text.replaceAll(new RegExp(`"${tag}(-?\\d+)"`, "g"), "$1");
  }
}

export function fromJson(text: string): unknown {
  if (!/[:,[]\s*-?\d{16}/.test(text) && !/^\s*-?\d{16}/.test(text)) return JSON.parse(text);
  const tag = randomUUID();
  const tagged = text.replaceAll(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${tag}${token}"` : token,
  );
  return JSON.parse(tagged, (_, item: unknown) =>
    typeof item === "string" && item.startsWith(tag) ? BigInt(item.slice(tag.length)) : item,
  );
}

export function withSortedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withSortedKeys);
  if (!isFields(value)) return value;
  const keys = Object.keys(value).sort();
  // Assigning is much faster than `fromEntries`, but would lose a key named `__proto__`.
  if (keys.includes("__proto__")) return Object.fromEntries(keys.map((key) => [key, withSortedKeys(value[key])]));
  const sorted: Fields = {};
  for (const key of keys) sorted[key] = withSortedKeys(value[key]);
  return sorted;
}

/** A short digest that does not depend on the order of keys. */
export function digestOf(value: unknown): string {
  return hash("sha256", toJson([withSortedKeys(value)])).slice(0, 16);
}
