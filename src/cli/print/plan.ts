import { nameOf } from "../../model/object.ts";
import type { Action, PlannedChange, PlanResult } from "../../model/result.ts";
import type { Report } from "./summary.ts";
import { diffSpan, type Line, linesOf, type Style, styled } from "./text.ts";
import { plannedTrafficLines } from "./traffic.ts";
import { placeText } from "./words.ts";

export const VERBS: Record<Action, { sign: string; verb: string; style: Style }> = {
  created: { sign: "+", verb: "create", style: "green" },
  updated: { sign: "~", verb: "update", style: "yellow" },
  replaced: { sign: "!", verb: "replace", style: "red" },
  pruned: { sign: "-", verb: "remove", style: "red" },
  kept: { sign: "=", verb: "keep", style: "dim" },
  unchanged: { sign: "=", verb: "check", style: "dim" },
};

/** Past this many new objects, their diffs, which only repeat the manifests, are left to `-v`. */
const MAX_NEW_WITH_DIFFS = 10;

/** `environments` are those that it is planned in, where several plans are shown as one. */
export type ShownChange = PlannedChange & { environments?: readonly string[] };

export type ShownChanges = { namespace?: string; changes: readonly ShownChange[] };

const isNew = ({ action, diff }: PlannedChange): boolean => action === "created" && Boolean(diff);

function isBrief({ changes }: ShownChanges, verbose: boolean): boolean {
  return !verbose && changes.filter(isNew).length > MAX_NEW_WITH_DIFFS;
}

export function changeLines(plan: ShownChanges, verbose: boolean): Line[] {
  const { changes } = plan;
  const brief = isBrief(plan, verbose);
  return changes.flatMap((change, index): Line[] => {
    const { sign, verb, style } = VERBS[change.action];
    const remarks = remarksOn(change);
    return [
      ...(change.stage === changes[index - 1]?.stage ? [] : ["", [styled("bold", `Stage ${change.stage}`)]]),
      [
        styled(style, `${sign} ${verb} `),
        styled("bold", nameIn(plan, change)),
        styled("dim", change.source ? `  ${change.source}` : ""),
        remarks ? `  (${remarks})` : "",
      ],
      ...(change.diff && !(brief && isNew(change)) ? linesOf(change.diff).map((line) => ["    ", diffSpan(line)]) : []),
    ];
  });
}

export function planLines(plan: PlanResult, report: Pick<Report, "subject" | "place" | "verbose">): Line[] {
  const { subject, place, verbose } = report;
  return [
    [styled("bold", subject), place ? ` in ${placeText(place)}` : ""],
    ...changeLines(plan, verbose),
    ...(plan.traffic ?? []).flatMap((one) => ["", ...plannedTrafficLines(one)]),
    "",
    [styled("bold", planTotals(plan)), isBrief(plan, verbose) ? " -v shows the new objects in full." : ""],
  ];
}

export function nameIn({ namespace }: ShownChanges, change: ShownChange): string {
  const name = nameOf(change) + (change.namespace && change.namespace !== namespace ? ` in ${change.namespace}` : "");
  return change.environments ? `${name} [${change.environments.join(", ")}]` : name;
}

export function remarksOn({ rolls, reason, dependsOn, wave }: PlannedChange): string {
  const order = [wave !== undefined && `wave ${wave}`, dependsOn && `after ${dependsOn.join(", ")}`];
  return [...order, rolls ? "rolls its pods" : "", reason].filter(Boolean).join("; ");
}

export function planTotals({ changes, resources, restored, recorded }: PlanResult): string {
  const counts = Object.entries(VERBS).flatMap(([action, { verb }]) => {
    const count = changes.filter((change) => change.action === action).length;
    return count > 0 ? [`${count} to ${verb}`] : [];
  });
  const unchanged = resources.filter(({ action }) => action === "unchanged").length;
  const parts = [
    ...(counts.length > 0 ? counts : [recorded ? "No changes to objects" : "No changes"]),
    ...(unchanged > 0 ? [`${unchanged} unchanged`] : []),
  ];
  const history = recorded ? ` For the history: ${recorded.join(", ")}.` : "";
  return `${restored === undefined ? "" : `Back to revision ${restored}. `}${parts.join(", ")}.${history}`;
}
