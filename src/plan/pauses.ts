// Tells a person's pause of a workload from a deploy's own, and decides what a deploy or a rollback does about it.

import { isDeepStrictEqual } from "node:util";
import { isKind } from "../model/kinds.ts";
import { EDIT_MANAGER } from "../model/marks.ts";
import { type KubeObject, nameOf } from "../model/object.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import type { Entry } from "../model/record.ts";
import { leverOf, pauseInForce, STRATEGY, withStrategyPause } from "../model/strategy-pause.ts";
import { at, withValue } from "../util/data.ts";
import { pathOf } from "./field-set.ts";
import { isOurApply, isPredecessor } from "./managers.ts";
import type { Changes } from "./strategy.ts";
import type { Change } from "./types.ts";

const PAUSED = ["spec", "paused"];

function isPausedDeployment(object: KubeObject | undefined): object is KubeObject {
  return object !== undefined && isKind(object, "Deployment.apps") && at(object, ...PAUSED) === true;
}

/** Whether the pause comes from the manifest that we applied last. */
export function isPausedByManifest(live: KubeObject): boolean {
  const ours = live.metadata.managedFields?.find(isOurApply);
  return isPausedDeployment(live) && at(ours?.fieldsV1, ...pathOf(...PAUSED)) !== undefined;
}

/** Whether the pause is one that no apply ends by itself, since neither a manifest nor a deploy set it. */
function outlastsApply({ metadata }: KubeObject): boolean {
  const owners = (metadata.managedFields ?? []).filter(({ fieldsV1 }) => at(fieldsV1, ...pathOf(...PAUSED)));
  const isForeign = (manager: string, isApply: boolean): boolean =>
    manager !== EDIT_MANAGER && !isPredecessor(manager, isApply);
  return owners.length === 0 || owners.some(({ manager = "", operation }) => isForeign(manager, operation === "Apply"));
}

/**
 * Whether 0.1.0's `rollout pause` set the pause. That wrote as the same manager as a failed or interrupted command,
 * so it is known by there being no such command: the last deploy passed, and no edit of the template has followed.
 */
function isOldPauseCommand({ metadata }: KubeObject, entry: Entry | undefined): boolean {
  const edits = metadata.managedFields?.find(({ manager }) => manager === EDIT_MANAGER)?.fieldsV1;
  const hasPassed = entry?.good !== undefined && entry.good === entry.digest;
  return hasPassed && at(edits, ...pathOf(...PAUSED)) !== undefined && !at(edits, ...pathOf("spec", "template"));
}

/** Whether someone has paused this live workload on purpose. `entry` is its entry in the inventory. */
export function isPausedByHand(live: KubeObject | undefined, entry: Entry | undefined): live is KubeObject {
  if (live && pauseInForce(live)?.byHand) return true;
  return isPausedDeployment(live) && (outlastsApply(live) || isOldPauseCommand(live, entry));
}

/** Whether the change is applied, and its manifest does not ask for a pause. */
export function wantsRollout({ object, action, untouched }: Change): boolean {
  return !untouched && action !== "kept" && !isPausedDeployment(object);
}

/** Ends each pause in the same write as the manifest's template, so that the template it held back never rolls out. */
export function withoutPauses({ changes, removals }: Changes): Changes {
  const resuming = (change: Change): Change =>
    wantsRollout(change) && isPausedDeployment(change.live) && outlastsApply(change.live)
      ? {
          ...change,
          toApply: withValue(change.toApply, PAUSED, false),
          action: change.action === "unchanged" ? "updated" : change.action,
          write: true,
          outOfSync: true,
          reason: change.reason ?? "it is no longer paused",
        }
      : change;
  return { changes: changes.map(resuming), removals };
}

/**
 * Applies a person's pause of a StatefulSet or a DaemonSet along with its manifest, whose strategy would otherwise end it.
 * A resume then returns to the manifest's strategy.
 */
export function withPausesKept({ changes, removals }: Changes): Changes {
  const keeping = (change: Change): Change => {
    const { live, toApply } = change;
    const pause = live && wantsRollout(change) ? pauseInForce(live) : undefined;
    if (!pause?.byHand) return change;
    const lever = leverOf(toApply, pause.strategy);
    // A StatefulSet that goes to or from OnDelete cannot be held by the same field.
    if (!isDeepStrictEqual(lever, leverOf(toApply))) return change;
    const wanted = at(toApply, ...STRATEGY, ...lever);
    const strategy = wanted === undefined ? pause.strategy : withValue(pause.strategy, lever, wanted);
    return { ...change, toApply: withStrategyPause(toApply, toApply, { ...pause, strategy }) };
  };
  return { changes: changes.map(keeping), removals };
}

/** The refusal of a change that gives a new template to `paused`, or takes its place. */
export function pausedByHandProblem(change: Change, paused: KubeObject): Problem {
  const subject = paused === change.live ? "it" : `${nameOf(paused)}, which it would replace,`;
  return {
    code: "workload-paused",
    ...locationOf(change),
    message: `${subject} was paused by hand, and this deploy would change the pod template`,
    hint: "To resume with the new template only, add --resume. A rollout resume would first roll out the template that is paused.",
  };
}
