// What a deploy records: its own revision and, on a first deploy, one for what it found in the cluster.

import { isDeepStrictEqual } from "node:util";
import { isComplete } from "../health/assess.ts";
import type { Session } from "../kube/runtime.ts";
import type { Author } from "../model/author.ts";
import type { Judging } from "../model/judging.ts";
import { isRolling, isTask, isWorkload } from "../model/kinds.ts";
import type { KubeObject, Manifest } from "../model/object.ts";
import type { Head, RenderedChart, StoredRevision, UndoEntry } from "../model/record.ts";
import type { ResourceType } from "../model/resource-type.ts";
import { digestOfEncrypted, type EncryptedValue } from "../model/secret-values.ts";
import { manifestOf } from "../plan/live-to-manifest.ts";
import { encryptedIn } from "../plan/mask-object.ts";
import { asRecorded, toDesired } from "../plan/resolve.ts";
import type { Desired } from "../plan/types.ts";
import { resumed } from "../workloads/pause.ts";
import type { Proposal } from "./ledger.ts";
import {
  chartVersionsOf,
  currentJudging,
  currentOf,
  digestOfAll,
  digestOfHooks,
  hookChanges,
  imagesOf,
  judgingChanges,
  nextNumber,
  summarise,
} from "./revisions.ts";
import type { NewRevision } from "./store.ts";

/** What a revision is made of besides its manifests. A change to any of it makes a new revision. */
export type Accompanying = {
  judging?: Judging;
  charts?: RenderedChart[];
  encrypted?: EncryptedValue[];
  /** The Helm hooks that `delete` and `rollback` are to run. */
  hooks?: readonly Manifest[];
};

/** What the history says of the command that made a revision, or went on with it. */
export type RevisionNotes = Pick<StoredRevision, "ignoredFreeze" | "skippedChecks" | "noPrune" | "batch">;

/** Whether a revision has these very manifests, with all that accompanies them. */
export function isRevisionOf(
  revision: StoredRevision,
  desired: readonly Desired[],
  { judging, charts = [], encrypted = [], hooks = [] }: Accompanying,
): boolean {
  return (
    revision.digest === digestOfAll(desired) &&
    revision.outcome !== "found" &&
    (charts.length === 0 || isDeepStrictEqual(chartVersionsOf(revision.charts), chartVersionsOf(charts))) &&
    (encrypted.length === 0 || revision.encrypted === digestOfEncrypted(encrypted)) &&
    judgingChanges(revision.judging, judging).length === 0 &&
    revision.hooks === digestOfHooks(hooks)
  );
}

/** A live object as a manifest to go back to. It has no pause, since a rollback ends one. */
function unpausedManifestOf(live: KubeObject): KubeObject {
  return manifestOf(isRolling(live) ? resumed(live) : live);
}

type Found = { live: KubeObject; type: ResourceType };

/** The objects that the deploy takes over. What Helm's chart has dropped is pruned without ever having been the release's. */
function foundIn({ changes, removals, state }: Proposal): Found[] {
  return [...changes.filter(({ adopted }) => adopted), ...removals.filter(({ keep }) => !keep)].flatMap(
    ({ key, live, type }) => (live && !state.inventory.has(key) && !isTask(live) ? [{ live, type }] : []),
  );
}

/** The revision that stands for what a first deploy found in the cluster. */
function baselineOf(
  { redactor }: Session,
  found: readonly Found[],
  time: string,
  judging: Judging | undefined,
): NewRevision {
  const manifests = found.map(({ live, type }) => toDesired({ object: unpausedManifestOf(live) }, type));
  const good = found.every(({ live }) => !isWorkload(live) || isComplete(live, judging?.health));
  const message = "what was in the cluster before the first deploy";
  const digest = digestOfAll(manifests);
  const images = imagesOf(manifests.map(({ object }) => object)).map(redactor.text);
  return {
    revision: { revision: 1, time, outcome: "found", good, user: "", message, changes: [], images, digest, judging },
    contents: { manifests: manifests.map(asRecorded) },
  };
}

/** The revision, with the encrypted values in the objects that it has a copy of, for later commands to mask. */
function inheriting(made: NewRevision, inherited: EncryptedValue[]): NewRevision {
  const { revision, contents } = made;
  if (inherited.length === 0 || !contents) return made;
  return { revision: { ...revision, inherited: digestOfEncrypted(inherited) }, contents: { ...contents, inherited } };
}

export type NewRevisions = { own: NewRevision; baseline?: NewRevision; recordedChanges: string[] };

/** `given.notes` has the author too. The record of add-ons, which has a `role`, gets no baseline. */
export function newRevisions(
  session: Session,
  { revisions, role }: Pick<Head, "revisions" | "role">,
  proposal: Proposal,
  given: Accompanying & { undo: UndoEntry[]; notes: RevisionNotes & Partial<Author> },
): NewRevisions {
  const { changes, removals, desired } = proposal;
  const { judging, charts = [], encrypted = [], hooks = [], undo, notes } = given;
  const time = new Date(session.clock.now()).toISOString();
  const found = foundIn(proposal);
  const hasBaseline = !role && revisions.length === 0 && found.some(({ type }) => type.kind !== "Namespace");
  const before = currentOf(revisions) ?? revisions.at(-1);
  const recordedChanges = [
    ...judgingChanges(currentJudging(revisions), judging),
    ...hookChanges(before?.hooks, digestOfHooks(hooks)),
  ];
  const running = desired.flatMap(({ object, dormant }) => (dormant ? [] : [object]));
  const own: NewRevision = {
    revision: {
      revision: hasBaseline ? 2 : nextNumber(revisions),
      time,
      outcome: "deploying",
      good: false,
      user: "",
      ...notes,
      changes: [...recordedChanges, ...summarise(changes, removals)],
      digest: digestOfAll(desired),
      images: imagesOf(running, before?.images).map(session.redactor.text),
      hasUndo: true,
      hooks: digestOfHooks(hooks),
      ...(charts.length > 0 && { charts }),
      encrypted: digestOfEncrypted(encrypted),
      judging,
    },
    contents: {
      manifests: desired.map(asRecorded),
      found: hasBaseline ? [] : found.map(({ live }) => unpausedManifestOf(live)),
      undo,
      ...(encrypted.length > 0 && { encrypted }),
      ...(hooks.length > 0 && { hooks: hooks.map(({ object, source }) => ({ object, source })) }),
    },
  };
  const inherited = encryptedIn(
    found.map(({ live }) => live),
    session.redactor,
  );
  const baseline = hasBaseline ? inheriting(baselineOf(session, found, time, judging), inherited) : undefined;
  return { own: inheriting(own, inherited), baseline, recordedChanges };
}
