// Autoscalers that cannot scale, and disruption budgets that would hold up a node's drain for ever.
import { type KubeObject, nameOf } from "../../model/object.ts";
import { templateOf } from "../../model/pod-template.ts";
import { at, itemsAt, numberAt, textAt } from "../../util/data.ts";
import { isLeaving } from "../pod.ts";
import { scaled } from "../rollout.ts";
import type { Diagnosis, SnapshotIndex } from "./snapshot-index.ts";

const BUILT_IN_TARGET = /^(apps\/(Deployment|StatefulSet|ReplicaSet)|\/ReplicationController)\//;

/** Whether a pod or container requests the resource. A limit stands in for a request that is left out. */
function requests(holder: unknown, resource: string): boolean {
  return ["requests", "limits"].some((field) => at(holder, "resources", field, resource) !== undefined);
}

export function diagnoseAutoscaler(autoscaler: KubeObject, targetKey: string, snapshot: SnapshotIndex): Diagnosis[] {
  const target = snapshot.find(targetKey);
  if (!target) {
    const [kind = "", name] = ["kind", "name"].map((field) => textAt(autoscaler, "spec", "scaleTargetRef", field));
    if (!BUILT_IN_TARGET.test(targetKey) || !snapshot.isListed(kind, autoscaler.metadata.namespace)) return [];
    const hint = "Correct spec.scaleTargetRef, or delete the autoscaler.";
    return [
      { severity: "error", code: "missing-scale-target", message: `its target ${kind}/${name} does not exist`, hint },
    ];
  }
  // A live pod is checked where there is one, because a LimitRange gives default requests to pods and not to the
  // template.
  const spec = at(templateOf(snapshot.podsUnder(target).find((pod) => !isLeaving(pod)) ?? target), "spec");
  const sidecars = itemsAt(spec, "initContainers").filter(({ restartPolicy }) => restartPolicy === "Always");
  return itemsAt(autoscaler, "spec", "metrics").flatMap((metric): Diagnosis[] => {
    const source = metric.resource ?? metric.containerResource;
    const [resource = "", only] = ["name", "container"].map((field) => textAt(source, field));
    if (at(source, "target", "type") !== "Utilization" || (!only && requests(spec, resource))) return [];
    const lacking = [...itemsAt(spec, "containers"), ...sidecars]
      .filter((container) => (!only || container.name === only) && !requests(container, resource))
      .map(({ name }) => String(name));
    if (lacking.length === 0) return [];
    return [
      {
        severity: "warning",
        code: "missing-requests",
        message: `it scales on a share of the ${resource} request, but ${nameOf(target)} makes none for container ${lacking.join(", ")}`,
        hint: `Set resources.requests.${resource} there. Until then it does not scale on ${resource}.`,
      },
    ];
  });
}

export function diagnoseBudget(budget: KubeObject): Diagnosis[] {
  const pods = numberAt(budget, "status", "expectedPods") ?? 0;
  const field = at(budget, "spec", "maxUnavailable") === undefined ? "minAvailable" : "maxUnavailable";
  const value = numberAt(budget, "spec", field) ?? textAt(budget, "spec", field);
  const count = scaled(value, pods, Math.ceil);
  if (pods === 0 || (field === "minAvailable" ? count < pods : count > 0)) return [];
  return [
    {
      severity: "warning",
      code: "blocks-eviction",
      message: `with ${field} ${value} and ${pods} pod${pods === 1 ? "" : "s"} it never allows an eviction, so their nodes cannot be drained`,
      hint: field === "minAvailable" ? "Run more replicas, or use maxUnavailable: 1." : "Raise maxUnavailable to 1.",
    },
  ];
}
