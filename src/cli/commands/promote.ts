import type { Command } from "commander";
import type { PromoteOptions } from "../../commands/options.ts";
import { defineCommand } from "../command.ts";
import { ReleaseArgument } from "../config.ts";
import {
  allowanceFlags,
  clusterFlags,
  ignoreFreezeFlag,
  onFailureFlag,
  type OutputFlags,
  outputFlags,
  verdictFlags,
} from "../flags.ts";
import { runOperation } from "../run.ts";
import { stepsAfterDeploy } from "./deploy.ts";

export function promoteCommand(): Command {
  return defineCommand("promote", {
    summary: "Switch traffic to a held blue-green version",
    details: "It verifies the version again, switches its Services, lets the old pods drain, and removes them.",
    flags: [
      onFailureFlag(),
      ignoreFreezeFlag(),
      ...verdictFlags(),
      ...allowanceFlags(),
      ...clusterFlags(),
      ...outputFlags(),
    ],
    examples: { "Finish what deploy --no-promote began": "promote shop -n prod" },
  })
    .addArgument(new ReleaseArgument("the release"))
    .action(async (release: string, flags: Omit<PromoteOptions, "release"> & OutputFlags) => {
      await runOperation({
        flags,
        subject: `Promotion of ${release}`,
        operation: async (options) => (await import("../../commands/promote.ts")).promote({ ...options, release }),
        nextSteps: (result) => stepsAfterDeploy(release, result),
      });
    });
}
