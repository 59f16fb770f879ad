import { previewOf } from "../engine/preview.ts";
import type { PlanResult } from "../model/result.ts";
import type { SavedPlans } from "../model/saved-plan.ts";
import { inRelease } from "../release/access.ts";
import { checkedOf } from "./environments/checked.ts";
import { memberOf } from "./environments/member.ts";
import type { PlanOptions, SavePlanOptions } from "./options.ts";
import { checkDeploy, loadRelease } from "./release/deploy-release.ts";
import { operate } from "./session.ts";

export type DeployPlanResult = PlanResult & {
  /** With `save`: the plan as a deploy takes it. */
  saved?: SavedPlans;
};

/** What `deploy` would do, by the server's dry run. It writes nothing and takes no lock. */
export function plan(options: PlanOptions & SavePlanOptions): Promise<DeployPlanResult> {
  return operate<Pick<DeployPlanResult, "changes" | "recorded" | "saved">>(options, { changes: [] }, async (plain) => {
    const session = inRelease(plain, options.release);
    const input = await loadRelease(session, options);
    const planned = await checkDeploy(session, input, options, "preview");
    await memberOf(options)?.awaitTurn?.(await checkedOf(session, planned.store, false));
    const preview = await previewOf(session, planned.plan);
    const { revision, recordedChanges: recorded = [] } = planned.attempt;
    const result = { outcome: "succeeded" as const, revision, ...preview, ...(recorded.length > 0 && { recorded }) };
    if (options.save === undefined || options.save === false) return result;
    const { savePlan } = await import("./release/approval.ts");
    return { ...result, saved: await savePlan(session, { ...planned, input, changes: preview.changes }, options) };
  });
}
