import type { KubeObject } from "../../model/object.ts";
import type { PlannedChange, Result } from "../../model/result.ts";
import type { InputOptions } from "../../sources/load.ts";
import type { ClusterOptions, VerdictOptions } from "../options.ts";

/** Which live workloads to act on: those that are named, those that are selected, or those in some manifests. */
export type WorkloadOptions = ClusterOptions &
  Pick<InputOptions, "files" | "recursive" | "kustomize" | "objects" | "stdin"> & {
    /** As on the command line: `["deployment/web"]`, `["sts", "db"]`, or only types to go with `selector` or `all`. */
    targets?: readonly string[];
    selector?: string;
    all?: boolean;
  };

export type RolloutOptions = WorkloadOptions &
  VerdictOptions & {
    /** Write nothing. The server checks the write, unless this is `client`. */
    dryRun?: boolean | "server" | "client";
  };

export type RolloutResult = Result & {
  /** For a dry run: what would change. */
  changes?: PlannedChange[];
  /** For a dry run: the workloads as they would be, ready to apply. */
  manifests?: KubeObject[];
};
