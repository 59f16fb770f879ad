// A release's record as one command sees it: read once, and then saved in order.

import { prepareRules } from "../health/rules.ts";
import type { Head, StoredRevision } from "../model/record.ts";
import type { Live } from "../plan/types.ts";
import { recordPermissions, type ReleaseSession } from "./access.ts";
import { hasCompleted, inventoryOf, wouldPass } from "./inventory.ts";
import type { Attempt, Ledger } from "./ledger.ts";
import { withRestored } from "./restored.ts";
import { superseded } from "./revisions.ts";
import type { NewRevision, Store } from "./store.ts";

export type ReleaseRecord = {
  store: Store;
  /** As it should be. It is ahead of the store's when a write is still to come, or was refused. */
  head: Head;
  /** Amends the head and writes it, after the writes that were asked for earlier. */
  save: (amend: (head: Head) => Head, added?: readonly NewRevision[]) => Promise<void>;
};

export function recordOf(store: Store): ReleaseRecord {
  let saving = Promise.resolve();
  const record: ReleaseRecord = {
    store,
    head: store.head,
    save(amend, added = []) {
      const write = async (): Promise<void> => {
        const next = amend(record.head);
        if (added.length === 0) record.head = next;
        await store.save(next, added);
        record.head = store.head;
      };
      return (saving = saving.then(write, write));
    },
  };
  return record;
}

/** A revision that passed before its rollouts were complete becomes good once they are found complete. */
export function withObserved(head: Head, live: Live): Head {
  const latest = head.revisions.at(-1);
  if (latest?.outcome !== "succeeded" || latest.good) return head;
  const inventory = inventoryOf(head.inventory);
  const rules = latest.judging?.health;
  const good = hasCompleted(inventory, live, rules);
  if (!good && !(latest.unjudged && wouldPass(inventory, live, rules))) return head;
  return {
    ...head,
    revisions: head.revisions.with(-1, { ...latest, good, unjudged: undefined }),
    inventory: head.inventory.map((entry) => ({
      ...entry,
      attempt: undefined,
      good: good ? entry.digest : entry.good,
    })),
  };
}

/** The parts of a ledger that every command on a release shares. */
export function ledgerBasics(
  session: ReleaseSession,
  opening: Promise<ReleaseRecord>,
): Pick<Ledger, "release" | "permissions" | "open" | "observe"> {
  let record: ReleaseRecord | undefined;
  return {
    release: session.release,
    permissions: recordPermissions(session.release),
    async open() {
      record = await opening;
      const { salt, inventory, generated = {} } = record.head;
      session.redactor.learn(Object.values(generated));
      await prepareRules(record.head.revisions.at(-1)?.judging?.health);
      return { salt, inventory: inventoryOf(inventory) };
    },
    observe(inventory, live) {
      const head = record && withObserved(withRestored(record.head, record.store.uid, session.release, live), live);
      if (!record || !head || head === record.head) return inventory;
      record.head = head;
      return inventoryOf(head.inventory);
    },
  };
}

/** Amends a revision. It is stored with the record's next write. */
export function noteOnRevision(record: ReleaseRecord, number: number, fields: Partial<StoredRevision>): void {
  const revisions = record.head.revisions.map((one) => (one.revision === number ? { ...one, ...fields } : one));
  record.head = { ...record.head, revisions };
}

/** The writes of an attempt at one revision. `added` has that revision, unless the attempt goes on with an earlier one. */
export function recording(
  record: ReleaseRecord,
  revision: number,
  added: readonly NewRevision[] = [],
  fields: Partial<Head> = {},
): Pick<Attempt, "revision" | "begin" | "save"> {
  return {
    revision,
    begin: (inventory) =>
      record.save(
        (head) => ({
          ...head,
          ...fields,
          revisions: added.length > 0 ? superseded(head.revisions) : head.revisions,
          inventory: [...inventory.values()],
        }),
        added,
      ),
    save: (inventory, update) =>
      record.save((head) => ({
        ...head,
        revisions: head.revisions.map((one) => (one.revision === revision ? { ...one, ...update } : one)),
        inventory: [...inventory.values()],
      })),
  };
}
