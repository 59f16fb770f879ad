import { createInterface } from "node:readline";
import { stderr } from "./print/output.ts";
import { printable } from "./print/text.ts";

export function canAsk(): boolean {
  return process.stdin.isTTY && stderr.isTerminal && !process.env["CI"];
}

/** Asks a yes-or-no question on stderr. Anything but yes is no, and so is the end of input. */
export async function confirm(question: string): Promise<boolean> {
  stderr.write(`${printable(question)} [y/N] `);
  for await (const answer of createInterface({ input: process.stdin })) return /^y(es)?$/i.test(answer.trim());
  return false;
}
