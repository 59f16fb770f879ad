// Evaluates the CEL of a health rule. Only rules.ts loads this file, and only for a release that has rules.
import { type ASTNode, Environment, EvaluationError } from "@marcbachmann/cel-js";
import type { HealthRule } from "../model/judging.ts";
import type { KubeObject } from "../model/object.ts";
import { isFields, withValue } from "../util/data.ts";
import { type Mistake, mistakeAt, type Path } from "../util/shape.ts";
import { signal, type StatusSignal } from "./custom-signal.ts";

/** `missing` and `error` say why an expression has no value. */
type Evaluated = { value?: unknown; missing?: string; error?: string };
type Program = (variables: unknown) => Evaluated;

class NothingMatched extends Error {}

const environment = new Environment({
  unlistedVariablesAreDyn: true,
  enableOptionalTypes: true,
  homogeneousAggregateLiterals: false,
}).registerFunction("list.orMissing(string): list", (items: unknown[], text: string) => {
  if (items.length === 0) throw new NothingMatched(text);
  return items;
});

const MISSING = new Set(["no_such_key", "unknown_variable", "index_out_of_bounds"]);

const oneLine = (text: string): string => text.replaceAll(/\s+/g, " ").trim();

function nodesIn(value: unknown): ASTNode[] {
  if (Array.isArray(value)) return value.flatMap(nodesIn);
  if (!isFields(value) || !("op" in value)) return [];
  return [value as unknown as ASTNode, ...nodesIn(value.args)];
}

/** The receiver and the arguments of each call of a method. */
function callsOf(method: string, ast: ASTNode): { receiver: ASTNode; given: ASTNode[] }[] {
  return nodesIn(ast).flatMap((node) =>
    node.op === "rcall" && node.args[0] === method ? { receiver: node.args[1], given: node.args[2] } : [],
  );
}

/**
 * Makes a `filter` that finds nothing count as a missing field where `all` follows it. That is the usual way to read a
 * condition, and `all` of nothing is true: an object whose condition is not there yet would be both ready and failed.
 */
function withFiltersRequired(expression: string): string {
  const filters = callsOf("all", environment.parse(expression).ast)
    .map(({ receiver }) => receiver)
    .filter((node) => node.op === "rcall" && node.args[0] === "filter");
  return filters
    .toSorted((a, b) => b.end - a.end)
    .reduce((text, { start, end }) => {
      const guard = `.orMissing(${JSON.stringify(oneLine(expression.slice(start, end)))})`;
      return text.slice(0, end) + guard + text.slice(end);
    }, expression);
}

function reasonOf(error: unknown): string {
  const { summary, message } = error as { summary?: string; message: string };
  return summary ?? message;
}

function withoutValue(error: unknown): Evaluated {
  if (error instanceof NothingMatched) return { missing: `${error.message}, which finds nothing` };
  if (!(error instanceof EvaluationError && MISSING.has(error.code) && error.node)) return { error: reasonOf(error) };
  const { input, start, end } = error.node;
  return { missing: `${oneLine(input.slice(start, end))}, which is missing` };
}

/** A recorded rule was checked by whichever version deployed it, so one that does not parse is still no crash. */
function compile(expression: string): Program {
  let evaluate: ((variables: never) => unknown) | undefined;
  return (variables) => {
    try {
      evaluate ??= environment.parse(withFiltersRequired(expression));
      return { value: evaluate(variables as never) };
    } catch (error) {
      return withoutValue(error);
    }
  };
}

/** JSON as CEL's values. Its integers are bigints, and a Map keeps a key such as `constructor` an ordinary one. */
function toCel(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(toCel);
  if (!isFields(value)) return typeof value === "number" && Number.isSafeInteger(value) ? BigInt(value) : value;
  return new Map(Object.entries(value).flatMap(([key, item]) => (item === undefined ? [] : [[key, toCel(item)]])));
}

const compiled = new WeakMap<HealthRule, Record<"ready" | "failed" | "message", Program>>();

function asCondition(evaluated: Evaluated): Evaluated {
  const { value, missing, error } = evaluated;
  return typeof value === "boolean" || missing || error ? evaluated : { error: "it gives neither true nor false" };
}

export function signalOf(rule: HealthRule, object: KubeObject): StatusSignal {
  const programs = compiled.get(rule) ?? {
    ready: compile(rule.ready),
    failed: compile(rule.failed ?? "false"),
    message: compile(rule.message ?? "''"),
  };
  compiled.set(rule, programs);
  const variables = toCel(withValue(object, ["metadata", "managedFields"], undefined));
  const [ready, failed] = [asCondition(programs.ready(variables)), asCondition(programs.failed(variables))];
  const { value } = programs.message(variables);
  const message = ["string", "bigint", "number", "boolean"].includes(typeof value) ? String(value).trim() : "";

  // A field that `failed` misses is no reason to wait: most operators write an error only when there is one.
  if (failed.value === true) return signal("failed", message || `its rule says so: ${oneLine(rule.failed ?? "")}`);
  if (ready.error) return signal("unready", "its rule's ready cannot be evaluated", ready.error);
  if (failed.error) return signal("unready", "its rule's failed cannot be evaluated", failed.error);
  if (ready.missing) return signal("unready", `waiting for ${ready.missing}`, message);
  if (ready.value === true) return signal("ready", message || "its health rule holds");
  return signal("unready", `waiting until ${oneLine(rule.ready)}`, message);
}

/** The library matches with JavaScript's expressions, and would report a bad one only when an object has the field. */
function badPatternIn(ast: ASTNode): string | undefined {
  const patterns = callsOf("matches", ast).flatMap(({ given: [node] }) =>
    node?.op === "value" && typeof node.args === "string" ? node.args : [],
  );
  return patterns.find((pattern) => !isPattern(pattern));
}

function isPattern(text: string): boolean {
  try {
    return Boolean(new RegExp(text));
  } catch {
    return false;
  }
}

function expressionMistake(expression: string, wanted: string, path: Path): Mistake | [] {
  const { type = "", error } = environment.check(expression);
  if (error) {
    const place = error.range ? `, at character ${error.range.start + 1}` : "";
    const hint = wanted === "string" ? `Fixed text needs quotes within YAML's own, as in "'text'".` : undefined;
    return mistakeAt(path, `is not valid CEL${place}: ${error.summary}`, hint);
  }
  const pattern = badPatternIn(environment.parse(expression).ast);
  if (pattern !== undefined) {
    const hint = "For any letter case, use lowerAscii() in place of (?i).";
    return mistakeAt(path, `has the pattern ${JSON.stringify(pattern)}, which is not valid`, hint);
  }
  return type === wanted || type === "dyn" ? [] : mistakeAt(path, `gives ${type}, and must give ${wanted}`);
}

export function mistakesOf(rule: HealthRule, path: Path): Mistake[] {
  return (["ready", "failed", "message"] as const).flatMap((key) => {
    const expression = rule[key];
    return expression ? expressionMistake(expression, key === "message" ? "string" : "bool", [...path, key]) : [];
  });
}
