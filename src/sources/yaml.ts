// Parses YAML or JSON as kubectl does, and keeps each document's line.
import { load, type Schema, YAMLException } from "js-yaml";
import type { Manifest } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import { itemsAt } from "../util/data.ts";
import { checkLines, LIMITS, noUsage, pastLimit, spend, type InputUsage } from "./limits.ts";
import { emptyReport, noteRefusal, type Report } from "./report.ts";
import { type Piece, splitDocuments } from "./split.ts";
import { syntaxProblem } from "./syntax-error.ts";
import { freshTree } from "./tree.ts";
import { createListener, type Listener } from "./yaml-listener.ts";
import { KUBECTL_SCHEMA } from "./yaml-schema.ts";

export type Document = {
  value: unknown;
  /** Where the document starts, as `file:line`. */
  source: string;
  /** Where the items of a List and the objects of a Template start. */
  innerSources?: ReadonlyMap<unknown, string>;
  /** The Helm template that the document came from. */
  template?: string | undefined;
  /** What its manifest is to say of the chart or kustomization that it came from. */
  origin?: Pick<Manifest, "built" | "chart" | "isUpgrade">;
};

/** A file with more broken documents than this is not read to its end. */
const MAX_SYNTAX_ERRORS = 20;

/** How much text may be parsed again for the sake of `respelt`, in one document. */
const MAX_REPARSED = 10_000_000;

/** The parser counts a scalar as a level, and a flow collection inside a block twice. */
const PARSER_DEPTH = LIMITS.depth + 2;

/**
 * Rewrites two spellings that kubectl reads and js-yaml does not: `"it\'s"` and `[cat, -]`. Undefined for any other
 * error.
 */
function respelt(text: string, { reason, mark: { position } }: YAMLException): string | undefined {
  const [before, after] = [text.slice(0, position), text.slice(position)];
  if (reason === "unknown escape sequence" && after.startsWith("'")) return before.slice(0, -1) + after;
  if (reason.startsWith("missed comma") && /^-[,\]}]/.test(after)) return `${before}"-"${after.slice(1)}`;
  return undefined;
}

function parseValue(
  piece: Piece,
  name: string,
  usage: InputUsage,
  report: Report,
  schema: Schema,
): { parsed: unknown; listener: Listener } {
  const sourceAt = (line: number): string => `${name}:${piece.line + line}`;
  const [usageBefore, warningsBefore] = [{ ...usage }, report.warnings.length];
  for (let text = piece.text, reparsed = 0; ; reparsed += text.length) {
    const listener = createListener(sourceAt, usage, report);
    const options = { schema, json: true, maxDepth: PARSER_DEPTH, maxTotalMergeKeys: -1, listener: listener.listen };
    try {
      return { parsed: load(text, options), listener };
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      if (error.reason.startsWith("nesting exceeded")) throw pastLimit("depth", sourceAt(error.mark.line));
      const next = reparsed < MAX_REPARSED ? respelt(text, error) : undefined;
      if (next === undefined) throw new Refusal(syntaxProblem(error, piece, name));
      text = next;
      Object.assign(usage, usageBefore);
      report.warnings.length = warningsBefore;
    }
  }
}

function parsePiece(piece: Piece, name: string, usage: InputUsage, report: Report, schema: Schema): Document {
  const sourceAt = (line: number): string => `${name}:${piece.line + line}`;
  const { parsed, listener } = parseValue(piece, name, usage, report, schema);
  const { lines, sawAlias } = listener;
  const source = sourceAt(lines.get(parsed) ?? piece.commentLines);
  const value = sawAlias() ? freshTree(parsed, source) : parsed;
  const innerSources = new Map<unknown, string>();
  const locate = (original: unknown, copy: unknown): void => {
    for (const field of ["items", "objects"]) {
      const copies = itemsAt(copy, field);
      for (const [index, item] of itemsAt(original, field).entries()) {
        const line = lines.get(item);
        if (line !== undefined) innerSources.set(copies[index], sourceAt(line));
        locate(item, copies[index]);
      }
    }
  };
  locate(parsed, value);
  return { value, source, innerSources, template: piece.template };
}

/** Parses each document. A mistake goes into `report`, and only a passed limit throws a Refusal. */
export function* documentsIn(
  text: string,
  name: string,
  usage: InputUsage,
  report: Report,
  schema = KUBECTL_SCHEMA,
): Generator<Document> {
  checkLines(text, name);
  const earlier = report.problems.length;
  for (const piece of splitDocuments(text)) {
    spend(usage, "objects", 1, name);
    try {
      const document = parsePiece(piece, name, usage, report, schema);
      if (document.value !== null && document.value !== undefined) yield document;
    } catch (error) {
      noteRefusal(report, error);
      if (report.problems.length - earlier >= MAX_SYNTAX_ERRORS) break;
    }
  }
}

/** The documents of one text that are not empty. Never throws for bad input. */
export function parseDocuments(text: string, name: string): Report & { documents: Document[] } {
  const report = emptyReport();
  try {
    return { ...report, documents: [...documentsIn(text, name, noUsage(), report)] };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { documents: [], problems: [...report.problems, ...error.problems], warnings: report.warnings };
  }
}
