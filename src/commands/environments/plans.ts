// `plan` in several environments, saved as one file.
import type { SavedPlans } from "../../model/saved-plan.ts";
import { PLAN_FORMAT } from "../../plan/approval/format.ts";
import type { PlanOptions, SavePlanOptions } from "../options.ts";
import { writePlans } from "../plan-file.ts";
import { type DeployPlanResult, plan } from "../plan.ts";
import { samePlaceProblems } from "./forward.ts";
import { type Endings, type Group, runInAll } from "./group.ts";
import type { Checked } from "./member.ts";

export async function planAll(
  group: Group<PlanOptions>,
  options: Partial<PlanOptions> & SavePlanOptions,
): Promise<Endings<DeployPlanResult> & { saved?: SavedPlans }> {
  const ignoredFiles = [...(options.ignoredFiles ?? []), ...(typeof options.save === "string" ? [options.save] : [])];
  const checked = new Map<string, Checked>();
  const planOne = (name: string): Promise<DeployPlanResult> => {
    const awaitTurn = async (own: Checked): Promise<undefined> => void checked.set(name, own);
    return plan({ ...group.optionsFor(name, { awaitTurn }), ignoredFiles, save: Boolean(options.save) });
  };
  const environments = await group.whileLoading(() => runInAll(group, planOne));
  const problems = samePlaceProblems(checked);
  // A file with some of the plans could be taken for the whole.
  if (!options.save || problems.length > 0 || environments.some(({ state }) => state !== "succeeded"))
    return { environments, problems };
  const saved = { format: PLAN_FORMAT, plans: environments.flatMap(({ result }) => result?.saved?.plans ?? []) };
  if (typeof options.save === "string") await writePlans(options.save, saved);
  return { environments, saved };
}
