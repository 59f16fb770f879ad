import type { ClusterOptions, VerdictOptions } from "../../commands/options.ts";
import { hasCode } from "../../kube/api-error.ts";
import type { Session } from "../../kube/runtime.ts";
import { Refusal } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import { namespaceProblem } from "../../plan/parse-api-error.ts";
import type { Labels } from "./checks.ts";

/** The steps of a deploy before its first write, under the names of krane's metrics. */
export type Preparation = "validate_configuration" | "discover_resources" | "initial_status" | "validate_resources";

/** What krane's log and metrics need to know beyond the ordinary events. */
export type Milestone =
  | { type: "preparing"; step: Preparation }
  | { type: "namespace"; labels: Labels }
  | { type: "counted"; what: "discover_resources" | "priority_resources"; count: number };

export type KraneOptions = ClusterOptions & VerdictOptions & { onMilestone?: (milestone: Milestone) => void };

/** The namespace's labels. An account that may not read it has none, and learns from its writes if it is missing. */
export async function requireNamespace(session: Session): Promise<Labels> {
  const { cluster, namespace } = session;
  try {
    const found = await cluster.get({ type: TYPES.Namespace, name: namespace }, session);
    if (!found) throw new Refusal({ ...namespaceProblem(namespace), hint: "Create it, or check the context." });
    return found.metadata.labels ?? {};
  } catch (error) {
    if (hasCode(error, 403)) return {};
    throw error;
  }
}
