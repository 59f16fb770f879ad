// What the commands on live workloads share: how targets are given, and how a change or its dry run is shown.
import type { Command, Option } from "commander";
import type { RolloutOptions, RolloutResult } from "../../commands/rollout/options.ts";
import { nameOf, type ObjectId } from "../../model/object.ts";
import { type CommandText, defineCommand } from "../command.ts";
import { flag, group, nonEmpty } from "../flag.ts";
import { clusterFlags, dryRunFlags, type Format, inputFlags, outputFlags, type OutputFlags } from "../flags.ts";
import { namesOf } from "../names.ts";
import { runOperation } from "../run.ts";
import type { NextStep, Task } from "../task.ts";

export type WorkloadFlags = Omit<RolloutOptions, "targets" | "stdin"> & OutputFlags;

function targetFlags(): Option[] {
  const files = inputFlags().filter(({ short = "" }) => ["-f", "-R", "-k"].includes(short));
  return group("Targets, in place of names", [
    flag("-l, --selector <selector>", "the workloads with these labels"),
    flag("--all", "every workload in the namespace, or every one of a type"),
    ...files,
  ]);
}

/** Defines a command on live workloads. `writes` adds `--dry-run`, and `formats` are those of `-o` beyond the usual. */
export function workloadCommand(
  name: string,
  { writes, formats = ["yaml", "name"], flags = [], ...text }: CommandText & { writes: boolean; formats?: Format[] },
): Command {
  const dryRun = writes
    ? dryRunFlags(
        "show the change, or with -o yaml the object, and write nothing",
        "the same, without the server's check",
      )
    : [];
  const output = outputFlags(...formats);
  return defineCommand(name, { ...text, flags: [...dryRun, ...flags, ...targetFlags(), ...clusterFlags(), ...output] });
}

export const TARGETS = ["[workloads...]", "TYPE/NAME, or TYPE NAME, where TYPE is deploy, sts or ds"] as const;

export function targetsText(targets: readonly string[], { selector }: WorkloadFlags): string {
  return (targets.join(" ") || "the workloads") + (selector ? ` with ${selector}` : "");
}

/** Suggests a `rollout` command for the given workloads. Those in another namespace get their own, with `-n`. */
export function suggest(
  purpose: string,
  verb: string,
  ids: readonly ObjectId[],
  { namespace }: RolloutResult,
): NextStep[] {
  const words = (id: ObjectId): string[] => [
    nameOf(id).toLowerCase(),
    ...(id.namespace && id.namespace !== namespace ? ["-n", id.namespace] : []),
  ];
  const isLocal = ids.every((id) => id.namespace === namespace);
  const commands = isLocal && ids.length > 0 ? [ids.flatMap(words)] : ids.map(words);
  return commands.map((targets) => ({ purpose, words: ["rollout", verb, ...targets] }));
}

export function stepsAfter(result: RolloutResult): NextStep[] {
  const { outcome, resources, rollback, paused = [] } = result;
  if (outcome === "refused" || rollback?.outcome === "succeeded") return [];
  if (paused.length > 0) {
    return [...suggest("To go on", "resume", paused, result), ...suggest("To go back", "undo", paused, result)];
  }
  // The rollout commands take no CronJob, which a release's health rule can leave unfinished.
  const unfinished = resources.filter(
    ({ kind, state }) => kind !== "CronJob" && (state === "waiting" || state === "failed"),
  );
  if (outcome !== "failed") return suggest("To keep watching", "status", unfinished, result);
  return suggest("To choose a revision to go back to", "history", unfinished, result);
}

/** What a command that changes workloads prints on stdout. Like kubectl, `-o name` leaves out those that stay the same. */
export function dataOfChange({
  output,
  dryRun,
}: Pick<WorkloadFlags, "output" | "dryRun">): Task<OutputFlags, RolloutResult>["data"] {
  if (output === "name") return ({ resources }) => namesOf(resources.filter(({ action }) => action !== "unchanged"));
  if (!dryRun) return undefined;
  return ({ manifests = [], changes = [], ...result }) =>
    output === "yaml" ? { manifests } : { plan: { ...result, changes } };
}

export function fieldManagerFlag(): Option {
  return flag("--field-manager <name>", "who the change is written as (default: tiderun-edit)").argParser(nonEmpty);
}

/** kubectl's flag, for a command that writes nothing, or whose manager has a meaning of its own. */
export function ignoredFieldManagerFlag(): Option {
  return flag("--field-manager <name>", "no effect").hideHelp();
}

export type WorkloadCommandRun = {
  /** The first word of the closing line, as in "Restart of deployment/web failed". */
  subject: string;
  targets: readonly string[];
  flags: WorkloadFlags;
  command: Command;
  operation: (options: RolloutOptions) => Promise<RolloutResult>;
};

export async function runWorkloadCommand({
  subject,
  targets,
  flags,
  command,
  operation,
}: WorkloadCommandRun): Promise<void> {
  if (flags.output === "yaml" && !flags.dryRun) command.error("-o yaml prints manifests, so it needs --dry-run");
  await runOperation({
    flags,
    subject: `${flags.dryRun ? `Dry run: ${subject.toLowerCase()}` : subject} of ${targetsText(targets, flags)}`,
    readOnly: Boolean(flags.dryRun),
    operation: (options) => operation({ ...options, targets, stdin: process.stdin }),
    data: dataOfChange(flags),
    nextSteps: stepsAfter,
  });
}
