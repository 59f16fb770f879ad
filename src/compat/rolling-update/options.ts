import type { ClusterOptions, Duration, OnFailure, VerdictOptions } from "../../commands/options.ts";
import type { RolloutOptions } from "../../commands/rollout/options.ts";
import { badOption } from "../../commands/validate.ts";
import { type Problem, Refusal } from "../../model/problem.ts";
import type { InputOptions } from "../../sources/load.ts";

/** Give one of `image`, `files` or `objects`, and `rollback`. */
export type RollingUpdateOptions = ClusterOptions &
  VerdictOptions &
  Pick<RolloutOptions, "dryRun"> &
  Pick<InputOptions, "files" | "objects" | "stdin"> & {
    /** A ReplicationController, or `deployment/NAME`. */
    name: string;
    /** The name of the Deployment, when it is not to be `name`. */
    newName?: string;
    image?: string;
    container?: string;
    imagePullPolicy?: string;
    rollback?: boolean;
    /** The wait after each new pod is ready. It becomes the Deployment's `minReadySeconds`. */
    updatePeriod?: Duration;
    onFailure?: OnFailure;
    /** Accepted with a warning, as is `deploymentLabelKey`. */
    pollInterval?: Duration;
    deploymentLabelKey?: string;
  };

/** Refuses what makes no sense together, and returns warnings for what has no effect. */
export function checkOptions(options: RollingUpdateOptions): Problem[] {
  const { image, files, objects, rollback, dryRun = false } = options;
  if ([image !== undefined, Boolean(files ?? objects), rollback].filter(Boolean).length !== 1) {
    throw new Refusal({ code: "usage", message: "Give exactly one of --image, -f and --rollback" });
  }
  if (![true, false, "server", "client"].includes(dryRun)) throw badOption("--dry-run", dryRun, "server or client");
  const ignored = (flag: string, value: unknown, why: string): Problem[] =>
    value === undefined ? [] : [{ code: "ignored-flag", message: `${flag} has no effect${why}` }];
  return [
    ...ignored("--poll-interval", options.pollInterval, ": pods are watched, not polled"),
    ...ignored("--deployment-label-key", options.deploymentLabelKey, ": a Deployment labels its revisions itself"),
    ...(image === undefined ? ignored("--container", options.container, " without --image") : []),
    ...(image === undefined ? ignored("--image-pull-policy", options.imagePullPolicy, " without --image") : []),
  ];
}
