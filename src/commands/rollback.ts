import { type Mode, runPipeline } from "../engine/pipeline.ts";
import { previewOf } from "../engine/preview.ts";
import { type PipelineResult, resultOf } from "../engine/result.ts";
import { asRollback } from "../engine/undo.ts";
import { outcomeOfError } from "../kube/outcome.ts";
import { warnOf } from "../kube/runtime.ts";
import { whoText } from "../model/author.ts";
import type { Freeze } from "../model/freeze.ts";
import { type Key, keyOf, type KubeObject } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import type { Head, StoredRevision } from "../model/record.ts";
import type { PlanResult, Result } from "../model/result.ts";
import type { KeepRule } from "../plan/removals.ts";
import { keptByRollback } from "../plan/rollback-rules.ts";
import { type Exemption, undoManifests } from "../plan/undo-input.ts";
import { inRelease, type ReleaseSession } from "../release/access.ts";
import { authorOf } from "../release/author.ts";
import { writeFreeze } from "../release/freeze.ts";
import type { RevisionUpdate } from "../release/ledger.ts";
import { recording, type ReleaseRecord } from "../release/record.ts";
import {
  currentJudging,
  currentOf,
  hasPassed,
  judgingChanges,
  lastPassed,
  nextNumber,
  rollbackTarget,
  summarise,
} from "../release/revisions.ts";
import type { Store } from "../release/store.ts";
import { memberOf } from "./environments/member.ts";
import { setFreeze } from "./freeze.ts";
import { findRevision } from "./history.ts";
import type { RollbackOptions } from "./options.ts";
import { deployProfile } from "./profile.ts";
import { announced } from "./release/announce.ts";
import { hooksOf } from "./release/hooks.ts";
import { exemptionsFor } from "./release/exemptions.ts";
import {
  aheadOfDeploys,
  type Intervention,
  isAsBefore,
  noteStop,
  refuseIfFutile,
  restoredMeanwhile,
  silenced,
} from "./release/precedence.ts";
import {
  ledgerOver,
  manifestsOfRevision,
  presentRecord,
  readRelease,
  readUndo,
  recordedInput,
} from "./release/recorded.ts";
import { withoutSecrets } from "./release/without-secrets.ts";
import { operate, type PartialResult } from "./session.ts";
import { policyOf, waitOptionsOf } from "./validate.ts";

/** `manifests` are what would be applied, and `omitted` names the Secrets that are left out of them. */
export type RollbackPlan = PlanResult & { manifests: KubeObject[]; omitted: string[] };

type RolledBack = PipelineResult & { target: StoredRevision; head: Head };

/** After an automatic rollback, `rollback` could mean "finish that" or "go further", and either guess can do harm. */
function alreadyRolledBack(revisions: readonly StoredRevision[], { revision }: StoredRevision, to: number): Refusal {
  const further = rollbackTarget(revisions.filter((one) => one.revision <= to));
  const restore = `To put back every object as revision ${to} recorded it, give --to-revision ${to}.`;
  return new Refusal({
    code: "already-rolled-back",
    message: `revision ${revision} was already rolled back, to revision ${to}`,
    hint: further ? `To go further back, give --to-revision ${further.revision}. ${restore}` : restore,
  });
}

/** How long a person's rollback is taken to be for the same incident as another person's. */
const SAME_INCIDENT = 30 * 60_000;

/** Refuses to go on from a rollback that someone else has just made. Both most likely meant the same one. */
async function refuseSecondRollback(session: ReleaseSession, { revisions }: Head): Promise<void> {
  const latest = revisions.at(-1);
  if (latest?.restores === undefined || !hasPassed(latest)) return;
  const age = session.clock.now() - Date.parse(latest.time);
  if (age > SAME_INCIDENT || whoText(latest) === whoText(await authorOf(session, undefined))) return;
  const further = rollbackTarget(revisions);
  throw new Refusal({
    code: "already-rolled-back",
    message: `${whoText(latest)} rolled back to revision ${latest.restores} at ${latest.time.replace(/\.\d+Z$/, "Z")}`,
    hint: further && `To go further back, give --to-revision ${further.revision}.`,
  });
}

/** Where to go, and whether that is to undo a deploy which failed or never finished. */
function chooseTarget(
  { revisions }: Head,
  toRevision: number | undefined,
): { target: StoredRevision; isUndo: boolean } {
  if (toRevision) return { target: findRevision(revisions, toRevision), isUndo: false };
  const latest = revisions.at(-1);
  if (latest?.rollback?.outcome === "succeeded") throw alreadyRolledBack(revisions, latest, latest.rollback.toRevision);
  const isAttempt = latest !== undefined && !hasPassed(latest) && latest.restores === undefined;
  const target = isAttempt ? lastPassed(revisions, latest.revision) : undefined;
  if (target) return { target, isUndo: true };
  // A rollback that did not succeed is tried again, in the same way.
  const earlier = rollbackTarget(revisions);
  if (earlier) return { target: earlier, isUndo: latest?.isUndo === true && !hasPassed(latest) };
  const hint = "See tiderun history, and choose one with --to-revision.";
  throw new Refusal({ code: "revision-not-found", message: "there is no earlier good revision to go back to", hint });
}

/** In one of several environments, the command as a whole says whether and where this one goes back. */
function chosenAmongOthers(
  { revisions }: Head,
  options: RollbackOptions,
): { toRevision?: number; change?: StoredRevision } {
  const way = memberOf(options)?.wayBack?.(revisions) ?? { toRevision: options.toRevision };
  if ("reason" in way) throw new Refusal({ code: "not-changed", message: way.reason });
  return way;
}

/** What an automatic rollback of this revision would have left on the new version. */
async function exemptionsAfter(
  session: ReleaseSession,
  record: ReleaseRecord,
  change: StoredRevision,
): Promise<Map<Key, Exemption>> {
  const [{ undo = [] }, { live }] = await Promise.all([record.store.contentsOf(change), readRelease(session, record)]);
  return exemptionsFor(session, undo, live, change.judging?.health);
}

async function runRollback(
  session: ReleaseSession,
  record: ReleaseRecord,
  options: RollbackOptions,
  mode: Mode,
  postponeSuccess?: (update: RevisionUpdate) => void,
): Promise<RolledBack> {
  if (!options.toRevision && !memberOf(options)?.wayBack) await refuseSecondRollback(session, record.head);
  const author = mode === "run" ? await authorOf(session, options.message) : { user: "" };
  const { toRevision, change } = chosenAmongOthers(record.head, options);
  const { target, isUndo } = chooseTarget(record.head, toRevision);
  const isAutomatic = memberOf(options)?.isAutomatic;
  const exempt = change && isAutomatic ? await exemptionsAfter(session, record, change) : new Map<Key, Exemption>();
  const pending = isUndo ? await readUndo(session, record) : undefined;
  const manifests = pending
    ? undoManifests(pending.undo, pending.live, exempt, pending.unproven)
    : (await manifestsOfRevision(record, target)).map((one) => {
        const skipReason = exempt.get(keyOf(one.object))?.reason;
        return skipReason ? { ...one, skipReason } : one;
      });

  const ledger = ledgerOver(session, record, async (proposal) => {
    const changes = [
      ...judgingChanges(currentJudging(record.head.revisions), target.judging),
      ...summarise(proposal.changes, proposal.removals),
    ];
    const hint = toRevision ? undefined : "Roll back again to go further back.";
    if (changes.length === 0 && !proposal.changes.some(({ wasRefused }) => wasRefused))
      warnOf(session, [
        { code: "already-restored", message: `revision ${target.revision} was already in place`, hint },
      ]);
    const revision = {
      revision: nextNumber(record.head.revisions),
      time: new Date(session.clock.now()).toISOString(),
      outcome: "deploying" as const,
      good: false,
      ...author,
      changes,
      restores: target.revision,
      images: target.images,
      digest: target.digest,
      charts: target.charts,
      encrypted: target.encrypted,
      judging: target.judging,
      hooks: target.hooks,
      ...(isUndo && { isUndo }),
      contentsIn: target.contentsIn ?? target.revision,
    };
    const attempt = recording(record, revision.revision, [{ revision }]);
    const save: typeof attempt.save = (inventory, update) => {
      if (!postponeSuccess || update?.outcome !== "succeeded") return attempt.save(inventory, update);
      postponeSuccess(update);
      return attempt.save(inventory);
    };
    return { ...attempt, save, unproven: target.unproven };
  });
  const keep: KeepRule = (live, { adoptedIn = 0, addedIn = 0 }) =>
    keptByRollback(live) ??
    exempt.get(keyOf(live))?.reason ??
    (isAutomatic && addedIn <= target.revision ? "the deploy that is taken back did not create it" : undefined) ??
    (adoptedIn > target.revision ? "it was there before the release took it over" : undefined);
  const profile = { ...asRollback(deployProfile(ledger, options), ledger, policyOf(options)), keep };
  return {
    ...(await runPipeline(session, recordedInput(session, manifests, target.judging), profile, mode)),
    target,
    head: record.head,
  };
}

/** Adds to the refusal of `rollback --freeze` that no freeze was set either. */
function withFreezeHint(release: string): (error: unknown) => never {
  const advice = `No freeze was set. To set one, run: tiderun freeze ${release}`;
  return (error) => {
    if (!(error instanceof Refusal)) throw error;
    throw new Refusal(error.problems.map((one) => ({ ...one, hint: [one.hint, advice].filter(Boolean).join(" ") })));
  };
}

/** The revision that stays, when a deploy has made none and no earlier one is left to undo. To stop it is to undo it. */
function untouchedRevision(
  record: ReleaseRecord,
  options: RollbackOptions,
  before: readonly StoredRevision[] | undefined,
): number | undefined {
  const way = memberOf(options)?.wayBack?.(record.head.revisions);
  if (options.toRevision || (way && "change" in way) || !before || !isAsBefore(before, record)) return undefined;
  const current = currentOf(record.head.revisions);
  return current && hasPassed(current) ? current.revision : undefined;
}

/** Checks a rollback as the record now stands, with no lock. */
async function rehearse(
  session: ReleaseSession,
  options: RollbackOptions,
  before?: readonly StoredRevision[],
): Promise<Store> {
  const record = await presentRecord(session, "release");
  if (untouchedRevision(record, options, before) === undefined)
    refuseIfFutile(await runRollback(session, record, options, "check"));
  return record.store;
}

async function rollBackWithHooks(
  locked: ReleaseSession,
  record: ReleaseRecord,
  options: RollbackOptions,
): Promise<PartialResult> {
  const { target } = chooseTarget(record.head, chosenAmongOthers(record.head, options).toRevision);
  const action = { command: "rollback", message: options.message, restores: target.revision } as const;
  const work = async (postponeSuccess?: (update: RevisionUpdate) => void): Promise<PartialResult> =>
    resultOf(announced(locked, action, await runRollback(locked, record, options, "run", postponeSuccess)));
  const hooks = await hooksOf(locked, record, target, "rollback", options);
  if (!hooks) return { ...(await work()), restored: target.revision };

  // A hook may do what cannot be undone, so none runs for a rollback that would be refused.
  await runRollback(silenced(locked), record, options, "check");
  // Until its post hooks have passed, a rollback is one to try again, and no place from which to go further back.
  let success: RevisionUpdate | undefined;
  const result = await hooks.around(() => work((update) => (success = update)));
  const { outcome, revision } = result;
  if (success && outcome !== "unknown") {
    const update = outcome === "succeeded" ? success : { outcome: outcome === "refused" ? "failed" : outcome };
    await record.save((head) => ({
      ...head,
      revisions: head.revisions.map((one) => (one.revision === revision ? { ...one, ...update } : one)),
    }));
  }
  return { ...result, restored: target.revision };
}

function rollBackLocked(session: ReleaseSession, options: RollbackOptions, freeze?: Freeze): Promise<PartialResult> {
  const { message, toRevision } = options;
  const { timeout } = waitOptionsOf(options);
  const intervention = {
    command: "rollback",
    message,
    timeout,
    // One that freezes has just been rehearsed.
    rehearse: async (own, before) => freeze ?? rehearse(own, options, before),
    waitsForDeploys: memberOf(options)?.isAutomatic,
  } satisfies Intervention;
  return aheadOfDeploys(session, intervention, async (locked, before) => {
    const [record] = await Promise.all([presentRecord(locked, "release"), authorOf(locked, message)]);
    // A deploy of version 0.1.0 erases the freeze whenever it writes the record.
    if (freeze && locked.takeover && !record.store.freeze) await writeFreeze(locked, freeze);
    const restored = toRevision ? undefined : restoredMeanwhile(locked, before, record);
    // A rollback that nobody waited for is still to be verified.
    if (restored !== undefined && !record.head.revisions.at(-1)?.unjudged) return { outcome: "succeeded", restored };
    const stays = locked.takeover && untouchedRevision(record, options, before);
    if (stays !== undefined) {
      const stopped = `the deploy was stopped before it made a revision, so revision ${stays} stays`;
      warnOf(locked, [{ code: "already-restored", message: stopped, hint: "Roll back again to go further back." }]);
      return { outcome: "succeeded", restored: stays };
    }
    noteStop(locked, record);
    return rollBackWithHooks(locked, record, { ...options, toRevision: toRevision ?? restored });
  });
}

/**
 * Returns a release to the latest earlier revision that passed, or to `toRevision`, as a new revision. A deploy that is
 * running is stopped first.
 */
export function rollback(options: RollbackOptions): Promise<Result> {
  return operate(options, {}, async (plain) => {
    const session = inRelease(plain, options.release);
    if (!options.freeze) return rollBackLocked(session, options);
    // The freeze comes first, so that it holds however the rollback ends.
    const store = await rehearse(silenced(session), options).catch(withFreezeHint(options.release));
    const freeze = await setFreeze(session, store, options.message || "it was rolled back");
    const ending = await rollBackLocked(session, options, freeze).catch((error: unknown) =>
      outcomeOfError(error, session.signal, error instanceof Refusal),
    );
    return { ...ending, freeze };
  });
}

/** What `rollback` would do. It writes nothing and takes no lock. */
export function planRollback(options: RollbackOptions): Promise<RollbackPlan> {
  return operate<Omit<RollbackPlan, keyof Result>>(
    options,
    { changes: [], manifests: [], omitted: [] },
    async (plain) => {
      const session = inRelease(plain, options.release);
      const record = await presentRecord(session, "release");
      const { plan, target, head } = await runRollback(session, record, options, "preview");
      warnOf(session, plan.skipped);
      const applied = Object.values(plan.changes).filter(
        ({ action, untouched, skipReason, dormant }) => action !== "kept" && !(untouched ?? skipReason ?? dormant),
      );
      const { resources, changes } = await previewOf(session, plan);
      const { pre = [], post = [] } =
        (await (await hooksOf(session, record, target, "rollback", options))?.preview()) ?? {};
      return {
        outcome: "succeeded",
        restored: target.revision,
        resources,
        changes: [...pre, ...changes, ...post],
        ...withoutSecrets(
          applied.map(({ object }) => object),
          head.generated,
          session.redactor,
        ),
      };
    },
  );
}
