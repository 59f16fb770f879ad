import type { Command } from "commander";
import type { RunOptions } from "../../commands/run.ts";
import type { TiderunEvent } from "../../model/events.ts";
import { defineCommand } from "../command.ts";
import { flag, group, nonEmpty, pairs } from "../flag.ts";
import { clusterFlags, type OutputFlags, outputFlags, timeoutFlag, verdictFlags } from "../flags.ts";
import { runOperation } from "../run.ts";

type Flags = Omit<RunOptions, "from" | "command" | "signal" | "onEvent" | "onContainer"> & OutputFlags;

export function runCommand(): Command {
  return defineCommand("run", {
    summary: "Run a one-off pod, stream its log, and exit with its code",
    details: "The pod gets no Service traffic, and is deleted when it ends or on Ctrl-C.",
    flags: [
      ...group("The pod", [
        flag("-e, --env <name=value>", "set an environment variable; repeatable").argParser(pairs),
        flag("-c, --container <name>", "the container to run the command in").argParser(nonEmpty),
        flag("--image <image>", "that container's image").argParser(nonEmpty),
        flag("--label <key=value>", "add a label; repeatable", "labels").argParser(pairs),
        flag("--keep", "leave the pod in the cluster when it ends"),
      ]),
      ...group("Verdict", [timeoutFlag(), ...verdictFlags().filter(({ long }) => long === "--grace")]),
      ...clusterFlags(),
      ...outputFlags(),
    ],
    examples: {
      "Run a migration with the app's image and config": "run deployment/web -n prod -- rake db:migrate",
      "Run a CronJob now": "run cronjob/report --env DAY=2025-01-31",
    },
  })
    .usage("[options] <source> [-- command...]")
    .argument("<source>", "deployment/NAME, cronjob/NAME or podtemplate/NAME")
    .argument("[command...]", "in place of the container's own command and arguments")
    .action(async (from: string, command: string[], flags: Flags) => {
      await runOperation({
        flags,
        subject: `Run of ${from}`,
        operation: async (options) => {
          const [operations, { stdout }, { withoutColors }] = await Promise.all([
            import("../../commands/run.ts"),
            import("../print/output.ts"),
            import("../print/text.ts"),
          ]);
          // The task's log goes to stdout when that is piped. On a terminal it goes through the progress view, which it
          // would otherwise garble.
          const isPiped = (flags.output ?? "text") === "text" && !stdout.isTerminal;
          let main: string | undefined;
          const onEvent = (event: TiderunEvent): void => {
            if (isPiped && event.type === "log" && event.container === main) stdout.print([withoutColors(event.line)]);
            else options.onEvent(event);
          };
          return operations.run({ ...options, from, command, onEvent, onContainer: (name) => (main = name) });
        },
        exitCode: ({ outcome, exitCode }, usual) => (outcome === "failed" && exitCode) || usual,
      });
    });
}
