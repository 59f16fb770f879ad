// Quotas and disruption budgets: ready once their controller has taken them in, whatever they allow.
import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../model/object.ts";
import { fieldsAt } from "../util/data.ts";
import { isObserved, UNOBSERVED } from "./conditions.ts";
import type { Health } from "./types.ts";

const IN_FORCE: Health = { state: "ready", detail: "in force" };

export function quotaHealth(quota: KubeObject): Health {
  return isDeepStrictEqual(fieldsAt(quota, "spec", "hard"), fieldsAt(quota, "status", "hard")) ? IN_FORCE : UNOBSERVED;
}

export function budgetHealth(budget: KubeObject): Health {
  return isObserved(budget) ? IN_FORCE : UNOBSERVED;
}
