import { expect, test } from "vitest";
import { advance, type Deadlines, type DependencyLookup, startTracking, withDeadlines } from "./deadlines.ts";
import type { Health } from "./types.ts";

const counting = (ready: number): Health => ({
  state: "waiting",
  detail: `${ready} ready`,
  progress: { ready, updated: 3, old: 0, required: 3, desired: 3 },
});
const lacking = (name: string): Health => ({
  ...counting(0),
  stalled: true,
  cause: { code: "missing-reference", message: "missing", missing: { kind: "Secret", name } },
});
const addressless: Health = {
  state: "waiting",
  detail: "no address",
  fallback: { after: 120_000, health: { state: "unverified", detail: "no address" } },
};

type Case = [string, Record<number, Health>, string, { deadlines?: Partial<Deadlines>; lookup?: DependencyLookup }?];
const stillLacking = { lackingAt: Infinity };

// Each history has what was seen, by the second.
const CASES: Case[] = [
  ["a lack within its grace", { 0: lacking("a"), 9: lacking("a") }, "waiting", { lookup: stillLacking }],
  ["a lack past its grace", { 0: lacking("a"), 10: lacking("a") }, "missing-reference", { lookup: stillLacking }],
  [
    "one lack after another",
    { 0: lacking("a"), 9: lacking("b"), 15: lacking("b") },
    "waiting",
    { lookup: stillLacking },
  ],
  [
    "a complaint that outlives the lack",
    { 0: lacking("a"), 30: lacking("a") },
    "waiting",
    { lookup: { lackingAt: 1000, healingAt: 29_000 } },
  ],
  ["ten minutes with no progress", { 0: counting(1), 610: counting(1) }, "progress-deadline"],
  ["slow progress", { 0: counting(0), 500: counting(1), 1000: counting(1) }, "waiting"],
  ["a pod that flaps", { 0: counting(1), 300: counting(0), 500: counting(1), 610: counting(1) }, "progress-deadline"],
  ["progress past its own timeout", { 0: counting(0), 60: counting(2) }, "timeout", { deadlines: { timeout: 60_000 } }],
  [
    "a timeout longer than ten minutes",
    { 0: counting(0), 900: counting(0) },
    "waiting",
    { deadlines: { timeout: 3_600_000 } },
  ],
  ["an address that is late", { 0: addressless, 119: addressless }, "waiting"],
  ["an address that never comes", { 0: addressless, 120: addressless }, "unverified"],
];

test.for(CASES)("%s", ([, history, expected, { deadlines, lookup = {} } = {}]) => {
  let clock = startTracking(0);
  let verdict: Health | undefined;
  for (const [second, health] of Object.entries(history)) {
    const now = Number(second) * 1000;
    clock = advance(clock, health, now);
    verdict = withDeadlines(health, clock, { grace: 10_000, progressDeadline: 600_000, ...deadlines }, lookup, now);
  }
  expect(verdict?.state === "failed" ? verdict.cause?.code : verdict?.state).toBe(expected);
});
