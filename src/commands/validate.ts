// Options, checked and given their defaults.
import { DEFAULT_HEALTH_OPTIONS } from "../health/defaults.ts";
import { Refusal } from "../model/problem.ts";
import type { ApplyPolicy } from "../plan/types.ts";
import { DURATION_FORMS, parseDuration } from "../util/duration.ts";
import type { WaitOptions } from "../watch/watcher.ts";
import type { Duration, OnFailure, VerdictOptions } from "./options.ts";

export function badOption(what: string, value: unknown, valid: string): Refusal {
  return new Refusal({ code: "usage", message: `${what} is ${JSON.stringify(value)}, and must be ${valid}` });
}

export function checkName(what: string, name: string): void {
  if (!/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(name)) {
    throw badOption(`the ${what}'s name`, name, "at most 63 lower-case letters, digits and inner hyphens");
  }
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
}: ApplyPolicy): ApplyPolicy {
  return { wait, prune, pruneData, adopt, forceConflicts, yes, resume, promote };
}
