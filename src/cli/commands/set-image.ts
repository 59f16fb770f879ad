import type { Command } from "commander";
import type { SetImageOptions } from "../../commands/rollout/set-image.ts";
import { idOf } from "../../model/object.ts";
import { defineCommand } from "../command.ts";
import { flag } from "../flag.ts";
import { onFailureFlag, verdictFlags } from "../flags.ts";
import { namesOf } from "../names.ts";
import { runOperation } from "../run.ts";
import { fieldManagerFlag, runWorkloadCommand, workloadCommand, type WorkloadFlags } from "./rollout-shared.ts";

type Flags = WorkloadFlags & Pick<SetImageOptions, "message" | "record" | "fieldManager"> & { local?: boolean };

const EXAMPLES = {
  "Roll out a new version": "set image deployment/web web=shop:1.4.2 -n prod",
  "Set every container, and say why": "set image ds/agent '*=agent:2.1' -m 'Fix the leak'",
  "Set an image in a file's manifests": "set image --local -f web.yaml web=shop:1.4.2",
};

async function runLocally(flags: Flags, request: Pick<SetImageOptions, "targets" | "images">): Promise<void> {
  await runOperation({
    flags,
    subject: "Setting images",
    readOnly: true,
    operation: async (options) => {
      const { setImageLocally } = await import("../../commands/rollout/set-image-locally.ts");
      return setImageLocally({ ...options, ...request, stdin: process.stdin });
    },
    data: ({ manifests }) => (flags.output === "name" ? namesOf(manifests.map(idOf)) : { manifests }),
  });
}

function imageCommand(): Command {
  return workloadCommand("image", {
    summary: "Change a workload's images, verify them, and roll back on failure",
    details: "If one container's name is unknown, nothing is written. Ctrl-C pauses the rollout.",
    writes: true,
    flags: [
      onFailureFlag(),
      flag("-m, --message <text>", "the change cause (default: this command)"),
      flag("--record", "record the change cause, with --local too").hideHelp(),
      flag("--no-record", "leave no change cause"),
      fieldManagerFlag(),
      flag("--local", "print the manifests of -f or -k with the images set, and use no cluster"),
      ...verdictFlags(),
    ],
    examples: EXAMPLES,
  })
    .usage("[options] [workloads...] CONTAINER=IMAGE...")
    .argument(
      "[workloads...]",
      "TYPE/NAME or TYPE NAME (deploy, sts, ds or cj), then CONTAINER=IMAGE pairs; * stands for every container",
    )
    .action(async (typed: string[], { local, ...given }: Flags, command: Command) => {
      // Takes the CONTAINER=IMAGE pairs back out of `-f`, which takes every word that follows it.
      const isPair = (word: string): boolean => /^(\*|[a-z\d-]+)=/.test(word);
      const flags = { ...given, files: given.files?.filter((word) => !isPair(word)) };
      const pairs = [...(given.files ?? []).filter(isPair), ...typed.filter((word) => word.includes("="))];
      const images = Object.fromEntries(
        pairs.map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]),
      );
      const targets = typed.filter((word) => !word.includes("="));
      if (local) return runLocally(flags, { targets, images });
      return runWorkloadCommand({
        subject: "Update",
        targets,
        flags,
        command,
        operation: async (options) => {
          const { setImage } = await import("../../commands/rollout/set-image.ts");
          return setImage({ ...options, images });
        },
      });
    });
}

export function setCommand(): Command {
  return defineCommand("set", { summary: "Change one workload's images", examples: EXAMPLES }).addCommand(
    imageCommand(),
  );
}
