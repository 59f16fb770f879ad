import type { Command } from "commander";
import type { RollbackOptions } from "../../commands/options.ts";
import { defineCommand } from "../command.ts";
import { ReleaseArgument } from "../config.ts";
import { rollbackExitCode } from "../exit-codes.ts";
import { flag, wholeNumber } from "../flag.ts";
import {
  allowanceFlags,
  clusterFlags,
  type DryRunFlags,
  dryRunFlags,
  messageFlag,
  type OutputFlags,
  outputFlags,
  verdictFlags,
} from "../flags.ts";
import { runOperation } from "../run.ts";

type Flags = Omit<RollbackOptions, "release"> & OutputFlags;

export function rollbackCommand(): Command {
  return defineCommand("rollback", {
    summary: "Return a whole release to an earlier revision, and verify it",
    details:
      "It goes to the latest earlier revision that exited 0, or undoes a deploy that did not, which it stops if it is running. Running it twice goes further back.",
    flags: [
      flag("--to-revision <number>", "go to this revision").argParser(wholeNumber(1)),
      flag("--freeze", "also refuse deploys until unfreeze"),
      flag("--no-hooks", "do not run Helm's pre-rollback and post-rollback hooks"),
      messageFlag(),
      ...dryRunFlags("show the plan, or with -o yaml the manifests, and write nothing"),
      ...verdictFlags(),
      ...allowanceFlags().filter(({ long }) => long !== "--resume"),
      ...clusterFlags(),
      ...outputFlags("yaml"),
    ],
    examples: {
      "Go back to the last good revision": "rollback shop -n prod",
      "Keep CI from shipping the bad version again": 'rollback shop --freeze -m "Checkout errors"',
      "See what going back to revision 3 would change": "rollback shop --to-revision 3 --dry-run",
    },
  })
    .addArgument(new ReleaseArgument("the release"))
    .action(async (release: string, { dryRun, ...flags }: Flags & DryRunFlags, command: Command) => {
      if (flags.output === "yaml" && !dryRun) command.error("-o yaml prints manifests, so it needs --dry-run");
      await (dryRun ? showRollback(release, flags) : runRollback(release, flags));
    });
}

async function runRollback(release: string, flags: Flags): Promise<void> {
  await runOperation({
    flags,
    subject: `Rollback of ${release}`,
    inEnvironments: "rollback",
    operation: async (options) => {
      const { rollback } = await import("../../commands/rollback.ts");
      return rollback({ ...options, release });
    },
    exitCode: rollbackExitCode,
    // The suggestion names the revision, because the same command again could roll back one further.
    nextSteps: ({ outcome, restored }) =>
      outcome === "refused" || outcome === "failed" || restored === undefined
        ? []
        : [{ purpose: "To go on", words: "again" }],
  });
}

async function showRollback(release: string, flags: Flags): Promise<void> {
  await runOperation({
    flags,
    subject: `Plan to roll back ${release}`,
    inEnvironments: flags.output === "yaml" ? undefined : "planRollback",
    readOnly: true,
    operation: async (options) => {
      const { planRollback } = await import("../../commands/rollback.ts");
      return planRollback({ ...options, release });
    },
    data: (plan) => (flags.output === "yaml" ? { manifests: plan.manifests, omitted: plan.omitted } : { plan }),
  });
}
