// The guards for a deploy whose manifests name another namespace than the one given with -n.

import { isOwnedElsewhere } from "../model/marks.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import type { ApplyPolicy, Change, LiveState } from "./types.ts";

/** Refuses to take over what is live in another namespace, as a preview would with production's manifests. */
export function foreignAdoptionProblems(
  changes: readonly Change[],
  namespace: string,
  { inventory, release }: LiveState,
  { adopt }: ApplyPolicy,
): Problem[] {
  if (adopt) return [];
  return changes.flatMap((change): Problem | [] => {
    const { key, live, action } = change;
    const own = change.object.metadata.namespace ?? namespace;
    const isTakenOver = live && action !== "kept" && !inventory.has(key);
    // Another release's object is refused for that reason already.
    if (own === namespace || !isTakenOver || isOwnedElsewhere(live, release)) return [];
    return {
      code: "other-namespace",
      ...locationOf(change),
      message: `it already exists in the namespace ${own}, which its manifest names in place of -n ${namespace}`,
      hint: "Remove metadata.namespace from the manifest, or take the object over with --adopt.",
    };
  });
}

/** Doubts a new release that would put nothing in the namespace that was asked for. */
export function misplacedReleaseProblems(
  changes: readonly Change[],
  namespace: string,
  { inventory }: LiveState,
): Problem[] {
  const named = new Set(changes.flatMap(({ object }) => object.metadata.namespace ?? []));
  if (inventory.size > 0 || named.size === 0 || named.has(namespace)) return [];
  return [
    {
      code: "needs-confirmation",
      message: `nothing of this new release would go to -n ${namespace}, because its manifests name ${[...named].join(" and ")}`,
      hint: "Change -n, or remove metadata.namespace from the manifests. If this is what you mean, add --yes.",
    },
  ];
}
