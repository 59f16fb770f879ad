import fc from "fast-check";
import { expect, test } from "vitest";
import { Refusal } from "../../model/problem.ts";
import { labelsOf, secondsOf, variablesOf } from "./values.ts";

test.each([
  ["45s", 45],
  [" 1h30m ", 5400],
  ["0.25h", 900],
  ["4.1m", 246],
  ["1,5m", 90],
  ["1.9s", 1.9],
  ["0.1s", 0.1],
  ["0s", 0],
  ["PT5M", 300],
  ["p1d", 86_400],
  ["P1W", 604_800],
  ["P1M", 2_629_746],
  ["P1DT1S", 86_401],
])("%j is %d seconds", (text, seconds) => {
  expect(secondsOf("--x", text)).toBe(seconds);
});

test.each(["300", "0", "1d", "500ms", "", " ", "P", "PT", "P1DT", "1.5h30m", "30m1h", "-5s", "5s junk", "1e3s"])(
  "%j is no duration",
  (text) => expect(() => secondsOf("--x", text)).toThrow(Refusal),
);

test.each(["", "a", "a!=b", "a==b", "=b", " =b", "a=b,", "a=b=c", "a in (b)", "a=b c", "!a=b"])(
  "%j is no selector",
  (text) => expect(() => labelsOf(text)).toThrow(Refusal),
);

test.each([
  ["", {}],
  ["A=1,B=2", { A: "1", B: "2" }],
  ["A=1, B=2,", { A: "1", B: "2" }],
  ["A=,B=x=y", { A: "", B: "x=y" }],
  ["HOSTS=a,b,PORT=80", { HOSTS: "a,b", PORT: "80" }],
  ['"A=1,x=2",B=3', { A: "1,x=2", B: "3" }],
  ['JSON={"a":1,"b":2}', { JSON: '{"a":1,"b":2}' }],
])("--env-vars %j", (text, variables) => {
  expect(variablesOf(text)).toEqual(variables);
});

test.each(["hunter2", "=hunter2", '"A=hunter2'])("--env-vars %j is refused, and not quoted", (text) => {
  expect(() => variablesOf(text)).toThrow(/^--env-vars must be like A=1,B=2$/);
});

test("quoted variables come back as they were", () => {
  const value = fc.string().filter((text) => !text.includes('"'));
  fc.assert(
    fc.property(fc.dictionary(fc.stringMatching(/^[A-Z]\w*$/), value), (variables) => {
      const text = Object.entries(variables).map(([name, one]) => `"${name}=${one}"`);
      expect(variablesOf(text.join())).toEqual({ ...variables });
    }),
    { seed: 1 },
  );
});

test.each([
  ["a duration", (text) => Number.isFinite(secondsOf("--x", text))],
  ["a selector", (text) => Object.entries(labelsOf(text)).every((pair) => /^[\w./-]+$/.test(pair.join("")))],
  ["variables", (text) => Object.keys(variablesOf(text)).every((name) => text.includes(`${name}=`))],
])("any text is %s or is refused", (_, isSound) => {
  const unit = fc.constantFrom(...'PThms019.,=!/" \n-aé'.split(""));
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 8 }), (text) => {
      try {
        return isSound(text);
      } catch (error) {
        return error instanceof Refusal;
      }
    }),
    { seed: 1, numRuns: 5000 },
  );
});
