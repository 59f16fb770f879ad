import { execFileSync, spawnSync } from "node:child_process";
import fc from "fast-check";
import { expect, test } from "vitest";
import { rubyValueOf } from "./ruby-scalar.ts";

test.each([
  ...["1234e56", "1e3", "1.5e3", "n", "Y", "089", "0o17", "2024-01-31", ":a", "."].map((text) => [text, text]),
  ["yEs", true],
  ["OFF", false],
  ["", null],
  ["0644", 420],
  ["1,000", 1000],
  ["1.5e+3", 1500],
  ["9007199254740993", 9_007_199_254_740_993n],
])("%j is %o", (text, value) => {
  expect(rubyValueOf(text)).toBe(value);
});

test.skipIf(spawnSync("ruby", ["-v"]).error)("Psych agrees", () => {
  const pieces = fc.constantFrom(..."0 1 7 9 30 0x 0b e E a + - . _ , : on n no .5 e+1".split(" "));
  const texts = fc
    .sample(fc.array(pieces, { minLength: 1, maxLength: 5 }), { seed: 19, numRuns: 20_000 })
    .map((parts) => parts.join(""))
    // Versions of Psych disagree on a separator that is not between two digits, and on a dot before an exponent.
    .filter((text) => !/^:|[_,](?!\d)|(?<!\d)[_,]|\.e|e[-+]\d{3}/i.test(text));
  const script = `scanner = Psych::ScalarScanner.new(Psych::ClassLoader.new)
    puts JSON.generate(JSON.parse(STDIN.read).map { |text| scanner.tokenize(text) })`;
  const theirs = JSON.parse(execFileSync("ruby", ["-rjson", "-ryaml", "-e", script], { input: JSON.stringify(texts) }));
  expect(texts.filter((text, index) => rubyValueOf(text) !== theirs[index])).toEqual([]);
});
