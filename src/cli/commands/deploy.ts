import type { Command } from "commander";
import type { DeployOptions } from "../../commands/options.ts";
import { idOf, nameOf, type ObjectId } from "../../model/object.ts";
import type { Result } from "../../model/result.ts";
import { withCharts } from "../chart-flags.ts";
import { defineCommand } from "../command.ts";
import { ReleaseArgument } from "../config.ts";
import { flag, nonEmpty, wholeNumber } from "../flag.ts";
import {
  allowanceFlags,
  clusterFlags,
  createNamespaceFlag,
  dryRunFlags,
  type DryRunFlags,
  ignoreFreezeFlag,
  inputFlags,
  messageFlag,
  onFailureFlag,
  outputFlags,
  type OutputFlags,
  skipChecksFlag,
  verdictFlags,
} from "../flags.ts";
import { runOperation } from "../run.ts";
import type { NextStep } from "../task.ts";
import { runPlan } from "./plan.ts";

type Flags = Omit<DeployOptions, "release"> & OutputFlags;

export function deployCommand(): Command {
  return defineCommand("deploy", {
    summary: "Apply manifests, verify them, and roll back on failure",
    details: "It exits 0 only when the new version is up. What left the manifests is pruned last.",
    flags: [
      flag("--plan <path>", "do only what this file from plan --save says, or refuse").argParser(nonEmpty),
      onFailureFlag(),
      flag("--no-promote", "hold a blue-green or canary deploy before it moves traffic"),
      skipChecksFlag(),
      messageFlag(),
      ignoreFreezeFlag(),
      flag("--history-max <count>", "how many revisions to keep, from now on (default: 10)").argParser(wholeNumber(1)),
      createNamespaceFlag(),
      ...dryRunFlags("show the plan, and write nothing", "only load and check the manifests, with no cluster"),
      ...inputFlags(),
      ...verdictFlags(),
      ...allowanceFlags(),
      ...clusterFlags(),
      ...outputFlags(),
      flag("--rollback-envs", "when one fails, take back the others that this command changed").helpGroup(
        "Environments:",
      ),
    ],
    examples: {
      "Deploy a folder": "deploy shop -n prod -f k8s/",
      "Deploy what tiderun.yaml describes": "deploy",
      "Go through its environments, in waves": "deploy --all-envs --image web=shop:1.4.2",
      "Set an image, and say why": 'deploy shop -f k8s/ --image web=shop:1.4.2 -m "Fix the cart"',
      "Deploy a Helm chart": "deploy shop --chart ./chart --values prod.yaml",
      "Deploy only what was approved": "deploy shop -n prod -f k8s/ --plan plan.json",
      "Leave a failure in place to inspect it": "deploy shop -f k8s/ --on-failure keep",
    },
  })
    .addArgument(new ReleaseArgument("a name for this set of objects"))
    .action(async (release: string, { dryRun, ...flags }: Flags & DryRunFlags) => {
      if (dryRun === "client") await listObjects(release, flags);
      else if (dryRun) await runPlan(release, flags);
      else await runDeploy(release, flags);
    });
}

async function runDeploy(release: string, flags: Flags): Promise<void> {
  await runOperation({
    flags,
    subject: `Deploy of ${release}`,
    inEnvironments: "deploy",
    operation: async (options) => {
      const { deploy } = await import("../../commands/deploy.ts");
      return deploy({ ...withCharts(options), release, stdin: process.stdin });
    },
    // A saved plan is spent once its deploy has begun, so the same command would be refused.
    nextSteps: (result) => stepsAfterDeploy(release, result).filter(({ words }) => !flags.plan || words !== "again"),
  });
}

export function stepsAfterDeploy(release: string, result: Result): NextStep[] {
  const { outcome, previous, rollback } = result;
  if (result.held)
    return [
      { purpose: result.canaries ? "To go on" : "To switch traffic to it", words: ["promote", release] },
      { purpose: "To remove it", words: ["abort", release] },
    ];
  if (outcome === "succeeded" || outcome === "refused" || rollback?.outcome === "succeeded") return [];
  if (rollback) return [{ purpose: "To try the rollback again", words: ["rollback", release] }];
  const steps: NextStep[] = outcome === "failed" ? [] : [{ purpose: "To go on", words: "again" }];
  if (previous !== undefined) steps.push({ purpose: "To go back", words: ["rollback", release] });
  return steps;
}

async function listObjects(release: string, flags: Flags): Promise<void> {
  await runOperation({
    flags,
    subject: `Dry run of ${release}`,
    readOnly: true,
    operation: async (options): Promise<Result & { objects: ObjectId[] }> => {
      const { render } = await import("../../commands/render.ts");
      // Only the objects' names are returned, because the manifests hold the values of Secrets.
      const { manifests, ...result } = await render({ ...withCharts(options), release, stdin: process.stdin });
      return { ...result, release, objects: manifests.map(idOf) };
    },
    data: ({ objects }) => ({ lines: objects.map(nameOf) }),
  });
}
