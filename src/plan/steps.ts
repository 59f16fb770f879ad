// The steps of a plan: what the engine can be asked to do.

import type { ProblemCode } from "../model/codes.ts";
import type { Key, KubeObject, ObjectId } from "../model/object.ts";
import type { ResourceType } from "../model/resource-type.ts";
import type { WorkloadPatch } from "../model/workload-patch.ts";

/** One version's share of the traffic, out of 100. */
export type Weight = { deployment: ObjectId; weight: number };

/** Where traffic should go. `services` are the Services that carry it, as they should be apart from the version. */
export type Route = { router: "service-selector"; services: KubeObject[]; weights: Weight[] };

/** An object that must be ready before another is written. `type` is absent while the cluster does not serve its kind. */
export type Dependency = {
  id: ObjectId;
  type?: ResourceType;
  /** What will do, short of being ready: that it `exists`, or that it `serves` with at least one ready pod. */
  enough?: "exists" | "serves";
  /** If it is a Service, it is ready only with a ready endpoint. */
  needsEndpoint?: boolean;
};

export type Work =
  /** Writes these changes side by side. */
  | { type: "apply"; keys: Key[] }
  /** Makes one small edit to a live workload. `leaves` is what to note on the revision that the edit ends. */
  | { type: "patch"; key: Key; patch: WorkloadPatch; leaves?: { failing?: ProblemCode } }
  /** Deletes a workload's outdated pods one at a time, where no controller would. */
  | { type: "replace-pods"; key: Key }
  /** Waits until these pass. What passed earlier is still watched for failure. */
  | { type: "await"; keys: Key[] }
  /** Waits for objects that this run does not judge, before `keys` are written. */
  | { type: "await-dependencies"; keys: Key[]; dependencies: Dependency[] }
  /** Waits until none of these tasks is running, since a later step deletes them. */
  | { type: "await-tasks"; keys: Key[] }
  /** Moves traffic, writing `keys` as it does. A failure moves it to `fallback`. With `keepsTraffic` it only holds traffic where it is. */
  | { type: "route"; keys: Key[]; routes: Route[]; fallback: Route[]; keepsTraffic?: boolean }
  /** Lets `for` milliseconds pass, during which these must keep serving. A failure moves traffic to `fallback`. */
  | { type: "observe"; keys: Key[]; for: number; fallback: Route[] }
  /** Ends the command with success. The steps after it are left to `promote`. */
  | { type: "hold" }
  /** Deletes these with their pods, and waits until they are gone. */
  | { type: "delete"; keys: Key[] }
  /** Deletes those of these that nothing uses any more. */
  | { type: "prune"; keys: Key[] };

export type StagedWork = Work & {
  /** The stage that it is shown under. */
  stage?: string;
  /** When it times out, in milliseconds from the start of the execution. */
  deadline?: number;
};

export type Step = StagedWork & {
  id: string;
  component: string;
  /** The ids of the steps that it waits for. Those of its own component must pass; others only have to end. */
  after: string[];
};

export type StepOf<T extends Step["type"]> = Extract<Step, { type: T }>;

/** The Deployments that get traffic by a route. */
export function servingIn({ weights }: Route): ObjectId[] {
  return weights.filter(({ weight }) => weight > 0).map(({ deployment }) => deployment);
}

/** The Deployments that a route takes the traffic from. */
export function idleIn({ weights }: Route): ObjectId[] {
  return weights.filter(({ weight }) => weight === 0).map(({ deployment }) => deployment);
}
