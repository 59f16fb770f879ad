// The plan that puts a recorded revision back, and the rollback that follows a failed deploy.
import { outcomeOfError } from "../../kube/outcome.ts";
import type { WaitOptions } from "../../kube/runtime.ts";
import { keyOf, type KubeObject } from "../../model/object.ts";
import { Refusal } from "../../model/problem.ts";
import type { Entry, RecordedManifest, StoredRevision } from "../../model/record.ts";
import { secretValuesOf } from "../../model/redact.ts";
import type { RollbackResult } from "../../model/result.ts";
import type { ApplyPolicy, Desired } from "../../plan/types.ts";
import { recordPermissions, type ReleaseSession } from "../../release/access.ts";
import type { Store } from "../../release/store.ts";
import type { Session } from "../session.ts";
import { type Draft, draftPlan } from "./draft.ts";
import { execute } from "./execute.ts";
import { place } from "./input.ts";
import { type Surveyed, surveyRelease } from "./situation.ts";

export type Restoration = Surveyed & { draft: Draft; desired: Desired[] };

/** How the objects were that later revisions took over. They were there before, so going back must not delete them. */
async function foundSince(
  store: Store,
  target: StoredRevision,
  manifests: readonly RecordedManifest[],
): Promise<KubeObject[]> {
  const recorded = new Set(manifests.map(({ object }) => keyOf(object)));
  const later = store.head.inventory.filter(
    (entry) => (entry.adoptedIn ?? 0) > target.revision && !recorded.has(keyOf(entry)),
  );
  const lists = await Promise.all(
    store.head.revisions.map(async (revision) => {
      const keys = new Set(later.filter(({ adoptedIn }) => adoptedIn === revision.revision).map(keyOf));
      if (keys.size === 0) return [];
      const contents = await store.contentsOf(revision).catch((error: unknown) => {
        if (error instanceof Refusal) return undefined;
        throw error;
      });
      return contents?.found?.filter((object) => keys.has(keyOf(object))) ?? [];
    }),
  );
  return lists.flat();
}

/** Why going back to the target is no reason to delete this object. */
function predates(entry: Entry | undefined, target: StoredRevision, { rollback }: ApplyPolicy): string | undefined {
  if ((entry?.adoptedIn ?? 0) > target.revision) return "it was there before the release took it over";
  const wasLeftOver = rollback === "automatic" && (entry?.addedIn ?? 0) <= target.revision;
  return wasLeftOver ? "an earlier deploy left it, and nothing is pruned until a deploy has passed" : undefined;
}

export async function draftRestoration(
  session: ReleaseSession,
  store: Store,
  target: StoredRevision,
  rules: ApplyPolicy,
  willRun: boolean,
): Promise<Restoration> {
  const { manifests } = await store.contentsOf(target);
  const found = await foundSince(store, target, manifests);
  session.redactor.learn([...manifests.map(({ object }) => object), ...found].flatMap(secretValuesOf));
  const quiet: Session = { ...session, emit: () => {} };
  const [own, given] = await Promise.all([
    place(quiet, manifests),
    place(
      quiet,
      found.map((object) => ({ object })),
    ),
  ]);
  const desired = [...own.desired, ...given.desired.map((one) => ({ ...one, unmanaged: true }))];
  const surveyed = await surveyRelease(session, desired, store);
  const { situation } = surveyed;
  const draft = await draftPlan(session, {
    desired,
    situation,
    rules,
    revision: target.revision,
    // What was valid then is not checked again by today's rules, apart from what the cluster no longer serves.
    problems: own.problems.filter(({ code }) => code === "unknown-kind"),
    permissions: willRun && rules.rollback === "manual" ? recordPermissions(session.release) : undefined,
    reviseRemovals: (removals) =>
      removals.map((removal) => ({
        ...removal,
        keep: removal.keep ?? predates(situation.inventory.get(removal.key), target, rules),
      })),
  });
  return { ...surveyed, draft, desired };
}

/** Notes its outcome on the revision that failed. */
export async function rollBackAutomatically(
  session: ReleaseSession,
  store: Store,
  { failed, target }: { failed: number; target: StoredRevision },
  { forceConflicts }: ApplyPolicy,
  limits: WaitOptions,
): Promise<RollbackResult> {
  const toRevision = target.revision;
  const rules: ApplyPolicy = { rollback: "automatic", forceConflicts };
  session.emit({ type: "rolling-back", toRevision });
  try {
    await session.cluster.discover({ refresh: true, signal: session.signal });
    const { head, draft } = await draftRestoration(session, store, target, rules, true);
    const asRollback = (outcome: RollbackResult["outcome"]): RollbackResult["outcome"] =>
      outcome === "refused" ? "failed" : outcome;
    const { outcome, resources, problems } = await execute(session, {
      store,
      head,
      draft,
      rules,
      limits,
      revision: failed,
      atStart: { rollback: { toRevision, outcome: "unknown" } },
      atEnd: (result) => ({ rollback: { toRevision, outcome: asRollback(result.outcome) } }),
    });
    return { toRevision, outcome: asRollback(outcome), resources, problems };
  } catch (error) {
    const { outcome, problems } = outcomeOfError(error, session.signal, true);
    const revisions = store.head.revisions.map((entry) =>
      entry.revision === failed ? { ...entry, rollback: { toRevision, outcome } } : entry,
    );
    // The result matters more than the note of it.
    if (outcome === "failed") await store.save({ ...store.head, revisions }).catch(() => undefined);
    return { toRevision, outcome, resources: [], problems };
  }
}
