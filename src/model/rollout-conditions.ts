// The conditions by which a CRD tells krane, and us, how to judge its instances.
import { isDeepStrictEqual } from "node:util";
import { compile, type JSONValue } from "json-p3";
import { at, isFields, textAt } from "../util/data.ts";

export const ROLLOUT_CONDITIONS = "krane.shopify.io/instance-rollout-conditions";

/** A JSONPath. `read` gives its first match in an object, or null. */
type Path = { text: string; read: (object: unknown) => unknown };
type Comparison = { path: Path; value: unknown; message?: string; messagePath?: Path };
export type RolloutConditions = { success: Comparison[]; failure: Comparison[] };

const DEFAULTS = {
  success_conditions: [{ path: '$.status.conditions[?(@.type == "Ready")].status', value: "True" }],
  failure_conditions: [
    {
      path: '$.status.conditions[?(@.type == "Failed")].status',
      value: "True",
      error_msg_path: '$.status.conditions[?(@.type == "Failed")].message',
    },
  ],
};

const QUOTED = /("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')/;

/**
 * Rewrites a path into RFC 9535's syntax. krane's library is older, and accepts forms that the standard spells
 * otherwise.
 */
function standardised(path: string): string {
  const rooted = path.trim().replace(/^(?![$.[])/, ".");
  return (rooted.startsWith("$") ? rooted : `$${rooted}`)
    .split(QUOTED)
    .map((part, index) =>
      index % 2 === 1
        ? part
        : part
            .replaceAll(/(?<!\.)\.\[/g, "[")
            .replaceAll("(@.length-1)", "-1")
            .replaceAll(/(?<!\.)\.([A-Za-z_]\w*[-/][\w/-]*)/g, "['$1']"),
    )
    .join("");
}

function pathOf(text: unknown, location: string): Path {
  if (typeof text !== "string" || text.trim() === "") throw new SyntaxError(`${location} must be a JSONPath`);
  try {
    const query = compile(standardised(text));
    const read = (object: unknown): unknown => {
      try {
        return query.match(object as JSONValue)?.value ?? null;
      } catch {
        // A recursive descent throws on an object that is nested too deeply, which counts as no match.
        return null;
      }
    };
    return { text, read };
  } catch (error) {
    const why = text.includes("=~") ? "write search(@.field, 'pattern') in place of =~" : (error as Error).message;
    throw new SyntaxError(`${location} is not a valid JSONPath: ${why}`, { cause: error });
  }
}

function comparisonsOf(written: unknown, key: string): Comparison[] {
  const entries = at(written, key) ?? [];
  if (!Array.isArray(entries)) throw new SyntaxError(`${key} must be a list`);
  return entries.map((entry: unknown, index) => {
    const location = `${key}[${index}]`;
    const value = at(entry, "value");
    if (value === undefined) throw new SyntaxError(`${location} needs a path and a value`);
    const messagePath = at(entry, "error_msg_path") ?? undefined;
    return {
      path: pathOf(at(entry, "path"), `${location}.path`),
      value,
      message: textAt(entry, "custom_error_msg"),
      messagePath: messagePath === undefined ? undefined : pathOf(messagePath, `${location}.error_msg_path`),
    };
  });
}

function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new SyntaxError(`it is not valid JSON: ${(error as Error).message}`, { cause: error });
  }
}

export function parseRolloutConditions(annotationValue: string): RolloutConditions | { error: string } {
  try {
    const written = annotationValue.trim().toLowerCase() === "true" ? DEFAULTS : jsonOf(annotationValue);
    if (!isFields(written)) return { error: "it is not a JSON object" };
    const success = comparisonsOf(written, "success_conditions");
    if (success.length === 0) return { error: "success_conditions needs at least one entry" };
    return { success, failure: comparisonsOf(written, "failure_conditions") };
  } catch (error) {
    if (error instanceof SyntaxError) return { error: error.message };
    throw error;
  }
}

/** What is wrong with the annotation's value, if anything. */
export function checkRolloutConditions(annotationValue: string): string | undefined {
  const parsed = parseRolloutConditions(annotationValue);
  return "error" in parsed ? parsed.error : undefined;
}

/** The messages of the failure conditions that match, and the success conditions that do not match yet. */
export function evaluateRolloutConditions(
  { success, failure }: RolloutConditions,
  object: unknown,
): { failures: string[]; unmet: string[] } {
  const holds = ({ path, value }: Comparison): boolean => isDeepStrictEqual(path.read(object), value);
  const textOf = ({ path, value }: Comparison): string => `${path.text} is ${JSON.stringify(value)}`;
  const explain = (comparison: Comparison): string => {
    const found = comparison.messagePath?.read(object);
    return comparison.message || (typeof found === "string" && found) || textOf(comparison);
  };
  return { failures: failure.filter(holds).map(explain), unmet: success.filter((one) => !holds(one)).map(textOf) };
}
