// Words a parser's error. Any file may hold a Secret, so nothing here repeats a character of the input.
import type { YAMLException } from "js-yaml";
import type { Problem } from "../model/problem.ts";
import { looksLikeJson, type Piece } from "./split.ts";

export const UNRENDERED =
  "It looks like a template that was not rendered. Render it first, or put the value in quotes.";

/** The parser's reasons that quote the input all speak of an alias or a tag. */
const REWORDED: readonly (readonly [RegExp, string, string])[] = [
  [/null byte/, "it holds NUL characters, as binary files and UTF-16 with no byte order mark do", "Save it as UTF-8."],
  [/\btag\b|suffix/i, "a tag is not valid", "Put a value that starts with ! in quotes."],
  [/alias/, "an alias names no anchor of this document", "Put a value that starts with * in quotes."],
  [/^tab /, "a tab is used for indentation", "Indent with spaces."],
  [/within a \w+ quoted/, "a quoted value is never closed", "Look for the missing quote on this line or above it."],
  [/within a flow/, "a bracket or a brace is never closed", "Look for it on this line or above it."],
  [/escape|hexadecimal/, "a backslash starts an unknown escape", "Double the backslash, or use single quotes."],
];

function hintFor(line: string): string | undefined {
  if (/^(<{7}|={7}|>{7})/.test(line)) return "The file has an unresolved merge conflict.";
  if (line.includes("<%")) return "It looks like ERB, which is evaluated only in files whose names end in .erb.";
  if (/\{\{|\{%/.test(line)) return UNRENDERED;
  if (/^ *\t/.test(line)) return "Indent with spaces, not tabs.";
  if (/^ *\u00A0/.test(line))
    return "The line is indented with no-break spaces, as text copied from a web page can be.";
  if (/^\s*(\/\/|\/\*)/.test(line)) return "JSON has no comments, and YAML's start with #.";
  return undefined;
}

export function syntaxProblem({ reason, mark }: YAMLException, piece: Piece, name: string): Problem {
  const lines = piece.text.trimEnd().split("\n", mark.line + 1);
  const [, why = reason, hint] = REWORDED.find(([pattern]) => pattern.test(reason)) ?? [];
  const general = "Check the indentation, and quote any value that holds a colon or starts with a symbol.";
  // The parser often notices a mistake only on the next line.
  const seen = hintFor(lines.at(-1) ?? "") ?? hintFor(lines.at(-2) ?? "");
  return {
    code: "syntax-error",
    source: `${name}:${piece.line + lines.length - 1}`,
    message: `Not valid ${looksLikeJson(piece.text) ? "JSON" : "YAML"}: ${why}`,
    hint: hint ?? seen ?? general,
  };
}
