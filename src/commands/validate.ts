// Options, checked and given their defaults.
import { DEFAULT_HEALTH_OPTIONS } from "../health/defaults.ts";
import { DNS_LABEL } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import type { ApplyPolicy } from "../plan/types.ts";
import { MOST_KEPT_REVISIONS } from "../model/record.ts";
import { DURATION_FORMS, parseDuration } from "../util/duration.ts";
import type { WaitOptions } from "../watch/watcher.ts";
import type { Duration, OnFailure, VerdictOptions } from "./options.ts";

export function badOption(what: string, value: unknown, valid: string): Refusal {
  return new Refusal({ code: "usage", message: `${what} is ${JSON.stringify(value)}, and must be ${valid}` });
}

export function checkName(what: string, name: string): void {
  if (!DNS_LABEL.test(name)) {
    throw badOption(`the ${what}'s name`, name, "at most 63 lower-case letters, digits and inner hyphens");
  }
}

/** Refuses the options of a tiderun.yaml that has environments. Its common keys alone are only a part of the release. */
export function refuseEnvironments({ environments, configFile }: { environments?: object; configFile?: string }): void {
  if (!environments) return;
  const message = `there are environments (${Object.keys(environments).join(", ")}), and none is named`;
  const hint =
    "Give --env NAME or --all-envs. In the library, use inEnvironments, or one of readConfig's environments.";
  throw new Refusal({ code: "usage", source: configFile, message, hint });
}

export function millisecondsOf(flag: string, duration: Duration | undefined): number | undefined {
  if (duration === undefined) return undefined;
  const milliseconds = typeof duration === "string" ? parseDuration(duration) : duration;
  if (milliseconds === undefined || !(milliseconds >= 0)) throw badOption(flag, duration, DURATION_FORMS);
  return milliseconds;
}

export function waitOptionsOf({
  timeout,
  grace,
  settle,
  maxRestarts = DEFAULT_HEALTH_OPTIONS.maxRestarts,
}: VerdictOptions): WaitOptions {
  if (!Number.isInteger(maxRestarts) || maxRestarts < 0)
    throw badOption("--max-restarts", maxRestarts, "a whole number, 0 or more");
  return {
    health: {
      maxRestarts,
      settle: millisecondsOf("--settle", settle) ?? DEFAULT_HEALTH_OPTIONS.settle,
    },
    grace: millisecondsOf("--grace", grace),
    // As with kubectl, zero is no limit.
    timeout: millisecondsOf("--timeout", timeout) || undefined,
  };
}

export function checkHistoryMax(count: number | undefined): void {
  if (count !== undefined && !(Number.isInteger(count) && count >= 1 && count <= MOST_KEPT_REVISIONS))
    throw badOption("--history-max", count, `a whole number from 1 to ${MOST_KEPT_REVISIONS}`);
}

export function onFailureOf(onFailure: OnFailure = "rollback"): OnFailure {
  if (!["rollback", "pause", "keep"].includes(onFailure))
    throw badOption("--on-failure", onFailure, "rollback, pause or keep");
  return onFailure;
}

export function policyOf({
  wait,
  prune,
  pruneData,
  adopt,
  forceConflicts,
  yes,
  resume,
  promote,
  promoting,
}: ApplyPolicy): ApplyPolicy {
  return { wait, prune, pruneData, adopt, forceConflicts, yes, resume, promote, promoting };
}
