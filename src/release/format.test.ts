import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { named, RELEASE, SEEDED } from "../../test/support/recorded.ts";
import { fromJson } from "../util/json.ts";
import { Refusal } from "../model/problem.ts";
import { bytesOf, decodeContents, decodeHead, encodeContents, encodeHead } from "./format.ts";

const { items } = JSON.parse(readFileSync(new URL("../../test/fixtures/format-1.json", import.meta.url), "utf8"));
const sample = (name: string) => items.find(({ metadata }: any) => metadata.name === name);
const holding = (secret: any, bytes: any, key = "record") => ({
  ...secret,
  data: { ...secret.data, [key]: Buffer.from(bytes).toString("base64") },
});
const contentsWith = (spec: unknown) => ({ manifests: [{ object: named("v1", "Thing", "a", { spec }) }] });

/** What was read, or the code of the refusal. Any other error fails the test. */
function attempt(read: () => unknown) {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return error.problems[0]?.code;
  }
}

test("every Secret of the stored sample opens", () => {
  const head = decodeHead(sample("tiderun.app"));
  expect(
    head.inventory
      .map(({ kind }) => kind)
      .toSorted()
      .join(),
  ).toBe("ConfigMap,Deployment,Job,Secret,Service");
  const counts = head.revisions.map(
    ({ revision }) => decodeContents([sample(`tiderun.app.v${revision}.1`)]).manifests.length,
  );
  expect(counts).toEqual([1, 5, 6, 5]);
  expect(decodeHead(encodeHead(RELEASE, head))).toEqual(head);
});

test("contents read back whole", () => {
  const huge = fc.bigInt({ min: 2n ** 53n, max: 2n ** 63n - 1n });
  // As in a loaded manifest, an integer that a double cannot hold is a bigint.
  const plain = fc.json({ stringUnit: "binary" }).map((text) => fromJson(`[${text}]`));
  fc.assert(
    fc.property(plain, huge, (value, integer) => {
      const contents = contentsWith({ value, integer });
      expect(decodeContents(encodeContents(RELEASE, 1, contents))).toEqual(contents);
    }),
    SEEDED,
  );
});

test("large contents are split under a Secret's limit, and need all their parts in order", () => {
  const contents = contentsWith(randomBytes(2.5 * 2 ** 20).toString("base64"));
  const parts = encodeContents(RELEASE, 7, contents);
  expect(parts.map(({ metadata }) => metadata.name)).toEqual([1, 2, 3].map((part) => `tiderun.app.v7.${part}`));
  for (const part of parts) expect(bytesOf(part).length).toBeLessThan(2 ** 20);
  expect(decodeContents(parts)).toEqual(contents);
  for (const wrong of [parts.slice(0, 2), parts.toSpliced(1, 1), parts.toReversed(), []])
    expect(attempt(() => decodeContents(wrong))).toBe("record-damaged");
});

test.each([
  ["2", "record-too-new"],
  ["", "record-damaged"],
  ["one", "record-damaged"],
])("the format %j gives %s", (format, code) => {
  expect(attempt(() => decodeHead(holding(sample("tiderun.app"), format, "format")))).toBe(code);
  expect(attempt(() => decodeContents([holding(sample("tiderun.app.v1.1"), format, "format")]))).toBe(code);
});

test("a record that is altered or cut short is reported, and never read as something else", () => {
  const secret = sample("tiderun.app");
  const [bytes, head] = [bytesOf(secret), decodeHead(secret)];
  fc.assert(
    fc.property(fc.nat(bytes.length - 1), fc.integer({ min: 1, max: 255 }), (index, bits) => {
      const altered = Buffer.from(bytes);
      altered[index]! ^= bits;
      // gzip's header has a few bytes that mean nothing.
      expect(["record-damaged", head]).toContainEqual(attempt(() => decodeHead(holding(secret, altered))));
      expect(attempt(() => decodeHead(holding(secret, bytes.subarray(0, index))))).toBe("record-damaged");
    }),
    SEEDED,
  );
});

test("JSON of another shape is reported", () => {
  const head = decodeHead(sample("tiderun.app"));
  const list = fc.array(fc.jsonValue(), { minLength: 1 });
  const wrong = fc.oneof(
    fc.jsonValue(),
    list.map((inventory) => ({ ...head, inventory })),
    list.map((revisions) => ({ ...head, revisions })),
    list.map((manifests) => ({ manifests })),
    // The number of parts decides how many Secrets are asked for.
    fc.constantFrom(-1, 0.5, 1e12).map((parts) => ({ ...head, revisions: [{ ...head.revisions[0], parts }] })),
  );
  fc.assert(
    fc.property(wrong, (value) => {
      const secret = holding(sample("tiderun.app"), gzipSync(JSON.stringify(value)));
      expect([attempt(() => decodeHead(secret)), attempt(() => decodeContents([secret]))]).toEqual([
        "record-damaged",
        "record-damaged",
      ]);
    }),
    SEEDED,
  );
});
