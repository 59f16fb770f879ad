// Reports a command line that does not parse as any other bad input is reported, in the format that it asked for.
import { Command, CommanderError } from "commander";
import { type Problem, Refusal } from "../model/problem.ts";
import { valueIn } from "./argv.ts";
import { flagNamed } from "./kubectl-spellings.ts";
import { runOperation } from "./run.ts";

export async function reportError(error: unknown, command: Command, args: readonly string[]): Promise<void> {
  const asked = valueIn(args, "--output", "-o");
  await runOperation({
    flags: { output: asked === "json" || asked === "ndjson" ? asked : "text" },
    subject: "The command",
    readOnly: true,
    operation: () =>
      Promise.reject(error instanceof CommanderError ? new Refusal(usageProblem(error, command)) : error),
  });
}

export function usageProblem(error: CommanderError, command: Command): Problem {
  const swallowed = error.code === "commander.missingArgument" && command.getOptionValue("files") !== undefined;
  const help = `See ${pathOf(command)} --help.`;
  return {
    code: "usage",
    message: complaintOf(error, command).replace(/^error: /, ""),
    hint: swallowed ? `-f takes every word that follows it, so put arguments before it. ${help}` : help,
  };
}

function pathOf(command: Command): string {
  return command.parent ? `${pathOf(command.parent)} ${command.name()}` : command.name();
}

function complaintOf(error: CommanderError, command: Command): string {
  if (error.code === "commander.help") return "a command is needed";
  // The value of `--param` or `--token` is cut from the message, because it may be a password.
  if (/^error: option '(-p, --param|--token) /.test(error.message))
    return error.message.replace(/ argument '.*' is /s, " is ");
  // So is a token that another flag took for its value.
  if (error.message.includes(" argument '--token=")) return error.message.replace(/'--token=.*' is /s, "'--token' is ");
  const name = /^error: unknown option '(--[^=']+)=/.exec(error.message)?.[1];
  if (name === undefined) return error.message;

  // The flag is looked up without its value. Commander has no suggestion for `--name=value`, and would quote a value
  // that may be a credential.
  if (flagNamed(command, name)) {
    const forms = command.options.flatMap(({ long }) => (long?.startsWith(`${name}=`) ? [long] : []));
    return forms.length > 0 ? `use ${[name, ...forms].join(" or ")}` : `option '${name}' takes true, false or no value`;
  }
  const probe = new Command().exitOverride().configureOutput({ outputError: () => {} });
  for (const option of command.options) probe.addOption(option);
  try {
    probe.parse([name], { from: "user" });
  } catch (retold) {
    if (retold instanceof CommanderError && retold.exitCode !== 0) return retold.message;
  }
  return `unknown option '${name}'`;
}
