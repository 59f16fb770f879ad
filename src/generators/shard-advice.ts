// What else has to change when tracks take a Deployment's place.
import { isKind } from "../model/kinds.ts";
import { keyOf, type KubeObject, nameOf } from "../model/object.ts";
import { podLabelsOf, templateOf } from "../model/pod-template.ts";
import { about, type Problem } from "../model/problem.ts";
import { matches, selectorOf } from "../model/selector.ts";
import { scaleTargetOf, targetPathOf } from "../plan/autoscalers.ts";
import { TRACK } from "../plan/expose/objects.ts";
import { at, itemsAt, numberAt } from "../util/data.ts";
import { replicasOf } from "./shard.ts";

export type Split = { replaced: readonly KubeObject[]; shards: readonly KubeObject[] };

export function namesOf(objects: readonly KubeObject[]): string {
  return objects.map(nameOf).join(", ");
}

export function selectedAmong(workloads: readonly KubeObject[], selecting: KubeObject): KubeObject[] {
  // A disruption budget's empty selector takes every pod, and a Service's takes none.
  const takesAll = isKind(selecting, "PodDisruptionBudget.policy") && at(selecting, "spec", "selector") !== undefined;
  return workloads.filter((one) => matches(selectorOf(selecting) ?? (takesAll ? [] : undefined), podLabelsOf(one)));
}

function autoscalerAdvice(autoscaler: KubeObject, { replaced, shards }: Split): Problem[] {
  const { namespace } = autoscaler.metadata;
  const isTarget = ({ metadata: { name } }: KubeObject): boolean =>
    keyOf({ group: "apps", kind: "Deployment", namespace, name }) === scaleTargetOf(autoscaler);
  const common = { code: "shard-autoscaler", ...about(autoscaler) } as const;
  const [staying, going] = [shards.find(isTarget), replaced.find(isTarget)];
  if (staying) {
    if (isKind(autoscaler, "VerticalPodAutoscaler.autoscaling.k8s.io")) return [];
    const message = `it sets the replicas of ${nameOf(staying)}, and with them that track's share of the requests`;
    return [{ ...common, message, hint: "Set its limits to suit the share that you want." }];
  }
  if (!going) return [];
  const hint = `Point it at one of ${namesOf(shards)}, or give each track its own.`;
  return [{ ...common, message: `it scales ${nameOf(going)}, which will be gone`, hint }];
}

function budgetAdvice(budget: KubeObject, { replaced, shards }: Split): Problem[] {
  if (selectedAmong([...replaced, ...shards], budget).length === 0) return [];
  const advice = (message: string, hint: string): Problem[] => [
    { code: "shard-budget", ...about(budget), message, hint },
  ];
  const covered = selectedAmong(shards, budget);
  const missed = shards.filter((shard) => !covered.includes(shard));
  const pods = covered.reduce((sum, shard) => sum + replicasOf(shard), 0);
  const least = numberAt(budget, "spec", "minAvailable");
  if (least && covered.length > 0 && least >= pods)
    return advice(`it wants ${least} pods available of ${pods}, so it may block every eviction`, "Lower minAvailable.");
  if (missed.length > 0)
    return advice(`it does not cover ${namesOf(missed)}`, `Drop ${TRACK} from its selector, or add a budget for each.`);
  if (shards.length === 1) return [];
  return advice(
    "it counts the pods of all tracks together, so one track may lose all of its pods at once",
    `If that matters, give each track its own budget, with ${TRACK} in the selector.`,
  );
}

/** Warns of a missing readiness probe or preStop hook. Without them, requests reach pods that do not serve. */
function trafficAdvice(deployment: KubeObject): Problem[] {
  const containers = itemsAt(templateOf(deployment), "spec", "containers");
  const common = { code: "shard-traffic", ...about(deployment) } as const;
  const warnings: Problem[] = [];
  if (!containers.some(({ readinessProbe }) => readinessProbe)) {
    const message = "it has no readiness probe, so a track's pods get requests before they can answer";
    warnings.push({ ...common, message, hint: "Add a readinessProbe." });
  }
  if (!containers.some((container) => at(container, "lifecycle", "preStop"))) {
    const message = "it has no preStop hook, so its pods may stop while requests are still sent to them";
    const hint = "Unless the app serves on after SIGTERM, first deploy it with lifecycle.preStop.sleep.seconds: 5.";
    warnings.push({ ...common, message, hint });
  }
  return warnings;
}

export function adviceOn(split: Split, neighbours: readonly KubeObject[]): Problem[] {
  return [
    ...neighbours.filter(targetPathOf).flatMap((autoscaler) => autoscalerAdvice(autoscaler, split)),
    ...neighbours
      .filter((object) => isKind(object, "PodDisruptionBudget.policy"))
      .flatMap((budget) => budgetAdvice(budget, split)),
    ...split.replaced.flatMap(trafficAdvice),
  ];
}
