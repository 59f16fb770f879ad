// Decides whether a task, which is a Job or a Pod that runs to completion, runs in this deploy.

import { healthAlone, settingsUnder } from "../health/assess.ts";
import { isHook } from "../model/helm-hooks.ts";
import { isKind, isTask } from "../model/kinds.ts";
import { RUN_MARK } from "../model/marks.ts";
import { withAnnotations } from "../model/object.ts";
import { templateOf } from "../model/pod-template.ts";
import type { RecordedManifest } from "../model/record.ts";
import { keyedMark } from "./config-mark.ts";
import { stageOf } from "./stages.ts";
import type { Change, LiveState } from "./types.ts";

/** Tells one deploy from the next: a release's revision number, or whatever stands for it where there is none. */
export type DeployId = number | string;

export const NOT_FIRST = "this Helm hook does not run on a first deploy";
const HAS_RUN = "it has already run";

/** Whether a task runs in every deploy. A smoke test does, and so does a Helm hook, since a backup depends on that. */
export function runsEveryDeploy(manifest: RecordedManifest): boolean {
  return stageOf(manifest) === "after" || isHook(manifest);
}

/** Whether it matters for the change which deploy this is. Some hooks come and go with the tasks that they serve. */
export function isPlannedAsTask({ object, live, transient, notRunIn }: Change): boolean {
  if (isTask(object)) return true;
  return live ? transient === true && !live.metadata.deletionTimestamp : transient === true || notRunIn !== undefined;
}

/** Gives a task the id of its run. A task runs again when that changes: with its template, its config or the deploy. */
export function planTaskRun(change: Change, { salt, inventory, healthRules }: LiveState, deployId: DeployId): Change {
  const { object, live, key } = change;
  const isPerDeploy = runsEveryDeploy(change);
  const taskRunId = keyedMark(salt, [
    isKind(object, "Pod") ? [object.spec, object.metadata.annotations] : (templateOf(object) ?? change.digest),
    isPerDeploy ? deployId : 0,
  ]);
  const hasRun = inventory.get(key)?.ran === taskRunId;
  if (!live && !inventory.has(key) && deployId === change.notRunIn)
    return { ...change, taskRunId, action: "kept", write: false, reason: NOT_FIRST };
  const reason = change.reason === NOT_FIRST || change.reason === HAS_RUN ? undefined : change.reason;
  if (!isTask(object) && !change.transient)
    return { ...change, taskRunId: undefined, action: "created", write: true, reason };
  const marked: Change = {
    ...change,
    taskRunId,
    reason,
    differsFromLastGood: change.differsFromLastGood || !hasRun,
    toApply: isTask(object) ? withAnnotations(change.toApply, { [RUN_MARK]: taskRunId }) : change.toApply,
  };
  if (!live) {
    return hasRun
      ? { ...marked, action: "unchanged", write: false, reason: HAS_RUN }
      : { ...marked, action: "created", write: true };
  }
  if (!isTask(object)) return marked;
  const liveRunId = live.metadata.annotations?.[RUN_MARK];
  const again = (why: string): Change => ({ ...marked, action: "replaced", write: true, reason: why });
  if (healthAlone(live, settingsUnder(healthRules, live)).state === "failed") return again("its last run failed");
  // A task that is being cleaned up is not applied, since that could bring it back.
  if (live.metadata.deletionTimestamp && liveRunId === taskRunId)
    return { ...marked, action: "unchanged", write: false };
  if (isPerDeploy && liveRunId !== taskRunId) return again("it runs for every new revision");
  return liveRunId === undefined || liveRunId === taskRunId ? marked : again("its template or its config changed");
}
