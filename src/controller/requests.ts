// Carries out the requests that users make with the `rollback-to` annotation.
import { isRejected } from "../kube/api-error.ts";
import { settingsOf } from "../model/annotations.ts";
import { controllerUidOf, idOf } from "../model/object.ts";
import { sameTemplate, templateOf } from "../model/pod-template.ts";
import { Refusal } from "../model/problem.ts";
import { TYPES } from "../model/resource-type.ts";
import { withValue } from "../util/data.ts";
import { onceObserved } from "../watch/snapshot.ts";
import { listRevisions, type WorkloadRevision } from "../workloads/revisions.ts";
import { chooseRevision, type UndoChoice } from "../workloads/undo.ts";
import { listSelected, readWorkload } from "../workloads/workload.ts";
import { REQUEST_PATH, requestKeyOf, ROLLBACK_TO } from "./decide.ts";
import {
  recordEvent,
  type ReconcileContext,
  rollBackTo,
  writeDespiteAbort,
  editIfUnchanged,
  saveState,
  withoutRequest,
} from "./reconcile-context.ts";
import { type Reason, rejectionText } from "./notices.ts";

const OBSERVED_WITHIN = 10_000;

type Answer = { reason: Reason; message: string; target?: WorkloadRevision };

function answerFor({ live }: ReconcileContext, revisions: readonly WorkloadRevision[]): Answer {
  const { rollbackTo } = settingsOf(live);
  if (rollbackTo === undefined) {
    const value = JSON.stringify(live.metadata.annotations?.[ROLLBACK_TO]?.slice(0, 100));
    const message = `${ROLLBACK_TO} is ${value}, and must be a revision number, or "0" for the previous one.`;
    return { reason: "RollbackRequestInvalid", message };
  }
  let choice: UndoChoice;
  try {
    choice = chooseRevision(live, revisions, rollbackTo);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const [problem] = error.problems;
    const hint = rollbackTo === 0 ? "" : ` ${problem?.hint}`;
    return { reason: "RollbackRevisionNotFound", message: `Not rolled back: ${problem?.message}.${hint}` };
  }
  const { target, skipped } = choice;
  if (sameTemplate(target.template, templateOf(live))) {
    const message = `Not rolled back: revision ${target.number} has the template that is in place.`;
    return { reason: "RollbackTemplateUnchanged", message };
  }
  const notes = skipped.map(({ number, failure }) => ` Skipped revision ${number}, which failed (${failure}).`);
  return {
    reason: "RolledBack",
    message: `Rolled back to revision ${target.number}, as asked.${notes.join("")}`,
    target,
  };
}

/**
 * Removes the request from a Deployment's ReplicaSets. The Deployment copies its annotations there, and `kubectl
 * rollout undo` would bring them back.
 */
async function removeCopiedRequests(context: ReconcileContext): Promise<void> {
  const { cluster, live } = context;
  if (live.kind !== "Deployment") return;
  // Waits until the Deployment controller has seen the request go, or it would copy the annotation again.
  await onceObserved(
    { ...context, signal: context.leaderSignal },
    await readWorkload(cluster, idOf(live)),
    OBSERVED_WITHIN,
  );
  const body = withValue({}, REQUEST_PATH, null);
  for (const set of await listSelected(cluster, live, TYPES.ReplicaSet)) {
    const { namespace, name, annotations = {} } = set.metadata;
    if (controllerUidOf(set) !== live.metadata.uid || !(ROLLBACK_TO in annotations)) continue;
    await cluster.patch(
      { type: TYPES.ReplicaSet, namespace, name },
      { type: "merge", body },
      writeDespiteAbort(context),
    );
  }
}

export async function answerRequest(context: ReconcileContext): Promise<void> {
  const { cluster, live, memory } = context;
  const key = requestKeyOf(live);
  if (key !== undefined && key === memory.state.request?.key) {
    const message = `${ROLLBACK_TO} was applied again with the same template, and is ignored. Take it out of the manifest.`;
    await recordEvent(context, { id: key, reason: "RollbackAbandoned", message });
    await saveState(context, { ...memory.state, request: { key, repeated: true } });
    return;
  }

  // Waits for the workload's controller, because a template that came with the request has no revision number yet.
  await onceObserved(context, live, OBSERVED_WITHIN);
  const { target, ...answer } = answerFor(context, await listRevisions(cluster, live, context));
  const id = live.metadata.resourceVersion ?? "";
  const decline = async (reason: Reason, message: string): Promise<void> => {
    await recordEvent(context, { id, reason, message });
    await editIfUnchanged(context, withoutRequest);
    if (key !== undefined) await saveState(context, { ...memory.state, request: { key } });
  };
  try {
    await (target
      ? rollBackTo(context, target, { request: key, notice: { id, ...answer } })
      : decline(answer.reason, answer.message));
  } catch (error) {
    if (!target || !isRejected(error)) throw error;
    await decline("RollbackFailed", rejectionText(live, target.number, error));
  }
  await removeCopiedRequests(context);
}
