import type { KubeObject } from "../model/object.ts";
import { at, itemsAt, numberAt, textAt } from "../util/data.ts";
import type { Cause, Health } from "./types.ts";

export type Condition = { type: string; status: string; reason: string; message: string; lastUpdateTime?: string };

export function conditionOf(object: KubeObject | undefined, type: string): Condition | undefined {
  const found = itemsAt(object, "status", "conditions").find((condition) => condition.type === type);
  if (!found) return undefined;
  const text = (field: string): string => textAt(found, field) ?? "";
  return {
    type,
    status: text("status"),
    reason: text("reason"),
    message: text("message"),
    lastUpdateTime: textAt(found, "lastUpdateTime"),
  };
}

export function holds(object: KubeObject, type: string): Condition | undefined {
  const condition = conditionOf(object, type);
  return condition?.status === "True" ? condition : undefined;
}

/** Whether a built-in kind's status describes its present spec. */
export function isObserved(object: KubeObject): boolean {
  if (at(object, "status") === undefined) return false;
  return (numberAt(object, "status", "observedGeneration") ?? 0) >= (object.metadata.generation ?? 1);
}

export const UNOBSERVED: Health = { state: "waiting", detail: "waiting for its controller" };

export function failed(cause: Cause): Health {
  return { state: "failed", detail: cause.message, cause };
}

export function stalled(cause: Cause): Health {
  return { state: "waiting", detail: cause.message, cause, stalled: true };
}
