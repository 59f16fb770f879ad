// Parses krane's command line into a command, its positionals and its flags. It follows Ruby's Thor, as krane does.
import { misuse } from "../../model/problem.ts";
import { type CommandName, KRANE_COMMANDS, type CommandSpec, type FlagSpec } from "./commands.ts";

export type Parsed = {
  command: CommandName;
  positionals: string[];
  lists: Partial<Record<string, string[]>>;
  texts: Partial<Record<string, string>>;
  booleans: Partial<Record<string, boolean>>;
};

const HELP = ["-h", "-?", "--help", "-D"];
const TRUTH = /^(?:(true|TRUE|t|T)|false|FALSE|f|F)$/;
const FLAG = /^(--\w[\w-]*|-[a-z])(?:=(.*))?$/is;

const isCommand = (name: string): name is CommandName => Object.hasOwn(KRANE_COMMANDS, name);

/** Finds a command by its name, or by any prefix that only one command has. */
export function commandNamed(word: string): CommandName {
  const all = Object.keys(KRANE_COMMANDS).filter(isCommand);
  const [name, ...others] = all.filter((candidate) => word !== "" && candidate.startsWith(word.replaceAll("_", "-")));
  if (!name) throw misuse(`There is no command ${JSON.stringify(word)}`, `The commands are ${all.join(", ")}.`);
  if (others.length > 0) throw misuse(`${word} could mean ${[name, ...others].join(" or ")}`);
  return name;
}

function flagNamed({ flags }: CommandSpec, typed: string): { name: string; spec: FlagSpec; negated: boolean } {
  const long = typed.replaceAll("_", "-");
  for (const [name, spec] of Object.entries(flags)) {
    if (long === `--${name}` || (spec.short && typed === `-${spec.short}`)) return { name, spec, negated: false };
    if (spec.type === "boolean" && [`--no-${name}`, `--skip-${name}`].includes(long))
      return { name, spec, negated: true };
  }
  throw misuse(`There is no flag ${typed}`);
}

/** Takes a list's values off the front of `rest`. After `--` it takes all that is left. */
function takeList(rest: string[]): string[] {
  const end = rest.findIndex((word) => word.startsWith("-") && word !== "-");
  if (rest[end] === "--") return rest.splice(0).toSpliced(end, 1);
  return rest.splice(0, end < 0 ? rest.length : end);
}

function takeText(rest: string[]): string | undefined {
  if (rest[0] === "--") return rest.splice(1, 1)[0];
  return FLAG.test(rest[0] ?? "") ? undefined : rest.shift();
}

function takeFlag(parsed: Parsed, word: string, rest: string[]): void {
  const [, typed = word.replace(/=.*/s, ""), attached] = FLAG.exec(word) ?? [];
  const { name, spec, negated } = flagNamed(KRANE_COMMANDS[parsed.command], typed);
  if (negated) {
    if (attached !== undefined) throw misuse(`${typed} takes no value`);
    parsed.booleans[name] = false;
  } else if (spec.type === "boolean") {
    const truth = TRUTH.exec(attached ?? (TRUTH.test(rest[0] ?? "") ? rest.shift() : undefined) ?? "true");
    if (!truth) throw misuse(`${typed} must be true or false, not ${JSON.stringify(attached)}`);
    parsed.booleans[name] = truth[1] !== undefined;
  } else if (spec.type === "list") {
    const values = [...(attached === undefined ? [] : [attached]), ...takeList(rest)];
    if (values.length === 0) throw misuse(`${typed} needs at least one value`);
    parsed.lists[name] = [...((spec.adds && parsed.lists[name]) || []), ...values];
  } else {
    parsed.texts[name] = attached ?? takeText(rest);
    if (parsed.texts[name] === undefined)
      throw misuse(`${typed} needs a value`, `Write one that starts with a hyphen as ${typed}=VALUE.`);
  }
}

/** Parses a command line. Throws a Refusal for what krane would not accept. */
export function parse([first = "help", ...rest]: readonly string[]): Parsed {
  const command = HELP.includes(first) ? "help" : commandNamed(first);
  const parsed: Parsed = { command, positionals: [], lists: {}, texts: {}, booleans: {} };
  for (let word; (word = rest.shift()) !== undefined;) {
    if (HELP.includes(word)) return { ...parsed, command: "help", positionals: [command] };
    if (word === "--") parsed.positionals.push(...rest.splice(0));
    else if (word.startsWith("-") && word !== "-") takeFlag(parsed, word, rest);
    else parsed.positionals.push(word);
  }

  const { positionals: expected }: CommandSpec = KRANE_COMMANDS[command];
  const { length } = parsed.positionals;
  if (length > expected.length || (length < expected.length && command !== "help")) {
    const hasList = length < expected.length && Object.keys(parsed.lists).length > 0;
    throw misuse(
      `${command} takes ${expected.join(" ") || "no arguments"}, and was given ${length}`,
      hasList ? "A list such as -f takes every word up to the next flag, so put the arguments first." : undefined,
    );
  }
  // An empty argument is refused, so that an unset shell variable cannot select the current context.
  const empty = expected[parsed.positionals.indexOf("")];
  if (empty) throw misuse(`${empty} is empty`);
  return parsed;
}
