import fc from "fast-check";
import { expect, test } from "vitest";
import { configMap, secret } from "../../test/support/manifests.ts";
import { changesOf, deployed, edited, SEEDED } from "../../test/support/recorded.ts";
import { LAST_APPLIED } from "../model/marks.ts";
import { createRedactor } from "../model/redact.ts";
import { diffOf } from "./diff.ts";

test("a Secret's diff shows which keys were added, changed and dropped", () => {
  const before = deployed([secret({ data: { changed: "1", dropped: "2", same: "3" } })]);
  const [change] = changesOf([secret({ data: { added: "4", changed: "5", same: "3" } })], before);
  const keys = [...diffOf(change!).matchAll(/^([+-]) +(\w+):/gm)].map(([, sign, key]) => `${sign}${key}`);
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
        expect(diffOf(changesOf([manifest], situation)[0]!)).not.toMatch(/planted|cGxhbnRl/);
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
      expect(redactor.text(diffOf(change!))).not.toContain("planted");
    }),
    SEEDED,
  );
});
