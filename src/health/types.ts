import type { ObjectSettings } from "../model/annotations.ts";
import type { Progress } from "../model/events.ts";
import type { ClusterEvent, Node, Pod } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import type { Reference } from "../model/pod-template.ts";
import type { Problem } from "../model/problem.ts";
import type { State } from "../model/result.ts";

/** An object or quota that a pod is waiting for, in a form that can be looked up. */
export type MissingDependency =
  | Reference
  | { kind: "StorageClass"; name: string }
  /** `owner` is the object whose pods were refused. */
  | { kind: "ResourceQuota"; name: string; requested: string; owner: KubeObject };

/** Why an object is not healthy, and where the evidence is. `previous` says that the run to blame has been restarted. */
export type Cause = Pick<Problem, "code" | "message" | "hint"> & {
  pod?: Pod;
  container?: string;
  previous?: boolean;
  missing?: MissingDependency;
};

export type Health = {
  state: State;
  detail: string;
  progress?: Progress;
  /** Why the object failed, or the best known reason for its waiting. On a pass it is a warning. */
  cause?: Cause;
  /** Whether the cause may heal by itself. It fails the object if it outlasts the grace period. */
  stalled?: boolean;
  /** Whether the object passed before its rollout was complete. */
  partial?: boolean;
  /** Whether it passed with a template that no pod has run, so that a rollback should prefer an earlier one. */
  untried?: boolean;
  /**
   * The health to report once `after` milliseconds of waiting, or any deadline, have passed. Such a wait never fails.
   */
  fallback?: { after: number; health: Health };
  /** When the passing of time alone may change the answer. */
  recheckAt?: number;
  warnings?: Cause[];
  /** Pods of an abandoned revision that block the rollout until they are deleted. */
  stuckPods?: Pod[];
};

export type HealthOptions = {
  maxRestarts: number;
  /** How long a new container must stay up, in milliseconds. */
  settle: number;
  /** A Job passes once it has been running for this many milliseconds, unless it is awaited as a stage of its own. */
  jobPassesAfter?: number;
  /** A LoadBalancer Service has no verdict until it has an address. Otherwise it ends unverified after a while. */
  requiresAddress?: boolean;
  /** A Service's routing fault is only a warning, unless it selects no pod and is no LoadBalancer. */
  toleratesRoutingFaults?: boolean;
};

/** What the watcher remembers of a container: how often it had ended before our write, and when this run was first seen. */
export type ContainerHistory = { crashesBefore: number; upSince: number };

/** What is known around an object. Without it, the object is judged by its own status alone. */
export type RelatedObjects = {
  /** The objects that this one controls: pods, ReplicaSets or ControllerRevisions. */
  childrenOf: (owner: KubeObject) => KubeObject[];
  /** Warning events, and for a claim all events, oldest first. */
  eventsOf: (object: KubeObject) => ClusterEvent[];
  historyOf: (pod: Pod, container: string) => ContainerHistory;
  /**
   * The owner's pods that failed whole since our write, even if they have been deleted since. Absent when nobody has
   * watched them.
   */
  failedPodsOf?: (owner: KubeObject) => Pod[];
  /** The nodes that were there when the wait began, by name. Absent when they may not be read. */
  nodes?: ReadonlyMap<string, Node>;
  /** The nodes that joined after the wait began. */
  lateNodes?: ReadonlyMap<string, Node>;
};

/** What is known of the pods behind a Service. */
export type Backends = {
  /** The pods and workloads that it could select. */
  candidates: readonly KubeObject[];
  /** Whether a custom resource could still create its pods. */
  mayAppear: boolean;
  /** Whether it has a ready endpoint under the selector that is being judged. */
  hasReadyEndpoint?: boolean;
  /** Whether it had this same fault before this deploy. */
  wasBroken?: boolean;
  /** Whether it had no fault before this deploy. Its endpoints are then those of the pods that are on their way out. */
  workedBefore?: boolean;
};

export type HealthContext = {
  now: number;
  policy: HealthOptions;
  settings: ObjectSettings;
  related?: RelatedObjects;
  /** What we asked for. Admission or a controller may have added to it. */
  manifest?: KubeObject;
  /** The server's reply to our write, when that changed the spec. Status that still equals this one's predates us. */
  written?: KubeObject;
  /** The object before our write, when that changed it in place. */
  before?: KubeObject;
  /** The object of the same name that we deleted to make room for this one. */
  replaced?: KubeObject;
  /** For a Service that is new or changed. */
  backends?: Backends;
  /** For a custom resource: its CRD when that may be read, and whether it has a status subresource. */
  definition?: { crd?: KubeObject; hasStatus: boolean };
};
