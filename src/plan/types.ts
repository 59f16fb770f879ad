// The planner's words. Everything in a plan is plain JSON, and one part refers to another by key.

import type { HealthContext } from "../health/types.ts";
import type { ObjectSettings } from "../model/annotations.ts";
import type { Baseline, HealthRule, PrometheusAddress, QueryValues, TrafficCheck } from "../model/judging.ts";
import type { ReleaseId } from "../model/marks.ts";
import type { Key, KubeObject, ObjectId } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import type { Entry, RecordedManifest, UndoEntry } from "../model/record.ts";
import type { ResourceType } from "../model/resource-type.ts";
import type { Action } from "../model/result.ts";
import type { Dependency, Step } from "./steps.ts";
import type { TakeoverOptions } from "./takeover.ts";

/** A manifest, and what the command that gives it to the pipeline wants done with it. */
export type InputManifest = RecordedManifest & {
  /** It is applied without the release's label, and does not belong to the release afterwards. */
  unmanaged?: boolean;
  /** Why this command leaves it as it is. */
  skipReason?: string;
  /** It is not written, but its rollout is under way and gets a verdict. */
  awaited?: boolean;
  /** It is in the plan only so that the others can be ordered and checked against it. `object` is its live state. */
  untouched?: boolean;
  /** An undo puts it back. Its record becomes this entry again, and it gets a count that no manifest sets. */
  restores?: Pick<UndoEntry, "entry" | "replicas">;
  /** What is applied differs from the manifest on record, so the next deploy must compare it anew. */
  outOfSync?: boolean;
  /** For an upgrade hook: the deploy that may have been an install, so that a mere repeat of it does not run the hook. */
  notRunIn?: number | string;
  /** Something to say of its change. */
  reason?: string;
};

/** A manifest that has its type and namespace in this cluster. */
export type Desired = InputManifest & { key: Key; type: ResourceType; settings: ObjectSettings; digest: string };

/** Live objects by key. One of a kind with no health rule may be only its metadata, while it is as recorded. */
export type Live = ReadonlyMap<Key, KubeObject>;
export type Inventory = ReadonlyMap<Key, Entry>;

/** What the planner knows besides the manifests. */
export type LiveState = {
  /** Absent for a deploy that keeps no record and marks nothing as its own. */
  release?: ReleaseId;
  salt: string;
  live: Live;
  inventory: Inventory;
  /** The namespaces' autoscalers. Absent when they may not be read. */
  autoscalers?: readonly KubeObject[];
  /** The release's own health rules, ready to be evaluated. */
  healthRules?: readonly HealthRule[];
};

/** What a command is allowed to do. Most of it comes from the user's flags. */
export type ApplyPolicy = {
  wait?: boolean;
  prune?: boolean;
  pruneData?: boolean;
  adopt?: boolean;
  forceConflicts?: boolean;
  yes?: boolean;
  /** Ends the pauses that people have set on workloads. */
  resume?: boolean;
  /** False holds the deploy before it moves traffic. */
  promote?: boolean;
  /** The command is `promote`: it goes past the hold that a canary is at, or past all of its steps. */
  promoting?: "next" | "full";
  /** False takes no canary steps and has no watch period, as befits a rollback. */
  judgesTraffic?: boolean;
  /**
   * Writes all that it can, where the default is to stop at the first problem. An object that is refused, or that the
   * account may not write, is listed and left out. A failed verdict stops only the steps that move traffic or delete.
   */
  keepsGoing?: boolean;
  /** False orders only what is written, and waits for no dependency that stays as it is, as befits a rollback. */
  awaitsUnchanged?: boolean;
  /** `tiderun.dev/replace` on the live object counts too, so that a replacement can be reversed. */
  mayReverseReplace?: boolean;
};

/** A live object that is no longer wanted. With `keep`, which says why, it stays. */
export type Removal = {
  key: Key;
  id: ObjectId;
  type: ResourceType;
  live: KubeObject;
  keep?: string;
  /** It has a recorded name, but is no longer the release's. It is only reported. */
  isForeign?: boolean;
};

/** A workload's checks of traffic. `running` is the version that has the traffic now, and `before` its past. */
export type WorkloadChecks = {
  list: TrafficCheck[];
  prometheus?: PrometheusAddress;
  /** The Service through which it gets traffic, or none. */
  service: string;
  running?: QueryValues;
  before?: Baseline;
};

export type Change = Desired & {
  action: Exclude<Action, "pruned">;
  /** The manifest with our marks, and without what others decide. */
  toApply: KubeObject;
  /** Whether it is written. An `unchanged` object is written only to take over its fields. */
  write: boolean;
  live?: KubeObject;
  /** The release had not applied this live object before. */
  adopted: boolean;
  /** This deploy takes it over from a Helm release, and will tell Helm so. */
  leavesHelm?: boolean;
  /** Someone else sets `replicas`, so letting go of it must not reset it. */
  keepReplicas: boolean;
  differsFromLastGood: boolean;
  /** Tells this run of a task from its others. */
  taskRunId?: string;
  dryRunResult?: KubeObject;
  /** How its fields are taken over, as its profile asks and as its dry run has found. */
  takeover?: TakeoverOptions;
  /** The part of it that cannot be made, under `keepsGoing`. The rest is written. */
  shortfall?: Problem;
  /** For a Service that is new or changed: what it could select. */
  backends?: HealthContext["backends"];
  /** For a workload: a Service selects it, so others may be unable to start until it has a ready pod. */
  isBackend?: boolean;
  /** It was unhealthy already, and this change replaces none of its pods. So it cannot count against the deploy. */
  wasUnhealthy?: boolean;
  /** The server turned it down, and the run went on without it. */
  wasRefused?: boolean;
  /** Its dry run has to wait for something that this deploy creates, mends or removes. */
  deferred?: boolean;
  /** The release's own webhook configuration or CRD whose webhook turned its dry run down. */
  blockedBy?: Key;
  /** The removals that must be gone before it can be written. */
  predecessors?: Key[];
  /** What its annotations say must be ready before it is written. */
  dependencies?: Dependency[];
  /** For a task: something in its own stage waits for it to finish. */
  isPrerequisite?: boolean;
  /** It is a new version that gets no traffic until a later step, so there is no rollout to pause. */
  standby?: boolean;
  /** For a canary, whose `toApply` has the size of a step: what it has once it takes all the traffic. */
  fullSize?: { replicas: number; outOfSync?: boolean };
  /** Steps edit it to steer traffic. So it is written afterwards even if it does not change, and the undo covers it. */
  steered?: boolean;
  /** An attempt had changed it, and no deploy has passed since. */
  wasOnTrial?: boolean;
  checks?: WorkloadChecks;
  /**
   * For a patch. `new` starts a rollout by changing the spec, and `again` by deleting the failed one's pods. `same`
   * carries one on, so the trouble that it has already had still counts.
   */
  rollout?: "new" | "again" | "same";
};

/** What a command would change, before it is put in order. */
export type Draft = {
  changes: Change[];
  removals: Removal[];
  /** Recorded objects that are gone, or that are no longer ours. */
  forgotten: Key[];
  /** The refusals of the objects that `keepsGoing` leaves out. */
  skipped: Problem[];
};

/** A part of a plan with a verdict and a rollback of its own. A release is one, and so is each add-on. */
export type Component = { name: string; changes: Key[]; removals: Key[] };

export type Plan = Pick<Draft, "forgotten" | "skipped"> & {
  /** In the order of execution, written or not. */
  changes: Record<Key, Change>;
  removals: Record<Key, Removal>;
  /** The name of the stage in which each change is made. */
  stages: Record<Key, string>;
  components: Component[];
  /** Each comes after the steps that it waits for. */
  steps: Step[];
};

/** The values under these keys. */
export function valuesAt<T>(byKey: Readonly<Record<Key, T>>, keys: readonly Key[]): T[] {
  return keys.flatMap((key) => byKey[key] ?? []);
}

export function keysOf(items: readonly { key: Key }[]): Key[] {
  return items.map(({ key }) => key);
}

export function byKey<T extends { key: Key }>(items: readonly T[]): Record<Key, T> {
  // A loop is several times faster than `fromEntries`, and a key always has a slash, so it is never `__proto__`.
  const record: Record<Key, T> = {};
  for (const item of items) record[item.key] = item;
  return record;
}
