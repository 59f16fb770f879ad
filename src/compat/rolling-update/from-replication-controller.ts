// The Deployment that succeeds a ReplicationController, and the ReplicaSet through which it gets the running pods.
import type { KubeObject } from "../../model/object.ts";
import { podLabelsOf } from "../../model/pod-template.ts";
import { at, fieldsAt, numberAt } from "../../util/data.ts";
import { digestOf } from "../../util/json.ts";

const DEFAULT_DEADLINE = 600;

/** The deadline for progress has to outlast the wait for each pod. */
export function pacing(minReadySeconds: number, deadline = DEFAULT_DEADLINE): object {
  const room = Math.min(deadline, DEFAULT_DEADLINE);
  const progressDeadlineSeconds = deadline >= 2 * minReadySeconds ? deadline : minReadySeconds + room;
  return { minReadySeconds, progressDeadlineSeconds };
}

/** It is paused, so that it makes no pods of its own. Like kubectl's old command, it adds one pod before one goes. */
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

/** A Deployment's own ReplicaSets select by a hash that the running pods lack. This one does not, so it adopts them. */
export function bridgeFor(deployment: KubeObject): KubeObject {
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
