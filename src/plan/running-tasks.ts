// Keeps a deploy from killing a task: which tasks it would delete, and whether one is running.

import type { Container } from "kubernetes-types/core/v1.js";
import { holds } from "../health/conditions.ts";
import { containersIn } from "../health/container.ts";
import { isKind, isTask, type Pod } from "../model/kinds.ts";
import { controllerUidOf, type Key, type KubeObject } from "../model/object.ts";
import { containersOf } from "../model/pod-template.ts";
import { at, numberAt, textAt } from "../util/data.ts";
import { digestOf } from "../util/json.ts";
import type { Step } from "./steps.ts";
import type { Changes } from "./strategy.ts";
import { type Change, keysOf } from "./types.ts";

/** Whether the object is a task that runs now, or may yet. */
export function isUnfinishedTask(task: KubeObject | undefined): task is KubeObject {
  if (!task || !isTask(task) || task.metadata.deletionTimestamp) return false;
  return isKind(task, "Pod")
    ? !["Succeeded", "Failed"].includes(textAt(task, "status", "phase") ?? "")
    : !holds(task, "Complete") && !holds(task, "Failed");
}

/**
 * Whether the pod is at work. Sidecars and injected containers do not count, and the moment between an init container
 * and the next does. `declared` names the pod's own containers.
 */
function isAtWork(pod: Pod, declared: KubeObject): boolean {
  if (!isUnfinishedTask(pod)) return false;
  const names = new Set(containersOf(declared).map(({ name }) => name));
  // With none of its names in the pod, the manifest cannot tell which containers were injected.
  const isKnown = pod.spec?.containers.some(({ name }) => names.has(name));
  const isInjected = (spec: Container): boolean =>
    Boolean(isKnown && pod.spec?.containers.includes(spec) && !names.has(spec.name));
  const states = containersIn(pod).flatMap(({ spec, status, mayFinish }) =>
    mayFinish && !isInjected(spec) ? [status.state] : [],
  );
  const next = states.findIndex((state) => state?.terminated?.exitCode !== 0);
  return states.some((state) => state?.running) || (next > 0 && states[next]?.waiting?.reason === "PodInitializing");
}

/**
 * Whether deleting the task would cut its work short. `pods` are a Job's, and absent when they may not be read: any
 * active pod then counts as running. `manifest` tells a Pod's own containers from injected ones.
 */
export function isRunningTask(task: KubeObject, pods?: readonly Pod[], manifest = task): boolean {
  if (isKind(task, "Pod")) return isAtWork(task, manifest);
  if (!isUnfinishedTask(task)) return false;
  if (!pods) return (numberAt(task, "status", "active") ?? 0) > 0;
  const own = pods.filter((pod) => controllerUidOf(pod) === task.metadata.uid);
  // A Job that needs several pods has no container running between one and the next.
  const hasBegun =
    (numberAt(task, "status", "succeeded") ?? 0) > 0 || own.some(({ status }) => status?.phase === "Succeeded");
  return own.some((pod) => isAtWork(pod, task)) || (hasBegun && at(task, "spec", "suspend") !== true);
}

/** Whether the write may stop the live task. A deferred change may prove a replacement, and a new image restarts a Pod. */
function mayEndRun({ action, deferred, live, dryRunResult }: Change): boolean {
  if (action === "replaced" || deferred) return true;
  if (!live || !dryRunResult || !isKind(live, "Pod")) return false;
  return digestOf(containersOf(live)) !== digestOf(containersOf(dryRunResult));
}

/**
 * Adds the waits for the unfinished tasks that these steps would replace or delete. One comes before all else, so that
 * nothing changes under a task and no successor runs beside it. Another comes before each deletion, for a task that
 * has started since.
 */
export function withTaskWaits(component: string, steps: readonly Step[], { changes, removals }: Changes): Step[] {
  const replaced = changes.filter(mayEndRun);
  const unfinished = new Set(keysOf([...replaced, ...removals].filter(({ live }) => isUnfinishedTask(live))));
  const deletedBy = (step: Step): Key[] =>
    step.type === "apply" || step.type === "prune" || step.type === "delete"
      ? step.keys.filter((key) => unfinished.has(key))
      : [];
  const waitFor = (keys: Key[], id: string, after: string[]): Step => ({
    type: "await-tasks",
    keys,
    id,
    component,
    after,
  });

  const first = waitFor(steps.flatMap(deletedBy), [component, "tasks"].filter(Boolean).join("/"), []);
  if (!steps.some((step) => deletedBy(step).length > 0)) return [...steps];
  return [
    first,
    ...steps.flatMap((step): Step | Step[] => {
      if (step.after.length === 0) return { ...step, after: [first.id] };
      if (deletedBy(step).length === 0) return step;
      const again = waitFor(deletedBy(step), `${step.id}/tasks`, step.after);
      return [again, { ...step, after: [again.id] }];
    }),
  ];
}
