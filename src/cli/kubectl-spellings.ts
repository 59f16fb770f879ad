// Rewrites the ways in which kubectl lets a flag be spelt into the ones that commander knows.
import type { Command, Option } from "commander";

/** The values that Go takes for a boolean. */
const TRUE = /^(1|t|T|true|True|TRUE)$/;
const FALSE = /^(0|f|F|false|False|FALSE)$/;
/** From this level of `-v` on, kubectl logs each request, as `--verbose` does. */
const TRACING_LEVEL = 6;

/** A flag with its values, or one argument. Of those with the same `setting`, only the last counts. */
type Item = { words: string[]; setting?: string; isList?: boolean; isArgument?: boolean };

export function flagNamed(command: Command, word: string): Option | undefined {
  return command.options.find(({ short, long }) => word === short || word === long);
}

/** The first of these spellings that the command has. With none, the setting is back at its default. */
function setting(command: Command, name: string, ...spellings: readonly string[]): Item {
  return { words: spellings.filter((spelling) => flagNamed(command, spelling)).slice(0, 1), setting: name };
}

/** Reads `--x`, `--no-x` and `-x`, with a value or without. Undefined when the command has no such boolean. */
function booleanItem(command: Command, spelling: string, value = "true"): Item | undefined {
  const option = flagNamed(command, spelling);
  const [, no, name] = /^--(no-)?(.+)/.exec(option?.long ?? spelling) ?? [];
  const own = option ?? flagNamed(command, `--no-${name}`);
  if (name === undefined || !own || own.required || !(TRUE.test(value) || FALSE.test(value))) return undefined;
  const isOn = TRUE.test(value) === (no === undefined);
  return isOn ? setting(command, name, `--${name}`) : setting(command, name, `--no-${name}`, `--${name}=false`);
}

function dryRunItem(command: Command, word: string, value: string | undefined): Item {
  if (value === undefined) return { words: [word], setting: "dry-run" };
  if (value === "none" || FALSE.test(value)) return setting(command, "dry-run");
  if (TRUE.test(value)) return setting(command, "dry-run", "--dry-run=client", "--dry-run");
  return { words: [word], setting: flagNamed(command, word) && "dry-run" };
}

/** Reads kubectl's level of logging: `-v=2`, `-v2`, `-v 2`, `--v=2` or `--v 2`. */
function levelItem(command: Command, word: string, rest: string[]): Item | undefined {
  const isSplit = /^--?v$/.test(word) && /^\d{1,2}$/.test(rest[0] ?? "");
  const level = isSplit ? rest.shift() : /^(?:-v=?|--v=)(\d+)$/.exec(word)?.[1];
  if (level === undefined) return undefined;
  return Number(level) >= TRACING_LEVEL ? setting(command, "verbose", "--verbose") : setting(command, "verbose");
}

/** Takes the next item off `rest`. */
function nextItem(command: Command, rest: string[]): Item {
  const word = rest.shift() ?? "";
  if (word === "--") return { words: [word, ...rest.splice(0)] };
  if (!/^-./.test(word)) return { words: [word], isArgument: true };
  const [, spelling = word, value] = /^([^=]+)=(.*)$/s.exec(word) ?? [];
  const option = flagNamed(command, spelling);
  if (option?.required) {
    if (value !== undefined && spelling === option.long) return { words: [word] };
    const words = [spelling, ...(value === undefined ? rest.splice(0, 1) : [value])];
    while (option.variadic && rest.length > 0 && !/^-./.test(rest[0] ?? "")) words.push(...rest.splice(0, 1));
    return { words, isList: option.variadic };
  }
  if (option?.long === "--dry-run") return dryRunItem(command, word, value);
  return levelItem(command, word, rest) ?? booleanItem(command, spelling, value) ?? { words: [word] };
}

/** The words that follow a command's name, as commander can parse them. */
export function respelt(command: Command, words: readonly string[]): string[] {
  const all: Item[] = [];
  for (const rest = [...words]; rest.length > 0;) all.push(nextItem(command, rest));
  const items = all.filter(
    (item) => item.words.length > 0 && (!item.setting || item === all.findLast((one) => one.setting === item.setting)),
  );
  return items.flatMap(({ words: own, isList }, index) => {
    if (!isList || !items[index + 1]?.isArgument) return own;
    // The flag that ended this list is gone, and the argument after it must not join the list.
    const [spelling = "", ...values] = own;
    return values.map((value) => `${flagNamed(command, spelling)?.long}=${value}`);
  });
}
