import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1.js";
import { EDIT_MANAGER } from "../model/marks.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { at } from "../util/data.ts";
import { isDeployTool, isPredecessor } from "./managers.ts";
import type { Conflict } from "./parse-api-error.ts";
import type { Change } from "./types.ts";

/** Says whose work a change overwrites. Succeeding the tool that made the object, or ending our own pause, is no news. */
export function overrideWarnings(
  change: Change,
  conflicts: readonly Conflict[],
  taken: readonly ManagedFieldsEntry[],
): Problem[] {
  const isPauseOnly = taken.some(
    ({ manager, fieldsV1 }) => manager === EDIT_MANAGER && !at(fieldsV1, "f:spec", "f:template"),
  );
  const isExpected = (manager: string): boolean =>
    manager === EDIT_MANAGER
      ? isPauseOnly
      : change.adopted &&
        (isPredecessor(manager, true) ||
          isDeployTool(manager) ||
          /^(kubectl-(create|expose|run)|before-first-apply)$/.test(manager));
  const managers = [...new Set([...conflicts, ...taken].map(({ manager = "" }) => manager))].filter(
    (manager) => !isExpected(manager),
  );
  const fields = conflicts.filter(({ manager }) => managers.includes(manager)).map(({ field }) => field);
  const warnings: Problem[] = [];
  if (managers.length > 0) {
    warnings.push({
      code: "manual-edit",
      ...locationOf(change),
      message: `the manifest overrides what ${managers.map((manager) => `"${manager}"`).join(" and ")} changed${fields.length > 0 ? `: ${fields.join(", ")}` : ""}`,
      hint: "To keep such a change, make it in the manifest.",
    });
  }
  const { "meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace } =
    change.live?.metadata.annotations ?? {};
  if (change.adopted && release && !change.leavesHelm) {
    warnings.push({
      code: "helm-release",
      message: `objects are taken over from the Helm release ${release}, and helm uninstall would still delete them`,
      hint: `To make Helm forget them, delete its Secrets sh.helm.release.v1.${release}.v*: kubectl delete secret -n ${namespace} -l owner=helm,name=${release}`,
    });
  }
  return warnings;
}
