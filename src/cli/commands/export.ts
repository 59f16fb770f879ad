import type { Command } from "commander";
import { defineCommand } from "../command.ts";
import { ReleaseArgument } from "../config.ts";
import { flag, nonEmpty } from "../flag.ts";
import { type ClusterFlags, clusterFlags, type OutputFlags, outputFlags } from "../flags.ts";
import { runOperation } from "../run.ts";

type Flags = ClusterFlags & OutputFlags & { selector?: string; includeSecrets?: boolean; asTemplate?: boolean };

export function exportCommand(): Command {
  return defineCommand("export", {
    summary: "Print what is running as manifests for another namespace or cluster",
    details: "It takes a release, what a selector matches or the whole namespace, along with what those refer to.",
    flags: [
      flag("-l, --selector <labels>", "only the objects with these labels, such as app=web").argParser(nonEmpty),
      flag("--include-secrets", "print Secrets too, with their values"),
      flag("--as-template", "print a Template, with images, replica counts, hosts and Secret values as parameters"),
      ...clusterFlags(),
      ...outputFlags("yaml"),
    ],
    examples: {
      "Save a release": "export shop -n prod > shop.yaml",
      "Copy an app that kubectl made": "$0 export -l app=web --include-secrets | $0 deploy web -n staging -f -",
      "Turn a namespace into a Template": "export -n prod --as-template > template.yaml",
    },
  })
    .addArgument(
      new ReleaseArgument("only this release's objects", { optional: true, readOnly: true, oneEnvironment: true }),
    )
    .action(async (release: string | undefined, flags: Flags) => {
      await runOperation({
        flags,
        subject: release ? `Export of ${release}` : "Export",
        readOnly: true,
        operation: async (options) => {
          const { exportManifests } = await import("../../commands/export.ts");
          return exportManifests({ ...options, release });
        },
        data: ({ manifests, omitted }) => ({ manifests, omitted }),
      });
    });
}
