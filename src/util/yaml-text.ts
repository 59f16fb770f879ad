// Prints YAML that kubectl, and parsers of YAML 1.1 or 1.2, read back as the same value.
import { isFields } from "./data.ts";
import { plainValueOf } from "./yaml-scalar.ts";

/** Characters that YAML forbids, takes for line breaks, or that could drive a terminal. */
const NEEDS_ESCAPE = /(?![\t\n])[\p{Cc}\p{Cs}\u2028\u2029\u202A-\u202E\u2066-\u2069\uFEFF\uFFFE\uFFFF]/u;
const SYNTAX = /^[\s!"#%&'*,>@[\]`{|}]|^[-?:](\s|$)|^(---|\.\.\.)|[\s:]$|:\s|\s#|[\t\n]/;
/** Matches text that is a string to kubectl, but a date, a number or a special key to other parsers. */
const TYPED_ELSEWHERE =
  /^(\d{4}-\d\d?-\d\d?([Tt ].*)?|[-+]?\d[\d_]*(:[\d_]+)+(\.[\d_]*)?|[-+]?0x[\da-f_]+|[-+]?\d+(\.\d*)?e[-+]?\d+|0b[-+]?[01_]+|<<|=)$/i;
/** The longest key that is written without `?`. YAML looks no further than 1,024 characters for a key's colon. */
const MAX_PLAIN_KEY_LENGTH = 1000;

function quoted(text: string): string {
  return JSON.stringify(text).replaceAll(
    new RegExp(NEEDS_ESCAPE, "gu"),
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

function inlineText(text: string): string {
  const isPlain =
    plainValueOf(text) === text && ![SYNTAX, TYPED_ELSEWHERE, NEEDS_ESCAPE].some((pattern) => pattern.test(text));
  return isPlain ? text : quoted(text);
}

function blockText(text: string, indent: string): string {
  const lines = text.replace(/\n$/, "").split("\n");
  const ending = text.endsWith("\n\n") ? "+" : text.endsWith("\n") ? "" : "-";
  const header = `|${/^\n*[ \t]/.test(text) ? "2" : ""}${ending}`;
  return [header, ...lines.map((line) => line && indent + line)].join("\n");
}

/** Prints a scalar or an empty collection. `indent` is that of a block's lines, and is empty at the root. */
function leaf(value: unknown, indent: string): string {
  if (typeof value === "string") {
    const isBlock = indent !== "" && value.includes("\n") && /\S/.test(value) && !NEEDS_ESCAPE.test(value);
    return isBlock ? blockText(value, indent) : inlineText(value);
  }
  if (typeof value === "bigint") return value.toString();
  // A large double gets an exponent. Written in full, it would read back as an exact integer.
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) return Number(value).toExponential();
  return Array.isArray(value) ? "[]" : isFields(value) ? "{}" : JSON.stringify(value ?? null);
}

function entriesOf(value: unknown): [string, unknown][] {
  return isFields(value) ? Object.entries(value).filter(([, item]) => item !== undefined) : [];
}

function entry(key: string, value: unknown, indent: string): string {
  const name = inlineText(key);
  const head = name.length > MAX_PLAIN_KEY_LENGTH ? `? ${name}\n${indent}:` : `${name}:`;
  if (Array.isArray(value) && value.length > 0) return `${head}\n${indent}${node(value, indent)}`;
  const inner = `${indent}  `;
  return entriesOf(value).length > 0 ? `${head}\n${inner}${node(value, inner)}` : `${head} ${leaf(value, inner)}`;
}

/** Prints any value. The first line comes without its indent, so that it can follow a dash. */
function node(value: unknown, indent: string): string {
  const parts = Array.isArray(value)
    ? value.map((item) => `- ${node(item, `${indent}  `)}`)
    : entriesOf(value).map(([key, item]) => entry(key, item, indent));
  return parts.length > 0 ? parts.join(`\n${indent}`) : leaf(value, indent);
}

/** One document, ending in a newline. Keys keep their order, and those set to undefined are left out. */
export function toYaml(value: unknown): string {
  return `${node(value, "")}\n`;
}

export function toYamlDocuments(objects: readonly unknown[]): string {
  return objects.map(toYaml).join("---\n");
}
