// Reading and reshaping JSON-like data whose shape nothing has checked yet.

export type Fields = Record<string, unknown>;

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function at(value: unknown, ...path: readonly string[]): unknown {
  let current = value;
  for (const key of path) current = isFields(current) && Object.hasOwn(current, key) ? current[key] : undefined;
  return current;
}

export function textAt(value: unknown, ...path: readonly string[]): string | undefined {
  const found = at(value, ...path);
  return typeof found === "string" ? found : undefined;
}

export function numberAt(value: unknown, ...path: readonly string[]): number | undefined {
  const found = at(value, ...path);
  return typeof found === "number" ? found : undefined;
}

export function fieldsAt(value: unknown, ...path: readonly string[]): Fields {
  const found = at(value, ...path);
  return isFields(found) ? found : {};
}

/** The mappings in the list at a path. */
export function itemsAt(value: unknown, ...path: readonly string[]): Fields[] {
  const found = at(value, ...path);
  return Array.isArray(found) ? found.filter(isFields) : [];
}

/** A copy with the value at a path replaced, or removed when it is undefined. */
export function withValue<T extends object>(root: T, path: readonly string[], value: unknown): T {
  const [key, ...rest] = path;
  if (key === undefined || (value === undefined && at(root, ...path) === undefined)) return root;
  const child = rest.length > 0 ? withValue(fieldsAt(root, key), rest, value) : value;
  const copy = { ...root, [key]: child };
  if (child === undefined) Reflect.deleteProperty(copy, key);
  return copy;
}

/**
 * A copy of one of our own records with more fields, for code that runs for each object of a release. In Node 20,
 * `{ ...record, more }` gives every copy a hidden class of its own, which slows whatever reads them.
 */
export function extended<T extends object, const U extends object>(record: T, fields: U): Omit<T, keyof U> & U {
  return Object.assign({}, record, fields);
}

export function groupBy<T, K>(items: Iterable<T>, keyFor: (item: T) => K): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyFor(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function uniqueBy<T>(items: Iterable<T>, keyFor: (item: T) => unknown): T[] {
  return [...groupBy(items, keyFor).values()].flatMap((group) => group.slice(0, 1));
}

/** Whether everything in `part` is in `whole` too, which may have more fields. Lists must be of one length. */
export function isPartOf(part: unknown, whole: unknown): boolean {
  if (Array.isArray(part))
    return (
      Array.isArray(whole) && part.length === whole.length && part.every((item, index) => isPartOf(item, whole[index]))
    );
  return isFields(part)
    ? Object.entries(part).every(([key, value]) => isPartOf(value, at(whole, key)))
    : part === whole;
}

/** The same function, which works out its answer once for each object. The objects must not change. */
export function memoised<T extends object, R>(compute: (object: T) => R): (object: T) => R {
  const known = new WeakMap<T, { value: R }>();
  return (object) => {
    const entry = known.get(object) ?? { value: compute(object) };
    known.set(object, entry);
    return entry.value;
  };
}
