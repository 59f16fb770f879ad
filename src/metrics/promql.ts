// Reads just enough of PromQL to fill in a query's variables, and to find the counters inside its sums.
import type { QueryValues } from "../model/judging.ts";

/** A query that cannot be used as it is written. */
export class BadQuery extends Error {}

const STRING = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`/.source;
const COMMENT = /#.*/.source;
const VARIABLE = /\$(?:\{([a-z_]\w*)\}|([a-z_]\w*))/gi;
const PIECES = new RegExp(`(?<operator>[=!]~|=)?\\s*(?<string>${STRING})|${COMMENT}|${VARIABLE.source}`, "gi");

function isVariable(name: string, values: QueryValues): name is keyof QueryValues {
  return Object.hasOwn(values, name);
}

function unknownVariable(written: string): BadQuery {
  return new BadQuery(`${written} is not a variable: there are $namespace, $pods, $version and $service`);
}

function fillString(string: string, operator: string | undefined, values: QueryValues): string {
  const quote = string.charAt(0);
  const filled = string.slice(1, -1).replaceAll(VARIABLE, (written, braced?: string, bare?: string) => {
    const name = braced ?? bare ?? "";
    if (!isVariable(name, values)) {
      // Outside a matcher it may name a group of label_replace.
      if (operator) throw unknownVariable(written);
      return written;
    }
    const isLiteralInPattern = name !== "pods" && operator?.endsWith("~");
    const text = isLiteralInPattern ? values[name].replaceAll(/[\\^$.*+?()[\]{}|]/g, "\\$&") : values[name];
    if (quote !== "`") return text.replaceAll("\\", "\\\\").replaceAll(quote, `\\${quote}`).replaceAll("\n", "\\n");
    if (text.includes("`")) throw new BadQuery(`the value of ${written} cannot stand between backticks`);
    return text;
  });
  return quote + filled + quote;
}

/** Fills in the variables, each escaped for the string that it stands in. Throws `BadQuery`. */
export function fill(query: string, values: QueryValues): string {
  return query.replaceAll(PIECES, (piece, operator?: string, string?: string) => {
    if (string) return piece.slice(0, -string.length) + fillString(string, operator, values);
    if (piece.startsWith("#")) return "";
    const name = piece.replaceAll(/[${}]/g, "");
    throw isVariable(name, values) ? new BadQuery(`${piece} must stand inside quotes`) : unknownVariable(piece);
  });
}

/** The query with the insides of its strings blanked, so that what is left is syntax. Positions stay the same. */
function syntaxOf(query: string): string {
  return query.replaceAll(new RegExp(STRING, "g"), (string) => "_".repeat(string.length));
}

/** The same, with the insides of all brackets blanked too. */
function outlineOf(query: string): string {
  let depth = 0;
  return syntaxOf(query).replaceAll(/[^]/g, (character) => {
    if (")]}".includes(character)) depth--;
    const shown = depth === 0 ? character : "_";
    if ("([{".includes(character)) depth++;
    return shown;
  });
}

/** The name of a function in the query that turns a counter into something that is not one. */
export function rateFunctionIn(query: string): string | undefined {
  return /(?<![\w:])(i?rate|increase|i?delta|deriv)\s*\(/.exec(syntaxOf(query))?.[1];
}

/** An expression whose series are added to a total, or taken from it. */
export type Term = { expression: string; sign: number };

const GROUPING = String.raw`(?:\s*(?:by|without)\s*\(_*\))?`;
const SUM = new RegExp(String.raw`^(sum${GROUPING}\s*\()(_*)\)${GROUPING}$`, "i");
const OR_ZERO = /\s+or\s+(?:on\s*\(\s*\)\s*)?vector\s*\(\s*0\s*\)$/i;

/** The terms of a query that only adds and subtracts sums, or undefined for any other. */
function summedTerms(written: string, sign: number): Term[] | undefined {
  const query = written.trim().replace(OR_ZERO, "");
  const outline = outlineOf(query);
  if (/^\(_*\)$/.test(outline)) return summedTerms(query.slice(1, -1), sign);
  const [, opening, inside] = SUM.exec(outline) ?? [];
  if (opening && inside) {
    const expression = query.slice(opening.length, opening.length + inside.length);
    return summedTerms(expression, sign) ?? [{ expression, sign }];
  }
  const split = Math.max(outline.lastIndexOf("+"), outline.lastIndexOf("-"));
  if (split <= 0) return undefined;
  const left = summedTerms(query.slice(0, split), sign);
  const right = summedTerms(query.slice(split + 1), outline[split] === "-" ? -sign : sign);
  return left && right && [...left, ...right];
}

/** What a filled query adds up. A sum over pods falls and jumps as they come and go, so each pod is read by itself. */
export function termsOf(query: string): Term[] {
  return summedTerms(query, 1) ?? [{ expression: query, sign: 1 }];
}
