import type { Command } from "commander";
import type { PlanOptions } from "../../commands/options.ts";
import { withCharts } from "../chart-flags.ts";
import { defineCommand } from "../command.ts";
import { ReleaseArgument } from "../config.ts";
import { flag, nonEmpty } from "../flag.ts";
import {
  allowanceFlags,
  clusterFlags,
  createNamespaceFlag,
  inputFlags,
  outputFlags,
  type OutputFlags,
  skipChecksFlag,
} from "../flags.ts";
import { runOperation } from "../run.ts";

type Flags = Omit<PlanOptions, "release"> & OutputFlags & { exitCode?: boolean; save?: string };

export function planCommand(): Command {
  return defineCommand("plan", {
    summary: "Show what a deploy would change, with diffs",
    details: "It changes nothing in the cluster, takes no lock, and masks the values of Secrets.",
    flags: [
      flag("--exit-code", "exit 1 when there are changes"),
      flag("--save <path>", "write the plan to a file, for deploy --plan").argParser(nonEmpty),
      flag("--no-promote", "plan a deploy that is held before it switches traffic"),
      flag("--no-wait", "plan a deploy that verifies and prunes nothing"),
      createNamespaceFlag(),
      skipChecksFlag(),
      ...inputFlags(),
      ...allowanceFlags(),
      ...clusterFlags(),
      ...outputFlags("markdown"),
    ],
    examples: {
      "See what would change": "plan shop -n prod -f k8s/",
      "Save it, to be approved": "plan shop -n prod -f k8s/ --save plan.json",
      "Fail a nightly job when the cluster has drifted": "plan shop -f k8s/ --exit-code",
      "Plan every environment of tiderun.yaml": "plan --all-envs",
      "Write a comment for a pull request": "plan shop -f k8s/ -o markdown > plan.md",
    },
  })
    .addArgument(new ReleaseArgument("the release to compare with", { isPlan: true }))
    .action(runPlan);
}

export async function runPlan(release: string, { exitCode, ...flags }: Flags): Promise<void> {
  await runOperation({
    flags,
    subject: `Plan for ${release}`,
    inEnvironments: "plan",
    readOnly: true,
    operation: async (options) => {
      const { plan } = await import("../../commands/plan.ts");
      return plan({ ...withCharts(options), release, stdin: process.stdin });
    },
    data: (plan) => ({ plan }),
    // Kept data does not count as a change: every plan lists it, and no deploy would touch it.
    exitCode: ({ changes, recorded }, usual) =>
      exitCode && usual === 0 && (recorded || changes.some(({ action }) => action !== "kept")) ? 1 : usual,
  });
}
