import { spareOccupied } from "../engine/occupants.ts";
import { runPipeline } from "../engine/pipeline.ts";
import { previewOf } from "../engine/preview.ts";
import { type Input, NO_RECOVERY, type Profile, type Reviser } from "../engine/profile.ts";
import { DELETION_LIMIT } from "../engine/remove.ts";
import { removalResult } from "../engine/report.ts";
import { resultOf } from "../engine/result.ts";
import { pickAll } from "../engine/run.ts";
import { isKind } from "../model/kinds.ts";
import { keyOf } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import type { Entry } from "../model/record.ts";
import type { PlanResult, Result } from "../model/result.ts";
import { isKeptAsData } from "../plan/removals.ts";
import { type Inventory, keysOf, type Plan, type Removal, valuesAt } from "../plan/types.ts";
import { existingStoreOf, inRelease, type ReleaseSession, storeOf, withLock } from "../release/access.ts";
import { heedFreeze } from "../release/freeze.ts";
import { type Ledger, type RevisionUpdate, UNRECORDED } from "../release/ledger.ts";
import { recordOf, type ReleaseRecord } from "../release/record.ts";
import { currentOf } from "../release/revisions.ts";
import { teardown } from "../strategies/teardown.ts";
import type { DeleteOptions } from "./options.ts";
import { deployProfile } from "./profile.ts";
import { type Hooks, hooksOf } from "./release/hooks.ts";
import {
  createdNamespaceOf,
  mayNeedPasswords,
  withCreatedNamespace,
  withHookSecrets,
  withSetClaims,
} from "./release/leftovers.ts";
import { ledgerOver } from "./release/recorded.ts";
import { operate, type PartialResult } from "./session.ts";
import { waitOptionsOf } from "./validate.ts";

/** Erases the record, or reduces it to the data that is kept. */
type Close = () => Promise<void>;

const NOTHING: Input = { manifests: [] };

function deleteProfile(ledger: Ledger, revisers: Reviser[], { pruneData, timeout }: DeleteOptions): Profile {
  const profile = deployProfile(ledger, { pruneData, timeout: timeout ?? DELETION_LIMIT });
  return {
    ...profile,
    revisers: [...revisers, spareOccupied],
    strategies: [teardown(profile.waits.timeout ?? DELETION_LIMIT)],
    checks: [],
    recovery: NO_RECOVERY,
  };
}

/**
 * What is kept as data stays on record, so that deleting again with `--prune-data` can find it. Generated passwords
 * stay with any data that does, whatever keeps it, since a new deploy could not open it with new ones.
 */
function deletionLedger(
  session: ReleaseSession,
  record: ReleaseRecord,
  whenDone: (close: Close) => Promise<void>,
): Ledger {
  return ledgerOver(session, record, async ({ removals, state }) => {
    const hasPasswords = Object.keys(record.head.generated ?? {}).length > 0;
    const own = removals.filter(({ isForeign }) => !isForeign);
    const data = own.filter((removal) => isKeptAsData(removal) || (hasPasswords && mayNeedPasswords(removal)));
    const setClaimsIn = (some: readonly Removal[]): Entry[] =>
      some
        .filter(({ key, live }) => isKind(live, "PersistentVolumeClaim") && !state.inventory.has(key))
        .map(({ id, live }) => ({ ...id, uid: live.metadata.uid }));

    // Once a StatefulSet is gone, only the record leads to its claims.
    async function begin(): Promise<void> {
      const claims = setClaimsIn(own);
      if (claims.length > 0) await record.save((head) => ({ ...head, claims }));
    }
    async function save(inventory: Inventory, { outcome }: RevisionUpdate = {}): Promise<void> {
      if (outcome === "succeeded") await whenDone(() => close(inventory));
    }
    async function close(inventory: Inventory): Promise<void> {
      const [kept, claims] = [pickAll(inventory, keysOf(data)), setClaimsIn(data)];
      if (kept.length + claims.length === 0) return record.store.erase();
      await record.save((head) => ({ ...head, revisions: [], inventory: kept, claims }));
      if (hasPasswords) session.emit({ type: "note", message: "the generated passwords are kept with the data" });
    }
    return { begin, save };
  });
}

/** `close` ends the record of a release with hooks. That waits for them, so that a hook which fails can be run again. */
type Deletion = { profile: Profile; hooks?: Hooks; close: Close };

/** How to delete the release. A namespace that was made for it can be deleted after its record has been. */
async function deletionOf(session: ReleaseSession, options: DeleteOptions, isPlan = false): Promise<Deletion> {
  const created = await createdNamespaceOf(session);
  const record = recordOf(await (created && options.pruneData ? storeOf(session) : existingStoreOf(session)));
  heedFreeze(session, record.store, { isPlan });
  const { revisions } = record.head;
  const hooks = await hooksOf(session, record, currentOf(revisions) ?? revisions.at(-1), "delete", options);
  let postponed: Close | undefined;
  const ledger = deletionLedger(session, record, async (close) => (hooks ? void (postponed = close) : close()));
  const revisers = [withSetClaims(record), withHookSecrets, withCreatedNamespace(created)];
  return { profile: deleteProfile(ledger, revisers, options), hooks, close: async () => postponed?.() };
}

async function previewDeletion(session: ReleaseSession, { profile }: Deletion): Promise<Plan> {
  return (await runPipeline(session, NOTHING, profile, "preview")).plan;
}

async function runDeletion(
  session: ReleaseSession,
  options: DeleteOptions,
  split: Profile["split"],
): Promise<PartialResult> {
  const { profile, hooks, close } = await deletionOf(session, options);
  const work = async (): Promise<PartialResult> => resultOf(await runPipeline(session, NOTHING, { ...profile, split }));
  if (!hooks) return work();
  // A hook may do what cannot be undone, so none runs for a deletion that would be refused.
  const { plan, state } = await runPipeline(session, NOTHING, profile, "check");
  // An earlier try got past the pre hooks if all that may go is gone. A hook that has run may be gone by its policy.
  const isAlreadyGone =
    Object.values(plan.removals).every(({ keep, live }) => keep ?? isKind(live, "Namespace")) &&
    pickAll(state.inventory, plan.forgotten).some(({ ran }) => !ran);
  const result = await hooks.around(work, isAlreadyGone);
  if (result.outcome === "succeeded") await close();
  return result;
}

/** Removes a release's objects, in reverse order, and waits until they are gone. Data stays unless `pruneData` is set. */
export function deleteRelease(options: DeleteOptions): Promise<Result> {
  return operate(options, {}, async (plain) => {
    const session = inRelease(plain, options.release);
    const { timeout } = waitOptionsOf(options);
    if (!options.yes) {
      const count = Object.values((await previewDeletion(session, await deletionOf(session, options))).removals).filter(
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
    const result = await withLock(session, "delete", timeout, (locked) => runDeletion(locked, options, split));
    if (result.outcome !== "succeeded" || home.length === 0) return result;

    const ledger: Ledger = {
      release: session.release,
      open: async () => ({ salt: "", inventory: new Map() }),
      attempt: async () => UNRECORDED,
    };
    const onlyHome: Reviser = async () => ({ changes: [], removals: home });
    const last = resultOf(await runPipeline(session, NOTHING, deleteProfile(ledger, [onlyHome], options)));
    return { ...last, resources: [...(result.resources ?? []), ...last.resources] };
  });
}

/** What `deleteRelease` would do. It writes nothing and takes no lock. */
export function planDelete(options: DeleteOptions): Promise<PlanResult> {
  return operate<Pick<PlanResult, "changes">>(options, { changes: [] }, async (plain) => {
    const session = inRelease(plain, options.release);
    const deletion = await deletionOf(session, options, true);
    const plan = await previewDeletion(session, deletion);
    const { pre = [], post = [] } = (await deletion.hooks?.preview()) ?? {};
    const { changes } = await previewOf(session, plan);
    const removals = valuesAt(plan.removals, changes.map(keyOf));
    return { outcome: "succeeded", resources: removals.map(removalResult), changes: [...pre, ...changes, ...post] };
  });
}
