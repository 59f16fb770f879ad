// The pause of a StatefulSet or a DaemonSet. They have none of their own, and are held by one field of their update strategy.
import type { ManagedFieldsEntry } from "kubernetes-types/meta/v1.js";
import { at, type Fields, fieldsAt, isFields, itemsAt, withValue } from "../util/data.ts";
import { jsonAnnotation } from "./json-annotation.ts";
import { isKind } from "./kinds.ts";
import { PAUSED_STRATEGY } from "./marks.ts";
import type { KubeObject } from "./object.ts";

export type Owner = Pick<ManagedFieldsEntry, "manager" | "operation">;

/** The annotation's content: the strategy before the pause, the value that holds it, and who owned that field. */
export type StrategyPause = { strategy: Fields; held: unknown; owners: Owner[]; byHand?: true };

export const STRATEGY = ["spec", "updateStrategy"];
export const PAUSE_ANNOTATION = ["metadata", "annotations", PAUSED_STRATEGY];

/** The field of the strategy that holds a rollout. A StatefulSet on OnDelete needs none, and keeps its type. */
export function leverOf(workload: KubeObject, strategy = fieldsAt(workload, ...STRATEGY)): string[] {
  return isKind(workload, "StatefulSet.apps") && strategy.type !== "OnDelete"
    ? ["rollingUpdate", "partition"]
    : ["type"];
}

/** What the annotation says. Undefined if it is missing or damaged. */
export function savedPauseOf(workload: KubeObject): StrategyPause | undefined {
  const content = jsonAnnotation(workload, PAUSED_STRATEGY);
  const strategy = at(content, "strategy");
  if (!isFields(strategy)) return undefined;
  const byHand = at(content, "byHand") === true || undefined;
  return { strategy, held: at(content, "held"), owners: itemsAt(content, "owners"), byHand };
}

/** The saved pause, unless someone has set its field since. That ended the pause, and makes their value the one to keep. */
export function pauseInForce(workload: KubeObject, saved = savedPauseOf(workload)): StrategyPause | undefined {
  return saved && at(workload, ...STRATEGY, ...leverOf(workload, saved.strategy)) === saved.held ? saved : undefined;
}

/** `target` with the field and the annotation of this pause of `workload`. */
export function withStrategyPause<T extends object>(target: T, workload: KubeObject, pause: StrategyPause): T {
  const held = withValue(target, [...STRATEGY, ...leverOf(workload, pause.strategy)], pause.held);
  return withValue(held, PAUSE_ANNOTATION, JSON.stringify(pause));
}
