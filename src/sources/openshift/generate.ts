// A Template parameter's `from`: text in which each `[CHARACTERS]{COUNT}` is drawn at random.
import { randomInt } from "node:crypto";

const MAX_RUN_LENGTH = 255;
const MAX_EXPRESSION_LENGTH = 1000;

function range(first: string, last: string): string {
  const start = first.charCodeAt(0);
  return String.fromCharCode(...Array.from({ length: last.charCodeAt(0) - start + 1 }, (_, i) => start + i));
}

const LETTERS = range("a", "z") + range("A", "Z");
const DIGITS = range("0", "9");
const CLASSES = new Map([
  ["\\w", `${LETTERS}${DIGITS}_`],
  ["\\d", DIGITS],
  ["\\a", LETTERS],
  ["\\A", range("!", "~").replaceAll(/[\dA-Za-z]/g, "")],
]);

function alphabetOf(characters: string): string[] {
  const parts = [...characters.matchAll(/\\.?|([!-~])-([!-~])|./gsu)].map(([part, first, last]) => {
    if (first && last) return range(first, last);
    return part.startsWith("\\") ? (CLASSES.get(part) ?? "") : part;
  });
  return parts.includes("") ? [] : [...new Set(parts.join(""))];
}

/**
 * Generates a value. Undefined for a bad expression, and for one with nothing random, which would be a password that
 * anyone can read.
 */
export function generateValue(expression: string): string | undefined {
  if (expression.length > MAX_EXPRESSION_LENGTH) return undefined;
  const outcomes: boolean[] = [];
  const value = expression.replaceAll(/\[([^[\]]*)\]\{([^{}]*)\}/g, (_, characters: string, count: string) => {
    const alphabet = alphabetOf(characters);
    const length = /^\d+$/.test(count) ? Number(count) : 0;
    const isValid = alphabet.length > 0 && length >= 1 && length <= MAX_RUN_LENGTH;
    outcomes.push(isValid);
    return isValid ? Array.from({ length }, () => alphabet[randomInt(alphabet.length)]).join("") : "";
  });
  return outcomes.length > 0 && outcomes.every(Boolean) ? value : undefined;
}
