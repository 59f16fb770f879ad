import type { Freeze } from "./freeze.ts";
import type { Problem } from "./problem.ts";
import type { CanaryProgress, Revision, State } from "./result.ts";

/** Something that is wrong with an object. `object` is `Kind/name`, and `hint` is the fix. */
export type Finding = Pick<Problem, "code" | "message"> & {
  severity: "error" | "warning";
  object: string;
  namespace?: string;
  hint: string;
};

export type StatusNode = {
  kind: string;
  name: string;
  namespace?: string;
  /** `failed` when the object has a finding that is an error. */
  state: State;
  detail: string;
  /** What the object is set up to do: routes, ports, images or a schedule. */
  facts: string[];
  /** The revision number of a ReplicaSet or a ControllerRevision. */
  revision?: number;
  /** Set when the object appears earlier in the tree, with its children. */
  repeated?: true;
  children: StatusNode[];
};

export type StatusTree = {
  /** Ingresses and Gateway API routes, then the Services that none of them routes to. */
  exposed: StatusNode[];
  jobs: StatusNode[];
  /** Workloads and bare pods that no Service selects. */
  unexposed: StatusNode[];
  /** Claims, autoscalers, disruption budgets and releases' custom resources. */
  others: StatusNode[];
};

export type ReleaseStatus = {
  name: string;
  namespace: string;
  /** The latest revision. Absent when the record cannot be read. */
  latest?: Pick<Revision, "revision" | "outcome" | "time" | "rollback">;
  /** The images that its workloads run. */
  images?: string[];
  held: boolean;
  freeze?: Freeze;
  /** Where its canaries are, when it has any in flight. */
  canaries?: CanaryProgress[];
  /** The release's paused workloads, as `Kind/name`. */
  paused: string[];
  /** The release's lock. `stale` says that the holder has stopped renewing it, by this machine's clock. */
  lock?: { holder: string; stale: boolean };
};

export type StatusReport = {
  releases: ReleaseStatus[];
  tree: StatusTree;
  /** The findings, errors first. */
  findings: Finding[];
  /** The kinds that the account may not list. The checks that need them were left out. */
  unlisted: string[];
};
