import { runPipeline } from "../engine/pipeline.ts";
import { previewOf } from "../engine/preview.ts";
import { type Input, NO_RECOVERY, type Profile } from "../engine/profile.ts";
import { DELETION_LIMIT } from "../engine/remove.ts";
import { removalResult } from "../engine/report.ts";
import { resultOf } from "../engine/result.ts";
import { pickAll } from "../engine/run.ts";
import { isKind } from "../model/kinds.ts";
import { keyOf } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import type { PlanResult, Result } from "../model/result.ts";
import { DATA_IS_KEPT } from "../plan/removals.ts";
import { type Inventory, keysOf, type Plan, type Removal, valuesAt } from "../plan/types.ts";
import { existingStoreOf, inRelease, type ReleaseSession, withLock } from "../release/access.ts";
import { inventoryOf } from "../release/inventory.ts";
import { type Ledger, type RevisionUpdate, UNRECORDED } from "../release/ledger.ts";
import { recordOf, type ReleaseRecord } from "../release/record.ts";
import { teardown } from "../strategies/teardown.ts";
import type { DeleteOptions } from "./options.ts";
import { deployProfile } from "./profile.ts";
import { ledgerOver } from "./release/recorded.ts";
import { operate } from "./session.ts";
import { waitOptionsOf } from "./validate.ts";

const NOTHING: Input = { manifests: [] };

function deleteProfile(ledger: Ledger, { pruneData, timeout }: DeleteOptions): Profile {
  const profile = deployProfile(ledger, { pruneData, timeout });
  return {
    ...profile,
    strategies: [teardown(profile.waits.timeout ?? DELETION_LIMIT)],
    checks: [],
    recovery: NO_RECOVERY,
  };
}

/** What is kept as data stays on record, so that deleting again with `--prune-data` can find it. */
function deletionLedger(session: ReleaseSession, record: ReleaseRecord): Ledger {
  return ledgerOver(session, record, async ({ removals }) => {
    const data = keysOf(removals.filter(({ keep }) => keep === DATA_IS_KEPT));
    async function save(inventory: Inventory, { outcome }: RevisionUpdate = {}): Promise<void> {
      if (outcome !== "succeeded") return;
      const kept = pickAll(inventory, data);
      await (kept.length > 0
        ? record.save((head) => ({ ...head, revisions: [], inventory: kept }))
        : record.store.erase());
    }
    return { ...UNRECORDED, save };
  });
}

async function previewDeletion(session: ReleaseSession, options: DeleteOptions): Promise<Plan> {
  const ledger = deletionLedger(session, recordOf(await existingStoreOf(session)));
  return (await runPipeline(session, NOTHING, deleteProfile(ledger, options), "preview")).plan;
}

/** Removes a release's objects, in reverse order, and waits until they are gone. Data stays unless `pruneData` is set. */
export function deleteRelease(options: DeleteOptions): Promise<Result> {
  return operate(options, {}, async (plain) => {
    const session = inRelease(plain, options.release);
    const { timeout } = waitOptionsOf(options);
    if (!options.yes) {
      const count = Object.values((await previewDeletion(session, options)).removals).filter(
        ({ keep }) => !keep,
      ).length;
      const message = `this would delete the release and ${count} of its objects`;
      throw new Refusal({
        code: "needs-confirmation",
        message,
        hint: "See them with --dry-run, and confirm with --yes.",
      });
    }

    // The release's own namespace holds the lock and the record, so it is left to go after them.
    const home: Removal[] = [];
    const isHome = ({ live, keep }: Removal): boolean =>
      !keep && isKind(live, "Namespace") && live.metadata.name === session.namespace;
    const split: Profile["split"] = ({ removals }) => {
      home.push(...removals.filter(isHome));
      return [{ name: "", changes: [], removals: removals.filter((removal) => !isHome(removal)) }];
    };
    const result = await withLock(session, "delete", timeout, async (locked) => {
      const ledger = deletionLedger(locked, recordOf(await existingStoreOf(locked)));
      return resultOf(await runPipeline(locked, NOTHING, { ...deleteProfile(ledger, options), split }));
    });
    if (result.outcome !== "succeeded" || home.length === 0) return result;

    const inventory = inventoryOf(home.map(({ id, live }) => ({ ...id, uid: live.metadata.uid })));
    const ledger: Ledger = { open: async () => ({ salt: "", inventory }), attempt: async () => UNRECORDED };
    const last = resultOf(await runPipeline(session, NOTHING, deleteProfile(ledger, options)));
    return { ...last, resources: [...result.resources, ...last.resources] };
  });
}

/** What `deleteRelease` would do. It writes nothing and takes no lock. */
export function planDelete(options: DeleteOptions): Promise<PlanResult> {
  return operate<Pick<PlanResult, "changes">>(options, { changes: [] }, async (plain) => {
    const session = inRelease(plain, options.release);
    const plan = await previewDeletion(session, options);
    const { changes } = await previewOf(session, plan);
    const removals = valuesAt(plan.removals, changes.map(keyOf));
    return { outcome: "succeeded", resources: removals.map(removalResult), changes };
  });
}
