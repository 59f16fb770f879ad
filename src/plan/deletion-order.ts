// The order of deletions: the reverse of the order of writes.

import { waveOf } from "../model/dependencies.ts";
import { isCustom, isKind } from "../model/kinds.ts";
import type { Key, KubeObject } from "../model/object.ts";
import { groupBy } from "../util/data.ts";
import { dependenciesAmong, leadsTo, withoutCycles } from "./dependencies.ts";
import { needsAmong } from "./needs.ts";
import { isApiHook, stageOf, STAGES } from "./stages.ts";
import type { Removal } from "./types.ts";

/** Custom resources go while their operator can still finalise them, hooks before their server, the rest in reverse. */
function rankOf(live: KubeObject): number {
  if (isCustom(live)) return -2;
  return isApiHook(live) ? -1 : STAGES.length - STAGES.indexOf(stageOf({ object: live }));
}

function sortedGroups(removals: readonly Removal[], numberOf: (removal: Removal) => number): Removal[][] {
  return [...groupBy(removals, numberOf)].toSorted(([a], [b]) => a - b).map(([, group]) => group);
}

/** Among workloads and custom resources a later sync wave goes first, but no operator goes before what it finalises. */
function byRankAndWave(removals: readonly Removal[], needsOf: (key: Key) => Key[]): Removal[][] {
  const waves = new Map(removals.map(({ key, live }) => [key, waveOf(live) ?? 0]));
  const isEarly = ({ live }: Removal): boolean => rankOf(live) <= STAGES.length - STAGES.indexOf("main");
  const early = removals.filter(isEarly);
  const servers = new Set(early.filter(({ live }) => !isKind(live, "Service")).map(({ key }) => key));
  const waveFor = ({ key, live }: Removal): number => {
    const served = rankOf(live) < 0 ? needsOf(key).filter((needed) => servers.has(needed)) : [];
    return Math.max(...[key, ...served].map((one) => waves.get(one) ?? 0));
  };
  const ranked = (some: readonly Removal[]): Removal[][] => sortedGroups(some, ({ live }) => rankOf(live));
  return [
    ...sortedGroups(early, (removal) => -waveFor(removal)).flatMap(ranked),
    ...ranked(removals.filter((removal) => !isEarly(removal))).flatMap((rank) =>
      sortedGroups(rank, (removal) => -waveFor(removal)),
    ),
  ];
}

/**
 * The removals in waves, each of which goes before the next. A dependent moves ahead of its dependency, and whatever
 * needs the dependent moves ahead of that: a claim cannot go while pods use it.
 */
export function deletionWaves(removals: readonly Removal[]): Removal[][] {
  const objects = removals.map(({ live }) => live);
  const needsOf = needsAmong(objects);
  const waves = byRankAndWave(removals, needsOf);
  const outlasts = new Map(withoutCycles(dependenciesAmong(objects)));
  if (outlasts.size === 0) return waves;

  const levels = new Map(waves.flatMap((wave, index) => wave.map(({ key }) => [key, index * removals.length])));
  const levelOf = (key: Key): number => levels.get(key) ?? 0;
  for (const { key } of removals) {
    const needs = needsOf(key).filter((needed) => levelOf(needed) > levelOf(key) && !leadsTo(outlasts, needed, key));
    outlasts.set(key, [...(outlasts.get(key) ?? []), ...needs]);
  }
  for (let hasMoved = true; hasMoved;) {
    hasMoved = false;
    for (const [key, later] of outlasts) {
      const level = later.reduce((least, other) => Math.min(least, levelOf(other) - 1), levelOf(key));
      hasMoved ||= level < levelOf(key);
      levels.set(key, level);
    }
  }
  return sortedGroups(removals, ({ key }) => levelOf(key));
}
