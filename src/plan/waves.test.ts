import fc from "fast-check";
import { expect, test } from "vitest";
import { nextMoves, orderAmong, outcomeAmong, reversed, type Standing } from "./waves.ts";

const after = new Map(Object.entries({ dev: [], staging: ["dev"], eu: ["staging"], us: ["staging"], docs: [] }));
const order = orderAmong(after, [...after.keys()]);

test.each([
  [["eu"], { eu: [] }],
  [["eu", "us"], { eu: [], us: [] }],
  [["dev", "eu"], { dev: [], eu: ["dev"] }],
])("the order among %j", (named, expected) => {
  expect(Object.fromEntries(orderAmong(after, named))).toEqual(expected);
});

const done = { dev: "succeeded", docs: "succeeded" } as const;

test.each<[string, Record<string, Standing>, object, string[], Record<string, string>]>([
  ["at first", {}, {}, ["dev", "docs"], {}],
  ["with room for one", {}, { limit: 1 }, ["dev"], {}],
  ["with no room", { dev: "running" }, { limit: 1 }, [], {}],
  ["after a pass", { ...done, staging: "succeeded" }, {}, ["eu", "us"], {}],
  ["after one with nothing to do", { ...done, staging: "skipped" }, {}, ["eu", "us"], {}],
  ["while another rolls back", { dev: "succeeded", docs: "failing" }, {}, [], {}],
  ["after a failure elsewhere", { ...done, staging: "succeeded", eu: "failed" }, {}, [], { us: "eu did not succeed" }],
  ["after a hold", { dev: "held" }, {}, ["docs"], { staging: "dev is held", eu: "dev is held", us: "dev is held" }],
  [
    "with no evidence",
    { ...done, staging: "unproven", us: "not-started" },
    {},
    [],
    { eu: "staging had no evidence in its watch period" },
  ],
  [
    "after Ctrl-C",
    { ...done, staging: "succeeded", eu: "running" },
    { isInterrupted: true },
    [],
    { us: "the command was interrupted" },
  ],
  ["in a recovery", { dev: "failed", docs: "failing" }, { needsSuccess: false }, ["staging"], {}],
])("the moves %s", (_, standings, rules, start, drop) => {
  const moves = nextMoves(order, new Map(Object.entries(standings)), { limit: 9, needsSuccess: true, ...rules });
  expect([moves.start, Object.fromEntries(moves.drop.map(({ name, reason }) => [name, reason]))]).toEqual([
    start,
    drop,
  ]);
});

test.each([
  [[], false, "succeeded"],
  [["succeeded", "refused"], false, "refused"],
  [["succeeded", "refused"], true, "failed"],
  [["refused", "timed-out"], true, "timed-out"],
  [["timed-out", "failed"], true, "failed"],
  [["failed", "unknown"], true, "unknown"],
  [["unknown", "interrupted"], true, "interrupted"],
] as const)("the outcome of %j, having written: %s", (outcomes, hasWritten, expected) => {
  expect(outcomeAmong(outcomes, hasWritten)).toBe(expected);
});

const environment = fc.record({
  after: fc.array(fc.nat(), { maxLength: 3 }),
  isNamed: fc.nat(3).map(Boolean),
  ending: fc.constantFrom<Standing>("succeeded", "succeeded", "succeeded", "succeeded", "held", "unproven", "failed"),
  speed: fc.nat(),
});

test("whatever the graph and the timing, each environment ends, and starts only when it may", () => {
  const rules = fc.record({ limit: fc.integer({ min: 1, max: 4 }), needsSuccess: fc.boolean() });
  fc.assert(
    fc.property(fc.array(environment, { maxLength: 10 }), rules, (all, { limit, needsSuccess }) => {
      const graph = new Map(all.map((one, index) => [`${index}`, index ? one.after.map((n) => `${n % index}`) : []]));
      const follows = (a: string, b: string): boolean => graph.get(a)!.some((one) => one === b || follows(one, b));
      const named = [...graph.keys()].filter((name) => all[+name]!.isNamed);
      const own = needsSuccess ? orderAmong(graph, named) : reversed(orderAmong(graph, named));
      const before = (name: string) =>
        named.filter((other) => (needsSuccess ? follows(name, other) : follows(other, name)));
      const standings = new Map<string, Standing>();
      const having = (standing: Standing) => named.filter((name) => standings.get(name) === standing);

      for (;;) {
        const { start, drop } = nextMoves(own, standings, { limit, needsSuccess });
        for (const { name } of drop) standings.set(name, "not-started");
        for (const name of start) {
          expect(standings.has(name)).toBe(false);
          const allowed = needsSuccess ? ["succeeded"] : ["succeeded", "held", "unproven", "failed"];
          for (const earlier of before(name)) expect(allowed).toContain(standings.get(earlier));
          if (needsSuccess) expect(having("failed")).toEqual([]);
          standings.set(name, "running");
        }
        expect(having("running").length).toBeLessThanOrEqual(limit);
        const [next] = having("running").toSorted((a, b) => all[+a]!.speed - all[+b]!.speed);
        if (next !== undefined) standings.set(next, all[+next]!.ending);
        else if (drop.length === 0) break;
      }

      expect(standings.size).toBe(named.length);
      const hasCause = (name: string) =>
        needsSuccess && (having("failed").length > 0 || before(name).some((one) => standings.get(one) !== "succeeded"));
      expect(having("not-started").filter((name) => !hasCause(name))).toEqual([]);
    }),
    { seed: 18, numRuns: 200 },
  );
});
