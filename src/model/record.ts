// What a release keeps in the cluster. These shapes are the stored format: fields may be added, never changed.
import type { Stage } from "./annotations.ts";
import type { Judging } from "./judging.ts";
import type { ReleaseId } from "./marks.ts";
import type { KubeObject, Manifest, ObjectId } from "./object.ts";
import type { ChartVersion, Revision } from "./result.ts";
import type { EncryptedValue } from "./secret-values.ts";

/** The `toRevision` of a rollback of what has no revisions: a CronJob, or a deploy under `krane`. */
export const EARLIER_STATE = 0;

/**
 * For a workload: the contents of its ConfigMaps and Secrets when we first saw it use them, and its config mark then.
 * For one of those: its own content before a takeover, and a mark that changes whenever a deploy reverts an edit to it.
 */
export type ConfigBase = { contents: Record<string, string>; mark?: string };

/** An object that the release owns, or is about to write. */
export type Entry = ObjectId & {
  /** Absent while a write that creates the object may or may not have been stored. */
  uid?: string;
  /** Of the manifest last applied. Absent, like `fingerprint`, while a write is in doubt. */
  digest?: string;
  /** Of the live object's generation and field owners after that apply. */
  fingerprint?: string;
  /** `digest` as of the last good revision. */
  good?: string;
  /** Of a workload's pod template as the server stored it. */
  template?: string;
  config?: ConfigBase;
  /** The mark of the last successful run of a task, or of a hook that its delete policy removes. */
  ran?: string;
  /** The revision that brought the object into the release. */
  addedIn?: number;
  /** The revision that took over an object which was already there. */
  adoptedIn?: number;
  /** The file that held its manifest, from the folder that all of the deploy's files were in. */
  file?: string;
  /** The add-on that it is part of. */
  addon?: string;
  /** The revision that wrote it, while no deploy has passed since. That revision's undo has what it replaced. */
  attempt?: number;
};

/** Whether an attempt has changed the object, and no deploy has passed since. */
export function isOnTrial(entry: Entry | undefined): boolean {
  return entry?.attempt !== undefined;
}

/** What one object returns to when a deploy is undone. With no `object`, the deploy created it. */
export type UndoEntry = {
  id: ObjectId;
  object?: KubeObject;
  /** The count of a workload whose manifest did not set one, where the deploy does. */
  replicas?: number;
  /** Its entry in the inventory at that time. */
  entry?: Entry;
  /** Nobody had edited it since `entry` was recorded. */
  inSync?: boolean;
  /** It did not belong to the release. */
  unmanaged?: boolean;
};

/** One deploy to several environments, which each revision that it makes records. */
export type Batch = {
  id: string;
  /** For each environment that it was to change, the latest revision that had succeeded there, or 0. */
  from: Record<string, number>;
  /** The images that it was given with `--image`. */
  images?: Readonly<Record<string, string>>;
};

/** A chart as it was rendered: the `.Release.Revision` that it saw, and the digest of the objects that it gave. */
export type RenderedChart = ChartVersion & { revision?: number; digest?: string };

export type StoredRevision = Omit<Revision, "charts"> & {
  charts?: RenderedChart[];
  /** Of its manifests. */
  digest: string;
  /** The digest of the `encrypted` in its contents, if there are any. */
  encrypted?: string;
  /** The same for its `inherited`. */
  inherited?: string;
  /** How many Secrets hold its contents. */
  parts: number;
  /** The earlier revision whose Secrets hold its manifests. A rollback has none of its own, so a quota cannot stop it. */
  contentsIn?: number;
  /** It was made by a `rollback` that undid the attempts before it, instead of applying a revision's manifests. */
  isUndo?: boolean;
  /** The digest of the `hooks` in its contents, if there are any. */
  hooks?: string;
  /** It was deployed with `--no-prune`, which holds for its `promote` too. */
  noPrune?: boolean;
  /** Its contents have an undo. */
  hasUndo?: boolean;
  /** Whether any workload that it changed was seen ready. Absent when it changed none, or nobody waited. */
  seenRunning?: boolean;
  /** Nobody waited for its rollouts, and they have not been seen to pass since. */
  unjudged?: boolean;
  /** The keys of the workloads whose pods were due a watch period, and have not passed one with evidence. */
  unproven?: string[];
  batch?: Batch;
  /** The lock's holder that `stoppedBy` stopped. One that was suspended learns from this who did. */
  stoppedHolder?: string;
  /** Where the `rollback` that made it was run, as `login@machine`. Absent when a CI actor says who ran it. */
  login?: string;
  /** Its health rules and checks. They are in the head, so that `status` reads no contents. */
  judging?: Judging;
};

/** The most that `--history-max` allows, since the head lists every revision and must fit in one Secret. */
export const MOST_KEPT_REVISIONS = 200;

export type Head = {
  /** Set in the record of `addons sync`, whose revisions no other command can return to. */
  role?: "addons";
  /** Keys the marks that derive from Secrets, so that a mark cannot be used to test a guess. */
  salt: string;
  /** Oldest first. */
  revisions: StoredRevision[];
  inventory: Entry[];
  /** The values of Templates' generated parameters. */
  generated?: Record<string, string>;
  /** Of the Secret that this was written to. A restore from backup changes the Secret's, and not this. */
  uid?: string;
  /** The Helm releases that a deploy has begun to take over, until Helm has been told. */
  leavingHelm?: ReleaseId[];
  /** The claims of StatefulSets that `delete` has found. They are not in the inventory, so no deploy prunes them. */
  claims?: Entry[];
  /** How many revisions are kept, where `--history-max` has said. */
  historyMax?: number;
};

/** A manifest as it was deployed. `stage` and `weight` order it, where something other than its annotation did. */
export type RecordedManifest = Manifest & {
  config?: ConfigBase;
  stage?: Stage;
  weight?: number;
  /** Why it was not applied, though it belongs to the release. */
  dormant?: string;
  /** It is a Helm hook, and no task, that its delete policy removes once the deploy has passed. */
  transient?: boolean;
  addon?: string;
};

/** `found` is how the objects that the revision took over were before it did. `encrypted` is what SOPS had encrypted in its files. */
export type Contents = {
  manifests: RecordedManifest[];
  found?: KubeObject[];
  undo?: UndoEntry[];
  /** The Helm hooks that `delete` and `rollback` run. */
  hooks?: Manifest[];
  encrypted?: EncryptedValue[];
  /** What another release had decrypted into the objects that this revision took over. That release may be gone by now. */
  inherited?: EncryptedValue[];
};
