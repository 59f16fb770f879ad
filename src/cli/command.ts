import { Command, type Option } from "commander";
import { programName } from "./argv.ts";
import { overridesHelp } from "./connection-flags.ts";

export type CommandText = {
  /** One line, for the list of commands. */
  summary: string;
  /** Further text, for the command's own help. */
  details?: string;
  flags?: readonly Option[];
  /** What each example does, and its command line. `$0` stands for the program, which otherwise comes first. */
  examples: Record<string, string>;
};

/**
 * A command, ready for `.argument()` and `.action()`, or for `.addCommand()`. Completion follows the placeholders of
 * arguments and flags: `<release>`, `<workload>`, `<namespace>`, `<context>` and `<path>`.
 */
export function defineCommand(name: string, { summary, details, flags = [], examples }: CommandText): Command {
  const command = new Command(name)
    .summary(summary)
    .description(details ? `${summary}. ${details}` : `${summary}.`)
    .addHelpText(
      "after",
      () =>
        (flags.some(({ long }) => long === "--server") ? `\nConnection:\n${overridesHelp()}\n` : "") +
        examplesText(examples),
    );
  for (const option of flags) command.addOption(option);
  return command;
}

export function examplesText(examples: Record<string, string>): string {
  const entries = Object.entries(examples).map(([purpose, line]) => {
    const whole = line.includes("$0") ? line : `$0 ${line}`;
    return `  # ${purpose}\n  ${whole.replaceAll("$0", programName())}`;
  });
  return `\nExamples:\n${entries.join("\n\n")}`;
}
