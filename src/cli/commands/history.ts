import type { Command } from "commander";
import { whoText } from "../../model/author.ts";
import type { Revision } from "../../model/result.ts";
import { defineCommand } from "../command.ts";
import { ReleaseArgument } from "../config.ts";
import { flag, wholeNumber } from "../flag.ts";
import { type ClusterFlags, clusterFlags, type OutputFlags, outputFlags } from "../flags.ts";
import type { Span } from "../print/text.ts";
import { runOperation } from "../run.ts";

type Flags = ClusterFlags & OutputFlags & { revision?: number };

export function historyCommand(): Command {
  return defineCommand("history", {
    summary: "List a release's revisions",
    flags: [
      flag("--revision <number>", "print this revision's manifests, without its Secrets").argParser(wholeNumber(1)),
      ...clusterFlags(),
      ...outputFlags(),
    ],
    examples: {
      "Who deployed what, and when": "history shop -n prod",
      "The manifests of one revision": "history shop --revision 3",
    },
  })
    .addArgument(new ReleaseArgument("the release", { readOnly: true }))
    .action(async (release: string, flags: Flags) => {
      await runOperation({
        flags,
        subject: `History of ${release}`,
        inEnvironments: flags.revision === undefined ? "history" : undefined,
        readOnly: true,
        operation: async (options) => {
          const { history } = await import("../../commands/history.ts");
          return history({ ...options, release });
        },
        data: ({ revisions, manifests, omitted }) =>
          manifests ? { manifests, omitted } : { table: historyTable(revisions, flags.verbose) },
        json: (result) => (result.manifests ? result : result.revisions),
      });
    });
}

function historyTable(revisions: readonly Revision[], verbose = false): Span[][] {
  const hasCharts = revisions.some(({ charts }) => charts);
  const rows = revisions.map((entry): Span[] => {
    const { revision, time, commit, pipeline, changes, images = [], charts = [], stoppedBy } = entry;
    const message = [
      entry.message,
      commit && `(${commit.slice(0, 8)})`,
      verbose && pipeline,
      verbose && stoppedBy && `[stopped by ${stoppedBy}]`,
    ]
      .filter(Boolean)
      .join(" ");
    const first = (most: number, all: readonly string[]): string =>
      (verbose || all.length <= most ? all : [...all.slice(0, most), "…"]).join(", ");
    return [
      String(revision),
      time.replace(/\.\d+Z$/, "Z"),
      outcomeOf(entry),
      whoText(entry),
      ...(hasCharts
        ? [
            first(
              2,
              charts.map(({ chart, version }) => `${chart}-${version}`),
            ),
          ]
        : []),
      first(2, images),
      message,
      first(3, changes),
    ];
  });
  return [
    ["REVISION", "TIME", "OUTCOME", "BY", ...(hasCharts ? ["CHART"] : []), "IMAGES", "MESSAGE", "CHANGES"],
    ...rows,
  ];
}

function outcomeOf({ outcome, good, restores, rollback, stoppedBy, ignoredFreeze, skippedChecks }: Revision): Span {
  const parts: string[] = [outcome];
  if (outcome === "succeeded" && !good) parts.push("not seen complete");
  if (stoppedBy) parts.push("stopped");
  if (ignoredFreeze) parts.push("ignored a freeze");
  if (skippedChecks) parts.push("skipped checks");
  if (restores !== undefined) parts.push(`restores ${restores}`);
  if (rollback?.outcome === "succeeded") parts.push(`rolled back to ${rollback.toRevision}`);
  else if (rollback) parts.push(`rollback to ${rollback.toRevision} ${rollback.outcome}`);
  return { text: parts.join(", "), style: good ? "green" : outcome === "failed" ? "red" : "yellow" };
}
