import { Refusal } from "../model/problem.ts";
import type { Address, Collection } from "./types.ts";

type Query = Record<string, string | number | boolean | undefined>;

/**
 * Escapes a path segment. Dots and slashes are refused, because servers and proxies decode a path before they normalise
 * it.
 */
function segment(text: string, what: string): string {
  if (!/^\.{0,2}$|[/%\p{Surrogate}]/u.test(text)) return encodeURIComponent(text);
  throw new Refusal({
    code: "usage",
    message: `${JSON.stringify(text)} is not a valid ${what}`,
    hint: 'It cannot be empty, "." or "..", or contain "/" or "%".',
  });
}

export function groupVersionPath(group: string, version: string): string {
  return `${group ? `/apis/${segment(group, "API group")}` : "/api"}/${segment(version, "API version")}`;
}

export function collectionPath({ type, namespace }: Pick<Collection, "type" | "namespace">): string {
  const scope = namespace && type.namespaced !== false ? `/namespaces/${segment(namespace, "namespace")}` : "";
  return `${groupVersionPath(type.group, type.version)}${scope}/${segment(type.plural, "resource")}`;
}

export function objectPath(address: Address, subresource?: string): string {
  const path = `${collectionPath(address)}/${segment(address.name, `name for a ${address.type.kind}`)}`;
  return subresource ? `${path}/${segment(subresource, "subresource")}` : path;
}

/** Appends a query string, without the values that are undefined, false or empty. */
export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  const text = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}
