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

export function planLines(plan: PlanResult, report: Pick<Report, "subject" | "place" | "verbose">): Line[] {
  const { subject, place, verbose } = report;
  const { changes } = plan;
  const isNew = ({ action, diff }: PlannedChange): boolean => action === "created" && Boolean(diff);
  const brief = !verbose && changes.filter(isNew).length > MAX_NEW_WITH_DIFFS;
  const body = changes.flatMap((change, index): Line[] => {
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
  return [
    [styled("bold", subject), place ? ` in ${placeText(place)}` : ""],
    ...body,
    ...(plan.traffic ?? []).flatMap((one) => ["", ...plannedTrafficLines(one)]),
    "",
    [styled("bold", planTotals(plan)), brief ? " -v shows the new objects in full." : ""],
  ];
}

export function nameIn({ namespace }: PlanResult, change: PlannedChange): string {
  return nameOf(change) + (change.namespace && change.namespace !== namespace ? ` in ${change.namespace}` : "");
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
