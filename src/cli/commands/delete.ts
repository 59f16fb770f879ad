import type { Command } from "commander";
import type { DeleteOptions } from "../../commands/options.ts";
import type { PlanResult } from "../../model/result.ts";
import { defineCommand } from "../command.ts";
import { isReleaseChosen, ReleaseArgument } from "../config.ts";
import { flag } from "../flag.ts";
import {
  clusterFlags,
  type DryRunFlags,
  dryRunFlags,
  type OutputFlags,
  outputFlags,
  pruneDataFlag,
  timeoutFlag,
} from "../flags.ts";
import { runOperation } from "../run.ts";

type Flags = Omit<DeleteOptions, "release"> & OutputFlags;

export function deleteCommand(): Command {
  return defineCommand("delete", {
    summary: "Remove a release, and wait until it is gone",
    details:
      "Data is kept, and listed, StatefulSets' claims included. On a terminal it shows the plan and asks first; elsewhere it needs --yes.",
    flags: [
      flag("-y, --yes", "do not ask"),
      pruneDataFlag(),
      flag("--no-hooks", "do not run Helm's pre-delete and post-delete hooks"),
      timeoutFlag(),
      ...dryRunFlags("show what would be removed and kept, and write nothing"),
      ...clusterFlags(),
      ...outputFlags(),
    ],
    examples: {
      "Remove a release, and keep its data": "delete shop -n staging",
      "Remove a preview with its data, from a script": "delete preview-42 --prune-data --yes",
    },
  })
    .addArgument(new ReleaseArgument("the release", { oneEnvironment: true }))
    .action(async (release: string, { dryRun, ...flags }: Flags & DryRunFlags, command: Command) => {
      // In a script, an unset variable where the name should be must not cost the data of the folder's release.
      if (flags.yes && flags.pruneData && !dryRun && !isReleaseChosen(command))
        command.error(
          `--prune-data with --yes needs the release's name, --config or --env. The file here has ${release}`,
        );
      await (dryRun ? showDelete(release, flags) : askAndDelete(release, flags));
    });
}

async function askAndDelete(release: string, flags: Flags): Promise<void> {
  const { canAsk, confirm } = await import("../confirm.ts");
  if (flags.yes || (flags.output ?? "text") !== "text" || !canAsk()) return runDelete(release, flags);

  const plan = await showDelete(release, flags);
  if (plan?.outcome !== "succeeded") return;
  const yes = await confirm(`Delete the release ${release} from the namespace ${plan.namespace}?`);
  await runDelete(release, { ...flags, yes });
}

function showDelete(release: string, flags: Flags): Promise<PlanResult | undefined> {
  return runOperation({
    flags,
    subject: `Plan to delete ${release}`,
    readOnly: true,
    operation: async (options) => {
      const { planDelete } = await import("../../commands/delete.ts");
      return planDelete({ ...options, release });
    },
    data: (plan) => ({ plan }),
  });
}

async function runDelete(release: string, flags: Flags): Promise<void> {
  await runOperation({
    flags,
    subject: `Deletion of ${release}`,
    operation: async (options) => {
      const { deleteRelease } = await import("../../commands/delete.ts");
      return deleteRelease({ ...options, release });
    },
    nextSteps: ({ outcome }) => (outcome === "refused" ? [] : [{ purpose: "To go on", words: "again" }]),
  });
}
