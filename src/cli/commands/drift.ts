import type { Command } from "commander";
import { defineCommand } from "../command.ts";
import { ReleaseArgument } from "../config.ts";
import { type ClusterFlags, clusterFlags, type OutputFlags, outputFlags } from "../flags.ts";
import { runOperation } from "../run.ts";

export function driftCommand(): Command {
  return defineCommand("drift", {
    summary: "Show what differs from a release's recorded revision, and who changed it",
    details: "It needs no manifests, and only reads. It exits 1 if anything differs.",
    flags: [...clusterFlags(), ...outputFlags()],
    examples: {
      "See what was changed by hand": "drift shop -n prod",
      "Feed an alert": "drift shop -o json",
    },
  })
    .addArgument(new ReleaseArgument("the release", { readOnly: true }))
    .action(async (release: string, flags: ClusterFlags & OutputFlags) => {
      const [{ drift }, { driftLines }] = await Promise.all([
        import("../../commands/drift.ts"),
        import("../print/drift.ts"),
      ]);
      await runOperation({
        flags,
        subject: `Drift of ${release}`,
        inEnvironments: "drift",
        readOnly: true,
        operation: (options) => drift({ ...options, release }),
        data: (result) => ({ lines: driftLines(result) }),
        exitCode: (result, usual) => (result.drift.length > 0 ? 1 : usual),
      });
    });
}
