import { isKind } from "../model/kinds.ts";
import { groupOf, keyOf, type KubeObject } from "../model/object.ts";
import { textAt } from "../util/data.ts";
import type { Desired, LiveState } from "./types.ts";

const SCALERS = ["HorizontalPodAutoscaler.autoscaling", "ScaledObject.keda.sh"];
const SCALER_MANAGER = /keda|scaler/i;

export function scalesReplicas(object: KubeObject): boolean {
  return isKind(object, ...SCALERS);
}

/** Where an autoscaler of any sort names its workload. */
export function targetPathOf(object: KubeObject): string[] | undefined {
  if (isKind(object, ...SCALERS)) return ["spec", "scaleTargetRef"];
  return isKind(object, "VerticalPodAutoscaler.autoscaling.k8s.io") ? ["spec", "targetRef"] : undefined;
}

/** The fields of an autoscaler's `spec` that bound its count of pods. */
export function boundFieldsOf(object: KubeObject): { least: string; most: string } | undefined {
  if (isKind(object, "ScaledObject.keda.sh")) return { least: "minReplicaCount", most: "maxReplicaCount" };
  return isKind(object, ...SCALERS) ? { least: "minReplicas", most: "maxReplicas" } : undefined;
}

/** The key of the workload that an autoscaler names. */
export function scaleTargetOf(autoscaler: KubeObject): string {
  const field = (name: string): string => textAt(autoscaler, ...(targetPathOf(autoscaler) ?? []), name) ?? "";
  const kind = field("kind") || "Deployment";
  const isApps =
    ["Deployment", "StatefulSet", "ReplicaSet"].includes(kind) && /^(|extensions\/.*)$/.test(field("apiVersion"));
  return keyOf({
    group: isApps ? "apps" : groupOf(field("apiVersion")),
    kind,
    namespace: autoscaler.metadata.namespace,
    name: field("name"),
  });
}

/** Whether an autoscaler was the last to set the workload's count. */
export function hasAutoscaledCount({ metadata }: KubeObject): boolean {
  return (metadata.managedFields ?? []).some(
    ({ subresource, manager = "" }) =>
      subresource === "scale" && (manager === "kube-controller-manager" || SCALER_MANAGER.test(manager)),
  );
}

/** An autoscaler that this deploy drops no longer counts, and one that it adds already does. */
export function autoscaledTest(
  all: readonly Desired[],
  { autoscalers, inventory }: LiveState,
): (workload: KubeObject) => boolean {
  const wanted = all.map(({ object }) => object).filter(scalesReplicas);
  const foreign = autoscalers?.filter((autoscaler) => !inventory.has(keyOf(autoscaler))) ?? [];
  const targets = new Set([...wanted, ...foreign].map(scaleTargetOf));
  const isAutoscaler = (manager: string): boolean =>
    manager === "kube-controller-manager" ? autoscalers === undefined : SCALER_MANAGER.test(manager);
  return (workload) =>
    targets.has(keyOf(workload)) ||
    (workload.metadata.managedFields ?? []).some(
      ({ subresource, manager = "" }) => subresource === "scale" && isAutoscaler(manager),
    );
}
