// What `plan --save` writes and `deploy --plan` checks. It is plain JSON, and holds no value of any object.
import type { Action } from "./result.ts";

/** One object of a saved plan. Its digests are keyed by something that only the cluster has. */
export type SavedObject = {
  /** `Kind/name`. A `*` stands for a suffix that is generated, or that may be a hash of the object's contents. */
  object: string;
  namespace?: string;
  action: Action;
  /** Its pods are replaced. */
  rolls?: boolean;
  /** The fields in which the deploy may write another value than the plan saw. */
  byKeyAlone?: string[];
  /** A digest of its identity. */
  id: string;
  /** A digest of its manifest and, if it is written, one of each field. */
  manifest?: string;
  /** The same for the live object that is written or deleted, without its status and its count of replicas. */
  live?: string;
  /** A digest of that count. */
  count?: string;
};

/** What one deploy of one release would do. */
export type SavedPlan = {
  /** The environment that it is for. */
  environment?: string;
  release: string;
  namespace: string;
  /** The release's latest revision when the plan was made, as `4 (succeeded)`, or `none`. */
  after: string;
  /** The flags that change what the deploy may do. */
  flags: string[];
  /** What is not bound by its value, in words. */
  notes: string[];
  /** The steps that write, delete, move traffic or stop. Those with one number run side by side. */
  steps: string[];
  objects: SavedObject[];
  /** Where the key of the digests comes from: `record`, or the `Kind/name` whose UID it is. */
  keyedBy: string;
  digests: { cluster: string; steps: string; recorded: string };
  /** Of all the rest apart from `environment`. It tells a damaged plan from a stale one. */
  checksum: string;
};

/** The contents of a plan file. */
export type SavedPlans = { format: number; plans: SavedPlan[] };
