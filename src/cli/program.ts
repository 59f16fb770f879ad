import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { commandIn, isCalledKrane, normalised, programName } from "./argv.ts";
import { examplesText } from "./command.ts";
import { COMMANDS } from "./commands/all.ts";
import { withReleaseFromConfig } from "./config.ts";
import { reportError } from "./usage.ts";

/** `first` is the first word of the command line. If it names a command, the others are left out, to start sooner. */
export function buildProgram(first?: string): Command {
  const program = new Command(programName())
    .description(`${manifest.description}.`)
    .version(manifest.version, "-V, --version", "print the version")
    .helpCommand("help [command]", "Show a command's flags and examples")
    .enablePositionalOptions()
    .addHelpText("after", () =>
      examplesText({
        "See what would change": "plan shop -n prod -f k8s/",
        "Deploy, verify, and roll back on failure": "deploy shop -n prod -f k8s/",
      }),
    );
  const named = Object.entries(COMMANDS).filter(([name]) => name === first);
  for (const [, build] of named.length > 0 ? named : Object.entries(COMMANDS))
    program.addCommand(withReleaseFromConfig(build()));
  leaveErrorsToCaller(program);
  return program;
}

function leaveErrorsToCaller(command: Command): void {
  command
    .helpOption("-h, --help", "show this help")
    .exitOverride()
    .configureOutput({ outputError: () => {} });
  for (const child of command.commands) leaveErrorsToCaller(child);
}

/** Runs one command line, and leaves its exit code in `process.exitCode`. */
export async function runProgram(words: readonly string[]): Promise<void> {
  if (isCalledKrane() || words[0] === "krane") {
    const { runKrane } = await import("./krane/main.ts");
    return runKrane(isCalledKrane() ? words : words.slice(1));
  }
  const program = buildProgram(words[0]);
  if (words[0] === "__complete") {
    const { printCompletions } = await import("./completion/answer.ts");
    return printCompletions(program, words.slice(1));
  }
  const args = normalised(program, words);
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError && error.exitCode === 0) return;
    await reportError(error, commandIn(program, args).command, args);
  }
}
