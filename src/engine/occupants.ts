// Looks into each Namespace and CRD that is about to be deleted.

import { CRD, isKind } from "../model/kinds.ts";
import { groupKindOf, type KubeObject } from "../model/object.ts";
import type { Discovery, ResourceType } from "../model/resource-type.ts";
import { occupantOf } from "../plan/occupants.ts";
import { typesDefinedBy } from "../plan/resolve.ts";
import { textAt, uniqueBy } from "../util/data.ts";
import type { Reviser } from "./profile.ts";
import { listEach } from "./read.ts";

/** The types of what would be deleted with a Namespace or a CRD. Events are nobody's. */
function typesIn(container: KubeObject, { types }: Discovery): ResourceType[] {
  const defined = typesDefinedBy(container).map(groupKindOf);
  return uniqueBy(types, groupKindOf).filter((type) =>
    isKind(container, CRD)
      ? defined.includes(groupKindOf(type))
      : type.namespaced &&
        !["Event", "Event.events.k8s.io"].includes(groupKindOf(type)) &&
        ["list", "delete"].every((verb) => type.verbs?.includes(verb)),
  );
}

/**
 * Keeps each Namespace and CRD that holds what must stay, or that cannot be looked into. Every profile has it, after
 * each reviser that adds or keeps a removal.
 */
export const spareOccupied: Reviser = async (runtime, { changes, removals }, { release }) => {
  const going = new Set(removals.filter(({ keep }) => !keep).map(({ live }) => live.metadata.uid));
  async function reasonToSpare(container: KubeObject): Promise<string | undefined> {
    const discovery = await runtime.cluster.discover(runtime);
    const namespace = isKind(container, "Namespace") ? container.metadata.name : undefined;
    const types = typesIn(container, discovery);
    const { objects, obstacle } = await listEach(runtime, types, namespace);
    const broken = discovery.brokenGroups.find((group) => namespace ?? group === textAt(container, "spec", "group"));
    const unknown = obstacle ?? (broken && `the API group ${broken} does not answer`);
    return (
      occupantOf(container, { release, contents: objects, going, kinds: new Set(types.map(groupKindOf)) }) ??
      (unknown && `${unknown}, so what it holds is not known`)
    );
  }
  const spared = await Promise.all(
    removals.map(async (removal) => {
      const { keep, live } = removal;
      const isDue = !keep && isKind(live, "Namespace", CRD) && !live.metadata.deletionTimestamp;
      return isDue ? { ...removal, keep: await reasonToSpare(live) } : removal;
    }),
  );
  return { changes, removals: spared };
};
