import { join } from "node:path";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { folderWith, loadText, trickyText, yamlOf } from "../../../test/support/input.ts";
import { Refusal } from "../../model/problem.ts";
import { generateValue } from "./generate.ts";
import { parseParameterFile } from "./parameter-file.ts";

const template = (parameters, spec, rest = "") => `apiVersion: template.openshift.io/v1
kind: Template
parameters: ${JSON.stringify(parameters)}
objects:
- {apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, spec: ${JSON.stringify(spec)}}
${rest}`;
const password = { name: "PASSWORD", generate: "expression", from: "[a-z]{20}" };

test.each([
  ["${A}", "3", "3"],
  ["${{A}}", "3", 3],
  ["${{A}}", "9007199254740993", 9007199254740993n],
  ["${{A}}", '{"a": [true]}', { a: [true] }],
  ["${{A}}", "not json", "not json"],
  ["${A}-${A} ${HOME} $(A) ${{B}}", "x", "x-x ${HOME} $(A) ${{B}}"],
  ["${A}", '"\nkind: Secret # $& ${A}', '"\nkind: Secret # $& ${A}'],
  [{ "${A}": "v" }, "k", { k: "v" }],
])("%j with A=%j", async (written, A, expected) => {
  const { manifests } = await loadText(template([{ name: "A" }], { v: written }), { parameters: { A } });
  expect(manifests).toMatchObject([{ source: "stdin:5" }]);
  expect(manifests[0].object.spec).toEqual({ v: expected });
});

test("a flag wins over a file, and a file over the default", async () => {
  const parameterFiles = [join(folderWith({ "p.env": "A=file\nB=file" }), "p.env")];
  const text = template(
    ["A", "B", "C"].map((name) => ({ name, value: "default" })),
    ["${A}", "${B}", "${C}"],
  );
  const { manifests } = await loadText(text, { parameterFiles, parameters: { A: "flag" } });
  expect(manifests[0].object.spec).toEqual(["flag", "file", "default"]);
});

test("labels go on every object, and only a namespace from a parameter is kept", async () => {
  const more = `- {apiVersion: v1, kind: A, metadata: {name: b, namespace: fixed, labels: {app: own, x: z}}}
- {apiVersion: v1, kind: A, metadata: {name: c, namespace: "\${A}"}}
labels: {app: "\${A}"}`;
  const { manifests, warnings } = await loadText(template([{ name: "A", value: "shop" }], {}, more));
  expect(manifests.map(({ object }) => object.metadata)).toEqual([
    { name: "a", labels: { app: "shop" } },
    { name: "b", labels: { app: "shop", x: "z" } },
    { name: "c", namespace: "shop", labels: { app: "shop" } },
  ]);
  expect(warnings).toMatchObject([{ code: "ignored-input", source: "stdin:6" }]);
});

test("all missing, malformed and unknown parameters are reported together, with no value", async () => {
  const declared = [{ name: "A", required: true }, { name: "B", value: 1.1 }, { ...password, from: "fixed" }, {}];
  const { problems } = await loadText(template(declared, {}), { parameters: { Z: "hunter2" } });
  expect(problems.map(({ message }) => message)).toEqual([
    "Parameter A is required",
    "The value of parameter B must be a string",
    "Parameter PASSWORD cannot be generated",
    "Parameter 4 needs a name of letters, digits and underscores",
    "No Template has a parameter Z",
  ]);
  expect(JSON.stringify(problems)).not.toContain("hunter2");
});

test("a parameter with no Template is refused", async () => {
  expect((await loadText(yamlOf("A", "a"), { parameters: { A: "1" } })).problems).toMatchObject([
    { code: "invalid-parameter" },
  ]);
});

test("a generated value is kept from one deploy to the next, and asked for only when needed", async () => {
  const text = template([password], "${PASSWORD}");
  const first = await loadText(text);
  expect(first.generated).toEqual({ PASSWORD: expect.stringMatching(/^[a-z]{20}$/) });
  expect(first.manifests[0].object.spec).toBe(first.generated.PASSWORD);
  expect((await loadText(text)).generated).not.toEqual(first.generated);

  const generated = vi.fn(async () => first.generated);
  const given = await loadText(text, { parameters: { PASSWORD: "mine" } }, { generated });
  expect(given.manifests[0].object.spec).toBe("mine");
  expect(generated).not.toHaveBeenCalled();
  expect(await loadText(text, {}, { generated })).toEqual(first);
});

test("substitution cannot grow without bound", async () => {
  const { problems } = await loadText(template([{ name: "A", value: "x".repeat(100_000) }], "${A}".repeat(10_000)));
  expect(problems).toMatchObject([{ code: "limit-exceeded" }]);
});

test.each([
  ["user[A-Z0-9]{3}", /^user[A-Z\d]{3}$/],
  ["[\\d]{40}-[\\a]{40}-[\\w]{40}", /^\d{40}-[A-Za-z]{40}-\w{40}$/],
  ["[\\A]{255}", /^[^\dA-Za-z\s]{255}$/],
])("generates %s", (expression, shape) => {
  expect(generateValue(expression)).toMatch(shape);
});

test.each(["", "[a-z]", "[z-a]{3}", "[a-z]{0}", "[a-z]{256}", "[a-z]{1,3}", "[\\q]{3}", "[]{3}"])(
  "does not generate %j",
  (text) => {
    expect(generateValue(text)).toBeUndefined();
  },
);

test("parameter files", () => {
  const text = `# Notes\r\n\r\nA=a#b=c # note\r\nexport B = "x\\n\\"y" # note\nC='two\nlines'\nD=`;
  expect(Object.fromEntries(parseParameterFile(text, "f"))).toEqual({ A: "a#b=c", B: 'x\n"y', C: "two\nlines", D: "" });
  for (const line of ["hunter2", 'B="hunter2', "B='a'hunter2"]) {
    expect(() => parseParameterFile(`A=1\n${line}`, "f")).toThrow(
      /^f:2: The line is not NAME=VALUE, or a quote is not closed$/,
    );
  }
});

test("any expression or parameter file gives a result or a refusal", () => {
  fc.assert(
    fc.property(trickyText, trickyText, (a, b) => {
      expect(generateValue(`[${a}]{3}${b}`) ?? "none").not.toBe("");
      let outcome;
      try {
        outcome = parseParameterFile(`A=${a}\n${b}`, "f");
      } catch (error) {
        outcome = error;
      }
      expect(outcome instanceof Refusal || outcome.has("A")).toBe(true);
    }),
    { seed: 6, numRuns: 2000 },
  );
});
