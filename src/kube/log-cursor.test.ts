import fc from "fast-check";
import { expect, test } from "vitest";
import { logCursor } from "./log-cursor.ts";

const START = Date.UTC(2025, 0, 1);
const stamped = (time, text) => `${new Date(time).toISOString()} ${text}`;

test("each line is passed on once, however readings are cut", () => {
  const entry = fc.record({ gap: fc.constantFrom(0, 0, 1, 400, 3000), early: fc.constantFrom(0, 0, 0, 1, 900) });
  const property = fc.property(fc.array(entry, { size: "medium" }), fc.array(fc.nat(20)), (entries, cuts) => {
    let clock = START;
    const log = entries.map(({ gap, early }, index) => ({ time: (clock += gap) - early, text: `line ${index}` }));
    const cursor = logCursor();
    const passed = [];
    for (const cut of [...cuts, Infinity]) {
      const since = Date.parse(cursor.rewind() ?? "") || 0;
      const sent = log.filter(({ time }) => time >= since).slice(0, cut);
      passed.push(...sent.flatMap(({ time, text }) => cursor.advance(stamped(time, text)) ?? []));
    }
    expect(passed).toEqual(log.map(({ text }) => text));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("new lines are not skipped in place of those that rotation removed", () => {
  const cursor = logCursor();
  for (const text of ["a", "b", "c"]) cursor.advance(stamped(START, text));
  cursor.rewind();
  expect(cursor.advance(stamped(START + 1, "d"))).toBe("d");
  cursor.rewind();
  expect(["d", "e"].map((text) => cursor.advance(stamped(START + 1, text)))).toEqual([undefined, "e"]);
});

test("a node's time zone is understood", () => {
  const cursor = logCursor();
  expect(cursor.advance("2025-01-01T09:00:10.000000001+09:00  indented")).toBe(" indented");
  expect(cursor.rewind()).toBe("2025-01-01T00:00:08Z");
});
