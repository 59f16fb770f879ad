// What an unquoted YAML scalar means to Ruby's Psych, with which krane reads manifests.
import type { Scalar } from "./yaml-scalar.ts";

const WORDS: readonly [RegExp, Scalar][] = [
  [/^(|~|null)$/i, null],
  [/^(yes|true|on)$/i, true],
  [/^(no|false|off)$/i, false],
  [/^\+?\.inf$/i, Infinity],
  [/^-\.inf$/i, -Infinity],
  [/^\.nan$/i, Number.NaN],
];

const INTEGER = /^[-+]?(0b[01_,]+|0x[\da-fA-F_,]+|0[0-7_,]*|[1-9]([_,]?\d)*)$/;
/** Unlike kubectl's, it needs a dot, and a sign in its exponent. So a short SHA such as `1234e56` is text. */
const FLOAT = /^[-+]?(\d[\d_,]*\.\d*|\.\d+)([eE][-+]\d+)?$/;
const CLOCK = /^[-+]?\d[\d_]*(:[0-5]?\d){1,2}(\.[\d_]*)?$/;

function integerOf(text: string): Scalar {
  const digits = text.replaceAll(/[-+_,]/g, "");
  if (/^0[bx]$/.test(digits)) return text;
  const size = BigInt(/^0\d/.test(digits) ? `0o${digits}` : digits);
  const value = text.startsWith("-") ? -size : size;
  return Number.isSafeInteger(Number(value)) || size >= 2n ** 64n ? Number(value) : value;
}

/** Ruby takes the first part for hours, whether two parts follow it or one. */
function secondsOf(text: string): number {
  const parts = text.split(":").map((part) => Number.parseFloat(part.replaceAll(/(?<=\d)_(?=\d)/g, "")));
  return parts.reduce((sum, part, index) => sum + part * 60 ** (2 - index), 0);
}

/** Dates, times and symbols stay the text that they are to Kubernetes. */
export function rubyValueOf(text: string): Scalar {
  const word = text.length <= 5 ? WORDS.find(([spelling]) => spelling.test(text)) : undefined;
  if (word) return word[1];
  if (text.length > 100) return text;
  if (CLOCK.test(text)) return secondsOf(text);
  if (FLOAT.test(text)) return Number(text.replaceAll(/[_,]/g, "")) + 0; /* -0 becomes 0 */
  return INTEGER.test(text) ? integerOf(text) : text;
}
