// Masks the values of Secrets in whatever leaves the library.
import { isFields } from "../util/data.ts";
import { type Occurrence, searchFor } from "../util/word-search.ts";
import type { CheckReading } from "./check-reading.ts";
import type { TiderunEvent } from "./events.ts";
import type { Problem } from "./problem.ts";
import type { ResourceResult, Result } from "./result.ts";
import {
  digestOfEncrypted,
  type EncryptedValue,
  isShort,
  partsOf,
  type SecretValue,
  SHORTEST,
  spellingsOf,
} from "./secret-values.ts";

export const MASK = "***";

/** What to show in the place of a text, given the Secrets and keys that it comes from. */
export type MaskFor = (text: string, sources: readonly string[]) => string;

export type Redactor = {
  /** Does now the indexing of what it has learnt, which the first text would otherwise wait for. */
  prepare: () => void;
  /** A plain string is a value that a Template generated. */
  learn: (values: Iterable<SecretValue | string>) => void;
  learnEncrypted: (values: readonly EncryptedValue[]) => void;
  /** The sets of encrypted values that it has learnt, by their digest. */
  encrypted: ReadonlyMap<string, readonly EncryptedValue[]>;
  text: (text: string) => string;
  textWith: (text: string, maskFor: MaskFor) => string;
};

type Span = { start: number; end: number; words: string[] };

/** Joins the occurrences that overlap. They come in the order of their ends. */
function spansOf(occurrences: readonly Occurrence[]): Span[] {
  const spans: Span[] = [];
  for (const { start, end, word } of occurrences) {
    while ((spans.at(-1)?.start ?? -1) >= start) spans.pop();
    const last = spans.at(-1);
    if (!last || last.end <= start) spans.push({ start, end, words: [word] });
    else {
      last.end = end;
      last.words.push(word);
    }
  }
  return spans;
}

/** Masking takes time linear in the text, however many values there are and however alike. `shared` learns all that this does. */
export function createRedactor(shared?: Redactor): Redactor {
  const unread: SecretValue[] = [];
  const read = new Set<string>();
  const sources = new Map<string, string>();
  const encrypted = new Map<string, readonly EncryptedValue[]>();
  let search = searchFor([]);

  /** Spells out the values that were learnt since the last text. Most commands never need theirs. */
  function catchUp(): void {
    const known = sources.size;
    const values = unread.splice(0).filter(({ value }) => !read.has(value) && read.add(value));
    const parts = values.flatMap(({ value, source }) => partsOf(value).map((part) => ({ value: part, source })));
    for (const { value, source } of [...values, ...parts])
      for (const spelling of spellingsOf(value)) if (!sources.has(spelling)) sources.set(spelling, source);
    if (sources.size > known) search = searchFor(sources.keys());
  }

  function textWith(input: string, maskFor: MaskFor): string {
    catchUp();
    if (sources.size === 0) return input;
    const { found } = search(input);
    // A line that was cut for its length may end in the first part of a value.
    const cut = input.endsWith("…") ? search(input.slice(0, -1)).unfinished : undefined;
    if (cut && cut.end - cut.start >= SHORTEST) found.push(cut);
    let output = "";
    let shown = 0;
    for (const { start, end, words } of spansOf(found.toSorted((a, b) => a.end - b.end))) {
      const named = new Set(words.flatMap((word) => sources.get(word) ?? []));
      output += input.slice(shown, start) + maskFor(input.slice(start, end), [...named]);
      shown = end;
    }
    return output + input.slice(shown);
  }

  return {
    learn(values) {
      const all = [...values];
      for (const value of all) unread.push(typeof value === "string" ? { value, source: "generated value" } : value);
      shared?.learn(all);
    },
    learnEncrypted(values) {
      const digest = digestOfEncrypted(values);
      if (digest) encrypted.set(digest, values);
      for (const one of values) if (!isShort(one.value)) unread.push(one);
      shared?.learnEncrypted(values);
    },
    encrypted,
    text: (input) => textWith(input, () => MASK),
    textWith,
    prepare: catchUp,
  };
}

/** A redactor that knows only the values that SOPS had encrypted. */
export function encryptedOnly({ encrypted }: Redactor, shared?: Redactor): Redactor {
  const redactor = createRedactor(shared);
  for (const values of encrypted.values()) redactor.learnEncrypted(values);
  return redactor;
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

function redactReading(reading: CheckReading, mask: Mask): CheckReading {
  return { ...reading, detail: mask(reading.detail) };
}

export function redactResult<T extends Result>(result: T, mask: Mask): T {
  const problems = (list: readonly Problem[]): Problem[] => list.map((problem) => redactProblem(problem, mask));
  // Most of a large release's objects have the same few details.
  const details = new Map<string, string>();
  const maskDetail: Mask = (detail) => {
    const masked = details.get(detail) ?? mask(detail);
    details.set(detail, masked);
    return masked;
  };
  const resources = (list: readonly ResourceResult[]): ResourceResult[] =>
    list.map((item) => redactResource(item, maskDetail));
  const { rollback } = result;
  return {
    ...result,
    resources: resources(result.resources),
    problems: problems(result.problems),
    warnings: problems(result.warnings),
    ...(result.checks && { checks: result.checks.map((reading) => redactReading(reading, mask)) }),
    ...(rollback && {
      rollback: { ...rollback, resources: resources(rollback.resources), problems: problems(rollback.problems) },
    }),
  };
}

export function redactEvent(event: TiderunEvent, mask: Mask): TiderunEvent {
  if (event.type === "health") return { ...event, detail: mask(event.detail) };
  if (event.type === "observing") return { ...event, checks: event.checks.map((one) => redactReading(one, mask)) };
  if (event.type === "log") return { ...event, line: mask(event.line) };
  if (event.type === "note") return { ...event, message: mask(event.message) };
  if (event.type === "warning") return { ...event, warning: redactProblem(event.warning, mask) };
  if (event.type === "problem") return { ...event, problem: redactProblem(event.problem, mask) };
  return event;
}

/** The fields of results and events that may quote a log, a manifest or the server. Names and outcomes are not among them. */
const PROSE = new Set(["message", "hint", "detail", "reason", "diff", "line", "logs", "events"]);

/** Masks the prose in any result or event, for the Secrets that the operation which made it did not know. */
export function redactProse<T>(root: T, mask: Mask): T {
  const visit = (value: unknown, isProse: boolean): unknown => {
    if (typeof value === "string") return isProse ? mask(value) : value;
    if (Array.isArray(value)) return value.map((item) => visit(item, isProse));
    if (!isFields(value)) return value;
    return Object.fromEntries(
      Object.entries(value).map(([key, child]) => [key, visit(child, isProse || PROSE.has(key))]),
    );
  };
  return visit(root, false) as T;
}
