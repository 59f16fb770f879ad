// One record for add-ons that are deployed side by side, each with its own verdict.
import { type GroupResult, runGroup } from "../../engine/run.ts";
import type { WaitOptions } from "../../kube/runtime.ts";
import { keyOf } from "../../model/object.ts";
import { Refusal } from "../../model/problem.ts";
import type { Entry, RecordedManifest } from "../../model/record.ts";
import { reconcile, widen } from "../../plan/inventory.ts";
import { planGroup } from "../../plan/steps.ts";
import type { ApplyPolicy, Inventory } from "../../plan/types.ts";
import type { ReleaseSession } from "../../release/access.ts";
import { nextNumber } from "../../release/revisions.ts";
import type { NewRevision, Store } from "../../release/store.ts";
import type { Addon } from "./components.ts";
import type { FolderDraft } from "./draft.ts";

export type Ledger = {
  inventory: () => Inventory;
  /** Runs an add-on's plan, with its objects on record before the first write. */
  run: (addon: Addon, rules: ApplyPolicy) => Promise<GroupResult>;
  /** Each object as it was when its add-on was last good, by key. */
  lastGood: ReadonlyMap<string, RecordedManifest>;
  save: (added?: readonly NewRevision[]) => Promise<void>;
};

/** A pass that was killed may have listed its revision without storing the manifests. */
async function lastGoodIn(store: Store): Promise<Ledger["lastGood"]> {
  for (const revision of store.head.revisions.toReversed()) {
    try {
      const { manifests } = await store.contentsOf(revision);
      return new Map(manifests.map((manifest) => [keyOf(manifest.object), manifest]));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
    }
  }
  return new Map();
}

/** It reads all that it needs now, since nothing can be read once the pass is interrupted. */
export async function openLedger(
  session: ReleaseSession,
  { store, situation, draft }: FolderDraft,
  limits: WaitOptions,
): Promise<Ledger> {
  const lastGood = await lastGoodIn(store);
  const revision = nextNumber(store.head.revisions);
  let inventory: Inventory = new Map([...situation.inventory].filter(([key]) => !draft.forgotten.includes(key)));
  let saving = Promise.resolve();

  const save: Ledger["save"] = (added) => {
    saving = saving.then(() =>
      store.save({ ...store.head, role: "addons", inventory: [...inventory.values()] }, added),
    );
    return saving;
  };
  const amend = ({ changes }: Addon, update: (entry: Entry) => Partial<Entry>): void => {
    const keys = new Set(changes.map(({ key }) => key));
    inventory = new Map(
      [...inventory].map(([key, entry]) => [key, keys.has(key) ? { ...entry, ...update(entry) } : entry]),
    );
  };

  return {
    inventory: () => inventory,
    save,
    async run(addon, rules) {
      const group = planGroup(addon.changes, addon.removals, rules);
      const before = inventory;
      const addonOf = new Map(addon.changes.map((change) => [change.key, change.addon ?? addon.name]));
      const label = (): void => amend(addon, (entry) => ({ addon: addonOf.get(keyOf(entry)) }));
      inventory = widen(inventory, group.changes, revision);
      label();
      // Stages mean little while several add-ons are each at their own.
      const runtime = {
        ...session,
        emit: ((event) => (event.type === "stage" ? undefined : session.emit(event))) satisfies typeof session.emit,
      };
      const result = await runGroup(runtime, group, {
        rules,
        limits,
        begin: group.steps.length > 0 ? save : undefined,
      });
      inventory = reconcile(inventory, group.changes, result.journal, before);
      label();
      if (result.complete) amend(addon, ({ digest }) => ({ good: digest }));
      return result;
    },
    lastGood,
  };
}
