import { fieldsAt } from "../util/data.ts";
import type { TiderunEvent } from "./events.ts";
import { isKind } from "./kinds.ts";
import type { KubeObject } from "./object.ts";
import type { Problem } from "./problem.ts";
import type { ResourceResult, Result } from "./result.ts";

export const MASK = "***";

/**
 * The length of the shortest value that is masked. Shorter ones match ordinary words, and masking those would reveal
 * them.
 */
const SHORTEST = 4;

export function secretValuesOf(object: KubeObject): string[] {
  if (!isKind(object, "Secret")) return [];
  const texts = (field: string): string[] => Object.values(fieldsAt(object, field)).map(String);
  return [...texts("stringData"), ...texts("data").flatMap((data) => [data, Buffer.from(data, "base64").toString()])];
}

/** The ways in which a value turns up: whole or by line, quoted by the server, in a URL, or in base64. */
function spellingsOf(value: string): string[] {
  const bytes = Buffer.from(value);
  const whole = value.trim();
  if (whole.length < SHORTEST) return [];
  const lines = value.split("\n").map((line) => line.trim());
  const encoded = [
    JSON.stringify(whole).slice(1, -1),
    encodeURIComponent(bytes.toString().trim()),
    bytes.toString("base64"),
  ];
  // Inside a longer text, such as `user:password`, its base64 depends on where in a group of three bytes it starts.
  const core = Buffer.from(whole);
  const embedded = [0, 1, 2]
    .map((skip) => core.subarray(skip, core.length - ((core.length - skip) % 3)).toString("base64"))
    .filter((text) => text.length >= 2 * SHORTEST);
  return [whole, ...lines, ...encoded, ...embedded].filter((spelling) => spelling.length >= SHORTEST);
}

export type Redactor = { learn: (values: Iterable<string>) => void; text: (text: string) => string };

export function createRedactor(): Redactor {
  const unread: string[] = [];
  // Values are indexed by their first characters, so that the cost of masking does not grow with the number of Secrets.
  const byStart = new Map<string, Set<string>>();

  function text(input: string): string {
    for (const spelling of unread.splice(0).flatMap(spellingsOf)) {
      const start = spelling.slice(0, SHORTEST);
      byStart.set(start, (byStart.get(start) ?? new Set<string>()).add(spelling));
    }
    if (byStart.size === 0) return input;
    // A line that was cut for its length may end in the first part of a value.
    const cutAt = input.endsWith("…") ? input.length - 1 : Infinity;
    let output = "";
    let maskedUntil = 0;
    for (let i = 0; i < input.length; i++) {
      const wasMasked = i < maskedUntil;
      for (const spelling of byStart.get(input.slice(i, i + SHORTEST)) ?? []) {
        const kept = input.startsWith(spelling, i) ? spelling : spelling.slice(0, cutAt - i);
        if (input.startsWith(kept, i)) maskedUntil = Math.max(maskedUntil, i + kept.length);
      }
      if (i >= maskedUntil) output += input.charAt(i);
      else if (!wasMasked) output += MASK;
    }
    return output;
  }

  return {
    learn: (values) => {
      for (const value of values) unread.push(value);
    },
    text,
  };
}

type Mask = Redactor["text"];

function redactProblem(problem: Problem, mask: Mask): Problem {
  const { code, object, namespace, source, message, hint, events = [], logs = [] } = problem;
  return {
    code,
    ...(object === undefined ? {} : { object }),
    ...(namespace === undefined ? {} : { namespace }),
    ...(source === undefined ? {} : { source }),
    message: mask(message),
    ...(hint === undefined ? {} : { hint: mask(hint) }),
    events: events.map(mask),
    logs: logs.map(mask),
  };
}

function redactResource(resource: ResourceResult, mask: Mask): ResourceResult {
  return resource.detail === undefined ? resource : { ...resource, detail: mask(resource.detail) };
}

export function redactResult<T extends Result>(result: T, mask: Mask): T {
  const problems = (list: readonly Problem[]): Problem[] => list.map((problem) => redactProblem(problem, mask));
  const resources = (list: readonly ResourceResult[]): ResourceResult[] =>
    list.map((item) => redactResource(item, mask));
  const { rollback } = result;
  return {
    ...result,
    resources: resources(result.resources),
    problems: problems(result.problems),
    warnings: problems(result.warnings),
    ...(rollback && {
      rollback: { ...rollback, resources: resources(rollback.resources), problems: problems(rollback.problems) },
    }),
  };
}

export function redactEvent(event: TiderunEvent, mask: Mask): TiderunEvent {
  if (event.type === "health") return { ...event, detail: mask(event.detail) };
  if (event.type === "log") return { ...event, line: mask(event.line) };
  if (event.type === "note") return { ...event, message: mask(event.message) };
  if (event.type === "warning") return { ...event, warning: redactProblem(event.warning, mask) };
  if (event.type === "problem") return { ...event, problem: redactProblem(event.problem, mask) };
  return event;
}
