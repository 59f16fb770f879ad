import fc from "fast-check";
import { expect, test } from "vitest";
import { configMap, deployment, secret } from "../../test/support/manifests.ts";
import { changesOf, deployed, edited, named, SEEDED } from "../../test/support/recorded.ts";
import { LAST_APPLIED } from "../model/marks.ts";
import { createRedactor } from "../model/redact.ts";
import { secretValuesOf } from "../model/secret-values.ts";
import { diffOf } from "./diff.ts";

test("a Secret's diff shows which keys were added, changed and dropped", () => {
  const before = deployed([secret({ data: { changed: "1", dropped: "2", same: "3" } })]);
  const [change] = changesOf([secret({ data: { added: "4", changed: "5", same: "3" } })], before);
  const keys = [...diffOf(change!, createRedactor()).matchAll(/^([+-]) +(\w+):/gm)].map(
    ([, sign, key]) => `${sign}${key}`,
  );
  expect(keys.toSorted()).toEqual(["+added", "+changed", "-changed", "-dropped"]);
});

test("no diff of a Secret holds its value, even before the redactor has seen it", () => {
  const planted = fc.string({ unit: "grapheme" }).map((text) => `planted${text}`);
  fc.assert(
    fc.property(planted, planted, fc.constantFrom(LAST_APPLIED, "kapp.k14s.io/original"), (old, next, key) => {
      const stored = secret({ data: { password: old } });
      const before = edited(deployed([stored]), "credentials", (live) => {
        live.metadata.annotations[key] = JSON.stringify({ stringData: { password: old } });
        return live;
      });
      const manifest = { ...secret({ data: {} }), stringData: { password: next } };
      for (const situation of [before, undefined])
        expect(diffOf(changesOf([manifest], situation)[0]!, createRedactor())).not.toMatch(/planted|cGxhbnRl/);
    }),
    SEEDED,
  );
});

test("a Secret's value that is copied into another object is masked, however YAML quotes it", () => {
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom(..."a '\"\\#:&é\t\u001B".split("")) }), (middle) => {
      const value = `planted${middle}value`;
      const redactor = createRedactor();
      redactor.learn([value]);
      const [change] = changesOf([configMap({ data: { url: `db://user:${value}@host` } })]);
      expect(diffOf(change!, redactor)).not.toContain("planted");
    }),
    SEEDED,
  );
});

function changedLines(before: object, after: object, ...secrets: Record<string, string>[]) {
  const redactor = createRedactor();
  redactor.learn(secrets.flatMap((data) => secretValuesOf(secret({ data }))));
  const [change] = changesOf([after], deployed([before]));
  const lines = diffOf(change!, redactor).split("\n");
  return lines.filter((line) => /^[+-]/.test(line)).map((line) => line.replace(/ +/, " "));
}
const pointingAt = (host: string) => configMap({ data: { host } });

test("a mask names its Secret and key", () => {
  const names = { LIVE: "production", TEST: "staging" };
  expect(changedLines(pointingAt("db.staging"), pointingAt("db.production"), names)).toEqual([
    "- host: db.***(Secret/credentials TEST)",
    "+ host: db.***(Secret/credentials LIVE)",
  ]);
});

test("different texts never get the same mask, even from one key", () => {
  const value = fc.stringMatching(/^[xyz]{4,9}$/);
  fc.assert(
    fc.property(value, value, (old, next) => {
      const lines = changedLines(pointingAt(old), pointingAt(next), { host: old }, { host: next });
      expect(lines).toHaveLength(old === next ? 0 : 2);
      expect(lines.join()).not.toMatch(/[xyz]{4}/);
    }),
    SEEDED,
  );
});

const widget = (spec: object) => named("example.com/v1", "Widget", "postgres", { spec });

test.each([
  ["a key", configMap({ data: {} }), configMap({ data: { postgres: "on" } }), true],
  ["an account's name", deployment(), deployment({ pod: { serviceAccountName: "postgres" } }), true],
  ["a variable's name", deployment(), deployment({ container: { env: [{ name: "postgres", value: "1" }] } }), true],
  ["a custom reference", widget({}), widget({ secretRef: { name: "postgres" } }), true],
  ["a variable's value", deployment(), deployment({ version: "postgres" }), false],
  ["data under the key name", configMap({ data: {} }), configMap({ data: { name: "postgres" } }), false],
  ["a custom field called name", widget({}), widget({ login: { name: "postgres" } }), false],
])("%s that equals a Secret's value", (_, before, after, isShown) => {
  const text = changedLines(before, after, { user: "postgres" }).join("\n");
  expect([text.includes("postgres"), text.includes("***")]).toEqual([isShown, !isShown]);
});
