// What the strategies share about checks: which run in a step, and how long a step waits for their evidence.

import type { PlannedCheck, StagedWork } from "../plan/steps.ts";
import type { Change } from "../plan/types.ts";

/** The least and the most that a step waits for evidence, past its own time. */
const EVIDENCE_WAIT = { least: 10_000, most: 60_000 };
/** How long HTTP checks try a version before it gets traffic. */
const TRIAL = 2000;

export type StepChecks = {
  /** Where the new version gets its traffic, if not where the old one did. */
  service?: string;
  /** The stable version has traffic at the same time. Otherwise it is judged by its past. */
  isBeside?: boolean;
  /** The user asked for this step, so queries run even on a first deploy, which may have no traffic yet. */
  isAsked?: boolean;
};

export function plannedChecks(
  { key, checks }: Change,
  { service, isBeside, isAsked }: StepChecks = {},
): PlannedCheck[] {
  if (!checks) return [];
  const { list, prometheus, running, before } = checks;
  const stable = isBeside ? running && { values: running } : before;
  return list
    .filter((check) => stable || isAsked || "http" in check)
    .map((check) => ({ key, check, prometheus, service: service ?? checks.service, stable }));
}

export function evidenceWaitFor(checks: readonly PlannedCheck[], duration: number): number {
  return checks.length > 0 ? Math.min(EVIDENCE_WAIT.most, Math.max(EVIDENCE_WAIT.least, duration)) : 0;
}

/** Sends the HTTP checks to versions that have no traffic yet, so that a plain failure costs users nothing. */
export function trialWork(changes: readonly Change[]): StagedWork[] {
  const checks = changes.flatMap((change) => plannedChecks(change)).filter(({ check }) => "http" in check);
  const keys = [...new Set(checks.map(({ key }) => key))];
  const evidenceWait = evidenceWaitFor(checks, TRIAL);
  return keys.length > 0
    ? [{ type: "observe", stage: "checks", keys, for: TRIAL, checks, evidenceWait, evidence: "required" }]
    : [];
}
