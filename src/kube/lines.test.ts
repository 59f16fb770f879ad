import fc from "fast-check";
import { expect, test } from "vitest";
import { splitLines } from "./lines.ts";

test("the lines do not depend on where the chunks are cut", () => {
  const line = fc.string({ unit: fc.constantFrom("a", " ", "é", "李"), maxLength: 12 });
  const property = fc.property(fc.array(line), fc.integer({ min: 1, max: 9 }), (lines, size) => {
    const bytes = Buffer.from([...lines, "last"].join("\n"));
    const splitter = splitLines(8);
    const found = [];
    for (let at = 0; at < bytes.length; at += size) found.push(...splitter.push(bytes.subarray(at, at + size)));
    expect(found).toEqual(lines.map((each) => (each.length > 8 ? `${each.slice(0, 8)}…` : each)));
    expect(splitter.rest()).toEqual(["last"]);
  });
  fc.assert(property, { seed: 1 });
});

test("a line longer than any string can be is dropped as it arrives", () => {
  const splitter = splitLines(4);
  const chunk = Buffer.alloc(2 ** 20, "x");
  for (let i = 0; i < 600; i++) splitter.push(chunk);
  expect(splitter.push(Buffer.from("\nnext\n"))).toEqual(["xxxx…", "next"]);
});
