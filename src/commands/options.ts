import type { OnFailure } from "../engine/profile.ts";
import type { ConnectionOptions } from "../kube/types.ts";
import type { TiderunEvent } from "../model/events.ts";
import type { Judging } from "../model/judging.ts";
import type { SavedPlans } from "../model/saved-plan.ts";
import type { InputOptions } from "../sources/load.ts";

/** Milliseconds, or text such as `90s`, `1h30m` or `PT5M`. */
export type Duration = number | string;

export type ClusterOptions = ConnectionOptions & {
  /** Defaults to the context's namespace. */
  namespace?: string;
  /** The environment of tiderun.yaml that these options are for. Events, the result and saved plans name it. */
  environment?: string;
  /** How many of a failed container's last lines a problem has (25). */
  logLines?: number;
  signal?: AbortSignal;
  onEvent?: (event: TiderunEvent) => void;
};

export type VerdictOptions = {
  /** False applies and judges nothing. */
  wait?: boolean;
  /** A limit on the whole wait. A rollback gets the same again. */
  timeout?: Duration;
  maxRestarts?: number;
  grace?: Duration;
  settle?: Duration;
};

export type { OnFailure };

export type ReleaseOptions = ClusterOptions & { release: string };

/** What a change to a release is allowed to do. */
export type Allowances = {
  /** False keeps what left the manifests. */
  prune?: boolean;
  pruneData?: boolean;
  adopt?: boolean;
  forceConflicts?: boolean;
  yes?: boolean;
  /** Ends the pauses that people have set on workloads. */
  resume?: boolean;
};

export type CheckOptions = {
  /** Leaves out the checks of traffic. The history records it. */
  skipChecks?: boolean;
};

export type PlanOptions = ReleaseOptions &
  InputOptions &
  Judging &
  Allowances &
  CheckOptions &
  Pick<VerdictOptions, "wait"> & {
    createNamespace?: boolean;
    /** False holds a blue-green or canary deploy before it moves any traffic. */
    promote?: boolean;
    /** An approved plan, or the path of its file. Anything else that the deploy would do is refused. */
    plan?: SavedPlans | string;
  };

export type SavePlanOptions = {
  /** True gives the plan as data, in the result's `saved`. A path also writes it there. */
  save?: boolean | string;
};

export type DeployOptions = PlanOptions &
  VerdictOptions & {
    onFailure?: OnFailure;
    message?: string;
    /** Deploys a frozen release, which stays frozen. The history records it. */
    ignoreFreeze?: boolean;
    /** How many revisions to keep, from now on (10). Those that a rollback needs are kept besides. */
    historyMax?: number;
  };

export type PromoteOptions = ReleaseOptions &
  VerdictOptions &
  Allowances &
  CheckOptions & {
    onFailure?: OnFailure;
    ignoreFreeze?: boolean;
    /** Skips the rest of a canary's steps and holds. */
    full?: boolean;
  };

export type AbortOptions = ReleaseOptions & VerdictOptions & { message?: string };

export type HookOptions = {
  /** False runs none of the Helm hooks that were recorded for this command. */
  hooks?: boolean;
};

export type RollbackOptions = ReleaseOptions &
  HookOptions &
  VerdictOptions &
  Omit<Allowances, "resume"> & {
    toRevision?: number;
    message?: string;
    /** Also freezes the release, with `message` as the reason. */
    freeze?: boolean;
  };

export type DeleteOptions = ReleaseOptions &
  HookOptions &
  Pick<Allowances, "pruneData" | "yes"> &
  Pick<VerdictOptions, "timeout">;
