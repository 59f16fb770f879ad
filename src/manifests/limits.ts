import { Refusal } from "../model/problem.ts";

const MIB = 2 ** 20;

/** Far above real use, and low enough that input which passes one is refused before it fills a 512 MB heap. */
export const LIMITS = { fileBytes: 64 * MIB, text: 128 * MIB, values: 3_000_000, objects: 50_000, depth: 100 } as const;

type Limit = keyof typeof LIMITS;

const IN_WORDS: Record<Limit, string> = {
  fileBytes: `${LIMITS.fileBytes / MIB} MiB for one file`,
  text: `${LIMITS.text / MIB} MiB of text`,
  values: `${LIMITS.values / 1e6} million values`,
  objects: `${LIMITS.objects / 1000},000 objects`,
  depth: `${LIMITS.depth} levels of nesting`,
};

export function pastLimit(limit: Limit, source: string, subject = "The input"): Refusal {
  return new Refusal({ code: "limit-exceeded", source, message: `${subject} passes the limit of ${IN_WORDS[limit]}` });
}

/** What one load has used so far, over all of its files. */
export type Usage = { text: number; values: number; objects: number };

export function noUsage(): Usage {
  return { text: 0, values: 0, objects: 0 };
}

export function spend(usage: Usage, limit: keyof Usage, amount: number, source: string, subject?: string): void {
  usage[limit] += amount;
  if (usage[limit] > LIMITS[limit]) throw pastLimit(limit, source, subject);
}
