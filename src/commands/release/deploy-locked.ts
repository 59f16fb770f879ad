import { pauseAll } from "../../engine/pause.ts";
import type { GroupResult } from "../../engine/run.ts";
import type { WaitOptions } from "../../kube/runtime.ts";
import { isRolling } from "../../model/kinds.ts";
import { nameOf } from "../../model/object.ts";
import type { Problem } from "../../model/problem.ts";
import type { Result } from "../../model/result.ts";
import type { ReleaseSession } from "../../release/access.ts";
import { authorOf } from "../../release/author.ts";
import { lastGood } from "../../release/revisions.ts";
import { markOutcome } from "../../workloads/revisions.ts";
import type { OnFailure } from "../options.ts";
import type { PartialResult } from "../session.ts";
import { type DeployRequest, draftDeploy } from "./deploy-draft.ts";
import { execute, recordedOutcome } from "./execute.ts";
import { rollBackAutomatically } from "./restore.ts";

export type Deploying = { limits: WaitOptions; onFailure: OnFailure; message?: string };

function notRolledBack(reason: string): Problem {
  return { code: "not-rolled-back", message: `nothing was rolled back, because ${reason}` };
}

/** So that a later `rollout undo` does not return to what was seen to fail. */
async function markFailures({ cluster }: ReleaseSession, { journal, problems }: GroupResult): Promise<void> {
  const marks = [...journal.stored.values()].filter(isRolling).flatMap((stored) => {
    const problem = problems.find(({ object, code }) => object === nameOf(stored) && code !== "deleted");
    return problem ? [markOutcome(cluster, stored, problem.code)] : [];
  });
  await Promise.allSettled(marks);
}

/** Plans and runs a deploy under the lock, and deals with its failure. */
export async function deployLocked(
  session: ReleaseSession,
  request: DeployRequest,
  { limits, onFailure, message }: Deploying,
): Promise<PartialResult> {
  const [{ store, head, draft, revision, added }, author] = await Promise.all([
    draftDeploy(session, request),
    authorOf(session, message),
  ]);
  const revisions = added(author);
  const { generated } = request.input;
  const wasGood = head.revisions.some((entry) => entry.revision === revision && entry.good);
  const hasFailed = ({ outcome }: GroupResult): boolean => outcome === "failed" || outcome === "timed-out";
  let paused: Result["paused"];

  const result = await execute(session, {
    store,
    head: Object.keys(generated).length > 0 ? { ...head, generated: { ...head.generated, ...generated } } : head,
    draft,
    rules: request.rules,
    limits,
    revision,
    added: revisions,
    atEnd: (ended) => (wasGood ? {} : recordedOutcome(ended)),
    async afterwards(ended) {
      if (hasFailed(ended) && !ended.noRollbackReason) await markFailures(session, ended);
      if (ended.outcome === "interrupted" || (hasFailed(ended) && onFailure === "pause" && !ended.noRollbackReason))
        paused = await pauseAll(session, ended.pausable);
    },
  });
  const { outcome, resources, problems, noRollbackReason, held } = result;
  const ended = {
    outcome,
    revision,
    resources,
    problems,
    ...(paused && { paused }),
    ...(held && { held }),
    ...(wasGood && { reused: true }),
  };
  if (!hasFailed(result) || onFailure !== "rollback") return ended;

  const target = lastGood(store.head.revisions);
  if (target && !noRollbackReason)
    return {
      ...ended,
      rollback: await rollBackAutomatically(session, store, { failed: revision, target }, request.rules, limits),
    };
  const reason = noRollbackReason ?? "there is no good revision to return to. This deploy's objects are kept";
  session.emit({ type: "warning", warning: notRolledBack(reason) });
  return ended;
}
