// The end-to-end tests show that real output fits the schema. This shows that wrong output would not.
import { readFileSync } from "node:fs";
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { checkOutput } from "./support/output-schema.ts";

const result = { outcome: "failed", resources: [], problems: [{ code: "timeout", message: "late" }], warnings: [] };

test.for([
  ["an unknown outcome", "json", { ...result, outcome: "fine" }],
  ["a field that the schema lacks", "json", { ...result, extra: 1 }],
  ["no warnings", "json", { ...result, warnings: undefined }],
  ["a problem with no message", "json", { ...result, problems: [{ code: "timeout" }] }],
  ["a change with no stage", "json", { ...result, changes: [{ group: "", kind: "Pod", name: "a", action: "kept" }] }],
  ["a revision that is only a number", "json", [{ revision: 1 }]],
  ["an unknown event", "ndjson", { type: "surprise" }],
] as const)("%s is caught", ([, format, value]) => {
  expect(() => checkOutput(["-o", format], JSON.stringify(value))).toThrow("does not fit");
});

test("the published schema is valid, and allows the fields and codes of a later version", () => {
  const schema = JSON.parse(readFileSync(new URL("../schema/output.json", import.meta.url), "utf8"));
  const fits = new Ajv2020().compile(schema);
  expect(fits({ ...result, later: 1, warnings: [{ code: "later", message: "" }] })).toBe(true);
  expect(fits({ ...result, revision: "1" })).toBe(false);
});
