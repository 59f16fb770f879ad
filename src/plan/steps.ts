// The steps of a plan: what the engine can be asked to do.

import type { CanaryMark } from "../model/canary.ts";
import type { ProblemCode } from "../model/codes.ts";
import type { Baseline, PrometheusAddress, TrafficCheck } from "../model/judging.ts";
import type { Key, KubeObject, ObjectId } from "../model/object.ts";
import type { ResourceType } from "../model/resource-type.ts";
import type { WorkloadPatch } from "../model/workload-patch.ts";

/** One version's share of the traffic, out of 100. It is given back `replicas` first, if it has shrunk below that. */
export type Weight = { deployment: ObjectId; weight: number; replicas?: number };

/** `services` are as they should be, apart from the version. They select every version when more than one has weight. */
export type SelectorRoute = { router: "service-selector"; services: KubeObject[]; weights: Weight[] };

/** `routes` are Gateway API routes, with the rules that they should have. */
export type GatewayRoute = {
  router: "gateway";
  routes: { type: ResourceType; object: KubeObject }[];
  weights: Weight[];
};

/** Where traffic should go, and the objects that carry it. */
export type Route = SelectorRoute | GatewayRoute;

/** Where traffic goes if the run fails, or with `onInterrupt` is interrupted, before a step that `commits` has passed. */
export type Fallback = { routes: Route[]; onInterrupt?: boolean };

/** A canary's count of pods. It grows in proportion if an autoscaler has taken the Deployment that it `follows` past that one's. */
export type Size = { key: Key; replicas: number; follows?: { deployment: ObjectId; replicas: number } };

/** A merge patch that stands until the object is next applied. */
export type StandingEdit = { type: ResourceType; id: ObjectId; merge: object };

/** A check of the workload under `key`. The new version gets its traffic through `service`. */
export type PlannedCheck = {
  key: Key;
  check: TrafficCheck;
  prometheus?: PrometheusAddress;
  service: string;
  stable?: Baseline;
};

/** What one step of a canary comes to. `share` is what is really possible, which the count of pods may limit. */
export type Position = { wanted: number; share: number; replicas: number };

export type Observation = {
  keys: Key[];
  for: number;
  checks?: PlannedCheck[];
  /** What a check with no evidence comes to: a failure, a workload that is unverified, or nothing. */
  evidence?: "required" | "wanted" | "optional";
  /** How much longer it waits for evidence. */
  evidenceWait?: number;
  canary?: { step: number; steps: number; shares: Record<Key, Position> };
};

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
  /**
   * Waits until these pass. What passed earlier is still watched for failure. With `yieldsToHooks` it also ends when
   * those workloads are stuck, and a later step with `endsExcuses` gives their verdict.
   */
  | { type: "await"; keys: Key[]; yieldsToHooks?: { keys: Key[]; evenIfCrashing: boolean }; endsExcuses?: boolean }
  /** Waits for objects that this run does not judge, before `keys` are written. */
  | { type: "await-dependencies"; keys: Key[]; dependencies: Dependency[] }
  /** Waits until none of these tasks is running, since a later step deletes them. */
  | { type: "await-tasks"; keys: Key[] }
  /**
   * Moves traffic, writing `keys` as it does. With `isPartial` no version has taken over yet, or one had before. With
   * `keepsTraffic` it only holds traffic where it is.
   */
  | { type: "route"; keys: Key[]; routes: Route[]; fallback?: Fallback; isPartial?: boolean; keepsTraffic?: boolean }
  /** Takes all traffic from versions that are given up. */
  | { type: "route-back"; routes: Route[] }
  /** Marks canaries, makes the edits that their steps need, and waits until they stand at a new size. */
  | { type: "scale"; sizes: Size[]; marks: Record<Key, CanaryMark>; edits: StandingEdit[]; isFull?: boolean }
  /** Lets `for` milliseconds pass, during which these must keep serving and their checks must hold. */
  | ({ type: "observe" } & Observation)
  /** Ends the command with success. The steps after it are left to `promote`. */
  | { type: "hold"; marks?: Record<Key, CanaryMark> }
  /** Deletes these with their pods, and waits until they are gone. */
  | { type: "delete"; keys: Key[] }
  /** Deletes those of these that nothing uses any more. */
  | { type: "prune"; keys: Key[] };

export type StagedWork = Work & {
  /** The stage that it is shown under. */
  stage?: string;
  /** When it times out, in milliseconds from the start of the execution. The engine adds any overtime of `observe` steps. */
  deadline?: number;
  /** Once it has passed, a failure no longer moves traffic back. */
  commits?: boolean;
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
