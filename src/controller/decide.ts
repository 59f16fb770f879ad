// Decides the controller's next action for a workload, from the object and its stored state alone.
import { healthAlone } from "../health/assess.ts";
import type { Health } from "../health/types.ts";
import { settingsOf } from "../model/annotations.ts";
import { jsonAnnotation } from "../model/json-annotation.ts";
import { CONTROLLER_STATE, LAST_APPLIED } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { currentDigest } from "../model/template-digest.ts";
import { at } from "../util/data.ts";
import { digestOf } from "../util/json.ts";
import { ownersOf } from "../workloads/field-owners.ts";
import { isPaused } from "../workloads/pause.ts";
import { type PendingRollback, type ControllerState, stateText } from "./state.ts";

export const ROLLBACK_TO = "tiderun.dev/rollback-to";
export const REQUEST_PATH = ["metadata", "annotations", ROLLBACK_TO];

export type ReconcileAction =
  | { do: "nothing" | "request" | "judge" }
  | { do: "verify"; returning: PendingRollback }
  | { do: "save"; state: ControllerState };

/** Whether the controller looks after this workload. Our state counts too: a requested rollback may be half done. */
export function isAnnotated(workload: KubeObject): boolean {
  const { annotations = {} } = workload.metadata;
  return settingsOf(workload).autoRollback === true || ROLLBACK_TO in annotations || CONTROLLER_STATE in annotations;
}

/**
 * A digest of what a reconcile depends on: work under way is dropped when it changes. Status and scale are left out.
 */
export function specDigest(workload: KubeObject): string {
  const { annotations, deletionTimestamp } = workload.metadata;
  const { spec } = workload;
  const holds = [at(spec, "paused"), at(spec, "updateStrategy"), deletionTimestamp];
  return digestOf([currentDigest(workload), settingsOf(workload), annotations?.[ROLLBACK_TO], holds]);
}

/** Identifies a `rollback-to` request that came in a manifest. One set by hand has no key, and is always obeyed. */
export function requestKeyOf(workload: KubeObject): string | undefined {
  const value = at(workload, ...REQUEST_PATH);
  const isApplied =
    at(jsonAnnotation(workload, LAST_APPLIED), ...REQUEST_PATH) === value ||
    ownersOf(workload, REQUEST_PATH).some(({ operation }) => operation === "Apply");
  return isApplied ? digestOf([value, currentDigest(workload)]) : undefined;
}

/** Whether the rollout is complete with at least one pod. A template that has run no pod may still be broken. */
export function isCompleteWithPods({ state, partial, progress }: Health): boolean {
  return state === "ready" && !partial && progress?.desired !== 0;
}

function needsJudging(workload: KubeObject, { good, left }: ControllerState): boolean {
  const template = currentDigest(workload);
  if (template === good) return false;
  const health = healthAlone(workload);
  return isCompleteWithPods(health) || (template !== left && (health.state === "waiting" || health.state === "failed"));
}

export function nextAction(workload: KubeObject, state: ControllerState): ReconcileAction {
  if (workload.metadata.deletionTimestamp || isPaused(workload)) return { do: "nothing" };
  const { returning, request } = state;
  const isSpent = request?.repeated && request.key === requestKeyOf(workload);
  if (at(workload, ...REQUEST_PATH) !== undefined && !isSpent) return { do: "request" };
  if (returning?.to === currentDigest(workload)) return { do: "verify", returning };
  if (returning) return { do: "save", state: { ...state, returning: undefined } };

  const { autoRollback } = settingsOf(workload);
  const kept = autoRollback ? state : { request };
  const text = stateText(workload, kept);
  // Restores the state annotation if `kubectl replace` dropped it. One with other content waits for the next save.
  const isLost = text !== undefined && workload.metadata.annotations?.[CONTROLLER_STATE] === undefined;
  if (isLost || text !== stateText(workload, state)) return { do: "save", state: kept };
  return { do: autoRollback && needsJudging(workload, state) ? "judge" : "nothing" };
}
