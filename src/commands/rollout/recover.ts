// What follows a new template's rollout that did not succeed: a pause, or a return to the revision before.
import { pauseAll } from "../../engine/pause.ts";
import type { WaitOptions } from "../../kube/runtime.ts";
import { idOf, type KubeObject } from "../../model/object.ts";
import { sameTemplate, templateOf } from "../../model/pod-template.ts";
import { about } from "../../model/problem.ts";
import { textAt } from "../../util/data.ts";
import type { WorkloadSnapshot } from "../../watch/snapshot.ts";
import type { WorkloadRevision } from "../../workloads/revisions.ts";
import { withTemplate } from "../../workloads/template.ts";
import { lastGoodRevision, undoWorkload } from "../../workloads/undo.ts";
import type { OnFailure } from "../options.ts";
import { type Session, warnOf } from "../session.ts";
import { isSeenComplete } from "./aftercare.ts";
import { carryOut, type Changed, resourcesOf, type Step, type Written } from "./change.ts";
import type { RolloutResult } from "./options.ts";

/** `wayBack` gets a step's workload as it was before the write. */
export type Recovery = {
  limits: WaitOptions;
  onFailure: OnFailure;
  wayBack: (live: KubeObject) => WorkloadRevision | undefined;
};

export function wayBackFrom({ live, revisions, failing }: WorkloadSnapshot): WorkloadRevision | undefined {
  return lastGoodRevision(live, revisions, failing !== undefined);
}

async function rollBack(
  session: Session,
  { written, problems }: Changed,
  { limits, wayBack }: Recovery,
): Promise<RolloutResult["rollback"]> {
  const undos = written.flatMap(({ step, health, edit: { object, changed } }) => {
    if (!changed) return [];
    const target = wayBack(step.live);
    if (target && !sameTemplate(target.template, templateOf(object))) return [{ object, target, health }];
    const message = "it was not rolled back, because there is no good revision to return to";
    warnOf(session, [{ code: "not-rolled-back", ...about(object), message }]);
    return [];
  });
  const toRevision = undos[0]?.target.number;
  if (toRevision === undefined) return undefined;
  session.emit({ type: "rolling-back", toRevision });
  const steps = undos.map(({ object, target, health }): Step => ({
    live: object,
    write: (options) => undoWorkload(session.cluster, object, target, options),
    preview: () => ({ object: withTemplate(object, target), changed: true }),
    detail: `back to revision ${target.number}`,
    // One that had no verdict yet is given up for the same cause.
    leaves: { failing: isSeenComplete(health) ? undefined : problems[0]?.code },
  }));
  const plan = { steps, limits: { ...limits, waitForAll: true } };
  const changed = await carryOut(session, plan);
  const outcome = changed.outcome === "refused" ? "failed" : changed.outcome;
  return { toRevision, outcome, resources: resourcesOf(plan, changed), problems: changed.problems };
}

/** Pausing a Recreate Deployment between its old pods and its new ones would be an outage. */
function isPausable({ edit, health }: Written): boolean {
  return !isSeenComplete(health) && textAt(edit.object, "spec", "strategy", "type") !== "Recreate";
}

export async function recover(session: Session, changed: Changed, recovery: Recovery): Promise<Partial<RolloutResult>> {
  const { onFailure } = recovery;
  const { outcome, noRollbackReason, written } = changed;
  const ours = written.filter(({ edit }) => edit.changed);
  const hasFailed = outcome === "failed" || outcome === "timed-out";
  if (outcome === "interrupted" || (hasFailed && onFailure === "pause" && !noRollbackReason)) {
    return {
      paused: await pauseAll(
        session,
        ours.filter(isPausable).map(({ edit }) => idOf(edit.object)),
      ),
    };
  }
  if (!hasFailed || onFailure !== "rollback") return {};
  const reason = ours.length === 0 ? "this command changed nothing" : noRollbackReason;
  if (reason === undefined) return { rollback: await rollBack(session, changed, recovery) };
  warnOf(session, [{ code: "not-rolled-back", message: `nothing was rolled back, because ${reason}` }]);
  return {};
}
