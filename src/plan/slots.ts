// Where each change stands in the order, and the edges that follow from that. Stages and weights are barriers.

import { isCustom, isKind } from "../model/kinds.ts";
import type { Key } from "../model/object.ts";
import { groupBy } from "../util/data.ts";
import type { Edge } from "./graph.ts";
import { BINDINGS, isAwaitedWithMain, ROLES, stageOf, STAGES } from "./stages.ts";
import { type ApplyPolicy, type Change, keysOf } from "./types.ts";

/** A place in the order. Everything at a lower `position`, or a lower `weight` in the same one, comes first. */
export type Slot = {
  stage: string;
  position: number;
  weight: number;
  /** Parts a weight further, by sync wave. The default is 0. */
  wave?: number;
  /** It is here only because something in this slot waits for it. */
  movedAhead?: boolean;
  /** It is written in its turn, but awaited with the main stage, which it may need before it can be ready. */
  awaitWithMain?: boolean;
  /** It is awaited even with `--no-wait`, whether or not a write follows. */
  alwaysAwaited?: boolean;
};

export type Slots = ReadonlyMap<Key, Slot>;

/** `withheld` are the changes that a strategy makes itself. They have no slot. */
export type OrderContext = { policy: ApplyPolicy; withheld: readonly Change[] };

/** A rule of order. It may move changes to other slots, and add edges between them. */
export type OrderRule = {
  place?: (changes: readonly Change[], slots: Slots, context: OrderContext) => [Key, Slot][];
  edges?: (changes: readonly Change[], slots: Slots, context: OrderContext) => Edge[];
};

export function slotIn(stage: (typeof STAGES)[number], weight = 0): Slot {
  return { stage, position: STAGES.indexOf(stage), weight };
}

export const MAIN = slotIn("main");

/** The slot that a change's stage gives it. */
export function stageSlot(change: Change): Slot {
  const { object } = change;
  const stage = stageOf(change);
  if (stage === "main") return MAIN;
  // A quota rejects what it counts until its controller has seen it.
  const slot = slotIn(stage, isKind(object, "ResourceQuota") ? -Infinity : change.weight);
  const isEarly = stage === "config" || (stage === "before" && !isCustom(object));
  return isEarly && isAwaitedWithMain(object) ? { ...slot, awaitWithMain: true } : slot;
}

/** Negative when `a` comes first, and 0 when they are one slot. */
export function compareSlots(a: Slot, b: Slot): number {
  return a.position - b.position || (a.weight === b.weight ? (a.wave ?? 0) - (b.wave ?? 0) : a.weight - b.weight);
}

/** The ids of each slot's occupants, in order. */
export function wavesOf(slots: Slots): string[][] {
  const waves = groupBy(slots, ([, { position, weight, wave = 0 }]) => `${position} ${weight} ${wave}`);
  return [...waves.values()]
    .map((wave) => ({ slot: wave[0]?.[1] ?? MAIN, ids: wave.map(([id]) => id) }))
    .toSorted((a, b) => compareSlots(a.slot, b.slot))
    .map(({ ids }) => ids);
}

/** One edge from each wave to the next, which waits until that wave has passed. */
export function barrierEdges(slots: Slots): Edge[] {
  const waves = wavesOf(slots);
  const postponed: string[] = [];
  return waves.slice(1).map((to, index) => {
    const from = waves[index] ?? [];
    const { true: late = [], false: due = [] } = Object.fromEntries(
      groupBy(from, (id) => String(slots.get(id)?.awaitWithMain === true)),
    );
    postponed.push(...late);
    const isPastMain = (slots.get(to[0] ?? "")?.position ?? 0) > MAIN.position;
    return { from, to, ready: [...(isPastMain ? postponed.splice(0) : []), ...due] };
  });
}

function needsAccounts({ object }: Change): boolean {
  return (
    isKind(object, ...BINDINGS) || (isKind(object, "Secret") && object.type === "kubernetes.io/service-account-token")
  );
}

/** Writes bindings and tokens after Roles and accounts. The server checks a binding against its Role, and deletes a token whose account does not exist. */
export const accountsFirst: OrderRule = {
  edges(changes, slots) {
    const writes = changes.filter(({ write }) => write);
    const accounts = new Set(keysOf(writes.filter(({ object }) => isKind(object, ...ROLES, "ServiceAccount"))));
    const users = new Set(keysOf(writes.filter(needsAccounts)));
    if (accounts.size === 0 || users.size === 0) return [];
    return wavesOf(slots)
      .map((wave) => ({
        from: wave.filter((id) => accounts.has(id)),
        to: wave.filter((id) => users.has(id)),
        ready: [],
        yields: true,
      }))
      .filter(({ from }) => from.length > 0);
  },
};
