import type { Command } from "commander";
import type { PromoteOptions } from "../../commands/options.ts";
import { defineCommand } from "../command.ts";
import { ReleaseArgument } from "../config.ts";
import { flag } from "../flag.ts";
import {
  allowanceFlags,
  clusterFlags,
  ignoreFreezeFlag,
  onFailureFlag,
  outputFlags,
  type OutputFlags,
  skipChecksFlag,
  verdictFlags,
} from "../flags.ts";
import { runOperation } from "../run.ts";
import { stepsAfterDeploy } from "./deploy.ts";

export function promoteCommand(): Command {
  return defineCommand("promote", {
    summary: "Go on with a held blue-green or canary deploy",
    details:
      "It verifies the version again, takes its remaining steps, switches its Services, and removes the old pods after their drain.",
    flags: [
      flag("--full", "skip the rest of a canary's steps and holds"),
      skipChecksFlag(),
      onFailureFlag(),
      ignoreFreezeFlag(),
      ...verdictFlags(),
      ...allowanceFlags(),
      ...clusterFlags(),
      ...outputFlags(),
    ],
    examples: {
      "Finish what deploy --no-promote began": "promote shop -n prod",
      "Give a canary all traffic now": "promote shop --full",
    },
  })
    .addArgument(new ReleaseArgument("the release"))
    .action(async (release: string, flags: Omit<PromoteOptions, "release"> & OutputFlags) => {
      await runOperation({
        flags,
        subject: `Promotion of ${release}`,
        inEnvironments: "promote",
        operation: async (options) => (await import("../../commands/promote.ts")).promote({ ...options, release }),
        nextSteps: (result) => stepsAfterDeploy(release, result),
      });
    });
}
