// The rules of order that annotations ask for: sync waves, and dependencies.

import { waveOf } from "../model/dependencies.ts";
import { isHook } from "../model/helm-hooks.ts";
import { isKind } from "../model/kinds.ts";
import type { Key } from "../model/object.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { groupBy } from "../util/data.ts";
import { cycleIn, type Dependencies, dependenciesAmong, plainNameOf, withoutCycles } from "./dependencies.ts";
import type { Edge } from "./graph.ts";
import { needsAmong } from "./needs.ts";
import { compareSlots, MAIN, type OrderContext, type OrderRule, type Slot, type Slots } from "./slots.ts";
import { isAwaitedWithMain, stageOf } from "./stages.ts";
import { byKey, type Change, valuesAt } from "./types.ts";

/** Moves whatever these wait for into their slot, where it would come later. */
function moveAhead(
  slots: Map<Key, Slot>,
  keys: Iterable<Key>,
  waitsFor: (key: Key, slot: Slot) => readonly Key[],
): void {
  const due = [...keys];
  for (let key = due.pop(); key !== undefined; key = due.pop()) {
    const slot = slots.get(key);
    if (!slot) continue;
    for (const needed of waitsFor(key, slot)) {
      const own = slots.get(needed);
      if (!own || compareSlots(own, slot) <= 0) continue;
      slots.set(needed, { ...slot, awaitWithMain: own.awaitWithMain, movedAhead: true });
      due.push(needed);
    }
  }
}

/**
 * Orders the changes of each stage by their sync waves. Config that names a later wave than some workload joins that
 * wave. What a wave needs is never left to a later one, since manifests may have waves on only some of their objects.
 */
export const wavesInOrder: OrderRule = {
  place(changes, given) {
    const waves = new Map(changes.map(({ key, object }) => [key, waveOf(object)]));
    if (![...waves.values()].some(Boolean)) return [];
    const firstOfMain = changes
      .filter(({ key }) => given.get(key)?.position === MAIN.position)
      .reduce((first, { key }) => Math.min(first, waves.get(key) ?? 0), Infinity);
    const slots = new Map(given);
    for (const change of changes) {
      const [slot, wave] = [given.get(change.key), waves.get(change.key)];
      if (!slot || wave === undefined) continue;
      const isPlainConfig = stageOf(change) === "config" && !change.settings.stage && !isHook(change);
      // Half a wave early, it still comes before the workloads of its own wave.
      const late = { ...MAIN, awaitWithMain: slot.awaitWithMain, wave: wave - 0.5 };
      slots.set(change.key, isPlainConfig && wave > firstOfMain ? late : { ...slot, wave });
    }

    const needsOf = needsAmong(changes.map(({ object }) => object));
    const planned = byKey(changes);
    const wasInTime = (needed: Key, key: Key): boolean =>
      compareSlots(given.get(needed) ?? MAIN, given.get(key) ?? MAIN) <= 0;
    // Pods start without a Service or a network policy, so one of those that names its wave keeps it.
    const keepsItsWave = (needed: Key): boolean => {
      const object = planned[needed]?.object;
      return (
        !object || (waves.get(needed) !== undefined && isKind(object, "Service", "NetworkPolicy.networking.k8s.io"))
      );
    };
    moveAhead(slots, slots.keys(), (key) =>
      needsOf(key).filter((needed) => wasInTime(needed, key) && !keepsItsWave(needed)),
    );
    return [...slots];
  },
};

/** The problem with manifests whose dependencies form a cycle. */
export function cycleProblems(changes: readonly Change[]): Problem[] {
  const cycle = cycleIn(dependenciesAmong(changes.filter(({ dormant }) => !dormant).map(({ object }) => object)));
  const path = valuesAt(byKey(changes), cycle ?? []);
  if (!path[0]) return [];
  const names = path.map(({ object }) => `${object.kind}/${plainNameOf(object)}`);
  const message = `these dependencies form a cycle: ${names.join(" → ")}`;
  return [{ code: "dependency-cycle", ...locationOf(path[0]), message, hint: "Remove one of them." }];
}

/** A rollback must go ahead, so it waits only for what it puts back itself. */
function dependenciesOf(changes: readonly Change[], { policy, withheld }: OrderContext): Dependencies {
  const ordered = [...changes, ...withheld].filter(({ write, dormant }) =>
    policy.awaitsUnchanged === false ? write : !dormant,
  );
  return withoutCycles(dependenciesAmong(ordered.map(({ object }) => object)));
}

/** Edges to each change that was moved ahead from what it needs in its new slot, where no barrier parts them any more. */
function neededEdges(changes: readonly Change[], slots: Slots): Edge[] {
  if (![...slots.values()].some(({ movedAhead }) => movedAhead)) return [];
  const needsOf = needsAmong(changes.map(({ object }) => object));
  const isAwaitedLater = new Set(
    changes.filter(({ object }) => isAwaitedWithMain(object) || isKind(object, "Service")).map(({ key }) => key),
  );
  return [...slots].flatMap(([key, slot]) => {
    const from = needsOf(key).filter((needed) => {
      const own = slots.get(needed);
      return own && compareSlots(own, slot) === 0 && (own.movedAhead || slot.movedAhead);
    });
    const ready = from.filter((needed) => !isAwaitedLater.has(needed));
    return from.length > 0 ? [{ from, to: [key], ready, yields: true }] : [];
  });
}

/** Writes a change once its dependencies are ready. One that would come later moves ahead, with what it needs. */
export const dependenciesFirst: OrderRule = {
  place(changes, given, context) {
    const dependencies = dependenciesOf(changes, context);
    if (dependencies.size === 0) return [];
    const needsOf = needsAmong(changes.map(({ object }) => object));
    const slots = new Map(given);
    moveAhead(slots, dependencies.keys(), (key, { movedAhead }) => [
      ...(dependencies.get(key) ?? []),
      ...(movedAhead ? needsOf(key) : []),
    ]);
    return [...slots];
  },
  edges(changes, slots, context) {
    const declared = [...dependenciesOf(changes, context)].filter(([, keys]) => keys.length > 0);
    // Changes with the same dependencies share an edge, and so a step.
    const alike = groupBy(declared, ([, keys]) => keys.toSorted().join());
    const edges = [...alike.values()].map((group): Edge => {
      const from = [...(group[0]?.[1] ?? [])];
      return { from, to: group.map(([key]) => key), ready: from };
    });
    return [...edges, ...neededEdges(changes, slots)];
  },
};
