import type { Freeze } from "./freeze.ts";
import type { CheckReading } from "./check-reading.ts";
import type { ObjectId } from "./object.ts";
import type { Problem } from "./problem.ts";

export type Outcome = "succeeded" | "failed" | "refused" | "timed-out" | "unknown" | "interrupted";
export type Action = "created" | "updated" | "replaced" | "unchanged" | "pruned" | "kept";
export type State = "ready" | "unverified" | "waiting" | "failed";

/** What happened to one object. One that was pruned or kept has no state, and `detail` says why it was kept. */
export type ResourceResult = ObjectId & { action: Action; state?: State; detail?: string };

export type RollbackResult = {
  /** The revision that it returns to. Where there are no revisions, 0 means the state before the command. */
  toRevision: number;
  outcome: Outcome;
  /** What was restored, removed and left. */
  resources: ResourceResult[];
  problems: Problem[];
};

/** `step` counts from 1, and `share` is in percent. */
export type CanaryProgress = { object: ObjectId; step: number; steps: number; share: number };

export type Result = {
  outcome: Outcome;
  /** The environment of tiderun.yaml that it ran in. */
  environment?: string;
  release?: string;
  namespace?: string;
  revision?: number;
  /** The revision that the `rollback` command went back to. */
  restored?: number;
  /** The revision that `rollback` would return to, when a deploy that did not succeed has left its changes in place. */
  previous?: number;
  resources: ResourceResult[];
  problems: Problem[];
  warnings: Problem[];
  /** The automatic rollback, when one was tried. */
  rollback?: RollbackResult;
  /** The new version is verified, and waits for `promote` or `abort`. */
  held?: boolean;
  /** Where each canary is held. */
  canaries?: CanaryProgress[];
  /** What each check of traffic saw last. */
  checks?: CheckReading[];
  /** The workloads whose present pods were due a watch period, and have not passed one with evidence. */
  unproven?: ObjectId[];
  /** `revision` was already a good one: the command only confirmed or repaired it. */
  reused?: boolean;
  /** The rollouts that an interruption or `--on-failure pause` made inert. */
  paused?: ObjectId[];
  /** The freeze that this command set. */
  freeze?: Freeze;
};

/** One thing that a deploy would do. */
export type PlannedChange = ObjectId & {
  action: Action;
  stage: string;
  source?: string;
  /** Its pods would be replaced. */
  rolls?: boolean;
  /** What must be ready before it is written, as `Kind/name` or `NAMESPACE/Kind/name`. */
  dependsOn?: string[];
  /** The sync wave that its manifest names. */
  wave?: number;
  reason?: string;
  /** A unified diff of what the server has against what it would have, with a Secret's values masked. */
  diff?: string;
};

/** One stretch of a rollout: a canary's step with the share that it really gets, a hold, or a watch period. */
export type PlannedStep =
  | { type: "canary"; for: number; share: number; wanted: number; pods: number }
  | { type: "hold" }
  | { type: "observe"; for: number };

/** How a workload would be judged by its traffic. `routes` divide it by weight, and without them pods do by their count. */
export type PlannedTraffic = {
  object: ObjectId;
  routes: string[];
  steps: PlannedStep[];
  forecasts: { check: string; text: string }[];
};

/** The result of `plan` and of any dry run. `changes` is in the order of execution, and omits what is unchanged. */
export type PlanResult = Result & {
  changes: PlannedChange[];
  traffic?: PlannedTraffic[];
  /** What a deploy would change in the health rules, checks and hooks that it records, as `updated the checks`. */
  recorded?: string[];
};

/** A chart that was rendered. `name` is the release name that it saw. */
export type ChartVersion = { name: string; chart: string; version: string };

export type Revision = {
  revision: number;
  time: string;
  /** `deploying` is still running or was killed. `found` is what a first deploy found in the cluster. */
  outcome: Exclude<Outcome, "refused"> | "deploying" | "found" | "held" | "aborted";
  /** Its rollouts were seen complete, so a rollback may return to it. */
  good: boolean;
  user: string;
  /** Who started the CI run that made it. */
  actor?: string;
  message?: string;
  /** Where GitHub Actions or GitLab CI made it: the commit, and the URL of the run. */
  commit?: string;
  pipeline?: string;
  charts?: ChartVersion[];
  /** What it changed, as `updated Deployment/web`. A long list ends with a count of the rest. */
  changes: string[];
  /** The images of its workloads and tasks, those that it brought first. */
  images?: string[];
  /** The freeze that `--ignore-freeze` went past. */
  ignoredFreeze?: Freeze;
  /** The `rollback` or `abort` that took the lock from its deploy, and who ran that. */
  stoppedBy?: string;
  /** Its checks of traffic were left out, with `--skip-checks`. */
  skippedChecks?: boolean;
  /** The revision that this one, made by the `rollback` command, went back to. */
  restores?: number;
  /** The automatic rollback that followed its failure. */
  rollback?: { toRevision: number; outcome: Outcome };
};
