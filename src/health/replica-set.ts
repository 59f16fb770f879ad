import { isDeepStrictEqual } from "node:util";
import type { KubeObject } from "../model/object.ts";
import { containersOf } from "../model/pod-template.ts";
import { type Fields, itemsAt, numberAt } from "../util/data.ts";
import { holds, isObserved, UNOBSERVED } from "./conditions.ts";
import { failedPodsOf } from "./failed-pods.ts";
import { podsOf, rolloutHealth } from "./rollout.ts";
import type { HealthContext, Health } from "./types.ts";

/**
 * Whether a container runs what the template asks for. Added variables and the image's registry are ignored, since
 * admission may change them.
 */
function runs(wanted: Fields, actual: Fields): boolean {
  const imageOf = ({ image }: Fields): unknown => String(image).split("/").at(-1);
  return (
    imageOf(wanted) === imageOf(actual) &&
    ["name", "command", "args"].every(
      (field) => wanted[field] === undefined || isDeepStrictEqual(wanted[field], actual[field]),
    ) &&
    itemsAt(wanted, "env").every((variable) =>
      itemsAt(actual, "env").some((other) => isDeepStrictEqual(variable, other)),
    )
  );
}

/** The health of a ReplicaSet or a ReplicationController. Neither replaces its pods when its template changes. */
export function replicaSetHealth(set: KubeObject, context: HealthContext): Health {
  if (!isObserved(set)) return UNOBSERVED;
  const pods = podsOf(set, context);
  const rollout = {
    desired: numberAt(set, "spec", "replicas") ?? 1,
    updated: numberAt(set, "status", "replicas") ?? 0,
    available: numberAt(set, "status", "availableReplicas") ?? 0,
    old: 0,
    maxUnavailable: 0,
    pods,
    failedPods: failedPodsOf(set, context),
    rejection: holds(set, "ReplicaFailure")?.message,
  };
  const health = rolloutHealth(set, rollout, context);
  const outdated = pods?.some(
    (pod) => !containersOf(set).every((wanted) => containersOf(pod).some((actual) => runs(wanted, actual))),
  );
  if (health.state !== "ready" || !outdated) return health;
  const detail = `its pods still run the old template, since a ${set.kind} does not replace them`;
  return {
    ...health,
    state: "unverified",
    detail,
    cause: { code: "not-rolled-out", message: detail, hint: "Use a Deployment, or delete the pods." },
  };
}
