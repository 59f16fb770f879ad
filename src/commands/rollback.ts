import { previewOf } from "../engine/preview.ts";
import { outcomeOfError } from "../kube/outcome.ts";
import { warnOf } from "../kube/runtime.ts";
import type { Freeze } from "../model/freeze.ts";
import type { KubeObject } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import type { StoredRevision } from "../model/record.ts";
import type { PlanResult, Result } from "../model/result.ts";
import { inRelease, type ReleaseSession } from "../release/access.ts";
import { authorOf } from "../release/author.ts";
import { writeFreeze } from "../release/freeze.ts";
import type { Store } from "../release/store.ts";
import { memberOf } from "./environments/member.ts";
import { setFreeze } from "./freeze.ts";
import type { RollbackOptions } from "./options.ts";
import { hooksOf } from "./release/hooks.ts";
import {
  aheadOfDeploys,
  type Intervention,
  noteStop,
  refuseIfFutile,
  restoredMeanwhile,
  silenced,
} from "./release/precedence.ts";
import { presentRecord } from "./release/recorded.ts";
import { withoutSecrets } from "./release/without-secrets.ts";
import { rollBackWithHooks, runRollback } from "./rollback/run.ts";
import { untouchedRevision } from "./rollback/target.ts";
import { operate, type PartialResult } from "./session.ts";
import { waitOptionsOf } from "./validate.ts";

/** `manifests` are what would be applied, and `omitted` names the Secrets that are left out of them. */
export type RollbackPlan = PlanResult & { manifests: KubeObject[]; omitted: string[] };

/** Adds to the refusal of `rollback --freeze` that no freeze was set either. */
function withFreezeHint(release: string): (error: unknown) => never {
  const advice = `No freeze was set. To set one, run: tiderun freeze ${release}`;
  return (error) => {
    if (!(error instanceof Refusal)) throw error;
    throw new Refusal(error.problems.map((one) => ({ ...one, hint: [one.hint, advice].filter(Boolean).join(" ") })));
  };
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
