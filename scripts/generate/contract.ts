// The names that users' programs and scripts depend on, so that a change to any of them shows in a review.
import ts from "typescript";
import { KRANE_COMMANDS as KRANE } from "../../src/cli/krane/commands.ts";
import { commandsOf, usageOf } from "./commands.ts";
import { isOptional, source } from "./types.ts";

function optionsOf(signature: ts.Signature): string[] {
  const [first] = signature.getParameters();
  if (first?.name !== "options" && !first?.name.startsWith("__")) return [];
  const fields = source().checker.getTypeOfSymbol(first).getNonNullableType().getProperties();
  return fields.map((field) => `${field.name}${isOptional(field) ? "?" : ""}`);
}

const entry = (head: string, parts: string[]): string => [head, ...parts.toSorted()].join("\n  ");

export function contract(): string {
  const library = source().exported.map(({ name, symbol, signature }) => {
    if (signature) return [`function ${name}`, ...optionsOf(signature).toSorted()].join(" ");
    return `${symbol.flags & ts.SymbolFlags.Value ? "const" : "type"} ${name}`;
  });
  const commands = commandsOf().map(({ name, command }) =>
    entry(`tiderun ${usageOf(name, command)}`, [
      ...command.aliases().map((alias) => `alias ${alias}`),
      ...command.options.map(({ flags, argChoices }) => (argChoices ? `${flags} ${argChoices.join("|")}` : flags)),
    ]),
  );
  const krane = Object.entries(KRANE).map(([name, { positionals, flags }]) =>
    entry(
      ["tiderun krane", name, ...positionals].join(" "),
      Object.keys(flags).map((flag) => `--${flag}`),
    ),
  );
  const head = "# `npm run generate` writes this list. Removing or changing a name breaks someone's program or script.";
  return `${[head, library.join("\n"), [...commands, ...krane].toSorted().join("\n")].join("\n\n")}\n`;
}
