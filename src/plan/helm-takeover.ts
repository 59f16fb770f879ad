// The rules for taking over a Helm release.
import { isKind } from "../model/kinds.ts";
import { applySetIdOf, PART_OF, type ReleaseId } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { fieldsAt } from "../util/data.ts";
import type { Change } from "./types.ts";

/** The Helm release that an object says it belongs to. */
export function helmReleaseOf(object: KubeObject | undefined): ReleaseId | undefined {
  const { "meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace } =
    object?.metadata.annotations ?? {};
  return name && namespace ? { name, namespace } : undefined;
}

/** The Helm release that a change takes its object from. */
export function takenFrom({ live, object, write }: Change): ReleaseId | undefined {
  return write && !helmReleaseOf(object) ? helmReleaseOf(live) : undefined;
}

/** Whether a live object is still that Helm release's, and nobody else's. One that went back to Helm from `heir` has kept its label. */
export function isStillHelms(live: KubeObject, { name, namespace }: ReleaseId, heir: ReleaseId | undefined): boolean {
  const [owner, set] = [helmReleaseOf(live), live.metadata.labels?.[PART_OF]];
  return owner?.name === name && owner.namespace === namespace && (!set || set === (heir && applySetIdOf(heir)));
}

/**
 * Doubts a takeover that changes or drops a value of a live Secret. A password that the chart made at random, or that
 * was given only to Helm, may exist nowhere else, and the database that was set up with it keeps the old one.
 */
export function changedSecretProblems(changes: readonly Change[]): Problem[] {
  return changes.flatMap((change): Problem | [] => {
    const { live, toApply, write, adopted } = change;
    const isTaken = takenFrom(change) ?? (write && adopted && change.leavesHelm);
    if (!live || !isTaken || !isKind(live, "Secret")) return [];
    const wanted = fieldsAt(toApply, "data");
    const bytesOf = (text: unknown): string => Buffer.from(String(text), "base64").toString("hex");
    const isHelms = (key: string): boolean =>
      (live.metadata.managedFields ?? []).some(
        ({ manager, fieldsV1 }) =>
          manager === "helm" && ["f:data", "f:stringData"].some((field) => `f:${key}` in fieldsAt(fieldsV1, field)),
      );
    const keys = Object.entries(fieldsAt(live, "data"))
      .filter(([key, value]) => (key in wanted ? bytesOf(wanted[key]) !== bytesOf(value) : isHelms(key)))
      .map(([key]) => key);
    if (keys.length === 0) return [];
    return {
      code: "needs-confirmation",
      ...locationOf(change),
      message: `taking it over from Helm would change or remove its live ${keys.join(", ")}`,
      hint: "Give the chart the values that Helm has (helm get values), or the live ones if it made them at random. If you mean to change them, add --yes.",
    };
  });
}
