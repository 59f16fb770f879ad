// Follows js-yaml node by node, for what it does not do: lines, repeated keys, kubectl's merges and our limits.
import type { State } from "js-yaml";
import { Refusal } from "../model/problem.ts";
import { type Fields, isFields } from "../util/data.ts";
import { LIMITS, pastLimit, spend, type InputUsage } from "./limits.ts";
import type { Report } from "./report.ts";
import { UNRENDERED } from "./syntax-error.ts";
import { setField } from "./tree.ts";
import { isUnknownTag, MERGE_TAG } from "./yaml-schema.ts";

type ParserState = State & { tag?: string | null; anchor?: string | null };
type Pair = { key: string; merges: boolean; line: number; value: unknown };

/** A node being read. `values` and `text` are the usage when it opened. */
type Frame = {
  line: number;
  position: number;
  values: number;
  text: number;
  firstChildLine?: number;
  lastChild?: unknown;
  pairs?: Pair[];
  awaitsValue?: Pair | undefined;
  badKeyLine?: number;
};

export type Listener = {
  listen: (event: "open" | "close", state: ParserState) => void;
  /** The line of each mapping that could be an object. Lines count from 0 at the start of the piece. */
  lines: Map<unknown, number>;
  sawAlias: () => boolean;
};

const MAX_WARNINGS = 1000;
const COLON_AHEAD = /\s*(?:#.*\n\s*)*:/y;

function colonFollows({ input, position }: State): boolean {
  COLON_AHEAD.lastIndex = position;
  return input[position] === ":" || COLON_AHEAD.test(input);
}

/**
 * Applies merge keys as kubectl does: `<<` overrides the keys written before it, and in a list of mappings the first
 * wins.
 */
function mergeInOrder(mapping: Fields, pairs: readonly Pair[]): void {
  for (const { key, merges, value } of pairs) {
    const entries = merges
      ? [value].flat().filter(isFields).toReversed().flatMap(Object.entries)
      : [[key, value] as const];
    for (const [name, item] of entries) setField(mapping, name, item);
  }
}

export function createListener(sourceAt: (line: number) => string, usage: InputUsage, report: Report): Listener {
  const stack: Frame[] = [];
  const lines = new Map<unknown, number>();
  const anchored = new Map<unknown, Pick<InputUsage, "values" | "text">>();
  const start = sourceAt(0);
  let sawAlias = false;

  function refuse(line: number, message: string, hint: string): never {
    throw new Refusal({ code: "syntax-error", source: sourceAt(line), message, hint });
  }

  function warn(code: "repeated-key" | "ignored-tag", line: number, message: string): void {
    if (report.warnings.length < MAX_WARNINGS) report.warnings.push({ code, source: sourceAt(line), message });
  }

  function checkRepeats(pairs: readonly Pair[]): void {
    const firstLines = new Map<string, number>();
    const repeats: Pair[] = [];
    for (const pair of pairs) {
      if (!firstLines.has(pair.key)) firstLines.set(pair.key, pair.line);
      else if (!pair.merges) repeats.push(pair);
    }
    // Two objects that ran together are refused. Keeping the last would drop the first, and a deploy would then prune
    // it.
    if (["kind", "metadata"].every((key) => repeats.some((pair) => pair.key === key))) {
      refuse(repeats[0]?.line ?? 0, "A second object starts inside the first", "Put a line with --- between them.");
    }
    for (const { key, line } of repeats) {
      const first = sourceAt(firstLines.get(key) ?? 0);
      warn("repeated-key", line, `The key ${JSON.stringify(key)} is repeated from ${first}. The last value is used`);
    }
  }

  function closeMapping(frame: Frame, mapping: Fields, input: string): void {
    const { pairs = [], badKeyLine } = frame;
    if (badKeyLine !== undefined) refuse(badKeyLine, "A key is empty, a mapping or a list", UNRENDERED);
    const merges = pairs.some((pair) => pair.merges);
    if (merges || pairs.length > Object.keys(mapping).length) checkRepeats(pairs);
    if (merges) mergeInOrder(mapping, pairs);
    if ("metadata" in mapping || "kind" in mapping) {
      lines.set(mapping, input[frame.position] === "{" ? frame.line : (frame.firstChildLine ?? frame.line));
    }
  }

  function closeAlias(frame: Frame, value: unknown): void {
    sawAlias = true;
    const size =
      typeof value === "object"
        ? anchored.get(value)
        : { values: 0, text: typeof value === "string" ? value.length : 0 };
    if (!size) refuse(frame.line, "An alias is inside its own anchor", "A value cannot contain itself.");
    const [source, subject] = [sourceAt(frame.line), "With its aliases expanded, the input"];
    spend(usage, "values", size.values, source, subject);
    spend(usage, "text", size.text, source, subject);
  }

  /** Adds a node to its parent, and returns whether it is a key. */
  function addChild(parent: Frame, line: number, state: ParserState): boolean {
    const value: unknown = state.result;
    parent.firstChildLine ??= line;
    parent.lastChild = value;
    if (parent.awaitsValue) {
      parent.awaitsValue.value = value;
      parent.awaitsValue = undefined;
      return false;
    }
    const isKey = colonFollows(state);
    if (typeof value === "object" && (isKey || value !== null)) parent.badKeyLine ??= line;
    if (!isKey) return false;
    const key = typeof value === "object" ? "" : String(state.result);
    parent.awaitsValue = { key, merges: state.tag === MERGE_TAG, line, value: null };
    if ((parent.pairs ??= []).push(parent.awaitsValue) > LIMITS.keys) throw pastLimit("keys", sourceAt(line));
    return true;
  }

  function close(frame: Frame, state: ParserState): void {
    const value: unknown = state.result;
    const parent = stack.at(-1);
    const isKey = parent !== undefined && addChild(parent, frame.line, state);
    // A node that is handed up counts once. Where a block mapping could start, the parser first reads the node as a
    // key.
    const handedUp = frame.firstChildLine !== undefined && Object.is(frame.lastChild, value);
    if (!handedUp) {
      if (!isKey) spend(usage, "values", 1, start);
      if (!state.kind && !state.tag && value !== null) closeAlias(frame, value);
      else if (typeof value === "string") spend(usage, "text", value.length, start);
      else if (isFields(value)) closeMapping(frame, value, state.input);
    }
    if (typeof value === "number" && !Number.isFinite(value)) {
      refuse(frame.line, "Kubernetes has no infinity and no NaN", "Put the value in quotes.");
    }
    if (state.anchor) anchored.set(value, { values: usage.values - frame.values, text: usage.text - frame.text });
    if (state.tag && isUnknownTag(state.tag)) {
      warn("ignored-tag", frame.line, "A word that starts with ! is a YAML tag, and is dropped. Quote it to keep it");
    }
  }

  return {
    listen: (event, state) => {
      const frame = event === "close" ? stack.pop() : undefined;
      if (frame) close(frame, state);
      else stack.push({ line: state.line, position: state.position, values: usage.values, text: usage.text });
    },
    lines,
    sawAlias: () => sawAlias,
  };
}
