// Turns a parser's error into a problem. Any file may hold a Secret, so nothing here repeats a character of the input.
import type { YAMLException } from "js-yaml";
import type { Problem } from "../model/problem.ts";
import { looksLikeJson, type Piece } from "./split.ts";

export const UNRENDERED =
  "It looks like a template that was not rendered. Render it first, or put the value in quotes.";

/** Plainer words for the parser's reasons. They cover all that quote the input, which are about an alias or a tag. */
const REWORDED: readonly (readonly [RegExp, string, string])[] = [
  [/null byte/, "it holds NUL characters, as binary files and UTF-16 with no byte order mark do", "Save it as UTF-8."],
  [/\btag\b|suffix/i, "a tag is not valid", "Put a value that starts with ! in quotes."],
  [/alias/, "an alias names no anchor of this document", "Put a value that starts with * in quotes."],
  [/^tab /, "a tab is used for indentation", "Indent with spaces."],
  [/within a \w+ quoted/, "a quoted value is never closed", "Look for the missing quote on this line or above it."],
  [/within a flow/, "a bracket or a brace is never closed", "Look for it on this line or above it."],
  [/escape|hexadecimal/, "a backslash starts an unknown escape", "Double the backslash, or use single quotes."],
];

const SIGNS: readonly (readonly [RegExp, string])[] = [
  [/^(<{7}|={7}|>{7})/, "The file has an unresolved merge conflict."],
  [/^```/, "Remove the Markdown fence around the text."],
  [/<%/, "It looks like ERB, which is evaluated only in files whose names end in .erb."],
  [/\{\{|\{%/, UNRENDERED],
  [/^ *\t/, "Indent with spaces, not tabs."],
  [/(^ *|[:-])\u00A0/, "A no-break space stands in for a space, as in text copied from a web page."],
  [/^\s*(\/\/|\/\*)/, "JSON has no comments, and YAML's start with #."],
];

/** Finds a hint in the last three lines or the first. The parser often notices a mistake a line or two late. */
function hintFor(lines: readonly string[]): string | undefined {
  const nearest = [...lines.slice(-3).toReversed(), lines[0] ?? ""];
  return nearest.flatMap((line) => SIGNS.filter(([sign]) => sign.test(line)))[0]?.[1];
}

export function syntaxProblem({ reason, mark }: YAMLException, piece: Piece, name: string): Problem {
  const lines = piece.text.trimEnd().split("\n", mark.line + 1);
  const plain = reason.startsWith("end of the stream") ? "this line does not fit the ones before it" : reason;
  const [, why = plain, hint] = REWORDED.find(([pattern]) => pattern.test(reason)) ?? [];
  const general = "Check the indentation, and quote any value that holds a colon or starts with a symbol.";
  return {
    code: "syntax-error",
    source: `${name}:${piece.line + lines.length - 1}`,
    message: `Not valid ${looksLikeJson(piece.text) ? "JSON" : "YAML"}: ${why}`,
    hint: hint ?? hintFor(lines) ?? general,
  };
}
