// Builds flags. A flag's value is stored under the name of the operation's option, so nothing has to map the two.
import { InvalidArgumentError, Option } from "commander";

class KeyedOption extends Option {
  key: string | undefined;

  override attributeName(): string {
    return this.key ?? super.attributeName();
  }
}

/** Defines a flag. `key` is the option's name, where that is not the flag's own name in camel case. */
export function flag(syntax: string, description: string, key?: string): Option {
  return Object.assign(new KeyedOption(syntax, description), { key });
}

/** Puts flags under a heading of the help. */
export function group(heading: string, flags: readonly Option[]): Option[] {
  return flags.map((option) => option.helpGroup(`${heading}:`));
}

// Collects the values of a repeatable flag. Like the parsers below, it is for `.argParser()`.

export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
  };
}

/** Collects `NAME=VALUE`. The last value for a name wins. */
export function pairs(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const split = text.indexOf("=");
  if (split < 1) throw new InvalidArgumentError("It must be a name, then =, then a value.");
  return { ...earlier, [text.slice(0, split)]: text.slice(split + 1) };
}

/** Rejects an empty value. An unset shell variable must not quietly select the current context or its namespace. */
export function nonEmpty(text: string): string {
  if (text === "") throw new InvalidArgumentError("It must not be empty.");
  return text;
}

/** Also rejects a flag in the place of the value. An unset, unquoted variable would turn `--token`'s value into an argument. */
export function notAFlag(text: string): string {
  if (text.startsWith("--")) throw new InvalidArgumentError("That is a flag, so the value is missing.");
  return nonEmpty(text);
}
