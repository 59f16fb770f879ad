import type { Command } from "commander";
import type { AbortOptions } from "../../commands/options.ts";
import { defineCommand } from "../command.ts";
import { ReleaseArgument } from "../config.ts";
import { rollbackExitCode } from "../exit-codes.ts";
import { clusterFlags, type OutputFlags, outputFlags, verdictFlags } from "../flags.ts";
import { runOperation } from "../run.ts";

export function abortCommand(): Command {
  return defineCommand("abort", {
    summary: "Remove a held blue-green version",
    details: "Whatever else its deploy changed is put back too.",
    flags: [...verdictFlags(), ...clusterFlags(), ...outputFlags()],
    examples: { "Give up what deploy --no-promote began": "abort shop -n prod" },
  })
    .addArgument(new ReleaseArgument("the release"))
    .action(async (release: string, flags: Omit<AbortOptions, "release"> & OutputFlags) => {
      await runOperation({
        flags,
        subject: `Abort of ${release}`,
        operation: async (options) => (await import("../../commands/abort.ts")).abort({ ...options, release }),
        exitCode: rollbackExitCode,
      });
    });
}
