// What the pipeline needs of a release's past: what it owns, and what to return to.

import type { Judging } from "../model/judging.ts";
import type { ReleaseId } from "../model/marks.ts";
import type { Key } from "../model/object.ts";
import type { RecordedManifest, StoredRevision, UndoEntry } from "../model/record.ts";
import type { Permission } from "../model/resource-type.ts";
import type { Part } from "../plan/order.ts";
import type { Changes } from "../plan/strategy.ts";
import type { DeployId } from "../plan/tasks.ts";
import type { Desired, Inventory, Live, LiveState } from "../plan/types.ts";

/** What a command is about to do, once it has been checked. */
export type Proposal = Changes & { desired: readonly Desired[]; state: LiveState; generated?: Record<string, string> };

/** What is learnt of a revision as its deploy goes on. */
export type RevisionUpdate = Partial<
  Pick<StoredRevision, "outcome" | "good" | "seenRunning" | "unjudged" | "unproven" | "rollback">
>;

/** The revision that a failure returns to, or why there is none. */
export type RollbackTarget = { toRevision: number; judging?: Judging } | { reason: string };

/** One try at a proposal. Nothing is written until `begin`. */
export type Attempt = {
  revision?: number;
  /** `revision` was a good one already, and is only confirmed. */
  reused?: boolean;
  /** The deploy's final id, where that can differ from the one that its tasks were planned with. */
  deployId?: DeployId;
  /** What each object returns to if the attempt fails. Absent when it cannot be undone, as for a rollback. */
  undo?: UndoEntry[];
  /** What it changes in the health rules, the checks, the Prometheus address, and the delete and rollback hooks. */
  recordedChanges?: string[];
  /** The workloads whose pods, as they were before it, had not passed a watch period with evidence. */
  unproven?: readonly Key[];
  rollbackTarget?: (component: Part) => RollbackTarget;
  /** Records the attempt, before its first write. */
  begin: (inventory: Inventory) => Promise<void>;
  save: (inventory: Inventory, update?: RevisionUpdate) => Promise<void>;
};

export type Ledger = {
  /** Absent when nothing is recorded in the cluster, and objects are not labelled as a release's. */
  release?: ReleaseId;
  /** What keeping the record needs. Absent when the account's rights were checked by an earlier run of the pipeline. */
  permissions?: readonly Permission[];
  /** What is owned, and the salt of the marks on it. */
  open: (desired: readonly Desired[]) => Promise<Pick<LiveState, "salt" | "inventory">>;
  /** Brings the inventory up to date with what is live. */
  observe?: (inventory: Inventory, live: Live) => Inventory;
  /** Tells, for a Helm hook among these manifests, whether the deploy is an install or an upgrade. */
  installTest?: (desired: readonly Desired[]) => Promise<(hook: Desired) => boolean>;
  /** The id of the last deploy, if it passed. A deploy that only repeats it gets the same id. */
  passedDeployId?: () => Promise<DeployId | undefined>;
  /** Identifies the deploy to its tasks. Absent when no task is run. */
  deployIds?: (desired: readonly Desired[]) => Promise<(task: Desired) => DeployId>;
  /** The manifests with which these objects were last deployed, as far as the kept revisions have them. */
  lastManifests?: (keys: readonly Key[]) => Promise<Map<Key, RecordedManifest>>;
  /** When the attempts began that have failed or not finished since the release was last seen to be well. */
  unsettledSince?: () => Promise<number | undefined>;
  attempt: (proposal: Proposal) => Promise<Attempt>;
};

/** An attempt that leaves no record. */
export const UNRECORDED: Attempt = { begin: async () => {}, save: async () => {} };
