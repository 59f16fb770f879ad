// Matches checks with the workloads that they name.

import { settingsOf } from "../model/annotations.ts";
import type { TrafficCheck } from "../model/judging.ts";
import { isRolling } from "../model/kinds.ts";
import type { KubeObject, Manifest } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import { plainKindAndNameOf } from "./query-values.ts";

/** `namespace` is the release's, which a target has when it names none. */
export function isTargetOf({ target }: TrafficCheck, object: KubeObject, namespace: string): boolean {
  const own = `${object.metadata.namespace ?? namespace}/${plainKindAndNameOf(object)}`.toLowerCase();
  return isRolling(object) && [target, `${namespace}/${target}`].some((name) => name.toLowerCase() === own);
}

/** A check that would never run is refused, or its silence would be taken for a pass. */
export function targetProblems(
  checks: readonly TrafficCheck[],
  manifests: readonly Manifest[],
  namespace: string,
): Problem[] {
  const workloads = manifests.filter(({ object }) => isRolling(object));
  const names = workloads.map(({ object }) => plainKindAndNameOf(object));
  return checks.flatMap((check): Problem[] => {
    const target = workloads.find(({ object }) => isTargetOf(check, object, namespace));
    if (target && settingsOf(target.object).wait !== false) return [];
    const message = `the check "${check.name}" is for ${check.target}, which ${target ? "is marked not to be waited for" : "is no Deployment, StatefulSet or DaemonSet of the release"}`;
    const hint = target
      ? "Remove the check, or the annotation tiderun.dev/wait."
      : names.length > 0
        ? `Its workloads are ${names.slice(0, 10).join(", ")}.`
        : undefined;
    return [{ code: "invalid-check", message, hint }];
  });
}
