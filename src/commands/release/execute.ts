// Runs a plan while keeping the release's record true at every moment, whenever the process may die.
import { type GroupResult, runGroup } from "../../engine/run.ts";
import { outcomeOfError } from "../../kube/outcome.ts";
import type { WaitOptions } from "../../kube/runtime.ts";
import type { Head, StoredRevision } from "../../model/record.ts";
import { inventoryOf, markGood, reconcile, widen } from "../../plan/inventory.ts";
import { planGroup } from "../../plan/steps.ts";
import type { ApplyPolicy, Inventory } from "../../plan/types.ts";
import type { ReleaseSession } from "../../release/access.ts";
import { superseded } from "../../release/revisions.ts";
import type { NewRevision, Store } from "../../release/store.ts";
import type { Draft } from "./draft.ts";

export type Execution = {
  store: Store;
  head: Head;
  draft: Draft;
  rules: ApplyPolicy;
  limits: WaitOptions;
  /** The revision that this run belongs to, and the revisions to add before its first write. */
  revision: number;
  added?: readonly NewRevision[];
  /** How the revision's entry changes, before the run and after it. */
  atStart?: Partial<StoredRevision>;
  atEnd: (result: GroupResult) => Partial<StoredRevision>;
  /** Runs after the steps, unless contact is lost, and before the outcome is recorded. */
  afterwards?: (result: GroupResult) => Promise<void>;
};

export async function execute(session: ReleaseSession, execution: Execution): Promise<GroupResult> {
  const { store, head, draft, rules, limits, revision, added = [] } = execution;
  const group = planGroup(draft.changes, draft.removals, rules);
  const forgotten = new Set(draft.forgotten);
  const before = new Map([...inventoryOf(head.inventory)].filter(([key]) => !forgotten.has(key)));
  const widened = widen(before, group.changes, revision);
  const headWith = (base: Head, inventory: Inventory, update: Partial<StoredRevision> = {}): Head => ({
    ...base,
    revisions: base.revisions.map((entry) => (entry.revision === revision ? { ...entry, ...update } : entry)),
    inventory: [...inventory.values()],
  });

  const writes = group.changes.filter(({ action }) => action !== "unchanged" && action !== "kept").length;
  session.emit({
    type: "planned",
    revision: rules.rollback === "automatic" ? undefined : revision,
    writes,
    unchanged: group.changes.length - writes,
  });
  let base = head;
  let hasBegun = false;
  const result = await runGroup(session, group, {
    rules,
    limits,
    async begin() {
      if (added.length > 0 || group.steps.length > 0) {
        const earlier = added.length > 0 ? { ...head, revisions: superseded(head.revisions) } : head;
        await store.save(headWith(earlier, widened, execution.atStart), added);
        base = store.head;
      }
      hasBegun = true;
    },
    checkpoint: (journal) => store.save(headWith(base, reconcile(widened, group.changes, journal))),
  });
  if (!hasBegun || result.outcome === "unknown") return result;

  try {
    await execution.afterwards?.(result);
    const reconciled = reconcile(widened, group.changes, result.journal, before);
    const left = new Set(
      [...group.changes.filter(({ action }) => action === "kept"), ...(rules.rollback ? group.removals : [])].map(
        ({ key }) => key,
      ),
    );
    await store.save(
      headWith(base, result.complete ? markGood(reconciled, left) : reconciled, execution.atEnd(result)),
    );
    return result;
  } catch (error) {
    const { problems } = outcomeOfError(error, session.signal, true);
    return { ...result, outcome: "unknown", problems: [...result.problems, ...problems] };
  }
}

/** A run that was refused at its very start has not changed anything, but its revision did not succeed. */
export function recordedOutcome({ outcome, complete, held }: GroupResult): Pick<StoredRevision, "outcome" | "good"> {
  if (held) return { outcome: "held", good: false };
  return { outcome: outcome === "refused" ? "failed" : outcome, good: complete };
}
