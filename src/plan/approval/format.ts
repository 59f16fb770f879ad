// The plan file, version 1. docs/approval.md describes it.
import { Refusal } from "../../model/problem.ts";
import type { SavedPlan, SavedPlans } from "../../model/saved-plan.ts";
import { at, isFields, numberAt, textAt } from "../../util/data.ts";
import { digestOf } from "../../util/json.ts";

export const PLAN_FORMAT = 1;

export function checksumOf(plan: object): string {
  return digestOf({ ...plan, environment: undefined, checksum: undefined });
}

export function damagedPlan(source: string | undefined, why: string): Refusal {
  const hint = "Give the file as tiderun plan --save wrote it, or make a new plan.";
  return new Refusal({ code: "plan-damaged", source, message: `the plan cannot be read: ${why}`, hint });
}

function isPlan(value: unknown): value is SavedPlan {
  const [objects, ...lists] = ["objects", "flags", "steps", "notes"].map((field) => at(value, field));
  return (
    isFields(value) &&
    ["release", "namespace", "after", "keyedBy"].every((field) => textAt(value, field) !== undefined) &&
    isFields(value.digests) &&
    lists.every(Array.isArray) &&
    Array.isArray(objects) &&
    objects.every(isFields) &&
    value.checksum === checksumOf(value)
  );
}

/** Refuses anything but whole plans in our format. `source` is the file that they came from. */
export function checkedPlans(value: unknown, source?: string): SavedPlans {
  const format = numberAt(value, "format");
  if (format !== undefined && format > PLAN_FORMAT) {
    const message = `the plan is in format ${format}, and this tiderun reads up to format ${PLAN_FORMAT}`;
    throw new Refusal({ code: "plan-too-new", source, message, hint: "Plan and deploy with one version of tiderun." });
  }
  const plans = at(value, "plans");
  if (format !== PLAN_FORMAT || !Array.isArray(plans)) throw damagedPlan(source, "it is not a saved plan");
  if (plans.length === 0 || !plans.every(isPlan)) throw damagedPlan(source, "it has been edited or damaged");
  return { format, plans };
}

/** The one plan that is for this release. */
export function planFor({ plans }: SavedPlans, release: string, namespace: string, source?: string): SavedPlan {
  const [plan, ...more] = plans.filter((one) => one.release === release && one.namespace === namespace);
  if (plan && more.length === 0) return plan;
  const here = `the release ${release} in the namespace ${namespace}`;
  if (plan) throw new Refusal({ code: "usage", source, message: `there are ${more.length + 1} plans for ${here}` });
  const there = plans.map((one) => `${one.release} in ${one.namespace}`).join(", ");
  const hint = "Check the release's name and -n.";
  throw new Refusal({ code: "plan-stale", source, message: `the plan is for ${there}, and not for ${here}`, hint });
}

/** The plans that may be for this environment. One that was saved with no environment may be for any. */
export function plansIn(saved: SavedPlans, environment: string | undefined, source?: string): SavedPlans {
  if (environment === undefined) return saved;
  const plans = saved.plans.filter((one) => (one.environment ?? environment) === environment);
  if (plans.length > 0) return { ...saved, plans };
  const there = saved.plans.map((one) => one.environment).join(", ");
  const message = `the plan is for ${there}, and not for the environment ${environment}`;
  throw new Refusal({ code: "plan-stale", source, message, hint: "Name only the environments that were planned." });
}
