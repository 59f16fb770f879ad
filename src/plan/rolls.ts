import { isRolling } from "../model/kinds.ts";
import { sameTemplate, templateOf } from "../model/pod-template.ts";
import type { Change } from "./types.ts";

export function rollsPods({ live, dryRunResult, action }: Change): boolean {
  if (!live || !isRolling(live)) return false;
  return (
    action === "replaced" || (dryRunResult !== undefined && !sameTemplate(templateOf(live), templateOf(dryRunResult)))
  );
}
