import { isWorkload } from "../model/kinds.ts";
import { controllerUidOf, keyOf, type KubeObject, nameOf } from "../model/object.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { formatSelector, indexByPodLabels, selectorOf } from "../model/selector.ts";
import type { Change } from "./types.ts";

/** Pairs of workloads in which the first one's selector matches the second one's pods, each pair once. */
export function overlappingPairs(objects: readonly KubeObject[]): [KubeObject, KubeObject][] {
  const workloads = objects.filter(
    (object) => isWorkload(object) && !(object.kind === "ReplicaSet" && controllerUidOf(object)),
  );
  const selectedBy = indexByPodLabels(workloads);
  const pairs = new Map<string, [KubeObject, KubeObject]>();
  for (const claimant of workloads) {
    // One partner is enough to show the fault, and a thousand copies of one selector would make half a million pairs.
    for (const other of selectedBy(claimant)
      .filter((selected) => selected !== claimant)
      .slice(0, 3)) {
      pairs.set([keyOf(claimant), keyOf(other)].toSorted().join(), [claimant, other]);
    }
  }
  return [...pairs.values()];
}

/** A selector cannot be changed, so an overlap between two that both exist already is only a warning. */
export function checkOverlaps(
  changes: readonly Change[],
  neighbours: readonly KubeObject[],
  mayOverlap?: (a: KubeObject, b: KubeObject) => boolean,
): { problems: Problem[]; warnings: Problem[] } {
  const byBody = new Map(changes.map((change) => [change.toApply, change]));
  const found = { problems: [] as Problem[], warnings: [] as Problem[] };
  for (const [claimant, other] of overlappingPairs([...byBody.keys(), ...neighbours])) {
    const ours = [claimant, other].flatMap((object) => byBody.get(object) ?? []).filter(({ write }) => write);
    const created = ours.find(({ live }) => !live);
    const culprit = created ?? ours[0];
    if (!culprit || mayOverlap?.(claimant, other)) continue;
    found[created ? "problems" : "warnings"].push({
      code: "overlapping-selectors",
      ...locationOf(culprit),
      message: `the selector of ${nameOf(claimant)} (${formatSelector(selectorOf(claimant) ?? [])}) also matches the pods of ${nameOf(other)}`,
      hint: "Add a label that tells them apart, such as track: stable and track: canary, to each selector and pod template.",
    });
  }
  return found;
}
