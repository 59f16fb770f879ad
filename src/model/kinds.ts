import type * as apps from "kubernetes-types/apps/v1.js";
import type * as batch from "kubernetes-types/batch/v1.js";
import type * as core from "kubernetes-types/core/v1.js";
import { textAt } from "../util/data.ts";
import { groupKindOf, groupOf, type KubeObject, type Stored } from "./object.ts";

export type Pod = Stored<core.Pod>;
export type ClusterEvent = Stored<core.Event>;
export type Node = Stored<core.Node>;
export type Service = Stored<core.Service>;
export type Claim = Stored<core.PersistentVolumeClaim>;
export type Deployment = Stored<apps.Deployment>;
export type ReplicaSet = Stored<apps.ReplicaSet>;
export type StatefulSet = Stored<apps.StatefulSet>;
export type DaemonSet = Stored<apps.DaemonSet>;
export type Job = Stored<batch.Job>;

type Kinds = {
  Pod: Pod;
  Event: ClusterEvent;
  Node: Node;
  Service: Service;
  PersistentVolumeClaim: Claim;
  "Deployment.apps": Deployment;
  "ReplicaSet.apps": ReplicaSet;
  "StatefulSet.apps": StatefulSet;
  "DaemonSet.apps": DaemonSet;
  "Job.batch": Job;
};

/** Whether the object is of one of these kinds. The group must match too: a Knative Service is no core Service. */
export function isKind<K extends keyof Kinds>(object: KubeObject, groupKind: K): object is Kinds[K];
export function isKind(object: KubeObject, ...groupKinds: readonly string[]): boolean;
export function isKind(object: KubeObject, ...groupKinds: readonly string[]): boolean {
  return groupKinds.includes(groupKindOf(object));
}

export function onlyKind<K extends keyof Kinds>(objects: Iterable<KubeObject>, groupKind: K): Kinds[K][] {
  return [...objects].filter((object) => isKind(object, groupKind));
}

export const CRD = "CustomResourceDefinition.apiextensions.k8s.io";

/** Whether the object replaces its pods by itself when its template changes. */
export function isRolling(object: KubeObject): boolean {
  return isKind(object, "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps");
}

/** Whether the object keeps pods running. */
export function isWorkload(object: KubeObject): boolean {
  return isRolling(object) || isKind(object, "ReplicaSet.apps", "ReplicationController");
}

/** A Job, or a Pod that runs to completion. */
export function isTask(object: KubeObject): boolean {
  if (isKind(object, "Job.batch")) return true;
  return isKind(object, "Pod") && (textAt(object, "spec", "restartPolicy") ?? "Always") !== "Always";
}

// Matches the API groups that Kubernetes itself serves. Others under k8s.io, such as the Gateway API's, are custom.
const BUILT_IN_GROUP =
  /^(|apps|batch|autoscaling|policy|extensions|(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|flowcontrol\.apiserver|internal\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io)$/;

export function isCustom({ apiVersion }: KubeObject): boolean {
  return !BUILT_IN_GROUP.test(groupOf(apiVersion));
}
