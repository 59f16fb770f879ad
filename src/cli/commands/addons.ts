import type { Command } from "commander";
import type { AddonsOptions } from "../../commands/addons/sync.ts";
import { defineCommand } from "../command.ts";
import { ROLLBACK_FAILED_EXIT } from "../exit-codes.ts";
import { flag } from "../flag.ts";
import {
  allowanceFlags,
  clusterFlags,
  type DryRunFlags,
  dryRunFlags,
  type OutputFlags,
  outputFlags,
  verdictFlags,
} from "../flags.ts";
import { runOperation } from "../run.ts";

type Flags = Omit<AddonsOptions, "folder"> & OutputFlags;

const EXAMPLES = {
  "Bring the add-ons in step with a folder": "addons sync addons/ -n kube-system",
  "Keep them so": "addons sync /etc/kubernetes/addons -n kube-system --every 60s",
};

const operations = (): Promise<typeof import("../../commands/addons/sync.ts")> =>
  import("../../commands/addons/sync.ts");

export function addonsCommand(): Command {
  const sync = defineCommand("sync", {
    summary: "Keep a cluster's versioned add-ons in step with a folder",
    details: "Each top-level file or folder is one add-on. A new version is verified before the old one is removed.",
    flags: [
      flag("--every <duration>", "go on reconciling, with this pause between passes"),
      flag("--release <name>", "the name of the record and the lock (default: addons)"),
      ...dryRunFlags("show the plan, and write nothing"),
      ...verdictFlags().filter(({ long }) => long !== "--no-wait"),
      ...allowanceFlags(),
      ...clusterFlags(),
      ...outputFlags(),
    ],
    examples: EXAMPLES,
  })
    .argument("<path>", "the folder, which is read recursively")
    .action((folder: string, { dryRun, ...flags }: Flags & DryRunFlags) =>
      dryRun ? showSync(folder, flags) : runSync(folder, flags),
    );
  return defineCommand("addons", { summary: "Manage a cluster's add-ons", examples: EXAMPLES }).addCommand(sync);
}

async function runSync(folder: string, flags: Flags): Promise<void> {
  await runOperation({
    flags,
    subject: "Sync of add-ons",
    operation: async (options) => (await operations()).syncAddons({ ...options, folder }),
    exitCode: ({ outcome, addons }, usual) =>
      outcome !== "interrupted" && addons.some(({ rollback }) => rollback === "failed" || rollback === "timed-out")
        ? ROLLBACK_FAILED_EXIT
        : usual,
  });
}

async function showSync(folder: string, flags: Flags): Promise<void> {
  await runOperation({
    flags,
    subject: "Plan for add-ons",
    readOnly: true,
    operation: async (options) => (await operations()).planAddons({ ...options, folder }),
    data: (plan) => ({ plan }),
  });
}
