// Objects outside the manifests that would spoil a switch.

import { isKind } from "../../model/kinds.ts";
import { PREVIEW_OF, VERSION, VERSION_OF } from "../../model/marks.ts";
import { keyOf, type KubeObject, nameOf } from "../../model/object.ts";
import { locationOf, type Problem } from "../../model/problem.ts";
import { scaleTargetOf, targetPathOf } from "../../plan/autoscalers.ts";
import type { Change } from "../../plan/types.ts";
import { selectsPodsOf, type TrafficSwitch } from "./switches.ts";

/** `present` are the live Services, autoscalers and Deployments of the namespaces concerned. */
export function checkOutsiders(
  switches: readonly TrafficSwitch[],
  changes: readonly Change[],
  present: readonly KubeObject[],
): { problems: Problem[]; warnings: Problem[] } {
  const known = new Set([...changes, ...switches.flatMap(({ others }) => others)].map(({ key }) => key));
  const found = { problems: [] as Problem[], warnings: [] as Problem[] };
  for (const { to, others } of switches) {
    const plainName = to.toApply.metadata.annotations?.[VERSION_OF] ?? "";
    const names = [
      keyOf({ group: "apps", kind: "Deployment", namespace: to.toApply.metadata.namespace, name: plainName }),
      ...others.map(({ key }) => key),
    ];
    for (const outsider of present.filter((object) => !known.has(keyOf(object)))) {
      const place = locationOf(to);
      if (
        isKind(outsider, "Service") &&
        selectsPodsOf(outsider, to.toApply) &&
        outsider.metadata.annotations?.[PREVIEW_OF] === undefined
      ) {
        const message = `${nameOf(outsider)} is not in the manifests, and would send traffic to the new version before it is verified`;
        found.problems.push({
          code: "early-traffic",
          ...place,
          message,
          hint: "Add that Service to the manifests, or delete it.",
        });
      } else if (keyOf(outsider) === names[0] && outsider.metadata.labels?.[VERSION] === undefined) {
        const message = `${nameOf(outsider)} is running, and is not yet part of the release`;
        found.problems.push({
          code: "early-traffic",
          ...place,
          message,
          hint: "Deploy once without tiderun.dev/strategy to take it over, then add the annotation.",
        });
      } else if (targetPathOf(outsider) && names.includes(scaleTargetOf(outsider))) {
        const message = `${nameOf(outsider)} is not in the manifests, so it will not follow the new version`;
        found.warnings.push({ code: "autoscaler-inactive", ...place, message, hint: "Add it to the manifests." });
      }
    }
  }
  return found;
}
