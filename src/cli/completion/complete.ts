// Finds what can follow on a command line. It reads the tree of commands, so a new command needs nothing here.
import type { Command, Option } from "commander";
import { commandIn, normalised } from "../argv.ts";
import { overrideFlagNames } from "../connection-flags.ts";
import { flagNamed } from "../kubectl-spellings.ts";

export type Candidate = { value: string; description?: string };
export type Completions = Candidate[] | "files";

/** The names that a placeholder such as `release` stands for. Most stand for none. */
export type LookUp = (placeholder: string) => Promise<string[]>;

/** The completions for the last word, which is the one being typed and may be empty. */
export async function complete(program: Command, typed: readonly string[], lookUp: LookUp): Promise<Completions> {
  const current = typed.at(-1) ?? "";
  const found = await candidates(program, normalised(program, typed.slice(0, -1)), current, lookUp);
  return found === "files" ? found : found.filter(({ value }) => value.startsWith(current));
}

async function candidates(program: Command, words: string[], current: string, lookUp: LookUp): Promise<Completions> {
  if (words[0] === "help") return subcommands(commandIn(program, words.slice(1)).command);
  if (words.includes("--")) return [];
  // `--context` and `--namespace` may also come before the command.
  if (words.at(-1) === "--context") return valuesFor("context", undefined, lookUp);
  if (words.at(-1) === "--namespace" || words.at(-1) === "-n") return valuesFor("namespace", undefined, lookUp);
  const { command, depth } = commandIn(program, words);
  const { awaited, variadic, positionals } = scan(command, words.slice(depth));
  if (awaited) return valuesOf(awaited, lookUp);

  const name = /^(--[^=]+)=/.exec(current)?.[1];
  const joined = flagNamed(command, name ?? "");
  if (joined?.required) {
    const values = await valuesOf(joined, lookUp);
    return values === "files" ? values : values.map(({ value }) => ({ value: `${name}=${value}` }));
  }
  if (current.startsWith("-")) {
    const overrides = overrideFlagNames().flatMap((long) => flagNamed(command, long) ?? []);
    const flags = [...command.createHelp().visibleOptions(command), ...overrides];
    return flags.flatMap(({ long, description }) => (long ? [{ value: long, description }] : []));
  }
  if (variadic) return valuesOf(variadic, lookUp);
  if (command.commands.length > 0) return depth > 0 && positionals > 0 ? [] : subcommands(command);

  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[positionals] ?? (last?.variadic ? last : undefined);
  return argument ? valuesFor(argument.name(), argument.argChoices, lookUp) : [];
}

function subcommands(command: Command): Candidate[] {
  const visible = command.createHelp().visibleCommands(command);
  return visible.map((child) => ({ value: child.name(), description: child.summary() || child.description() }));
}

/**
 * Scans a command's words. `awaited` is a flag that still needs its value, and `variadic` one that would take another.
 */
function scan(
  command: Command,
  words: readonly string[],
): { awaited?: Option; variadic?: Option; positionals: number } {
  let awaited: Option | undefined;
  let variadic: Option | undefined;
  let positionals = 0;
  for (const word of words) {
    if (awaited) [awaited, variadic] = [undefined, awaited.variadic ? awaited : undefined];
    else if (/^-./.test(word)) {
      const option = flagNamed(command, word);
      [awaited, variadic] = [option?.required ? option : undefined, undefined];
    } else if (!variadic) positionals += 1;
  }
  return { awaited, variadic, positionals };
}

function valuesOf({ flags, argChoices }: Option, lookUp: LookUp): Promise<Completions> {
  return valuesFor(/<(.*?)(?:\.\.\.)?>/.exec(flags)?.[1] ?? "", argChoices, lookUp);
}

async function valuesFor(placeholder: string, choices: string[] | undefined, lookUp: LookUp): Promise<Completions> {
  if (/^(path|file|dir|folder)s?$/i.test(placeholder)) return "files";
  return (choices ?? (await lookUp(placeholder.toLowerCase()))).map((value) => ({ value }));
}
