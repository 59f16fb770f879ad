import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { loadText, trickyText, trickyValue, yamlOf } from "../../test/support/input.ts";
import { withValue } from "../util/data.ts";
import { toYaml } from "../util/yaml-text.ts";

describe("any input gives manifests or a problem", () => {
  const env = [
    { name: "A", value: "a" },
    { name: "A", value: "$(A)" },
  ];
  const template = { metadata: { labels: { app: "a" } }, spec: { containers: [{ name: "app", env }] } };
  const metadata = { name: "a", annotations: { a: "${A}" } };
  const deployment = {
    apiVersion: "extensions/v1beta1",
    kind: "Deployment",
    metadata,
    spec: { strategy: {}, template },
  };
  const samples = [
    deployment,
    { apiVersion: "v1", kind: "List", items: [deployment] },
    { apiVersion: "v1", kind: "Secret", metadata, data: { a: "YQ==" } },
    {
      apiVersion: "v1",
      kind: "Template",
      labels: { a: "b" },
      parameters: [{ name: "A", value: "a" }],
      objects: [deployment],
    },
  ];
  const check = async (text) => {
    const { manifests, problems } = await loadText(text, { images: { app: "b" } });
    expect(manifests.length + problems.length).toBeGreaterThan(0);
    for (const { object } of manifests) expect(object.metadata.name).toBeTypeOf("string");
    for (const { message } of problems) expect(message).not.toMatch(/undefined|\[object/);
  };

  test("with its text damaged", async () => {
    const edits = fc.array(fc.tuple(fc.nat(400), fc.nat(12), trickyText), { minLength: 1, maxLength: 3 });
    const damage = (text, [at, length, insert]) => text.slice(0, at) + insert + text.slice(at + length);
    await fc.assert(
      fc.asyncProperty(fc.constantFrom(...samples), edits, (sample, list) =>
        check(list.reduce(damage, toYaml(sample))),
      ),
      { seed: 3, numRuns: 1500 },
    );
  });

  test("with any value in any place", async () => {
    const pathsIn = (value) =>
      typeof value === "object"
        ? Object.keys(value).flatMap((key) => [[key], ...pathsIn(value[key]).map((rest) => [key, ...rest])])
        : [];
    const replaced = (root, [key, ...rest], value) => {
      const child = rest.length > 0 ? replaced(root[key], rest, value) : value;
      return Array.isArray(root) ? root.with(Number(key), child) : withValue(root, [key], child);
    };
    const places = samples.flatMap((sample) => pathsIn(sample).map((path) => [sample, path]));
    await fc.assert(
      fc.asyncProperty(fc.constantFrom(...places), fc.option(trickyValue), ([sample, path], value) =>
        check(toYaml(replaced(sample, path, value))),
      ),
      { seed: 4, numRuns: 1500 },
    );
  });

  test("and no problem or warning holds a Secret's value", async () => {
    await fc.assert(
      fc.asyncProperty(trickyText, trickyText, async (before, after) => {
        const value = `${before.replaceAll(/[\r\n]/g, "")}hunter2${after}`;
        const { problems, warnings } = await loadText(yamlOf("Secret", "a", `stringData:\n  password: ${value}\n`));
        expect(JSON.stringify([problems, warnings])).not.toContain("hunter2");
      }),
      { seed: 5, numRuns: 1500 },
    );
  });
});
