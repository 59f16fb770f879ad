import type { Command } from "commander";
import type { RolloutRevision } from "../../commands/rollout/history.ts";
import type { ObjectId } from "../../model/object.ts";
import { flag, wholeNumber } from "../flag.ts";
import { namesOf } from "../names.ts";
import { diffSpan, type Line, type Span } from "../print/text.ts";
import { runOperation } from "../run.ts";
import type { Data } from "../task.ts";
import { TARGETS, targetsText, workloadCommand, type WorkloadFlags } from "./rollout-shared.ts";

const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["m", 60],
] as const;

function ageOf(time: string | undefined, now: number): string {
  const seconds = Math.max(0, Math.floor((now - Date.parse(time ?? "")) / 1000) || 0);
  const [unit, size] = UNITS.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

function stateOf({ current, failure }: RolloutRevision): Span {
  const text = [current && "current", failure && `failed (${failure})`].filter(Boolean).join(", ");
  return { text, style: failure ? "red" : "green" };
}

/** The object that kubectl lists for a revision: a Deployment's ReplicaSet, or else the workload. */
function listedAs({ object, name }: RolloutRevision): ObjectId {
  const [kind = "", own = ""] = object.split("/");
  return kind === "Deployment" ? { group: "apps", kind: "ReplicaSet", name } : { group: "apps", kind, name: own };
}

function tableOf(revisions: readonly RolloutRevision[], now: number): Span[][] {
  const rows = revisions.map((entry): Span[] => [
    entry.object,
    String(entry.revision),
    stateOf(entry),
    ageOf(entry.time, now),
    entry.pods > 0 ? `${entry.readyPods}/${entry.pods}` : "",
    Object.values(entry.images).join(", "),
    entry.changeCause ?? "",
  ]);
  const skipped = new Set(revisions.map(({ object }) => object)).size > 1 ? 0 : 1;
  const heading = ["WORKLOAD", "REVISION", "STATE", "AGE", "READY", "IMAGES", "CHANGE-CAUSE"];
  return [heading, ...rows].map((row) => row.slice(skipped));
}

function detailOf(entry: RolloutRevision, template: string, now: number): Line[] {
  const { object, revision, time, changeCause, since } = entry;
  const state = stateOf(entry);
  return [
    [{ text: `${object}, revision ${revision}`, style: "bold" }, ` (${ageOf(time, now)} old)  `, state],
    ...(changeCause ? [`Change cause: ${changeCause}`] : []),
    "",
    ...template.trimEnd().split("\n"),
    "",
    [{ text: since ? `Since revision ${since.revision}:` : "No earlier revision is kept.", style: "bold" }],
    ...(since?.diff.split("\n").map((line) => [diffSpan(line)]) ?? []),
  ];
}

export function rolloutHistoryCommand(): Command {
  return workloadCommand("history", {
    summary: "List a workload's revisions",
    details: "Their numbers are the ones that kubectl shows.",
    writes: false,
    flags: [
      flag("--revision <number>", "show this revision's template, and what it changed").argParser(wholeNumber(0)),
    ],
    examples: {
      "List the revisions": "rollout history deployment/web -n prod",
      "See what revision 4 changed": "rollout history deployment/web --revision 4",
    },
  })
    .argument(...TARGETS)
    .action(async (targets: string[], flags: WorkloadFlags & { revision?: number }) => {
      const { toYaml } = await import("../../util/yaml-text.ts");
      await runOperation({
        flags,
        subject: `History of ${targetsText(targets, flags)}`,
        readOnly: true,
        operation: async (options) => {
          const { rolloutHistory } = await import("../../commands/rollout/history.ts");
          const withManifests = flags.output === "yaml";
          return rolloutHistory({ ...options, targets, withManifests, stdin: process.stdin });
        },
        data: ({ revisions, revisions: [first], manifests, omitted }): Data => {
          if (manifests) return { manifests, omitted };
          if (flags.output === "name") return namesOf(revisions.map(listedAs));
          return first?.template
            ? { lines: detailOf(first, toYaml(first.template), Date.now()) }
            : { table: tableOf(revisions, Date.now()) };
        },
        json: ({ revisions }) => revisions,
      });
    });
}
