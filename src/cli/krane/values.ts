// Parses the values of krane's flags.
import { misuse } from "../../model/problem.ts";
import { parseLabel } from "../../model/selector.ts";

const part = (unit: string): string => String.raw`(?:(\d{1,10}(?:[.,]\d{1,10})?)${unit})?`;
const ISO = new RegExp(`^P${["Y", "M", "W", "D"].map(part).join("")}(?:T(?!$)${["H", "M", "S"].map(part).join("")})?$`);
/** The seconds in each unit of a duration. A year and a month have their average lengths. */
const SECONDS = [31_556_952, 2_629_746, 604_800, 86_400, 3600, 60, 1];

/** Seconds, to the millisecond, from ISO 8601 with or without its leading `PT`. */
export function secondsOf(flag: string, text: string): number {
  const upper = text.trim().toUpperCase();
  const amounts: (string | undefined)[] = (ISO.exec(`PT${upper}`) ?? ISO.exec(upper))?.slice(1) ?? [];
  const given = amounts.filter((amount) => amount !== undefined);
  if (given.length === 0 || given.slice(0, -1).some((amount) => /[.,]/.test(amount)))
    throw misuse(`${flag} is ${JSON.stringify(text)}, and must be a duration such as 45s, 1h30m, PT5M or P1D`);
  const exact = SECONDS.reduce((sum, unit, i) => sum + unit * Number(amounts[i]?.replace(",", ".") ?? 0), 0);
  return Math.round(exact * 1000) / 1000;
}

/** Parses `--selector`. It is strict, because the selector decides what is pruned. */
export function labelsOf(selector: string): Record<string, string> {
  const pairs = selector.split(",").map((pair): [string, string] => {
    const label = parseLabel(pair);
    if (label) return label;
    const hint = "Write key=value,key=value, with valid labels. There is no != or ==.";
    throw misuse(`--selector has ${JSON.stringify(pair)}, which is not a label and its value`, hint);
  });
  return Object.fromEntries(pairs);
}

/**
 * Parses `--env-vars`. A comma starts a new variable only before `NAME=`. For a value that has that too, quote the
 * pair: `"A=1,B=2"`.
 */
export function variablesOf(text: string): Record<string, string> {
  const next = String.raw`,\s*(?="?[\w.-]+=|$)|$`;
  const pair = new RegExp(String.raw`(?:"([\w.-]+)=([^"]*)"|([\w.-]+)=(.*?))(?:${next})`, "sy");
  const pairs: [string, string][] = [];
  while (pair.lastIndex < text.length) {
    const [name, value] = (pair.exec(text)?.slice(1) ?? []).filter((group: string | undefined) => group !== undefined);
    // The error does not quote the text, which may be secret.
    if (name === undefined || value === undefined) throw misuse("--env-vars must be like A=1,B=2");
    pairs.push([name, value]);
  }
  return Object.fromEntries(pairs);
}

/**
 * Parses `--protected-namespaces`, splitting at spaces and commas. An empty string, however it is quoted, is no name.
 */
export function namespacesOf(words: readonly string[]): string[] {
  return words.flatMap((word) => word.split(/[\s,]+/)).filter((name) => !["", "''", '""'].includes(name));
}
