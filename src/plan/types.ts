import type { Context } from "../health/types.ts";
import type { ObjectSettings } from "../model/annotations.ts";
import type { ReleaseId } from "../model/marks.ts";
import type { KubeObject, ObjectId } from "../model/object.ts";
import type { Entry, RecordedManifest } from "../model/record.ts";
import type { ResourceType } from "../model/resource-type.ts";
import type { Action } from "../model/result.ts";

/** A manifest that knows its place in this cluster. */
export type Desired = RecordedManifest & {
  key: string;
  type: ResourceType;
  settings: ObjectSettings;
  digest: string;
  /** It is put back as it was found, and then no longer belongs to the release. */
  unmanaged?: boolean;
};

/** Live objects by key. One of a kind with no health rule may be only its metadata, while it is as recorded. */
export type Live = ReadonlyMap<string, KubeObject>;
export type Inventory = ReadonlyMap<string, Entry>;

/** What the planner knows besides the manifests. */
export type LiveState = {
  /** Absent for a deploy that keeps no record and marks nothing as its own. */
  release?: ReleaseId;
  salt: string;
  live: Live;
  inventory: Inventory;
  /** The namespaces' autoscalers. Absent when they may not be read. */
  autoscalers?: readonly KubeObject[];
};

export type ApplyPolicy = {
  rollback?: "manual" | "automatic";
  wait?: boolean;
  prune?: boolean;
  pruneData?: boolean;
  adopt?: boolean;
  forceConflicts?: boolean;
  yes?: boolean;
  /** False holds a blue-green deploy before its switch. */
  promote?: boolean;
};

/** An object that left the manifests. With `keep`, which says why, it stays. */
export type Removal = { key: string; id: ObjectId; type: ResourceType; live: KubeObject; keep?: string };

export type Change = Desired & {
  action: Exclude<Action, "pruned">;
  reason?: string;
  /** What to apply. An `unchanged` object is written only to take over its fields. */
  toApply: KubeObject;
  write: boolean;
  live?: KubeObject;
  /** The release had not applied this live object before. */
  adopted: boolean;
  /** Someone else sets `replicas`, so letting go of it must not reset it. */
  keepReplicas: boolean;
  /** It differs from the last good revision. */
  differsFromLastGood: boolean;
  /** The mark of the task's run. */
  taskRunId?: string;
  /** The dry run's result. */
  dryRunResult?: KubeObject;
  /** For a Service that is new or changed: what it could select. */
  backends?: Context["backends"];
  /** Its dry run has to wait for something that this deploy creates or removes. */
  deferred?: boolean;
  /** Objects that must go before it can be written. */
  predecessors?: Removal[];
};

/** Services that should reach one Deployment's pods alone, `instead` of another's. */
export type Route = { deployment: ObjectId; services: KubeObject[]; instead?: ObjectId };

export type Step =
  | { type: "apply"; stage: string; changes: Change[] }
  /** Until these pass. What passed earlier is still watched for failure. */
  | { type: "await"; changes: Change[] }
  /** Now, and until they are gone. */
  | { type: "delete"; removals: Removal[]; withPods?: boolean }
  /** Ties Services to the version that serves, before another's pods could match them. */
  | { type: "pin"; routes: Route[] }
  /** Stops here, with success. */
  | { type: "hold" }
  /** Moves traffic, until the endpoints have followed. A failure moves it to `fallback`. */
  | { type: "switch"; changes: Change[]; routes: Route[]; fallback: Route[] }
  /** Lets time pass, during which these must keep serving. A failure moves traffic to `fallback`. */
  | { type: "drain"; milliseconds: number; changes: Change[]; fallback: Route[] }
  /** Those that nothing needs any more. */
  | { type: "prune"; removals: Removal[] };

/** Steps with one verdict. `changes` has every object in the order of execution, written or not. */
export type Group = { changes: Change[]; removals: Removal[]; steps: Step[] };
