import type { Command } from "commander";
import type { RollingUpdateOptions } from "../../compat/rolling-update/rolling-update.ts";
import { defineCommand } from "../command.ts";
import { flag, group, repeated } from "../flag.ts";
import { clusterFlags, dryRunFlags, onFailureFlag, outputFlags, type OutputFlags, verdictFlags } from "../flags.ts";
import { runOperation } from "../run.ts";
import type { NextStep } from "../task.ts";
import { dataOfChange, stepsAfter } from "./rollout-shared.ts";

type Flags = Omit<RollingUpdateOptions, "name" | "newName" | "stdin"> & OutputFlags;

export function rollingUpdateCommand(): Command {
  return defineCommand("rolling-update", {
    summary: "Move a ReplicationController's pods to a Deployment, and update them",
    details:
      "The running pods are handed over with no restart, and then replaced one at a time. The Deployment stays, and " +
      "later runs only change its template. Ctrl-C pauses, and running the command again goes on.",
    flags: [
      flag("--image <image>", "the new image"),
      flag("-c, --container <name>", "the container that gets it, when there are several"),
      flag("--image-pull-policy <policy>", "its new pull policy").choices(["Always", "IfNotPresent", "Never"]),
      flag("-f, --filename <path>", "a ReplicationController or Deployment with the new template", "files").argParser(
        repeated,
      ),
      flag("--rollback", "return to the old template, during the update or after it"),
      flag("--update-period <duration>", "how long each new pod must be ready before an old one goes"),
      onFailureFlag(),
      ...dryRunFlags(
        "show the change, or with -o yaml the Deployment, and write nothing",
        "the same, without the server's check",
      ),
      ...verdictFlags(),
      ...group("Accepted from kubectl's command, with a warning", [
        flag("--poll-interval <duration>", "no effect"),
        flag("--deployment-label-key <key>", "no effect"),
      ]),
      ...clusterFlags(),
      ...outputFlags("yaml", "name"),
    ],
    examples: {
      "Update a ReplicationController's image": "rolling-update web --image shop:1.4.2",
      "Take the template from a file, and name the Deployment": "rolling-update web-v1 web -f web-v2.yaml",
      "Go back": "rolling-update web --rollback",
    },
  })
    .argument("<old>", "a ReplicationController, or deployment/NAME")
    .argument("[new]", "the Deployment's name (default: the old name)")
    .action(async (name: string, newName: string | undefined, flags: Flags, command: Command) => {
      if (flags.output === "yaml" && !flags.dryRun) command.error("-o yaml prints manifests, so it needs --dry-run");
      const subject = `${flags.rollback ? "Rollback" : "Rolling update"} of ${name}`;
      const goOn: NextStep = { purpose: "To go on", words: "again" };
      const rollBack: NextStep[] = flags.rollback
        ? []
        : [{ purpose: "To go back", words: ["rolling-update", name, ...(newName ? [newName] : []), "--rollback"] }];
      await runOperation({
        flags,
        subject: flags.dryRun ? `Dry run: ${subject.toLowerCase()}` : subject,
        readOnly: Boolean(flags.dryRun),
        operation: async (options) => {
          const { rollingUpdate } = await import("../../compat/rolling-update/rolling-update.ts");
          return rollingUpdate({ ...options, name, newName, stdin: process.stdin });
        },
        data: dataOfChange(flags),
        nextSteps: (result) =>
          result.paused?.length || result.outcome === "unknown" ? [goOn, ...rollBack] : stepsAfter(result),
      });
    });
}
