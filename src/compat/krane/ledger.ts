// krane keeps no record. It owns whatever `kubectl apply` has marked, and can return only to what this deploy found.

import { randomUUID } from "node:crypto";
import { emptyReads, lookUp, toLookUp } from "../../engine/read.ts";
import { ApiError } from "../../kube/api-error.ts";
import { type Session, warnOf } from "../../kube/runtime.ts";
import { isHook } from "../../model/helm-hooks.ts";
import { isTask } from "../../model/kinds.ts";
import { groupKindOf, idOf, keyOf, type KubeObject } from "../../model/object.ts";
import { EARLIER_STATE } from "../../model/record.ts";
import { stageOf } from "../../plan/stages.ts";
import { keysOf } from "../../plan/types.ts";
import { ranBefore } from "../../plan/undo.ts";
import { undoOf } from "../../release/deploy-ledger.ts";
import { inventoryOf } from "../../release/inventory.ts";
import { type Attempt, type Ledger, UNRECORDED } from "../../release/ledger.ts";
import { uniqueBy } from "../../util/data.ts";
import { type Labels, selectorText } from "./checks.ts";
import { isPrunable, prunableTypes } from "./removals.ts";

export type Scope = { global?: boolean; selector?: Labels; prunes: boolean };

/** Every object in scope that `kubectl apply` has marked, as metadata. A kind that cannot be listed is not pruned. */
async function markedObjects(session: Session, { global, selector = {} }: Scope): Promise<KubeObject[]> {
  const discovery = await session.cluster.discover(session);
  const scope = { namespace: global ? undefined : session.namespace, metadataOnly: true };
  const labelSelector = selectorText(selector) || undefined;
  const unlisted = [...discovery.brokenGroups];
  const lists = await Promise.all(
    prunableTypes(discovery, !global).map(async (type) => {
      try {
        return (await session.cluster.list({ type, labelSelector, ...scope }, session)).filter(isPrunable);
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        // A kind that has just been removed has no objects.
        if (error.code !== 404) unlisted.push(groupKindOf(type));
        return [];
      }
    }),
  );
  const message = `these could not be listed, so none of them is pruned: ${unlisted.toSorted().join(", ")}`;
  if (unlisted.length > 0) warnOf(session, [{ code: "not-pruned", message }]);
  return lists.flat();
}

export function kraneLedger(session: Session, scope: Scope): Ledger {
  return {
    permissions: [],
    async open(desired) {
      const wanted = new Set(keysOf(desired));
      const marked = scope.prunes ? await markedObjects(session, scope) : [];
      // One object can be served by two groups, so UIDs count too.
      const uids = new Set(marked.filter((one) => wanted.has(keyOf(one))).map(({ metadata }) => metadata.uid));
      const leftovers = uniqueBy(marked, ({ metadata }) => metadata.uid).filter(
        ({ metadata }) => !uids.has(metadata.uid),
      );
      // Nothing here is derived from a Secret, so there is nothing for a salt to protect.
      return { salt: "", inventory: inventoryOf(leftovers.map((one) => ({ ...idOf(one), uid: one.metadata.uid }))) };
    },
    // Helm asks its record. With none, it is an install until something of the main stage is live.
    async installTest(desired) {
      const reads = emptyReads();
      const ordinary = desired.filter((one) => !isHook(one) && !isTask(one.object));
      const main = ordinary.filter((one) => stageOf(one) === "main");
      await lookUp(session, reads, (main.length > 0 ? main : ordinary).map(toLookUp));
      return () => reads.live.size === 0;
    },
    async deployIds() {
      const id = randomUUID();
      return () => id;
    },
    async attempt(proposal) {
      const undo = undoOf(proposal);
      const rollbackTarget: Attempt["rollbackTarget"] = (planned) =>
        ranBefore(planned, undo) ? { toRevision: EARLIER_STATE } : { reason: "none of these objects was there before" };
      return { ...UNRECORDED, undo, rollbackTarget };
    },
  };
}
