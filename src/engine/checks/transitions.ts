// A plan's objects, as the rules of routing see them.

import type { KubeObject } from "../../model/object.ts";
import type { Transition } from "../../plan/routing.ts";
import type { Changes } from "../../plan/strategy.ts";
import type { Change } from "../../plan/types.ts";

export const namespacesOf = (objects: readonly KubeObject[]): (string | undefined)[] => [
  ...new Set(objects.map(({ metadata }) => metadata.namespace)),
];
export const unchanged = <T>(object: T): Transition<T> => ({ before: object, after: object, isChanged: false });

export function transitionOf({ live, toApply, source, differsFromLastGood, write }: Change): Transition {
  return { before: live, after: toApply, source, isChanged: differsFromLastGood || write };
}

/** The live objects that the plan removes, or changes in a way that `differs` sees. */
export function disturbed(
  { changes, removals }: Changes,
  test: (live: KubeObject) => boolean,
  differs: (live: KubeObject, next: KubeObject) => boolean,
): KubeObject[] {
  return [
    ...removals.filter(({ keep }) => !keep).map(({ live }) => live),
    ...changes.flatMap(({ write, live, toApply }) =>
      write && live && test(live) && differs(live, toApply) ? [live] : [],
    ),
  ].filter(test);
}
