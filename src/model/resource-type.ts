import { groupOf, type KubeObject, type ObjectId } from "./object.ts";

/** One kind at one version, as the cluster serves it. */
export type ResourceType = {
  group: string;
  version: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  singular?: string;
  shortNames?: readonly string[];
  verbs?: readonly string[];
  subresources?: readonly string[];
};

/** What a cluster serves. `types` has each group's preferred version first, and `brokenGroups` did not answer. */
export type Discovery = { types: readonly ResourceType[]; brokenGroups: readonly string[] };

export type Permission = {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  /** The one object that it is needed for. Without it, a rule with `resourceNames` is not enough. */
  name?: string;
};

export function apiVersionOf({ group, version }: Pick<ResourceType, "group" | "version">): string {
  return group ? `${group}/${version}` : version;
}

export function versionsOf({ types }: Discovery, { group, kind }: Pick<ObjectId, "group" | "kind">): ResourceType[] {
  return types.filter((type) => type.kind === kind && type.group === group);
}

export function typeOf(discovery: Discovery, { apiVersion, kind }: KubeObject): ResourceType | undefined {
  return versionsOf(discovery, { group: groupOf(apiVersion), kind }).find((type) => apiVersionOf(type) === apiVersion);
}

function builtIn(group: string, kind: string, plural: string, namespaced = true, version = "v1"): ResourceType {
  return { group, version, kind, plural, namespaced };
}

/** Types that every supported cluster serves, so that they can be used without waiting for discovery. */
export const TYPES = {
  Namespace: builtIn("", "Namespace", "namespaces", false),
  Node: builtIn("", "Node", "nodes", false),
  Pod: builtIn("", "Pod", "pods"),
  Event: builtIn("", "Event", "events"),
  Secret: builtIn("", "Secret", "secrets"),
  ConfigMap: builtIn("", "ConfigMap", "configmaps"),
  Service: builtIn("", "Service", "services"),
  ServiceAccount: builtIn("", "ServiceAccount", "serviceaccounts"),
  PersistentVolumeClaim: builtIn("", "PersistentVolumeClaim", "persistentvolumeclaims"),
  PersistentVolume: builtIn("", "PersistentVolume", "persistentvolumes", false),
  ResourceQuota: builtIn("", "ResourceQuota", "resourcequotas"),
  ReplicationController: builtIn("", "ReplicationController", "replicationcontrollers"),
  Deployment: builtIn("apps", "Deployment", "deployments"),
  ReplicaSet: builtIn("apps", "ReplicaSet", "replicasets"),
  StatefulSet: builtIn("apps", "StatefulSet", "statefulsets"),
  DaemonSet: builtIn("apps", "DaemonSet", "daemonsets"),
  ControllerRevision: builtIn("apps", "ControllerRevision", "controllerrevisions"),
  Job: builtIn("batch", "Job", "jobs"),
  CronJob: builtIn("batch", "CronJob", "cronjobs"),
  HorizontalPodAutoscaler: builtIn("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true, "v2"),
  EndpointSlice: builtIn("discovery.k8s.io", "EndpointSlice", "endpointslices"),
  Ingress: builtIn("networking.k8s.io", "Ingress", "ingresses"),
  Lease: builtIn("coordination.k8s.io", "Lease", "leases"),
  PriorityClass: builtIn("scheduling.k8s.io", "PriorityClass", "priorityclasses", false),
  StorageClass: builtIn("storage.k8s.io", "StorageClass", "storageclasses", false),
  CustomResourceDefinition: builtIn(
    "apiextensions.k8s.io",
    "CustomResourceDefinition",
    "customresourcedefinitions",
    false,
  ),
} as const;

export const SHORT_NAMES: ReadonlyMap<ResourceType, string> = new Map([
  [TYPES.Deployment, "deploy"],
  [TYPES.StatefulSet, "sts"],
  [TYPES.DaemonSet, "ds"],
  [TYPES.ReplicaSet, "rs"],
  [TYPES.ReplicationController, "rc"],
  [TYPES.CronJob, "cj"],
  [TYPES.Pod, "po"],
  [TYPES.Service, "svc"],
]);

/** The one of `types` that a word on a command line means, in any of kubectl's spellings. */
export function typeSpelled(word: string, types: readonly ResourceType[]): ResourceType | undefined {
  const spelling = word.toLowerCase().replace(/(\.v1)?\.(apps|batch)$/, "");
  return types.find((type) => [type.kind.toLowerCase(), type.plural, SHORT_NAMES.get(type)].includes(spelling));
}
