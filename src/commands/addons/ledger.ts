// One record for add-ons that are deployed side by side, each with its own verdict and rollback.

import type { Input } from "../../engine/profile.ts";
import { keyOf } from "../../model/object.ts";
import { isOnTrial } from "../../model/record.ts";
import { ranBefore } from "../../plan/undo.ts";
import { type ReleaseSession, storeOf } from "../../release/access.ts";
import { authorOf } from "../../release/author.ts";
import { deployLedger } from "../../release/deploy-ledger.ts";
import type { Ledger } from "../../release/ledger.ts";
import { pendingUndo } from "../../release/pending-undo.ts";
import { recordOf } from "../../release/record.ts";
import { digestOfAll, isUnfinished } from "../../release/revisions.ts";
import { groupBy } from "../../util/data.ts";

export function addonsLedger(session: ReleaseSession, willRun: boolean, encrypted?: Input["encrypted"]): Ledger {
  const opening = storeOf(session, "addons").then(recordOf);
  const ledger = deployLedger(session, opening, {
    role: "addons",
    onFreeze: { isPlan: !willRun },
    encrypted,
    author: willRun ? authorOf(session, undefined) : undefined,
  });
  return {
    ...ledger,
    async installTest(desired) {
      const { inventory } = await ledger.open(desired);
      const replaced = new Set(
        (await pendingUndo(await opening)).flatMap(({ id, entry }) => (entry ? [keyOf(id)] : [])),
      );
      // A task is never on trial, so it says nothing of whether its add-on has passed.
      const passed = [...inventory].filter(
        ([key, entry]) =>
          entry.good !== undefined || replaced.has(key) || (!isOnTrial(entry) && !["Job", "Pod"].includes(entry.kind)),
      );
      const installed = new Set(passed.map(([, { addon }]) => addon));
      return ({ addon }) => !installed.has(addon);
    },
    // The tasks of every deploy run once for each state of their add-on's files.
    async deployIds(desired) {
      const digests = new Map(
        [...groupBy(desired, ({ addon }) => addon)].map(([addon, own]) => [addon, digestOfAll(own)]),
      );
      return ({ addon }) => digests.get(addon) ?? "";
    },
    async attempt(proposal) {
      const attempt = await ledger.attempt(proposal);
      const { revision = 0, undo = [] } = attempt;
      const listed = (await opening).head.revisions.find((one) => one.revision === revision);
      // A pass that leaves a failed add-on alone, or rolls one back, does not make the folder's revision a success.
      const isSettled =
        listed !== undefined && !isUnfinished(listed) && proposal.changes.length < proposal.desired.length;
      return {
        ...attempt,
        deployId: undefined,
        reused: undefined,
        rollbackTarget: (addon) =>
          ranBefore(addon, undo, addon.name) ? { toRevision: revision - 1 } : { reason: "it has no earlier version" },
        save: (inventory, { rollback: _rollback, ...update } = {}) => attempt.save(inventory, isSettled ? {} : update),
      };
    },
  };
}
