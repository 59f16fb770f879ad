import type { Command } from "commander";
import type { SetImageOptions } from "../../commands/rollout/set-image.ts";
import { defineCommand } from "../command.ts";
import { flag } from "../flag.ts";
import { onFailureFlag, verdictFlags } from "../flags.ts";
import { runWorkloadCommand, workloadCommand, type WorkloadFlags } from "./rollout-shared.ts";

const EXAMPLES = {
  "Roll out a new version": "set image deployment/web web=shop:1.4.2 -n prod",
  "Set every container, and say why": "set image ds/agent '*=agent:2.1' -m 'Fix the leak'",
};

function imageCommand(): Command {
  return workloadCommand("image", {
    summary: "Change a workload's images, verify them, and roll back on failure",
    details: "If one container's name is unknown, nothing is written. Ctrl-C pauses the rollout.",
    writes: true,
    flags: [
      onFailureFlag(),
      flag("-m, --message <text>", "the change cause (default: this command)"),
      ...verdictFlags(),
    ],
    examples: EXAMPLES,
  })
    .usage("[options] [workloads...] CONTAINER=IMAGE...")
    .argument("[workloads...]", "TYPE/NAME or TYPE NAME, then CONTAINER=IMAGE pairs; * stands for every container")
    .action(async (typed: string[], given: WorkloadFlags & Pick<SetImageOptions, "message">, command: Command) => {
      // Takes the CONTAINER=IMAGE pairs back out of `-f`, which takes every word that follows it.
      const isPair = (word: string): boolean => /^(\*|[a-z\d-]+)=/.test(word);
      const flags = { ...given, files: given.files?.filter((word) => !isPair(word)) };
      const pairs = [...(given.files ?? []).filter(isPair), ...typed.filter((word) => word.includes("="))];
      const images = Object.fromEntries(
        pairs.map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]),
      );
      await runWorkloadCommand({
        subject: "Update",
        targets: typed.filter((word) => !word.includes("=")),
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
