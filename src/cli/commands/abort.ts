import type { Command } from "commander";
import type { AbortOptions } from "../../commands/options.ts";
import { defineCommand } from "../command.ts";
import { ReleaseArgument } from "../config.ts";
import { rollbackExitCode } from "../exit-codes.ts";
import { flag } from "../flag.ts";
import { clusterFlags, type OutputFlags, outputFlags, verdictFlags } from "../flags.ts";
import { runOperation } from "../run.ts";

export function abortCommand(): Command {
  return defineCommand("abort", {
    summary: "Stop a deploy that is running or held, and undo it",
    details: "It takes the lock from a running deploy. What holds data stays, as after an automatic rollback.",
    flags: [
      flag("-m, --message <text>", "why, for whoever runs the deploy"),
      ...verdictFlags(),
      ...clusterFlags(),
      ...outputFlags(),
    ],
    examples: {
      "Stop the deploy that CI is running": 'abort shop -n prod -m "Checkout errors"',
      "Give up what deploy --no-promote began": "abort shop -n prod",
    },
  })
    .addArgument(new ReleaseArgument("the release"))
    .action(async (release: string, flags: Omit<AbortOptions, "release"> & OutputFlags) => {
      await runOperation({
        flags,
        subject: `Abort of ${release}`,
        inEnvironments: "abort",
        operation: async (options) => (await import("../../commands/abort.ts")).abort({ ...options, release }),
        exitCode: rollbackExitCode,
      });
    });
}
