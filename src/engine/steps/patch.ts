// The `patch` step: one small edit to a live workload.

import { orRejected } from "../../kube/outcome.ts";
import { beforeWrite } from "../../kube/runtime.ts";
import { idOf } from "../../model/object.ts";
import type { StepOf } from "../../plan/steps.ts";
import { PASSED, type Verdict } from "../../watch/verdict.ts";
import { writePatch } from "../../workloads/patch.ts";
import { markRollout } from "../mark-rollout.ts";
import type { Run } from "../run.ts";
import { deleteStuckPodsNow } from "../stuck-pods.ts";

export async function runPatch(run: Run, { key, patch, leaves }: StepOf<"patch">): Promise<Verdict> {
  const { runtime, journal, changes, policy, waits } = run;
  const change = changes.get(key);
  if (!change?.live) return PASSED;
  const { live, reason } = change;
  run.sentAt.set(key, runtime.clock.now());
  const edit = await orRejected(
    "invalid-manifest",
    live,
    writePatch(runtime.cluster, live, patch, { beforeSend: beforeWrite(runtime) }),
  );
  // A rollout that an earlier command began is this one's to pause or to roll back.
  const isOurs = edit.changed || change.awaited === true;
  const action = isOurs ? "updated" : "unchanged";
  changes.set(key, { ...change, action, toApply: edit.object });
  journal.stored.set(key, edit.object);
  if (isOurs) journal.attempted.add(key);
  runtime.emit({ type: "applied", object: idOf(live), action, detail: isOurs ? reason : undefined });
  if (edit.changed && leaves) await markRollout(runtime, live, leaves.failing);
  if (edit.changed && policy.wait === false) await deleteStuckPodsNow(runtime, edit.object, waits.health);
  return PASSED;
}
