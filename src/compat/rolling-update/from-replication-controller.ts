// Builds the Deployment that replaces a ReplicationController, and the ReplicaSet that adopts the running pods.
import type { KubeObject } from "../../model/object.ts";
import { podLabelsOf } from "../../model/pod-template.ts";
import { at, fieldsAt, numberAt } from "../../util/data.ts";
import { digestOf } from "../../util/json.ts";

const DEFAULT_DEADLINE = 600;

/** Sets `minReadySeconds`, and a progress deadline that outlasts it. */
export function pacing(minReadySeconds: number, deadline = DEFAULT_DEADLINE): object {
  const room = Math.min(deadline, DEFAULT_DEADLINE);
  const progressDeadlineSeconds = deadline >= 2 * minReadySeconds ? deadline : minReadySeconds + room;
  return { minReadySeconds, progressDeadlineSeconds };
}

/**
 * Builds the Deployment, paused so that it makes no pods yet. Like kubectl's old command, it adds a pod before one
 * goes.
 */
export function deploymentFor(controller: KubeObject, name: string): KubeObject {
  const { namespace, labels, annotations = {} } = controller.metadata;
  const kept = Object.entries(annotations).filter(([key]) => !key.startsWith("kubectl.kubernetes.io/"));
  const minReadySeconds = numberAt(controller, "spec", "minReadySeconds");
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name, namespace, labels, annotations: Object.fromEntries(kept) },
    spec: {
      paused: true,
      replicas: at(controller, "spec", "replicas"),
      ...(minReadySeconds ? pacing(minReadySeconds) : {}),
      selector: { matchLabels: fieldsAt(controller, "spec", "selector") },
      strategy: { type: "RollingUpdate", rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
      template: at(controller, "spec", "template"),
    },
  };
}

/**
 * Builds a ReplicaSet that adopts the running pods. A Deployment's own ReplicaSets cannot, because they select by a
 * hash label that those pods lack.
 */
export function adoptingReplicaSet(deployment: KubeObject): KubeObject {
  const { apiVersion, kind } = deployment;
  const { name, namespace, uid = "" } = deployment.metadata;
  const { replicas, minReadySeconds, selector, template } = fieldsAt(deployment, "spec");
  return {
    apiVersion,
    kind: "ReplicaSet",
    metadata: {
      name: `${name.slice(0, 240).replace(/[.-]+$/, "")}-${digestOf(uid).slice(0, 10)}`,
      namespace,
      labels: Object.fromEntries(Object.entries(podLabelsOf(deployment)).map(([key, value]) => [key, String(value)])),
      ownerReferences: [{ apiVersion, kind, name, uid, controller: true }],
    },
    spec: { replicas, minReadySeconds, selector, template },
  };
}
