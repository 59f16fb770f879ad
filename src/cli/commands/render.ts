import type { Command } from "commander";
import { withCharts } from "../chart-flags.ts";
import { defineCommand } from "../command.ts";
import { withSourcesFromConfig } from "../config.ts";
import { flag, nonEmpty } from "../flag.ts";
import { inputFlags, type InputFlags, namespaceFlag, outputFlags, type OutputFlags } from "../flags.ts";
import { runOperation } from "../run.ts";

type Flags = InputFlags & OutputFlags & { namespace?: string };

export function renderCommand(): Command {
  const command = defineCommand("render", {
    summary: "Print the manifests as a deploy would load them",
    details: "It needs no cluster. The output holds the values of Secrets.",
    flags: [
      namespaceFlag("the namespace that a deploy would be given"),
      flag("--release <name>", "the release name that charts see (default: release-name)").argParser(nonEmpty),
      ...inputFlags(),
      ...outputFlags("yaml"),
    ],
    examples: {
      "Print a folder, with an image set": "render -f k8s/ --image web=shop:1.4.2",
      "Fill in a Template": "render -f template.yaml -p REPLICAS=3",
    },
  });
  return withSourcesFromConfig(command).action(async (flags: Flags) => {
    await runOperation({
      flags,
      subject: "Rendering",
      readOnly: true,
      operation: async (options) => {
        const { render } = await import("../../commands/render.ts");
        return render({ ...withCharts(options), stdin: process.stdin });
      },
      data: ({ manifests }) => ({ manifests }),
    });
  });
}
