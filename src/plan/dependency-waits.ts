// Waits for the dependencies that no edge covers: those outside the release, unchanged ones, and other components'.

import { hasHealthRule } from "../health/assess.ts";
import { idOf, type Key, keyOf, nameOf } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import { isJudged } from "./changes.ts";
import { cycleIn } from "./dependencies.ts";
import type { Dependency, Step } from "./steps.ts";
import type { Change } from "./types.ts";

export function dependencyOn({ object, type }: Change): Dependency {
  return { id: idOf(object), type };
}

/** The dependencies that must be looked up before the change is written. `own` are its component's changes, and `all` the plan's. */
export function awaitedBy(change: Change, own: ReadonlySet<Key>, all: ReadonlyMap<Key, Change>): Dependency[] {
  if (!change.write || change.action === "unchanged") return [];
  return (change.dependencies ?? []).flatMap((dependency): Dependency | [] => {
    const planned = all.get(keyOf(dependency.id));
    if (!planned) return dependency;
    const { key, object, live, write, settings } = planned;
    if (own.has(key) && isJudged(planned)) return [];
    // A task that has run may have been cleaned up, and a hook that does not run was never made.
    if (!write && !live) return [];
    if (settings.wait === false || !hasHealthRule(object, settings))
      return own.has(key) || !write ? [] : { ...dependency, enough: "exists" };
    return isJudged(planned) ? dependency : { ...dependency, enough: "serves" };
  });
}

/** Has each wait for another component's object follow that object's write and verdict, or it would see the old version. */
export function withWaitsAcrossComponents(steps: readonly Step[]): Step[] {
  if (!steps.some(({ type }) => type === "await-dependencies")) return [...steps];
  const linked = steps.map((step) => {
    if (step.type !== "await-dependencies") return step;
    const keys = new Set(step.dependencies.map(({ id }) => keyOf(id)));
    const earlier = steps.filter(
      (other) =>
        other.component !== step.component &&
        (other.type === "apply" || other.type === "await") &&
        other.keys.some((key) => keys.has(key)),
    );
    // Only the first verdict is needed. A later one may wait for more, such as the rest of its stage.
    const firsts = [...keys].flatMap((key) =>
      ["apply", "await"].flatMap(
        (type) => earlier.find((one) => one.type === type && "keys" in one && one.keys.includes(key))?.id ?? [],
      ),
    );
    return { ...step, after: [...new Set([...step.after, ...firsts])] };
  });

  const byId = new Map(linked.map((step) => [step.id, step]));
  const cycle = cycleIn(new Map(linked.map(({ id, after }) => [id, after])));
  if (cycle) {
    const waits = cycle.slice(1).flatMap((id) => {
      const step = byId.get(id);
      if (step?.type !== "await-dependencies") return [];
      return `${step.component} waits for ${step.dependencies.map((one) => nameOf(one.id)).join(", ")}`;
    });
    throw new Refusal({
      code: "dependency-cycle",
      message: `these add-ons wait for each other: ${waits.join("; ")}`,
      hint: "Put the objects that depend on each other in one add-on.",
    });
  }
  const sorted = new Set<Step>();
  const add = (step: Step | undefined): void => {
    if (!step || sorted.has(step)) return;
    for (const id of step.after) add(byId.get(id));
    sorted.add(step);
  };
  linked.forEach(add);
  return [...sorted];
}
