import type { KubeObject } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import type { StoredRevision } from "../model/record.ts";
import type { PlanResult, Result } from "../model/result.ts";
import { asRecorded } from "../plan/resolve.ts";
import type { ApplyPolicy } from "../plan/types.ts";
import { existingStoreOf, inRelease, type ReleaseSession, withLock } from "../release/access.ts";
import { authorOf } from "../release/author.ts";
import { nextNumber, rollbackTarget, summarise } from "../release/revisions.ts";
import { findRevision } from "./history.ts";
import type { RollbackOptions } from "./options.ts";
import { execute, recordedOutcome } from "./release/execute.ts";
import { previewOf, withoutSecrets } from "./release/preview.ts";
import { draftRestoration, type Restoration } from "./release/restore.ts";
import { presentHead } from "./release/situation.ts";
import { operate } from "./session.ts";
import { rulesOf, waitOptionsOf } from "./validate.ts";

/** `manifests` are what would be applied, and `omitted` names the Secrets that are left out of them. */
export type RollbackPlan = PlanResult & { manifests: KubeObject[]; omitted: string[] };

async function draftRollback(
  session: ReleaseSession,
  options: RollbackOptions,
  willRun: boolean,
): Promise<Restoration & { target: StoredRevision; rules: ApplyPolicy }> {
  const { toRevision } = options;
  const rules: ApplyPolicy = { ...rulesOf(options), rollback: "manual" };
  const store = await existingStoreOf(session, "release");
  const { revisions } = await presentHead(session, store);
  const target = toRevision ? findRevision(revisions, toRevision) : rollbackTarget(revisions);
  if (!target) {
    const hint = "See tiderun history, and choose one with --to-revision.";
    throw new Refusal({ code: "revision-not-found", message: "there is no earlier good revision to go back to", hint });
  }
  const restoration = await draftRestoration(session, store, target, rules, willRun);
  if (summarise(restoration.draft.changes, restoration.draft.removals).length === 0) {
    const hint = toRevision ? undefined : "Roll back again to go further back.";
    session.emit({
      type: "warning",
      warning: { code: "already-restored", message: `revision ${target.revision} was already in place`, hint },
    });
  }
  return { ...restoration, target, rules };
}

/** Returns a release to the last good revision before the current one, or to `toRevision`, as a new revision. */
export function rollback(options: RollbackOptions): Promise<Result> {
  return operate(options, {}, (plain) => {
    const limits = waitOptionsOf(options);
    return withLock(inRelease(plain, options.release), "rollback", limits.timeout, async (session) => {
      const [{ store, head, draft, desired, target, rules }, author] = await Promise.all([
        draftRollback(session, options, true),
        authorOf(session, options.message),
      ]);
      const revision = nextNumber(head.revisions);
      const entry = {
        revision,
        time: new Date().toISOString(),
        outcome: "deploying" as const,
        good: false,
        ...author,
        changes: summarise(draft.changes, draft.removals),
        restores: target.revision,
        digest: target.digest,
      };
      const added = [
        { revision: entry, contents: { manifests: desired.filter(({ unmanaged }) => !unmanaged).map(asRecorded) } },
      ];
      const { outcome, resources, problems } = await execute(session, {
        store,
        head,
        draft,
        rules,
        limits,
        revision,
        added,
        atEnd: recordedOutcome,
      });
      return { outcome, revision, restored: target.revision, resources, problems };
    });
  });
}

/** What `rollback` would do. It writes nothing and takes no lock. */
export function planRollback(options: RollbackOptions): Promise<RollbackPlan> {
  return operate<Omit<RollbackPlan, keyof Result>>(
    options,
    { changes: [], manifests: [], omitted: [] },
    async (plain) => {
      const session = inRelease(plain, options.release);
      const { head, draft, target, rules } = await draftRollback(session, options, false);
      const applied = draft.changes
        .filter(({ reason, write }) => write || reason === undefined)
        .map(({ object }) => object);
      return {
        outcome: "succeeded",
        restored: target.revision,
        ...(await previewOf(session, draft, rules)),
        ...withoutSecrets(applied, head.generated),
      };
    },
  );
}
