// Reads the raw command line, and accepts the habits of kubectl's users that commander does not know.
import { basename } from "node:path";
import type { Command, Option } from "commander";
import { connectionFlags, lengthOfFlag } from "./connection-flags.ts";
import { namespaceFlag } from "./flags.ts";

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

export function flagNamed(command: Command, word: string): Option | undefined {
  return command.options.find(({ short, long }) => word === short || word === long);
}

/** Moves connection flags that come before the command to just after it, and reads `-o=json` as `-o json`. */
export function normalised(program: Command, words: readonly string[]): string[] {
  let start = 0;
  const leading = [namespaceFlag(), ...connectionFlags()];
  for (let length; (length = lengthOfFlag(leading, words[start] ?? ""));) start += length;
  const { command, depth } = commandIn(program, words.slice(start));
  if (depth === 0) return words.slice(start <= words.length ? start : 0);

  const result = words.slice(start, start + depth);
  const rest = [...words.slice(0, start), ...words.slice(start + depth)];
  for (let word; (word = rest.shift()) !== undefined;) {
    if (word === "--") return [...result, word, ...rest];
    if (flagNamed(command, word)?.required) result.push(word, ...rest.splice(0, 1));
    else if (word[2] === "=" && flagNamed(command, word.slice(0, 2))?.required)
      result.push(word.slice(0, 2), word.slice(3));
    else result.push(word);
  }
  return result;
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
