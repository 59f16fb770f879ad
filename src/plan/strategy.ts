// A strategy decides how a new version takes over from the old. With none, Kubernetes' own rolling update does.

import type { Key } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import type { Permission } from "../model/resource-type.ts";
import type { StagedWork } from "./steps.ts";
import type { ApplyPolicy, Draft, LiveState } from "./types.ts";

export type Changes = Pick<Draft, "changes" | "removals">;

export type Findings = { problems: Problem[]; warnings: Problem[] };

/** Work that a strategy adds between the stages. `withheld` are the changes that this work makes itself. */
export type StrategyWork = {
  withheld?: Key[];
  first?: StagedWork[];
  beforeMain?: StagedWork[];
  afterTasks?: StagedWork[];
};

export type Strategy = {
  /** Revises the changes and removals before they are dry-run. */
  adjust?: (planned: Changes, state: LiveState, policy: ApplyPolicy) => Changes & { problems: Problem[] };
  work?: (planned: Changes, policy: ApplyPolicy) => StrategyWork;
  /** Whether the release has anything that it would hold, given `promote: false`. */
  canHold?: (planned: Changes) => boolean;
  /** What its work needs, beyond the rights to write and watch the objects. */
  permissions?: (planned: Changes) => Permission[];
};

/** Refuses to hold a deploy that no strategy would stop, since it would go to all traffic. */
export function holdProblems(strategies: readonly Strategy[], planned: Changes, { promote }: ApplyPolicy): Problem[] {
  if (promote !== false || strategies.some(({ canHold }) => canHold?.(planned))) return [];
  return [
    {
      code: "cannot-hold",
      message: "--no-promote has nothing to hold in these manifests, so the new version would get all traffic",
      hint: "Annotate a Deployment with tiderun.dev/strategy, or leave out --no-promote.",
    },
  ];
}
