// Refuses to take from someone else what the manifests cannot plainly claim. A rollback only puts back what was there,
// so its profile has neither check.
import { isTask } from "../../model/kinds.ts";
import { handMadeProblems } from "../../plan/expose/hand-made.ts";
import { applierProblem } from "../dropped-fields.ts";
import type { Check } from "../profile.ts";

/** Refuses a generated object that would overwrite one made by hand. */
export const handMadeCheck: Check = (_session, { changes }, { policy }) => ({
  problems: changes.flatMap((change) =>
    change.live && change.action !== "kept" && !policy.adopt ? handMadeProblems(change, change.live) : [],
  ),
});

/** Refuses an update whose manifest lacks fields that another deploy tool applied, and would keep. */
export const otherAppliersCheck: Check = (_session, { changes }, { policy }) => ({
  causes: changes.flatMap((change) => {
    const { live, write, action } = change;
    const isUpdate = live && write && action !== "replaced" && !isTask(live);
    return (isUpdate && !policy.forceConflicts && applierProblem(change, live)) || [];
  }),
});
