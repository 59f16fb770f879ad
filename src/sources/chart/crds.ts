// A chart's `crds/` folders, and the kinds that documents define.
import { groupKindOf, idOf, type KubeObject, nameOf } from "../../model/object.ts";
import type { ResourceType } from "../../model/resource-type.ts";
import { typesDefinedBy } from "../../plan/resolve.ts";
import { textAt } from "../../util/data.ts";
import type { ChartTarget } from "../options.ts";
import type { Document } from "../yaml.ts";

export function objectIn({ value }: Document): KubeObject | undefined {
  const isObject = textAt(value, "apiVersion") && textAt(value, "kind") && textAt(value, "metadata", "name");
  return isObject ? (value as KubeObject) : undefined;
}

export function typesIn(documents: readonly Document[]): ResourceType[] {
  return documents.flatMap((document) => objectIn(document) ?? []).flatMap(typesDefinedBy);
}

/** The documents from `crds/` folders. Helm names a file only above its first document. */
export function inCrdsFolder(documents: readonly Document[]): Document[] {
  let file = "";
  return documents.filter(({ template }) => /^[^/]+\/(charts\/[^/]+\/)*crds\//.test((file = template ?? file)));
}

/**
 * Leaves out the CRDs of `crds/` that something else supplies, as Helm does. So two releases of one chart can share a
 * cluster, and neither downgrades a CRD that is not its own.
 */
export async function withoutSuppliedCrds(
  documents: Document[],
  earlier: readonly Document[],
  target: ChartTarget | undefined,
  signal?: AbortSignal,
): Promise<Document[]> {
  const given = new Set(typesIn(earlier).map(groupKindOf));
  const served = new Set((await target?.cluster.discover({ signal }))?.types.map(groupKindOf));
  const supplied = new Set<Document>();
  for (const document of inCrdsFolder(documents)) {
    const [crd, [kind]] = [objectIn(document), typesIn([document]).map(groupKindOf)];
    if (!crd || !kind) continue;
    if (given.has(kind)) supplied.add(document);
    else if (target && served.has(kind) && !target.adopt && !(await target.entryOf(idOf(crd)))) {
      supplied.add(document);
      target.note(`${nameOf(crd)} is in the cluster already, and is left as it is. --adopt takes it over`);
    }
    given.add(kind);
  }
  return documents.filter((document) => !supplied.has(document));
}
