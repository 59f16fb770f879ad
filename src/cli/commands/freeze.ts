import type { Command } from "commander";
import type { FreezeOptions } from "../../commands/freeze.ts";
import { defineCommand } from "../command.ts";
import { ReleaseArgument } from "../config.ts";
import { flag } from "../flag.ts";
import { clusterFlags, type OutputFlags, outputFlags } from "../flags.ts";
import { runOperation } from "../run.ts";

type Flags = Omit<FreezeOptions, "release"> & OutputFlags;

export function freezeCommand(): Command {
  return defineCommand("freeze", {
    summary: "Refuse a release's deploys until unfreeze",
    details: "Rollbacks and workload commands still work. A deploy that is already running goes on.",
    flags: [flag("-m, --message <text>", "why, for whoever is refused"), ...clusterFlags(), ...outputFlags()],
    examples: { "Keep CI away during an incident": 'freeze shop -n prod -m "Checkout errors"' },
  })
    .addArgument(new ReleaseArgument("the release"))
    .action(async (release: string, flags: Flags) => {
      await runOperation({
        flags,
        subject: `Freeze of ${release}`,
        inEnvironments: "freeze",
        operation: async (options) => (await import("../../commands/freeze.ts")).freeze({ ...options, release }),
      });
    });
}

export function unfreezeCommand(): Command {
  return defineCommand("unfreeze", {
    summary: "Let a frozen release be deployed again",
    flags: [flag("-m, --message <text>", "a note for the Event"), ...clusterFlags(), ...outputFlags()],
    examples: { "End the freeze": "unfreeze shop -n prod" },
  })
    .addArgument(new ReleaseArgument("the release"))
    .action(async (release: string, flags: Flags) => {
      await runOperation({
        flags,
        subject: `Unfreeze of ${release}`,
        inEnvironments: "unfreeze",
        operation: async (options) => (await import("../../commands/freeze.ts")).unfreeze({ ...options, release }),
      });
    });
}
