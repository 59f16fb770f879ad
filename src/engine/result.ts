// What a run of the pipeline comes to, and the result that users get from it.

import type { Session } from "../kube/runtime.ts";
import type { TiderunEvent } from "../model/events.ts";
import { idOf } from "../model/object.ts";
import { EARLIER_STATE } from "../model/record.ts";
import type { Outcome, Result } from "../model/result.ts";
import { isChanging } from "../plan/changes.ts";
import type { Change, LiveState, Plan } from "../plan/types.ts";
import { hasNewPods } from "../plan/watch-period.ts";
import type { Attempt } from "../release/ledger.ts";
import type { Execution } from "./execute.ts";
import type { Input, Profile } from "./profile.ts";

export type Pipeline = (session: Session, input: Input, profile: Profile) => Promise<PipelineResult>;

export type ComponentResult = Execution & Pick<Result, "rollback" | "paused">;

/** `components` is empty when the pipeline stopped before its first write. */
export type PipelineResult = { plan: Plan; state: LiveState; attempt: Attempt; components: ComponentResult[] };

/** The worst first. */
export const OUTCOMES: readonly Outcome[] = ["unknown", "interrupted", "failed", "timed-out", "refused", "succeeded"];

export function worstOutcome(executions: readonly Execution[]): Outcome {
  const outcome = OUTCOMES.find((word) => executions.some((one) => one.outcome === word)) ?? "succeeded";
  // A refusal promises that nothing was changed.
  return outcome === "refused" && executions.some(({ journal }) => journal.attempted.size > 0) ? "failed" : outcome;
}

export function plannedEvent({ changes, removals }: Plan, { revision }: Attempt): TiderunEvent {
  const own = Object.values(changes);
  const writes = own.filter(isChanging).length;
  const deletions = own.length === 0 ? Object.values(removals).filter(({ keep }) => !keep).length : 0;
  return { type: "planned", revision, writes: writes + deletions, unchanged: own.length - writes };
}

function previousOf({ rollbackTarget }: Attempt, component: ComponentResult | undefined): number | undefined {
  if (!component || component.outcome === "succeeded" || component.rollback?.outcome === "succeeded") return undefined;
  const hasChanged = component.journal.attempted.size > 0 || Boolean(component.paused?.length);
  const target = hasChanged ? rollbackTarget?.(component) : undefined;
  return target && "toRevision" in target && target.toRevision !== EARLIER_STATE ? target.toRevision : undefined;
}

/** The workloads that are unproven after a run that passed. Only new pods end that, so running it again is no pass. */
export function unprovenAfter({ unproven = [] }: Attempt, executions: readonly Execution[]): Change[] {
  return executions.flatMap(({ changes, unproven: own }) =>
    changes.filter((change) => own.includes(change.key) || (unproven.includes(change.key) && !hasNewPods(change))),
  );
}

export function resultOf({
  attempt,
  components,
}: Pick<PipelineResult, "attempt" | "components">): Omit<Result, "warnings"> {
  const { revision, reused } = attempt;
  const { held, canaries, paused, rollback } = components[0] ?? {};
  const outcome = worstOutcome(components);
  const checks = components.flatMap((component) => component.checks);
  const previous = previousOf(attempt, components[0]);
  const unproven = outcome === "succeeded" && !held ? unprovenAfter(attempt, components) : [];
  return {
    outcome,
    ...(revision !== undefined && outcome !== "refused" && { revision }),
    ...(previous !== undefined && { previous }),
    resources: components.flatMap(({ resources }) => resources),
    problems: [...new Set(components.flatMap(({ problems }) => problems))],
    ...(paused && { paused }),
    ...(held && { held }),
    ...(canaries && { canaries }),
    ...(checks.length > 0 && { checks }),
    ...(unproven.length > 0 && { unproven: unproven.map(({ object }) => idOf(object)) }),
    ...(reused && { reused }),
    ...(rollback && { rollback }),
  };
}
