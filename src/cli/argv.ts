// Reads the raw command line, and accepts the habits of kubectl's users that commander does not know.
import { basename } from "node:path";
import type { Command, Option } from "commander";
import { flagNamed, respelt } from "./kubectl-spellings.ts";

/** What the user types to run us. kubectl runs a plugin through a link named `kubectl-NAME`. */
export function programName(): string {
  return basename(process.argv[1] ?? "").startsWith("kubectl-tiderun") ? "kubectl tiderun" : "tiderun";
}

/** The command that the leading words name, and how many words that takes. */
export function commandIn(parent: Command, words: readonly string[], depth = 0): { command: Command; depth: number } {
  const word = words[depth] ?? "";
  const child = parent.commands.find((command) => command.name() === word || command.aliases().includes(word));
  return child ? commandIn(child, words, depth + 1) : { command: parent, depth };
}

function flagAnywhere(command: Command, word: string): Option | undefined {
  return command.commands.reduce<Option | undefined>(
    (found, child) => found ?? flagNamed(child, word) ?? flagAnywhere(child, word),
    undefined,
  );
}

/** How many of the words make up a flag of one of the subcommands. It is 0 when they start with none. */
function flagLength(parent: Command, [word = "", next = ""]: readonly string[]): number {
  if (/^--?v$/.test(word) && /^\d{1,2}$/.test(next)) return 2;
  const spelling = /^(--[^=]+|-[^-])/.exec(word)?.[0];
  const option = spelling && flagAnywhere(parent, spelling === "--v" ? "-v" : spelling);
  if (!option) return 0;
  return option.required && word === spelling ? 2 : 1;
}

/** Moves the flags that come before the command's name, or inside it, to just after it, and respells kubectl's. */
export function normalised(program: Command, words: readonly string[]): string[] {
  const [names, early, rest] = [[] as string[], [] as string[], [...words]];
  let command = program;
  while (command.commands.length > 0) {
    const length = flagLength(command, rest);
    const { command: child, depth } = commandIn(command, rest.slice(0, 1));
    if (depth === 0 && (length === 0 || length > rest.length)) return [...names, ...rest];
    (depth > 0 ? names : early).push(...rest.splice(0, depth || length));
    command = child;
  }
  return [...names, ...respelt(command, [...early, ...rest])];
}

/** A flag's last value, from a command line that may not parse. */
export function valueIn(words: readonly string[], long: string, short?: string): string | undefined {
  let value: string | undefined;
  for (const [index, word] of words.entries()) {
    if (word === "--") break;
    if (word === long || word === short) value = words[index + 1];
    else if (word.startsWith(`${long}=`)) value = word.slice(long.length + 1);
    else if (short && word.startsWith(short)) value = word.slice(short.length).replace(/^=/, "");
  }
  return value;
}

/** Whether we were run through a link named `krane`. */
export function isCalledKrane(): boolean {
  return /^krane(\.\w+)?$/.test(basename(process.argv[1] ?? ""));
}
