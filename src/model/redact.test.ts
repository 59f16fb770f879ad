import fc from "fast-check";
import { expect, test } from "vitest";
import { secret } from "../../test/support/manifests.ts";
import { condition, named, observed, SEEDED } from "../../test/support/recorded.ts";
import { assessHealth } from "../health/assess.ts";
import type { TiderunEvent } from "./events.ts";
import { createRedactor, redactEvent, redactResult } from "./redact.ts";
import { secretValuesOf } from "./secret-values.ts";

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
  [["postgres://app:hunter2@db/shop"], "app with hunter2 at db", "app with *** at db"],
  [["amqp://app:p%40ss%2Fword@mq"], "tried p@ss/word", "tried ***"],
  [["redis://:p@ssword@cache"], "tried p@ssword", "tried ***"],
  [["db://app:pass/word@db"], "tried pass/word", "tried ***"],
  [["app:hunter2@tcp(db:3306)/shop"], "tried hunter2", "tried ***"],
  [["https://0123456789abcdef@git/repo"], "0123456789abcdef expired", "*** expired"],
  [["https://api/v1?token=hunter2&page=1000"], "hunter2 on 1000", "*** on 1000"],
  [["PORT=8080\nexport DB_PASS='hunter2'"], "hunter2 on 8080", "*** on 8080"],
  [["DEBUG=true\r\nSIGNING = two long words\r\n"], "true: two long words", "true: ***"],
  [["Server=shop;Password=hunter2;Timeout=30"], "hunter2 at shop", "*** at shop"],
  [['{"user":"admin","password":"hunter 2"}'], "admin, hunter 2", "admin, ***"],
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

test("exactly the characters that belong to a value are masked", () => {
  const unit = fc.constantFrom("!", "~");
  const values = fc.array(fc.string({ unit, minLength: 4, maxLength: 8 }), { maxLength: 5 });
  fc.assert(
    fc.property(values, fc.array(fc.string({ unit, maxLength: 40, size: "max" })), (words, texts) => {
      const redactor = createRedactor();
      redactor.learn(words);
      for (const text of texts) {
        const expected = text.split("");
        for (const word of words)
          for (let at = 0; at < text.length; at++)
            if (text.startsWith(word, at)) expected.fill("#", at, at + word.length);
        expect(redactor.textWith(text, (hidden) => "#".repeat(hidden.length))).toBe(expected.join(""));
      }
    }),
    SEEDED,
  );
});

// A search that tried each value at each place would need billions of steps for these.
test.each([
  ["many values start alike", Array.from({ length: 5000 }, (_, index) => `aaaa-${index}`)],
  ["a long value nearly matches everywhere", [`${"a".repeat(100_000)}b`]],
  ["a value is full of the starts of passwords", ["key=://a:".repeat(5000)]],
])("a long text is masked when %s", (_, values) => {
  const text = "a".repeat(300_000);
  expect(maskFor(...values)(`${text} ${values[0]}`) === `${text} ***`).toBe(true);
});
