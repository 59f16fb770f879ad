// Splits the plan for a folder into one component for each add-on.
import { locationOf, type Problem } from "../../model/problem.ts";
import type { Part } from "../../plan/order.ts";
import type { Changes } from "../../plan/strategy.ts";
import type { Change, Desired, Inventory, Live, Removal } from "../../plan/types.ts";
import { areVersions } from "../../strategies/addon-versions.ts";
import { groupBy } from "../../util/data.ts";

const MODE = "addonmanager.kubernetes.io/mode";

/** An `EnsureExists` object is created without our label and then let go, so nothing can change or prune it. */
export function withModes(all: readonly Desired[], live: Live): { desired: Desired[]; problems: Problem[] } {
  const problems: Problem[] = [];
  const desired = all.map((one) => {
    const mode = one.object.metadata.labels?.[MODE] ?? "Reconcile";
    if (mode === "EnsureExists")
      return live.has(one.key)
        ? { ...one, unmanaged: true, dormant: "its mode is EnsureExists, and it exists" }
        : { ...one, unmanaged: true };
    if (mode !== "Reconcile")
      problems.push({
        code: "invalid-manifest",
        ...locationOf(one),
        message: `the label ${MODE} is ${JSON.stringify(mode)}, and must be Reconcile or EnsureExists`,
      });
    return one;
  });
  return { desired, problems };
}

/**
 * An old version goes with its successor, wherever that is now, and anything else with the add-on that it came from.
 * When that add-on has left the folder and another has its objects, it was renamed, and its leftovers wait for that one.
 */
export function splitByAddon({ changes, removals }: Changes, inventory: Inventory): Part[] {
  const changed = groupBy(changes, ({ addon = "" }) => addon);
  const formerOf = ({ key }: Change | Removal): string => inventory.get(key)?.addon ?? "";
  const successorOf = (removal: Removal): Change | undefined =>
    changes.find(
      ({ toApply, predecessors }) => predecessors?.includes(removal.key) || areVersions(toApply, removal.live),
    );
  const moves = [
    ...changes.map((change) => [formerOf(change), change.addon] as const),
    ...removals.map((removal) => [formerOf(removal), successorOf(removal)?.addon] as const),
  ];
  const heirs = new Map(moves.filter(([former, heir]) => former !== "" && heir && !changed.has(former)));
  const addonOf = (removal: Removal): string =>
    successorOf(removal)?.addon ?? heirs.get(formerOf(removal)) ?? formerOf(removal);
  const removed = groupBy(removals, addonOf);
  return [...new Set([...changed.keys(), ...removed.keys()])].map((name) => ({
    name,
    changes: changed.get(name) ?? [],
    removals: removed.get(name) ?? [],
  }));
}
