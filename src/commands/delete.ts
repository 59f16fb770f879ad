import { awaitGone, DELETION_LIMIT, removeAll } from "../engine/remove.ts";
import { removalResult } from "../engine/report.ts";
import { outcomeOfError } from "../kube/outcome.ts";
import { now } from "../kube/runtime.ts";
import { isKind } from "../model/kinds.ts";
import { keyOf, nameOf } from "../model/object.ts";
import { Refusal, refuseIfAny } from "../model/problem.ts";
import type { PlanResult, Result } from "../model/result.ts";
import { forbiddenProblems, permissionsFor } from "../plan/permissions.ts";
import { DATA_IS_KEPT, deletionWaves } from "../plan/removals.ts";
import type { Removal } from "../plan/types.ts";
import { existingStoreOf, inRelease, recordPermissions, type ReleaseSession, withLock } from "../release/access.ts";
import type { Store } from "../release/store.ts";
import type { DeleteOptions } from "./options.ts";
import { removalsOf } from "./release/draft.ts";
import { plannedRemoval } from "./release/preview.ts";
import { surveyRelease } from "./release/situation.ts";
import { operate, type PartialResult, type Session } from "./session.ts";
import { waitOptionsOf } from "./validate.ts";

type Deletion = { store: Store; waves: Removal[][]; kept: Removal[]; forgotten: string[] };

async function draftDeletion(session: ReleaseSession, { pruneData }: DeleteOptions): Promise<Deletion> {
  const { store, situation } = await surveyRelease(session, [], await existingStoreOf(session));
  const { removals, forgotten } = await removalsOf(session, [], situation, { pruneData });
  return {
    store,
    waves: deletionWaves(removals.filter(({ keep }) => !keep)),
    kept: removals.filter(({ keep }) => keep),
    forgotten,
  };
}

/** Each wave is gone before the next begins. `done` gains what was dealt with, even if this rejects. */
async function deleteWaves(
  session: Session,
  waves: readonly Removal[][],
  deadline: number,
  done: Removal[],
): Promise<Pick<Result, "outcome" | "problems">> {
  for (const wave of waves) {
    const { handled, refusals } = await removeAll(session, wave, true);
    const stuck = await awaitGone(
      session,
      handled.filter(({ keep }) => !keep),
      Math.max(0, deadline - now()),
    );
    for (const removal of handled.filter(({ id }) => !stuck.some(({ object }) => object === nameOf(id)))) {
      done.push(removal);
      session.emit({
        type: "applied",
        object: removal.id,
        action: removal.keep ? "kept" : "pruned",
        detail: removal.keep,
      });
    }
    if (refusals.length > 0) return { outcome: "failed", problems: [...refusals, ...stuck] };
    if (stuck.length > 0) return { outcome: "timed-out", problems: stuck };
  }
  return { outcome: "succeeded", problems: [] };
}

async function deleteLocked(
  session: ReleaseSession,
  options: DeleteOptions,
  deadline: number,
  home: Removal[],
): Promise<PartialResult> {
  const { store, waves, kept, forgotten } = await draftDeletion(session, options);
  refuseIfAny(
    forbiddenProblems(
      await session.cluster.denied(
        [...recordPermissions(session.release), ...permissionsFor([], waves.flat(), {})],
        session,
      ),
    ),
  );
  // The release's own namespace holds the lock and the record, so it is left to go after them.
  const isHome = ({ live }: Removal): boolean => isKind(live, "Namespace") && live.metadata.name === session.namespace;
  session.emit({ type: "planned", writes: waves.flat().length, unchanged: 0 });
  const done: Removal[] = [];
  const resources = (): Result["resources"] => [...done, ...kept].map(removalResult);
  try {
    const ending = await deleteWaves(
      session,
      waves.map((wave) => wave.filter((removal) => !isHome(removal))),
      deadline,
      done,
    );
    if (ending.outcome !== "succeeded") return { ...ending, resources: resources() };
    home.push(...waves.flat().filter(isHome));
    // What is kept as data stays on record, so that deleting again with --prune-data can find it.
    const settled = new Set([
      ...forgotten,
      ...[...done, ...home, ...kept.filter(({ keep }) => keep !== DATA_IS_KEPT)].map(({ key }) => key),
    ]);
    const inventory = store.head.inventory.filter((entry) => !settled.has(keyOf(entry)));
    await (inventory.length > 0 ? store.save({ ...store.head, revisions: [], inventory }) : store.erase());
    return { outcome: "succeeded", resources: resources() };
  } catch (error) {
    return { ...outcomeOfError(error, session.signal, true), resources: resources() };
  }
}

/** Removes a release's objects, in reverse order, and waits until they are gone. Data stays unless `pruneData` is set. */
export function deleteRelease(options: DeleteOptions): Promise<Result> {
  return operate(options, {}, async (plain) => {
    const session = inRelease(plain, options.release);
    const { timeout } = waitOptionsOf(options);
    if (!options.yes) {
      const count = (await draftDeletion(session, options)).waves.flat().length;
      throw new Refusal({
        code: "needs-confirmation",
        message: `this would delete the release and ${count} of its objects`,
        hint: "See them with --dry-run, and confirm with --yes.",
      });
    }
    const deadline = now() + (timeout ?? DELETION_LIMIT);
    const home: Removal[] = [];
    const result = await withLock(session, "delete", timeout, (locked) =>
      deleteLocked(locked, options, deadline, home),
    );
    if (result.outcome !== "succeeded" || home.length === 0) return result;
    const done: Removal[] = [];
    const ending = await deleteWaves(session, [home], deadline, done);
    return { ...ending, resources: [...(result.resources ?? []), ...done.map(removalResult)] };
  });
}

/** What `deleteRelease` would do. It writes nothing and takes no lock. */
export function planDelete(options: DeleteOptions): Promise<PlanResult> {
  return operate<Pick<PlanResult, "changes">>(options, { changes: [] }, async (plain) => {
    const { waves, kept } = await draftDeletion(inRelease(plain, options.release), options);
    const removals = [...waves.flat(), ...kept];
    return {
      outcome: "succeeded",
      resources: removals.map(removalResult),
      changes: removals.map((removal) => plannedRemoval(removal)),
    };
  });
}
