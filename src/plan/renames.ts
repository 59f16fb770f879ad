// Which objects stand in for which, and the guard against a deploy of the wrong manifests.
import { isTask, isWorkload } from "../model/kinds.ts";
import { groupKindOf, type KubeObject, nameOf } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import { groupBy } from "../util/data.ts";
import type { Change, Removal } from "./types.ts";

/** A name without its trailing version or hash. */
function stemOf({ metadata: { name, generateName } }: KubeObject): string {
  return (
    generateName?.replace(/-$/, "") ??
    name.replace(/-(v?\d[\w.]*(-(alpha|beta|rc)[\w.]*)?|(?=[a-z]*\d)[a-z\d]{8,10}|[bcdfghkmt]{10})$/, "")
  );
}

function familyOf(object: KubeObject): string {
  return `${isWorkload(object) ? "workload" : groupKindOf(object)}/${object.metadata.namespace ?? ""}`;
}

/** Whether one is a new version of the other, or one of its shards, or its shards merged. */
export function isSuccessor(next: KubeObject, old: KubeObject): boolean {
  if (familyOf(next) !== familyOf(old)) return false;
  const [a, b] = [stemOf(next), stemOf(old)];
  return a === b || (isWorkload(next) && (a.startsWith(`${b}-`) || b.startsWith(`${a}-`)));
}

/** The names of the first few objects, and a count of the rest. */
export function listed(objects: readonly KubeObject[]): string {
  return objects.slice(0, 5).map(nameOf).join(", ") + (objects.length > 5 ? ` and ${objects.length - 5} more` : "");
}

export function wrongInputProblems(changes: readonly Change[], removals: readonly Removal[]): Problem[] {
  const going = removals.filter(({ keep }) => !keep).map(({ live }) => live);
  if (going.length === 0) return [];
  const wanted = groupBy(
    changes.map(({ object }) => object),
    familyOf,
  );
  const stems = new Set(changes.map(({ object }) => `${familyOf(object)}/${stemOf(object)}`));
  const lost = going.filter(
    (old) =>
      !stems.has(`${familyOf(old)}/${stemOf(old)}`) &&
      !(isWorkload(old) && wanted.get(familyOf(old))?.some((next) => isSuccessor(next, old))),
  );
  const staying = changes.filter(({ action, adopted, leavesHelm, live, object }) =>
    live ? !adopted || leavesHelm : action === "unchanged" && isTask(object),
  ).length;
  const before = staying + going.length;
  const after = changes.length + Math.max(0, going.length - lost.length - (changes.length - staying));

  let effect: string | undefined;
  if (going.some(isWorkload) && !changes.some(({ object }) => isWorkload(object)))
    effect = "leave the release with no workload";
  else if (staying === 0 && lost.length === going.length) effect = "keep none of the release's objects";
  else if (after < before / 2 && before - after > 5)
    effect = `shrink the release from ${before} objects to ${changes.length}`;
  if (!effect) return [];
  return [
    {
      code: "needs-confirmation",
      message: `these manifests would ${effect}, deleting ${listed(going)}`,
      hint: "Check -f and the release's name. If this is what you mean, add --yes.",
    },
  ];
}
