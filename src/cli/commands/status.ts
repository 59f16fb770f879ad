import type { Command } from "commander";
import { defineCommand } from "../command.ts";
import { ReleaseArgument } from "../config.ts";
import { flag } from "../flag.ts";
import { type ClusterFlags, clusterFlags, type Format, outputFlags } from "../flags.ts";
import { runOperation } from "../run.ts";

type Flags = ClusterFlags & {
  output?: Format | "mermaid";
  verbose?: boolean;
  allNamespaces?: boolean;
  watch?: boolean;
  exitCode?: boolean;
};

export function statusCommand(): Command {
  return defineCommand("status", {
    summary: "Show how a release or a namespace fits together, and what is wrong in it",
    details: "It only reads.",
    flags: [
      flag("-A, --all-namespaces", "the whole cluster"),
      flag("-w, --watch", "keep it current until Ctrl-C"),
      flag("--exit-code", "exit with 1 when a finding is an error").conflicts("watch"),
      ...clusterFlags(),
      ...outputFlags().map((option) =>
        option.argChoices ? option.choices([...option.argChoices, "mermaid"]) : option,
      ),
    ],
    examples: {
      "Everything in a namespace": "status -n prod",
      "One release, as a check in a script": "status shop --exit-code",
      "Follow a rollout": "status shop --watch",
      "A diagram for a wiki or a pull request": "status shop -o mermaid",
    },
  })
    .addArgument(new ReleaseArgument("only this release's objects", { optional: true, readOnly: true }))
    .action(async (release: string | undefined, { output = "text", exitCode, ...flags }: Flags) => {
      const [{ status }, { linesIn, watchPrinter, statusOfSeveral }] = await Promise.all([
        import("../../commands/status.ts"),
        import("../print/status-view.ts"),
      ]);
      const view = {
        verbose: flags.verbose ?? false,
        allNamespaces: flags.allNamespaces ?? false,
        environment: flags.environment,
      };
      // NDJSON needs no printer of its own, because it prints every event already.
      const show = flags.watch && output !== "ndjson" ? watchPrinter(output, view) : undefined;
      await runOperation({
        flags: { ...flags, output: output === "mermaid" ? "text" : output },
        subject: release ? `Status of ${release}` : "Status",
        inEnvironments: flags.watch || output === "mermaid" ? undefined : "status",
        readOnly: true,
        operation: (options) =>
          status({
            ...options,
            release,
            onEvent: (event) => (show && event.type === "status" ? show(event.report) : options.onEvent(event)),
          }),
        data: (result) => ({ lines: linesIn(output, result, view) }),
        dataOfSeveral: (reports) => statusOfSeveral(reports, view.verbose),
        exitCode: ({ findings }, usual) =>
          exitCode && findings.some(({ severity }) => severity === "error") ? 1 : usual,
      });
    });
}
