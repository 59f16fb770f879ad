import { numberAt } from "../model/data.ts";
import type { KubeObject } from "../model/object.ts";
import { holds, isObserved, UNOBSERVED } from "./conditions.ts";
import { podsOf, rolloutHealth } from "./rollout.ts";
import type { Context, Health } from "./types.ts";
import { containersOf } from "../model/pod-template.ts";

/** A ReplicaSet or a ReplicationController. Neither replaces its pods when its template changes. */
export function replicaSetHealth(set: KubeObject, context: Context): Health {
  if (!isObserved(set)) return UNOBSERVED;
  const pods = podsOf(set, context);
  const rollout = {
    desired: numberAt(set, "spec", "replicas") ?? 1,
    updated: numberAt(set, "status", "replicas") ?? 0,
    available: numberAt(set, "status", "availableReplicas") ?? 0,
    old: 0,
    maxUnavailable: 0,
    pods,
    rejection: holds(set, "ReplicaFailure")?.message,
  };
  const health = rolloutHealth(set, rollout, context);
  // Admission may add containers or point images at a mirror, so only each image's last part is compared.
  const imagesOf = (object: KubeObject): unknown[] =>
    containersOf(object).map(({ image }) => String(image).split("/").at(-1));
  const outdated = pods?.some((pod) => imagesOf(set).some((image) => !imagesOf(pod).includes(image)));
  if (health.state !== "ready" || !outdated) return health;
  const detail = `its pods still run the old image, since a ${set.kind} does not replace them`;
  return {
    ...health,
    state: "unverified",
    detail,
    cause: { code: "not-rolled-out", message: detail, hint: "Use a Deployment, or delete the pods." },
  };
}
