// Decides whether a task, which is a Job or a Pod that runs to completion, runs in this deploy.

import { healthAlone, settingsUnder } from "../health/assess.ts";
import { isHook } from "../model/helm-hooks.ts";
import { isKind } from "../model/kinds.ts";
import { RUN_MARK } from "../model/marks.ts";
import { withAnnotations } from "../model/object.ts";
import { templateOf } from "../model/pod-template.ts";
import type { RecordedManifest } from "../model/record.ts";
import { keyedMark } from "./config-mark.ts";
import { stageOf } from "./stages.ts";
import type { Change, LiveState } from "./types.ts";

/** Tells one deploy from the next: a release's revision number, or whatever stands for it where there is none. */
export type DeployId = number | string;

/** Whether a task runs in every deploy. A smoke test does, and so does a Helm hook, since a backup depends on that. */
export function runsEveryDeploy(manifest: RecordedManifest): boolean {
  return stageOf(manifest) === "after" || isHook(manifest);
}

/** Gives a task the id of its run. A task runs again when that changes: with its template, its config or the deploy. */
export function planTaskRun(change: Change, { salt, inventory, healthRules }: LiveState, deployId: DeployId): Change {
  const { object, live, key } = change;
  const isPerDeploy = runsEveryDeploy(change);
  const taskRunId = keyedMark(salt, [
    isKind(object, "Pod") ? [object.spec, object.metadata.annotations] : templateOf(object),
    isPerDeploy ? deployId : 0,
  ]);
  const hasRun = inventory.get(key)?.ran === taskRunId;
  const marked: Change = {
    ...change,
    taskRunId,
    differsFromLastGood: change.differsFromLastGood || !hasRun,
    toApply: withAnnotations(change.toApply, { [RUN_MARK]: taskRunId }),
  };
  if (!live) {
    return hasRun
      ? { ...marked, action: "unchanged", write: false, reason: "it has already run" }
      : { ...marked, action: "created", write: true };
  }
  const liveRunId = live.metadata.annotations?.[RUN_MARK];
  const again = (reason: string): Change => ({ ...marked, action: "replaced", write: true, reason });
  if (healthAlone(live, settingsUnder(healthRules, live)).state === "failed") return again("its last run failed");
  // A task that is being cleaned up is not applied, since that could bring it back.
  if (live.metadata.deletionTimestamp && liveRunId === taskRunId)
    return { ...marked, action: "unchanged", write: false };
  if (isPerDeploy && liveRunId !== taskRunId) return again("it runs for every new revision");
  return liveRunId === undefined || liveRunId === taskRunId ? marked : again("its template or its config changed");
}
