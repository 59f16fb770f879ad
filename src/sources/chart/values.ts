// Merges a chart's values as Helm does, so that all of them can reach it on its stdin.
import { Refusal } from "../../model/problem.ts";
import { type EncryptedValue, isBoolean, isShort } from "../../model/secret-values.ts";
import { at, type Fields, isFields } from "../../util/data.ts";
import { toJson } from "../../util/json.ts";
import type { ChartSource } from "../options.ts";
import { freshTree, setField } from "../tree.ts";
import type { Document } from "../yaml.ts";
import { withAssignments } from "./assignments.ts";

export function mapLeaves(value: unknown, change: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, change));
  if (!isFields(value)) return change(value);
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, mapLeaves(child, change)]));
}

export function leavesOf(value: unknown): unknown[] {
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(leavesOf) : [value];
}

function merged(base: Fields, over: Fields): Fields {
  const result = { ...base };
  for (const [key, value] of Object.entries(over)) {
    const earlier = at(base, key);
    setField(result, key, isFields(earlier) && isFields(value) ? merged(earlier, value) : value);
  }
  return result;
}

function mappingIn({ value, source }: Document): Fields {
  if (isFields(value)) return value;
  const hint = "Write each as `name: value`.";
  throw new Refusal({ code: "syntax-error", source, message: "A chart's values must be a mapping", hint });
}

/**
 * The values of the files' documents, then `set`, then the assignments. In the result a bigint is what Helm holds as an
 * integer: it reads every number in a file as a float, and only those of `--set` as integers.
 */
export function mergeValues(files: readonly Document[], chart: ChartSource): Fields {
  const { set = {}, assignments = [], stringAssignments = [] } = chart;
  const asFloat = (leaf: unknown): unknown => (typeof leaf === "bigint" ? Number(leaf) : leaf);
  const asInteger = (leaf: unknown): unknown => (Number.isSafeInteger(leaf) ? BigInt(Number(leaf)) : leaf);
  let values = [
    ...files.map(({ value, source }) => ({ value: mapLeaves(value, asFloat), source })),
    { value: mapLeaves(freshTree(set, "set"), asInteger), source: "set" },
  ]
    .map(mappingIn)
    .reduce(merged, {});
  for (const [flag, texts] of Object.entries({ "--set": assignments, "--set-string": stringAssignments })) {
    for (const [index, text] of texts.entries())
      values = withAssignments(values, text, texts.length > 1 ? `${flag} number ${index + 1}` : flag, flag !== "--set");
  }
  return values;
}

/** The values as a file for Helm. An integer that a float cannot hold goes as text, and `prelude.ts` converts it. */
export function valuesText(values: Fields): string {
  const exact = (leaf: unknown): unknown =>
    typeof leaf === "bigint" && !Number.isSafeInteger(Number(leaf)) ? String(leaf) : leaf;
  // Helm reads JSON as YAML, in which these characters are line breaks or not allowed.
  return toJson(mapLeaves(values, exact)).replaceAll(
    /[\u007F-\u009F\u2028\u2029\uFEFF\uFFFE\uFFFF]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** A number as a template prints it, which from a million up is with an exponent. */
function asPrinted(text: string): string {
  const isLarge = /^-?[1-9]\d{6,}(\.\d+)?$/.test(text);
  return isLarge
    ? Number(text)
        .toExponential()
        .replace(/e\+(\d)$/, "e+0$1")
    : text;
}

/** The encrypted values of a chart's files, as they can turn up in its objects. A switch is no secret. */
export function inChart(encrypted: readonly EncryptedValue[], objects: string[]): EncryptedValue[] {
  return encrypted
    .filter(({ value }) => !isBoolean(value))
    .flatMap((one) =>
      [...new Set([one.value, asPrinted(one.value)])].map((value) => ({
        ...one,
        value,
        ...(isShort(value) && { objects }),
      })),
    );
}
