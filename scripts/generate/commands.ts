import type { Command, Option } from "commander";
import { slug } from "github-slugger";
import { buildProgram } from "../../src/cli/program.ts";
import { code, page, plain, table } from "./markdown.ts";

/** Every command that can be run, under its full name. */
export function commandsOf(parent = buildProgram(), words: string[] = []): { name: string; command: Command }[] {
  return parent.commands.flatMap((command) => {
    const path = [...words, command.name()];
    return command.commands.length > 0 ? commandsOf(command, path) : [{ name: path.join(" "), command }];
  });
}

export function usageOf(name: string, { registeredArguments }: Command): string {
  const placeholders = registeredArguments.map((argument) => {
    const text = `${argument.argChoices?.join("|") ?? argument.name()}${argument.variadic ? "..." : ""}`;
    return argument.required ? `<${text}>` : `[${text}]`;
  });
  return [name, ...placeholders].join(" ");
}

function rowOf({ flags, long, description, argChoices }: Option): string[] {
  // Formats differ by command, and have a table of their own.
  if (long === "--output") return [code(flags), `${plain(description)}: one of the [formats](../output.md#formats)`];
  return [code(flags), plain(description) + (argChoices ? `: ${argChoices.map(code).join(", ")}` : "")];
}

type Group = { heading: string; rows: string[] };

function groupsOf({ options }: Command): Group[] {
  const shown = options.filter(({ hidden }) => !hidden);
  return [...new Set(shown.map(({ helpGroupHeading }) => helpGroupHeading))].map((heading) => ({
    heading: heading?.replace(/:$/, "") ?? "",
    rows: shown.filter((option) => option.helpGroupHeading === heading).map((option) => JSON.stringify(rowOf(option))),
  }));
}

const anchor = (heading: string): string => `#${slug(heading)}`;
const flagTable = (rows: string[]): string[] =>
  rows.length > 0
    ? [
        table(
          ["Flag", "Meaning"],
          rows.map((row) => JSON.parse(row)),
        ),
      ]
    : [];

export function commandsPage(): string {
  const commands = commandsOf();
  // A group of flags is shown once, in its commonest form, and the commands that have all of it link to it.
  const all = commands.flatMap(({ command }) => groupsOf(command)).filter(({ heading }) => heading !== "");
  const uses = (group: Group): number => all.filter((other) => JSON.stringify(other) === JSON.stringify(group)).length;
  const shared = new Map<string, string[]>();
  for (const group of all.toSorted((a, b) => uses(b) - uses(a))) {
    if (uses(group) > 1 && !shared.has(group.heading)) shared.set(group.heading, group.rows);
  }
  const flagsOf = (row: string): string => JSON.parse(row)[0];

  const sections = commands.flatMap(({ name, command }) => {
    const groups = groupsOf(command);
    const linked = groups.filter(({ heading, rows }) =>
      shared.get(heading)?.every((row) => rows.map(flagsOf).includes(flagsOf(row))),
    );
    const told = linked.flatMap(({ heading }) => shared.get(heading) ?? []);
    const links = linked.map(({ heading }) => `[${heading.toLowerCase()}](${anchor(`Flags: ${heading}`)})`);
    return [
      `## ${name}`,
      code(`tiderun ${usageOf(name, command)}`),
      plain(command.description()),
      ...flagTable(groups.flatMap(({ rows }) => rows).filter((row) => !told.includes(row))),
      ...(links.length > 0 ? [`Shared flags: ${links.join(", ")}.`] : []),
    ];
  });
  return page("Commands", "src/cli/commands/", [
    "`tiderun COMMAND --help` has examples. A duration is like `90s`, `5m`, `1h30m` or `PT5M`.",
    "A command that takes `--context` also takes [kubectl's connection flags](../connecting.md#connection-flags).",
    table(
      ["Command", "Does"],
      commands.map(({ name, command }) => [`[${code(name)}](${anchor(name)})`, plain(command.summary())]),
    ),
    ...sections,
    ...[...shared].flatMap(([heading, rows]) => [`## Flags: ${heading}`, ...flagTable(rows)]),
  ]);
}
