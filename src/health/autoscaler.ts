import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../model/object.ts";
import { conditionOf, failed } from "./conditions.ts";
import type { Cause, HealthContext, Health } from "./types.ts";

/**
 * An autoscaler's health. It never waits: the controller looks every 15 seconds, and a new pod takes longer to have
 * metrics.
 */
export function autoscalerHealth(autoscaler: KubeObject, { written }: HealthContext): Health {
  const active = conditionOf(autoscaler, "ScalingActive");
  const able = conditionOf(autoscaler, "AbleToScale");
  const failing = [able, active].find(
    (condition) => condition?.status === "False" && condition.reason !== "ScalingDisabled",
  );
  const predatesWrite = written !== undefined && isDeepStrictEqual(written.status, autoscaler.status);
  if (predatesWrite || (!failing && !active))
    return { state: "unverified", detail: "it has not measured anything yet" };
  if (!failing) return { state: "ready", detail: active?.status === "True" ? "scaling" : "idle at zero replicas" };

  const cause: Cause = {
    code: "autoscaler-inactive",
    message: failing.message || failing.reason,
    hint: "Check its scaleTargetRef, its metrics and the pods' requests.",
  };
  return /^(Invalid|Ambiguous)/.test(failing.reason)
    ? failed(cause)
    : { state: "unverified", detail: cause.message, cause };
}
