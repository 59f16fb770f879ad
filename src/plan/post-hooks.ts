// Keeps a workload and a post hook from waiting for each other.

import { hookEventsOf, isHook } from "../model/helm-hooks.ts";
import { isWorkload } from "../model/kinds.ts";
import type { Key } from "../model/object.ts";
import type { Step } from "./steps.ts";
import { type Change, keysOf } from "./types.ts";

/** A hook whose stage the user has set waits for `main` as any task does. */
function isPostHook(change: Change): boolean {
  return isHook(change) && change.stage === "after" && !change.settings.stage && change.write;
}

/**
 * Helm starts post hooks without waiting for the workloads, so a chart's pods may need one, such as a migration, to
 * become ready. The wait before the hooks therefore ends early if they are stuck, and their verdict follows the hooks.
 */
export function withVerdictAfterHooks(steps: readonly Step[], changes: readonly Change[]): Step[] {
  const hooks = changes.filter(isPostHook);
  if (hooks.length === 0) return [...steps];
  const hookKeys = new Set(keysOf(hooks));
  const workloads = new Set(keysOf(changes.filter(({ object }) => isWorkload(object))));
  const keysIn = (step: Step): Key[] => (step.type === "await" || step.type === "apply" ? step.keys : []);
  const awaits = steps.filter(({ type }) => type === "await");
  // What something else depends on has had its verdict, or will, in a wait of its own.
  const ownKeysOf = (step: Step): Key[] =>
    keysIn(step).filter(
      (key) => workloads.has(key) && !awaits.some((other) => other !== step && keysIn(other).includes(key)),
    );

  const isHookStep = (step: Step): boolean => keysIn(step).some((key) => hookKeys.has(key));
  const ofMain = steps
    .slice(0, steps.findIndex(isHookStep))
    .findLast(({ type, stage }) => type === "await" && stage === "main");
  const last = steps.findLast(isHookStep);
  if (ofMain?.type !== "await" || !last || ownKeysOf(ofMain).length === 0) return [...steps];

  // Pods that cannot start without a hook need it on an install too. Otherwise a crash is a crash, and no hook follows it.
  const evenIfCrashing = hooks.some((hook) => hookEventsOf(hook).includes("post-install"));
  const verdict: Step = { ...ofMain, stage: last.stage, id: `${ofMain.id}/hooks`, after: [last.id], endsExcuses: true };
  return steps.flatMap((step): Step | Step[] => {
    if (step === ofMain) return { ...ofMain, yieldsToHooks: { keys: ownKeysOf(ofMain), evenIfCrashing } };
    if (step === last) return [last, verdict];
    return { ...step, after: step.after.map((id) => (id === last.id ? verdict.id : id)) };
  });
}
