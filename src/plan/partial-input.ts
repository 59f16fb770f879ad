// The guards against input that looks partial: a file that gave nothing, or another environment's manifests.

import { isKind, isWorkload } from "../model/kinds.ts";
import { groupKindOf, type KubeObject, type Manifest } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import { groupBy } from "../util/data.ts";
import { listed } from "./renames.ts";
import type { Changes } from "./strategy.ts";

/** A file or folder that is on disk and gave no input. */
export type MissedFile = { path: string; why: "empty" | "unread" };

/** An object that would be pruned, and the file that should have described it. */
export type MissedObject = { live: KubeObject; missed: MissedFile };

type Origin = Pick<Manifest, "file" | "source">;

/** The file that a manifest came from. A record with no `file` has at most the path in its `source`. */
export function fileOf({ file, source }: Origin): string | undefined {
  return file ?? source?.replace(/( \(rendered\))?:\d+$/, "");
}

/** The chart that a manifest was rendered from. Its `source` is then Helm's template, which names no line. */
export function chartOf({ source }: Origin): string | undefined {
  return /^([^\s/]+)\/\S+\.(?:ya?ml|tpl|json)$/.exec(source ?? "")?.[1];
}

export function missedFileProblems(objects: readonly MissedObject[]): Problem[] {
  return [...groupBy(objects, ({ missed }) => missed.path)].map(([source, own]) => {
    const names = listed(own.map(({ live }) => live));
    const [state, fix] =
      own[0]?.missed.why === "empty"
        ? ["the file is empty", "Check whatever writes it. If this is what you mean, delete the file or add --yes."]
        : [
            "it was not read",
            "The folders inside a folder are read only with -R. If this is what you mean, add --yes.",
          ];
    return { code: "needs-confirmation", source, message: `${state}, so ${names} would be deleted`, hint: fix };
  });
}

const runsPods = (object: KubeObject): boolean => isWorkload(object) || isKind(object, "CronJob.batch");
const namespaceOf = ({ metadata }: KubeObject): string | undefined => metadata.namespace;
const localName = (object: KubeObject): string => `${groupKindOf(object)}/${object.metadata.name}`;

/**
 * Doubts a deploy that empties one namespace in favour of another, as staging's manifests do to production's release.
 * A namespace is left when all its workloads go, or where it has none, all its objects. The other namespace is one that
 * gets its first workload, or that has an object of the same name.
 */
export function leftNamespaceProblems({ changes, removals }: Changes): Problem[] {
  const wanted = changes.filter(({ object }) => namespaceOf(object));
  const inUse = new Set(
    wanted
      .filter(({ object, live, adopted }) => runsPods(object) && live && !adopted)
      .map(({ object }) => namespaceOf(object)),
  );
  for (const { live } of removals) if (runsPods(live)) inUse.add(namespaceOf(live));
  const going = removals.filter(({ keep, id }) => !keep && id.namespace).map(({ live }) => live);

  return [...groupBy(going, namespaceOf)].flatMap(([namespace, all]): Problem | [] => {
    const counts = all.some(runsPods) ? runsPods : () => true;
    const leaving = all.filter(counts);
    const staying = wanted.map(({ object }) => object).filter(counts);
    if (staying.some((object) => namespaceOf(object) === namespace)) return [];
    const names = new Set(leaving.map(localName));
    const heir =
      staying.find((object) => names.has(localName(object))) ??
      staying.find((object) => counts === runsPods && !inUse.has(namespaceOf(object)));
    if (!heir) return [];
    return {
      code: "needs-confirmation",
      message: `these manifests would leave the namespace ${namespace} for ${namespaceOf(heir)}, deleting ${listed(leaving)}`,
      hint: "Each environment needs a release of its own: give another name, or -n. If you mean to move, add --yes.",
    };
  });
}
