import { Refusal } from "../model/problem.ts";

const MIB = 2 ** 20;

/**
 * The limits on input. They are far above real use, and low enough to refuse an input before it fills a 512 MB heap.
 */
export const LIMITS = {
  fileBytes: 64 * MIB,
  fileLines: 3_000_000,
  text: 128 * MIB,
  values: 3_000_000,
  objects: 50_000,
  keys: 200_000,
  depth: 100,
} as const;

type Limit = keyof typeof LIMITS;

const IN_WORDS: Record<Limit, string> = {
  fileBytes: `${LIMITS.fileBytes / MIB} MiB for one file`,
  fileLines: `${LIMITS.fileLines / 1e6} million lines and escapes in one file`,
  keys: `${LIMITS.keys / 1000},000 keys in one mapping`,
  text: `${LIMITS.text / MIB} MiB of text`,
  values: `${LIMITS.values / 1e6} million values`,
  objects: `${LIMITS.objects / 1000},000 objects`,
  depth: `${LIMITS.depth} levels of nesting`,
};

export function pastLimit(limit: Limit, source: string, subject = "The input"): Refusal {
  return new Refusal({ code: "limit-exceeded", source, message: `${subject} passes the limit of ${IN_WORDS[limit]}` });
}

/** What one load has used so far, over all of its files. */
export type InputUsage = { text: number; values: number; objects: number };

export function noUsage(): InputUsage {
  return { text: 0, values: 0, objects: 0 };
}

export function spend(
  usage: InputUsage,
  limit: keyof InputUsage,
  amount: number,
  source: string,
  subject?: string,
): void {
  usage[limit] += amount;
  if (usage[limit] > LIMITS[limit]) throw pastLimit(limit, source, subject);
}

export function countOf(part: string, text: string, most = Infinity): number {
  let count = 0;
  for (let i = text.indexOf(part); i >= 0 && count <= most; i = text.indexOf(part, i + part.length)) count++;
  return count;
}

/**
 * Refuses a text with too many lines and escapes. The parser keeps a piece for each, which takes far more memory than
 * its text.
 */
export function checkLines(text: string, source: string): void {
  if (text.length <= LIMITS.fileLines) return;
  const count = (part: string): number => countOf(part, text, LIMITS.fileLines);
  const pieces = Math.max(count("\n"), count("\r")) + count("\\") + count("''");
  if (pieces > LIMITS.fileLines) throw pastLimit("fileLines", source);
}
