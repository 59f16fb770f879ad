// The ledger of a deploy: which revision it is, and what it would return to.

import { warnOf } from "../kube/runtime.ts";
import { isRolling } from "../model/kinds.ts";
import { keyOf } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import type { Batch, Head, StoredRevision, UndoEntry } from "../model/record.ts";
import { isChanging } from "../plan/changes.ts";
import { isPausedByManifest } from "../plan/pauses.ts";
import type { Desired } from "../plan/types.ts";
import { planUndo } from "../plan/undo.ts";
import { digestOf } from "../util/json.ts";
import { resumed } from "../workloads/pause.ts";
import { abandonedWarning } from "./abandoned.ts";
import type { ReleaseSession } from "./access.ts";
import type { Author } from "./author.ts";
import { type FreezePolicy, heedFreeze } from "./freeze.ts";
import { lastManifestsIn } from "./last-manifests.ts";
import type { Attempt, Ledger, Proposal } from "./ledger.ts";
import { type Accompanying, isRevisionOf, newRevisions, type RevisionNotes } from "./new-revision.ts";
import { contentsIfWhole, pendingUndo } from "./pending-undo.ts";
import { ledgerBasics, noteOnRevision, recording, type ReleaseRecord } from "./record.ts";
import {
  currentJudging,
  currentOf,
  hasPassed,
  isUnfinished,
  lastPassed,
  nextNumber,
  unsettledSince,
} from "./revisions.ts";
import type { NewRevision } from "./store.ts";

export type DeployLedgerOptions = Accompanying & {
  /** Who is deploying. Absent when the plan is only to be shown. */
  author?: Promise<Author>;
  /** The input is this revision's recorded manifests, and the deploy goes on with it. */
  resumes?: StoredRevision;
  role?: Head["role"];
  /** By default a freeze refuses the deploy. */
  onFreeze?: FreezePolicy;
  /** It is stored, and holds for later commands too. */
  historyMax?: number;
  skipChecks?: boolean;
  noPrune?: boolean;
  batch?: Batch;
};

const JUDGING_DROPPED: Problem = {
  code: "judging-dropped",
  message: "the release has been judged by health rules or checks of its own, and this deploy has none",
  hint: "A command that names its release reads tiderun.yaml only with --config.",
};

/** What the proposal's objects return to. A pause that no manifest asked for is left out, or it would hold back the rollback. */
export function undoOf(
  { changes, removals, state }: Omit<Proposal, "desired">,
  earlier: readonly UndoEntry[] = [],
): UndoEntry[] {
  const unpaused = changes.map((change) =>
    change.live && isChanging(change) && isRolling(change.live) && !isPausedByManifest(change.live)
      ? { ...change, live: resumed(change.live) }
      : change,
  );
  return planUndo({ changes: unpaused, removals }, state, earlier);
}

function covers(stored: readonly UndoEntry[], undo: readonly UndoEntry[]): boolean {
  const digests = new Map(stored.map(({ id, object }) => [keyOf(id), digestOf(object ?? null)]));
  return undo.every(({ id, object }) => digests.get(keyOf(id)) === digestOf(object ?? null));
}

export function deployLedger(
  session: ReleaseSession,
  opening: Promise<ReleaseRecord>,
  options: DeployLedgerOptions,
): Ledger {
  const { author, resumes, role, judging, onFreeze = {}, historyMax, skipChecks, noPrune, batch } = options;
  const pending = opening.then(async (record) => {
    heedFreeze(session, record.store, onFreeze);
    return { record, earlier: await pendingUndo(record) };
  });
  const opened = pending.then(({ record }) => record);
  // Rejections are ignored here, because the methods that await these promises report them.
  for (const promise of [opened, author]) promise?.catch(() => undefined);

  /** The revision that has this very input, if it is the current one and its contents were stored. */
  async function repeatedBy(desired: readonly Desired[]): Promise<StoredRevision | undefined> {
    if (resumes) return resumes;
    const { store, head } = await opened;
    const current = currentOf(head.revisions);
    if (!current || !isRevisionOf(current, desired, options)) return undefined;
    return current.outcome !== "deploying" || (await contentsIfWhole(store, current)) ? current : undefined;
  }
  let repeating: Promise<StoredRevision | undefined> | undefined;

  async function attempt(proposal: Proposal): Promise<Attempt> {
    const { changes, desired, generated = {} } = proposal;
    const [{ record, earlier }, repeated, who] = await Promise.all([
      pending,
      (repeating ??= repeatedBy(desired)),
      author,
    ]);
    const { revisions } = record.head;
    const undo = undoOf(proposal, earlier);
    const { freeze } = record.store;
    const notes: RevisionNotes = {
      ...(freeze && { ignoredFreeze: freeze }),
      ...(skipChecks && { skippedChecks: true }),
      ...(noPrune && { noPrune }),
    };
    const fields = {
      role,
      ...(historyMax !== undefined && { historyMax }),
      ...(Object.keys(generated).length > 0 && { generated: { ...record.head.generated, ...generated } }),
    };
    const attemptAt = (revision: number, added: NewRevision[] = []): Attempt => {
      const target = lastPassed([...revisions, ...added.map((one) => one.revision)], revision);
      return {
        ...recording(record, revision, added, fields),
        deployId: revision,
        unproven: revisions.findLast(hasPassed)?.unproven,
        undo,
        rollbackTarget: () =>
          target
            ? { toRevision: target.revision, judging: target.judging }
            : { reason: "there is no good revision to return to. This deploy's objects are kept" },
      };
    };

    // A deploy that was interrupted in its first task has nothing on trial. It goes on too, or its hooks would run twice.
    const storedUndo = async (revision: StoredRevision): Promise<UndoEntry[]> =>
      earlier.length > 0 ? earlier : ((await contentsIfWhole(record.store, revision))?.undo ?? []);
    const goesOn =
      repeated &&
      isUnfinished(repeated) &&
      (resumes !== undefined || (repeated.hasUndo && covers(await storedUndo(repeated), undo)));
    if (repeated && (goesOn || !changes.some(isChanging))) {
      const again = attemptAt(repeated.revision);
      const { good, unjudged } = revisions.find(({ revision }) => revision === repeated.revision) ?? repeated;
      if (good) return { ...again, reused: true, save: (inventory) => again.save(inventory) };
      noteOnRevision(record, repeated.revision, { ...notes, ...(batch && !hasPassed(repeated) && { batch }) });
      if (!hasPassed(repeated) || unjudged) return again;
      // It once exited 0, and has no undo left. A repeat that fails must not make it look like an attempt.
      return {
        ...again,
        save: (inventory, update) => again.save(inventory, update?.outcome === "succeeded" ? update : {}),
      };
    }

    const given = { ...options, undo, notes: { ...who, ...notes, batch } };
    const { own, baseline, recordedChanges } = newRevisions(session, { revisions, role }, proposal, given);
    if (!judging && currentJudging(revisions)) warnOf(session, [JUDGING_DROPPED]);
    // Each add-on is rolled back alone, so an add-ons' revision is never abandoned as a whole.
    const abandoned = role ? undefined : abandonedWarning(revisions, own.revision);
    if (abandoned) warnOf(session, [abandoned]);
    return { ...attemptAt(own.revision.revision, baseline ? [baseline, own] : [own]), recordedChanges };
  }

  return {
    ...ledgerBasics(session, opened),
    async installTest() {
      const isInstall = !(await opened).head.revisions.some((revision) => revision.good || hasPassed(revision));
      return () => isInstall;
    },
    async passedDeployId() {
      const current = currentOf((await opened).head.revisions);
      return current && hasPassed(current) ? current.revision : undefined;
    },
    async deployIds(desired) {
      const revision =
        (await (repeating ??= repeatedBy(desired)))?.revision ?? nextNumber((await opened).head.revisions);
      return () => revision;
    },
    unsettledSince: async () => unsettledSince((await opened).head.revisions, session.clock.now()),
    lastManifests: async (keys) => lastManifestsIn((await opened).store, keys),
    attempt,
  };
}
