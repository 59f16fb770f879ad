import type { Command } from "commander";
import { defineCommand } from "../command.ts";
import { withPlaceFromConfig } from "../config.ts";
import { flag } from "../flag.ts";
import { type ClusterFlags, clusterFlags, type OutputFlags, outputFlags } from "../flags.ts";
import { runOperation } from "../run.ts";

type Flags = ClusterFlags & OutputFlags & { allNamespaces?: boolean };

export function listCommand(): Command {
  const command = defineCommand("list", {
    summary: "List releases, each with its state",
    details: "It only reads.",
    flags: [flag("-A, --all-namespaces", "the whole cluster"), ...clusterFlags(), ...outputFlags()],
    examples: {
      "The releases of a namespace": "list -n prod",
      "Every release in the cluster": "list -A",
    },
  });
  return withPlaceFromConfig(command).action(async (flags: Flags) => {
    const [{ list }, { listLines }] = await Promise.all([import("../../commands/list.ts"), import("../print/list.ts")]);
    await runOperation({
      flags,
      subject: "List of releases",
      inEnvironments: "list",
      readOnly: true,
      operation: (options) => list(options),
      data: (result) => ({ lines: listLines(result, { now: Date.now(), verbose: flags.verbose ?? false }) }),
    });
  });
}
