import fc from "fast-check";
import { expect, test } from "vitest";
import { secret } from "../../test/support/manifests.ts";
import { condition, named, observed, SEEDED } from "../../test/support/recorded.ts";
import { assessHealth } from "../health/assess.ts";
import type { TiderunEvent } from "./events.ts";
import { createRedactor, redactEvent, redactResult, secretValuesOf } from "./redact.ts";

const base64 = (text: string) => Buffer.from(text).toString("base64");

function maskFor(...values: string[]) {
  const redactor = createRedactor();
  redactor.learn(values.flatMap((password) => secretValuesOf(secret({ data: { password } }))));
  return redactor.text;
}

test.each([
  [["hunter2"], "a hunter2 b hunter2", "a *** b ***"],
  [["hunter2\n"], "is hunter2.", "is ***."],
  [["first line\nsecond line"], "> second line", "> ***"],
  [['say "hi"'], String.raw`value: "say \"hi\""`, 'value: "***"'],
  [["p@ss/word"], "db://u:p%40ss%2Fword@host", "db://u:***@host"],
  [["abcdef", "defghi"], "xabcdefghix", "x***x"],
  [["correct-horse"], "a cut line: correct-h…", "a cut line: ***…"],
  [["correct-horse"], "correct-hand, correct-h", "correct-hand, correct-h"],
  [["correct-horse"], "correct-h, and more…", "correct-h, and more…"],
  [["1"], "1 of 1 ready", "1 of 1 ready"],
])("%j in %j", (values, text, masked) => {
  expect(maskFor(...values)(text)).toBe(masked);
});

test("no event or result holds a planted value, plain or in base64", () => {
  const planted = fc.string({ unit: "grapheme" }).map((text) => `planted${text}`);
  fc.assert(
    fc.property(planted, fc.string(), (value, around) => {
      const mask = maskFor(value);
      const text = [value, base64(value), JSON.stringify(value), ""].join(around);
      const object = { group: "", kind: "Pod", name: "web" };
      const problem = { code: "crash-loop" as const, message: text, hint: text, events: [text], logs: [text] };
      const resources = [{ ...object, action: "updated" as const, state: "failed" as const, detail: text }];
      const part = { outcome: "failed" as const, resources, problems: [problem] };
      const events: TiderunEvent[] = [
        { type: "health", object, state: "waiting", detail: text },
        { type: "log", object, pod: "web", container: "web", line: text },
        { type: "note", message: text },
        { type: "warning", warning: problem },
        { type: "problem", problem },
      ];
      const result = redactResult({ ...part, warnings: [problem], rollback: { ...part, toRevision: 1 } }, mask);
      expect(JSON.stringify([result, events.map((event) => redactEvent(event, mask))])).not.toMatch(/planted|cGxhbnRl/);
    }),
    SEEDED,
  );
});

test.each([
  ["echo's newline", "", "\n"],
  ["a user name, as in Basic authentication", "bob:", ""],
  ["JSON", '{"pwd":"', '"}'],
])("a value cannot be decoded from base64 that also holds %s", (_, before, after) => {
  const value = "correct-horse-battery1";
  const pieces = maskFor(value)(base64(before + value + after)).split("***");
  const readings = pieces.flatMap((piece) =>
    [0, 1, 2, 3].map((skip) => Buffer.from(piece.slice(skip), "base64").toString()),
  );
  expect(readings.join()).not.toMatch(/rrect|horse|batter/);
});

test("what an operator says of a healthy resource is masked too", () => {
  const conditions = [condition("Ready", "True", { message: "connected as admin:hunter2" })];
  const { state, detail } = assessHealth(observed(named("example.com/v1", "Database", "db"), { conditions }));
  const object = { group: "example.com", kind: "Database", name: "db" };
  const resources = [{ ...object, action: "created" as const, state, detail }];
  const shown = [
    redactEvent({ type: "health", object, state, detail }, maskFor("hunter2")),
    redactResult({ outcome: "succeeded", resources, problems: [], warnings: [] }, maskFor("hunter2")),
  ];
  expect(state).toBe("ready");
  expect(JSON.stringify(shown)).not.toContain("hunter2");
});
