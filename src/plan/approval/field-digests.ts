// Keyed digests of an object and of each of its fields. They can name a field that changed, and hold no name or value.
import { createHmac } from "node:crypto";
import { isFields, textAt } from "../../util/data.ts";
import { toJson, withSortedKeys } from "../../util/json.ts";

/** Gives the digest of some values together. */
export type Digester = (...values: unknown[]) => string;

/** By path, such as `spec.template.spec.containers[web].image`. */
export type FieldValues = Map<string, unknown>;

/** The length of a field's two tags. They only name a difference, which the whole digest finds. */
const TAG = 5;
const DEEPEST = 9;
const MOST_FIELDS = 200;

export function digesterFor(key: string): Digester {
  return (...values) =>
    createHmac("sha256", key)
      .update(toJson(withSortedKeys(values)))
      .digest("base64url")
      .slice(0, 22);
}

/** The parts of a value, each with its step in a path. A list has parts only if each item has a name of its own. */
function partsOf(value: unknown): [string, unknown][] {
  if (isFields(value)) return Object.entries(value).map(([key, child]) => [`.${key}`, child]);
  if (!Array.isArray(value)) return [];
  const named = new Map(value.map((item: unknown) => [textAt(item, "name"), item]));
  return named.size === value.length && !named.has(undefined)
    ? [...named].map(([name, item]) => [`[${name}]`, item])
    : [];
}

/** An object's fields, as deep as `most` allows. A large object, such as a CRD, is told apart more coarsely. */
export function fieldValuesOf(object: unknown, most = MOST_FIELDS): FieldValues {
  let fields = partsOf(object);
  for (let depth = 1; depth < DEEPEST; depth++) {
    const deeper = fields.flatMap(([path, value]): [string, unknown][] => {
      const parts = partsOf(value);
      return parts.length > 0 ? parts.map(([step, child]) => [path + step, child]) : [[path, value]];
    });
    if (deeper.length > most) break;
    fields = deeper;
  }
  return new Map(fields.filter(([, value]) => value !== undefined).map(([path, value]) => [path.slice(1), value]));
}

/** The paths at which two objects differ. */
export function differingFields(one: unknown, other: unknown): string[] {
  const [ours, theirs] = [fieldValuesOf(one, Infinity), fieldValuesOf(other, Infinity)];
  const textOf = (value: unknown): string => toJson([withSortedKeys(value)]);
  return [...new Set([...ours.keys(), ...theirs.keys()])].filter(
    (path) => textOf(ours.get(path)) !== textOf(theirs.get(path)),
  );
}

const pathTagOf = (digest: Digester, path: string): string => digest("path", path).slice(0, TAG);
const tagsOf = (digest: Digester, path: string, value: unknown): string =>
  pathTagOf(digest, path) + digest("field", path, value).slice(0, TAG);

/** The digest of the whole object, and then a word for each field. */
export function withFieldDigests(digest: Digester, object: unknown): string {
  const words = [...fieldValuesOf(object)].map(([path, value]) => tagsOf(digest, path, value));
  return [digest(object), ...words.toSorted()].join(" ");
}

export function wholeDigestIn(digests: string | undefined): string | undefined {
  return digests?.split(" ", 1)[0];
}

/**
 * The fields of `object` that are not as `digests` has them. One that is gone can be named only if one of `relatives`,
 * such as the live object of a manifest, still has it.
 */
export function fieldsChangedSince(
  digests: string,
  digest: Digester,
  object: unknown,
  relatives: readonly unknown[],
): string[] {
  const words = new Set(digests.split(" ").slice(1));
  if (words.size === 0) return [];
  const fields = fieldValuesOf(object);
  const changed = [...fields].filter(([path, value]) => !words.has(tagsOf(digest, path, value))).map(([path]) => path);
  const paths = new Map(
    [object, ...relatives].flatMap((one) => [...fieldValuesOf(one).keys()]).map((at) => [pathTagOf(digest, at), at]),
  );
  const gone = [...words]
    .map((word) => paths.get(word.slice(0, TAG)) ?? "a field that is gone")
    .filter((path) => !fields.has(path));
  return [...new Set([...changed, ...gone])];
}
