// Finds the objects that the annotations of order name.

import { type Declared, declaredBy, DEPENDS_ON, type ObjectRef } from "../model/dependencies.ts";
import { isKind, isWorkload } from "../model/kinds.ts";
import { VERSION_OF } from "../model/marks.ts";
import { groupOf, type Key, keyOf, type KubeObject } from "../model/object.ts";
import { indexByPodLabels } from "../model/selector.ts";
import { groupBy } from "../util/data.ts";

/** One reference, and the objects that it names. It has none when it points outside them. */
export type Match = { ref: Declared; keys: Key[] };

/** The name that users know. A strategy names each version of a Deployment differently. */
export function plainNameOf(object: KubeObject): string {
  const versionOf = isKind(object, "Deployment.apps") ? object.metadata.annotations?.[VERSION_OF] : undefined;
  return versionOf ?? object.metadata.name;
}

/** Gives the references of any object, each with those of `objects` that it names. A dependent with no namespace finds them in any. */
export function matcherFor(objects: readonly KubeObject[]): (dependent: KubeObject) => Match[] {
  let index: Map<string, KubeObject[]> | undefined;
  const named = ({ group, kind, namespace, name }: ObjectRef, dependent: KubeObject): Key[] => {
    index ??= groupBy(objects, (object) => `${object.kind.toLowerCase()}/${plainNameOf(object)}`);
    const alike = (index.get(`${kind.toLowerCase()}/${name}`) ?? []).filter(
      ({ apiVersion }) => group === undefined || group === groupOf(apiVersion),
    );
    const wanted = namespace ?? dependent.metadata.namespace;
    const found = alike.filter(({ metadata }) => !metadata.namespace || !wanted || metadata.namespace === wanted);
    // A Knative Service may depend on the core Service of its own name.
    const others = found.filter((object) => keyOf(object) !== keyOf(dependent));
    return (others.length > 0 ? others : found).map(keyOf);
  };
  return (dependent) => declaredBy(dependent).map((ref) => ({ ref, keys: named(ref, dependent) }));
}

/** For each object, the keys of those that must be ready before it. */
export type Dependencies = ReadonlyMap<Key, readonly Key[]>;

/** Whether a chain of dependencies leads from one object to another, or they are the same. */
export function leadsTo(dependencies: Dependencies, from: Key, to: Key): boolean {
  const seen = new Set([from]);
  // A Set's iterator also visits what is added on the way.
  for (const key of seen) for (const next of dependencies.get(key) ?? []) seen.add(next);
  return seen.has(to);
}

/**
 * The dependencies among these objects. To depend on a Service is also to depend on the workloads that it selects,
 * unless that would make a cycle, as for a StatefulSet and its own Service.
 */
export function dependenciesAmong(objects: readonly KubeObject[]): Dependencies {
  const matchesOf = matcherFor(objects);
  const declared = objects.flatMap((object) => {
    const matches = matchesOf(object);
    return matches.length > 0 ? [{ key: keyOf(object), matches }] : [];
  });
  const all = new Map(declared.map(({ key, matches }) => [key, [...new Set(matches.flatMap(({ keys }) => keys))]]));
  if (all.size === 0) return all;

  const services = new Map(objects.filter((one) => isKind(one, "Service")).map((one) => [keyOf(one), one]));
  const selectedBy = indexByPodLabels(objects.filter(isWorkload));
  for (const { key, matches } of declared) {
    const named = matches.flatMap(({ ref, keys }) => (ref.annotation === DEPENDS_ON ? keys : []));
    const backends = named.flatMap((one) => services.get(one) ?? []).flatMap((one) => selectedBy(one).map(keyOf));
    for (const backend of backends)
      if (!leadsTo(all, backend, key) && !all.get(key)?.includes(backend)) all.get(key)?.push(backend);
  }
  return all;
}

/** A path of dependencies that ends where it began, if there is one. */
export function cycleIn(dependencies: Dependencies): Key[] | undefined {
  const cleared = new Set<Key>();
  for (const start of dependencies.keys()) {
    const path = [start];
    const onPath = new Set(path);
    for (let key = path.at(-1); key !== undefined; key = path.at(-1)) {
      const next = dependencies.get(key)?.find((one) => !cleared.has(one));
      if (next === undefined) {
        cleared.add(key);
        onPath.delete(key);
        path.pop();
      } else if (onPath.has(next)) return [...path.slice(path.indexOf(next)), next];
      else {
        path.push(next);
        onPath.add(next);
      }
    }
  }
  return undefined;
}

/** The dependencies, less those that close a cycle. What runs may mix two revisions, each of which had none. */
export function withoutCycles(dependencies: Dependencies): Dependencies {
  const rest = new Map(dependencies);
  for (let cycle = cycleIn(rest); cycle; cycle = cycleIn(rest)) {
    const [dependent = "", dependency] = cycle.slice(-2);
    rest.set(dependent, rest.get(dependent)?.filter((key) => key !== dependency) ?? []);
  }
  return rest;
}
