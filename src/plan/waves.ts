// Decides which environments start, which never will, and what they come to together.
import type { EnvironmentState } from "../model/environments.ts";
import type { Outcome } from "../model/result.ts";

/** Each environment of a command, with all of the command's others that come before it. */
export type Order = ReadonlyMap<string, readonly string[]>;

/** `failing` has failed, and is still rolling back. One that has no standing is waiting. */
export type Standing = EnvironmentState | "running" | "failing";

export type Rules = {
  /** The most that run at once. */
  limit: number;
  /** False for a recovery, in which an environment waits only for those before it to end, however they do. */
  needsSuccess: boolean;
  isInterrupted?: boolean;
};

export type Moves = { start: string[]; drop: { name: string; reason: string }[] };

/** The order among the `named`. It holds through environments that are not named, so leaving one out reorders nothing. */
export function orderAmong(after: Order, named: readonly string[]): Order {
  return new Map(
    named.map((name) => {
      // A Set's iterator also visits what is added on the way.
      const earlier = new Set(after.get(name));
      for (const one of earlier) for (const next of after.get(one) ?? []) earlier.add(next);
      return [name, named.filter((other) => earlier.has(other))];
    }),
  );
}

export function followersOf(order: Order, name: string): string[] {
  return [...order].flatMap(([other, earlier]) => (earlier.includes(name) ? [other] : []));
}

export function reversed(order: Order): Order {
  return new Map([...order.keys()].toReversed().map((name) => [name, followersOf(order, name)]));
}

export function unordered(order: Order): Order {
  return new Map([...order.keys()].map((name) => [name, []]));
}

const BLOCKS: Partial<Record<Standing, string>> = {
  held: "is held",
  unproven: "had no evidence in its watch period",
  "not-started": "was not started",
};

export function nextMoves(order: Order, standings: ReadonlyMap<string, Standing>, rules: Rules): Moves {
  const having = (...wanted: readonly (Standing | undefined)[]): string[] =>
    [...order.keys()].filter((name) => wanted.includes(standings.get(name)));
  const [waiting, active, failed] = [having(undefined), having("running", "failing"), having("failed")];
  const dropAll = (reason: string): Moves => ({ start: [], drop: waiting.map((name) => ({ name, reason })) });
  if (rules.isInterrupted) return dropAll("the command was interrupted");
  if (rules.needsSuccess && failed.length > 0) return dropAll(`${failed.join(", ")} did not succeed`);
  if (rules.needsSuccess && having("failing").length > 0) return { start: [], drop: [] };

  const blockers = rules.needsSuccess ? [...having("held", "unproven"), ...having("not-started")] : [];
  const drop = waiting.flatMap((name) => {
    const blocker = blockers.find((other) => order.get(name)?.includes(other));
    return blocker === undefined ? [] : [{ name, reason: `${blocker} ${BLOCKS[standings.get(blocker) ?? "held"]}` }];
  });
  const pending = new Set([...waiting, ...active, ...blockers]);
  const free = waiting.filter((name) => !order.get(name)?.some((earlier) => pending.has(earlier)));
  return { start: free.slice(0, Math.max(0, rules.limit - active.length)), drop };
}

const WORST_FIRST: readonly Outcome[] = ["interrupted", "unknown", "failed", "timed-out", "refused"];

/** A refusal promises that nothing was changed, so one that follows a write is a failure. */
export function outcomeAmong(outcomes: readonly Outcome[], hasWritten: boolean): Outcome {
  const worst = WORST_FIRST.find((outcome) => outcomes.includes(outcome)) ?? "succeeded";
  return worst === "refused" && hasWritten ? "failed" : worst;
}
