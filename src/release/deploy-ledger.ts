// The ledger of a deploy: which revision it is, and what it would return to.

import { isDeepStrictEqual } from "node:util";
import { isComplete } from "../health/assess.ts";
import { warnOf } from "../kube/runtime.ts";
import type { Judging } from "../model/judging.ts";
import { isRolling, isTask, isWorkload } from "../model/kinds.ts";
import { keyOf, type KubeObject, type Manifest } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import type { Batch, Head, RenderedChart, StoredRevision, UndoEntry } from "../model/record.ts";
import { digestOfEncrypted, type EncryptedValue } from "../model/secret-values.ts";
import { isChanging } from "../plan/changes.ts";
import { manifestOf } from "../plan/live-to-manifest.ts";
import { isPausedByManifest } from "../plan/pauses.ts";
import { asRecorded, toDesired } from "../plan/resolve.ts";
import type { Change, Desired } from "../plan/types.ts";
import { planUndo } from "../plan/undo.ts";
import { digestOf } from "../util/json.ts";
import { resumed } from "../workloads/pause.ts";
import { abandonedWarning } from "./abandoned.ts";
import type { ReleaseSession } from "./access.ts";
import type { Author } from "./author.ts";
import { type FreezePolicy, heedFreeze } from "./freeze.ts";
import { lastManifestsIn } from "./last-manifests.ts";
import type { Attempt, Ledger, Proposal } from "./ledger.ts";
import { contentsIfWhole, pendingUndo } from "./pending-undo.ts";
import { ledgerBasics, noteOnRevision, recording, type ReleaseRecord } from "./record.ts";
import {
  chartVersionsOf,
  currentJudging,
  currentOf,
  digestOfAll,
  digestOfHooks,
  hasPassed,
  hookChanges,
  imagesOf,
  isUnfinished,
  judgingChanges,
  lastPassed,
  nextNumber,
  summarise,
  unsettledSince,
} from "./revisions.ts";
import type { NewRevision } from "./store.ts";

export type DeployLedgerOptions = {
  /** Who is deploying. Absent when the plan is only to be shown. */
  author?: Promise<Author>;
  /** The input is this revision's recorded manifests, and the deploy goes on with it. */
  resumes?: StoredRevision;
  role?: Head["role"];
  /** It is recorded with the revision, and a change to it alone makes a new one. */
  judging?: Judging;
  /** So are these, where there are any. */
  charts?: RenderedChart[];
  encrypted?: EncryptedValue[];
  /** The Helm hooks that `delete` and `rollback` are to run. */
  hooks?: readonly Manifest[];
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

/** A live object as a manifest to go back to. It has no pause, since a rollback ends one. */
function unpausedManifestOf(live: KubeObject): KubeObject {
  return manifestOf(isRolling(live) ? resumed(live) : live);
}

/** The revision that stands for what a first deploy found in the cluster. */
function baselineOf(
  found: readonly Pick<Change, "live" | "type">[],
  time: string,
  judging: Judging | undefined,
  mask: (text: string) => string,
): NewRevision {
  const manifests = found.flatMap(({ live, type }) =>
    live ? [toDesired({ object: unpausedManifestOf(live) }, type)] : [],
  );
  const good = found.every(({ live }) => !live || !isWorkload(live) || isComplete(live, judging?.health));
  const message = "what was in the cluster before the first deploy";
  const digest = digestOfAll(manifests);
  const images = imagesOf(manifests.map(({ object }) => object)).map(mask);
  return {
    revision: { revision: 1, time, outcome: "found", good, user: "", message, changes: [], images, digest, judging },
    contents: { manifests: manifests.map(asRecorded) },
  };
}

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
  {
    author,
    resumes,
    role,
    judging,
    charts = [],
    encrypted = [],
    hooks = [],
    onFreeze = {},
    historyMax,
    skipChecks,
    noPrune,
    batch,
  }: DeployLedgerOptions,
): Ledger {
  const pending = opening.then(async (record) => {
    heedFreeze(session, record.store, onFreeze);
    return { record, earlier: await pendingUndo(record) };
  });
  const opened = pending.then(({ record }) => record);
  // Whoever awaits these meets their errors.
  for (const promise of [opened, author]) promise?.catch(() => undefined);

  /** The revision that has these very manifests and this judging, if it is the current one and its contents were stored. */
  async function repeatedBy(desired: readonly Desired[]): Promise<StoredRevision | undefined> {
    if (resumes) return resumes;
    const { store, head } = await opened;
    const current = currentOf(head.revisions);
    if (current?.digest !== digestOfAll(desired) || current.outcome === "found") return undefined;
    if (charts.length > 0 && !isDeepStrictEqual(chartVersionsOf(current.charts), chartVersionsOf(charts)))
      return undefined;
    if (encrypted.length > 0 && current.encrypted !== digestOfEncrypted(encrypted)) return undefined;
    if (judgingChanges(current.judging, judging).length > 0) return undefined;
    if (current.hooks !== digestOfHooks(hooks)) return undefined;
    return current.outcome !== "deploying" || (await contentsIfWhole(store, current)) ? current : undefined;
  }
  let repeating: Promise<StoredRevision | undefined> | undefined;

  async function attempt(proposal: Proposal): Promise<Attempt> {
    const { changes, removals, desired, state, generated = {} } = proposal;
    const [{ record, earlier }, repeated, who] = await Promise.all([
      pending,
      (repeating ??= repeatedBy(desired)),
      author,
    ]);
    const { revisions } = record.head;
    const undo = undoOf(proposal, earlier);
    const ignoredFreeze = record.store.freeze;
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
      if (ignoredFreeze) noteOnRevision(record, repeated.revision, { ignoredFreeze });
      if (noPrune && !repeated.good) noteOnRevision(record, repeated.revision, { noPrune });
      if (skipChecks && !repeated.good) noteOnRevision(record, repeated.revision, { skippedChecks: true });
      if (batch && !hasPassed(repeated)) noteOnRevision(record, repeated.revision, { batch });
      if (!hasPassed(repeated) || unjudged) return again;
      // It once exited 0, and has no undo left. A repeat that fails must not make it look like an attempt.
      return {
        ...again,
        save: (inventory, update) => again.save(inventory, update?.outcome === "succeeded" ? update : {}),
      };
    }

    const time = new Date(session.clock.now()).toISOString();
    // What Helm's chart has dropped is pruned without ever having been the release's.
    const found = [...changes.filter(({ adopted }) => adopted), ...removals.filter(({ keep }) => !keep)].filter(
      ({ key, live }) => live && !state.inventory.has(key) && !isTask(live),
    );
    const hasBaseline = !role && revisions.length === 0 && found.some(({ type }) => type.kind !== "Namespace");
    const revision = hasBaseline ? 2 : nextNumber(revisions);
    const rejudged = judgingChanges(currentJudging(revisions), judging);
    if (!judging && rejudged.length > 0) warnOf(session, [JUDGING_DROPPED]);
    const hooksBefore = (currentOf(revisions) ?? revisions.at(-1))?.hooks;
    const recordedChanges = [...rejudged, ...hookChanges(hooksBefore, digestOfHooks(hooks))];
    const own: NewRevision = {
      revision: {
        revision,
        time,
        outcome: "deploying",
        good: false,
        user: "",
        ...who,
        changes: [...recordedChanges, ...summarise(changes, removals)],
        digest: digestOfAll(desired),
        images: imagesOf(
          desired.flatMap(({ object, dormant }) => (dormant ? [] : [object])),
          (currentOf(revisions) ?? revisions.at(-1))?.images,
        ).map(session.redactor.text),
        ignoredFreeze,
        skippedChecks: skipChecks || undefined,
        noPrune: noPrune || undefined,
        hasUndo: true,
        hooks: digestOfHooks(hooks),
        batch,
        ...(charts.length > 0 && { charts }),
        encrypted: digestOfEncrypted(encrypted),
        judging,
      },
      contents: {
        manifests: desired.map(asRecorded),
        found: hasBaseline ? [] : found.flatMap(({ live }) => (live ? [unpausedManifestOf(live)] : [])),
        undo,
        ...(encrypted.length > 0 && { encrypted }),
        ...(hooks.length > 0 && { hooks: hooks.map(({ object, source }) => ({ object, source })) }),
      },
    };
    // Each add-on is rolled back alone, so an add-ons' revision is never abandoned as a whole.
    const abandoned = role ? undefined : abandonedWarning(revisions, own.revision);
    if (abandoned) warnOf(session, [abandoned]);
    const added = hasBaseline ? [baselineOf(found, time, judging, session.redactor.text), own] : [own];
    return { ...attemptAt(revision, added), recordedChanges };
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
