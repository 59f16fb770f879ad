import { overridesHelp } from "../connection-flags.ts";
import { aligned, type Line } from "../print/text.ts";
import { type CommandName, KRANE_COMMANDS, type CommandSpec, type FlagSpec } from "./commands.ts";

function rowOf([name, { type, short, value, about }]: [string, FlagSpec]): string[] {
  const long = type === "boolean" ? `--[no-]${name}` : `--${name} ${value}`;
  return [`  ${short ? `-${short}, ` : "    "}${long}`, about];
}

export function helpLines(program: string, command?: CommandName): Line[] {
  if (!command) {
    const rows = Object.entries(KRANE_COMMANDS).map(([name, { positionals, about }]) => [
      `  ${[program, name, ...positionals].join(" ")}`,
      about,
    ]);
    return ["krane's command line, run by tiderun.", "", "Commands:", ...aligned(rows)];
  }
  const { positionals, about, flags }: CommandSpec = KRANE_COMMANDS[command];
  const section = (heading: string, ours: boolean): Line[] => {
    const entries = Object.entries(flags).filter(([, spec]) => !spec.hidden && (spec.ours ?? false) === ours);
    return entries.length > 0 ? ["", heading, ...aligned(entries.map(rowOf))] : [];
  };
  return [
    `Usage: ${[program, command, ...positionals].join(" ")}`,
    "",
    `${about}.`,
    ...section("Options:", false),
    ...section("Options that krane itself does not have:", true),
    ...(flags.server ? overridesHelp().split("\n") : []),
  ];
}
