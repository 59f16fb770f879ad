import { type Api, type Json, MERGE_PATCH, STRATEGIC_PATCH, tolerate } from "../../rig/api.ts";
import { until } from "../../rig/shell.ts";

/** Objects by reference. A kind is `Deployment`, or `example.com/v1/Widget` outside the built-in groups. */
export type Objects = {
  /** `get("Deployment/web")`, or undefined when there is none. */
  get: (reference: string) => Promise<Json>;
  list: (kind: string, labelSelector?: string) => Promise<Json[]>;
  /** A forced server-side apply, in order, as the manager `test` unless another is given. */
  apply: (objects: Json, manager?: string) => Promise<void>;
  /** Strategic for built-in kinds, a merge patch for others, and a JSON patch when it is an array. */
  patch: (reference: string, patch: object, subresource?: string) => Promise<Json>;
  /** Asks for deletion, and does not wait for it. */
  remove: (reference: string) => Promise<void>;
  logs: (pod: string, container?: string) => Promise<string>;
};

const BUILT_IN: Record<string, string> = {
  v1:
    "ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod PodTemplate " +
    "ReplicationController ResourceQuota Secret Service ServiceAccount",
  "admissionregistration.k8s.io/v1":
    "MutatingWebhookConfiguration ValidatingWebhookConfiguration " +
    "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
  "apiextensions.k8s.io/v1": "CustomResourceDefinition",
  "apiregistration.k8s.io/v1": "APIService",
  "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
  "autoscaling/v2": "HorizontalPodAutoscaler",
  "batch/v1": "CronJob Job",
  "coordination.k8s.io/v1": "Lease",
  "discovery.k8s.io/v1": "EndpointSlice",
  "networking.k8s.io/v1": "Ingress IngressClass NetworkPolicy",
  "policy/v1": "PodDisruptionBudget",
  "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
  "scheduling.k8s.io/v1": "PriorityClass",
  "storage.k8s.io/v1": "StorageClass",
};

function split(text: string): [string, string] {
  const slash = text.lastIndexOf("/");
  return [text.slice(0, Math.max(slash, 0)), text.slice(slash + 1)];
}

function builtInVersion(kind: string): string | undefined {
  return Object.keys(BUILT_IN).find((version) => BUILT_IN[version]?.split(" ").includes(kind));
}

export function objectsIn(api: Api, defaultNamespace: string): Objects {
  const types = new Map<string, Json>();

  async function collection(fullKind: string, namespace = defaultNamespace): Promise<string> {
    const [given, kind] = split(fullKind);
    const version = given || builtInVersion(kind);
    if (!version) throw new Error(`${kind} is not a built-in kind. Write it as GROUP/VERSION/${kind}.`);
    const base = version === "v1" ? "/api/v1" : `/apis/${version}`;
    const key = `${version}/${kind}`;
    const discover = async (): Promise<Json> =>
      (await api.send("GET", base)).resources.find((type: Json) => type.kind === kind && !type.name.includes("/"));
    // A new CRD is served a moment after it is created.
    if (!types.has(key)) types.set(key, await until(discover, { what: `${kind} in ${base}`, seconds: 30 }));
    const { name, namespaced } = types.get(key);
    return namespaced ? `${base}/namespaces/${namespace}/${name}` : `${base}/${name}`;
  }

  async function pathOf(reference: string, namespace?: string): Promise<string> {
    const [kind, name] = split(reference);
    return `${await collection(kind, namespace)}/${encodeURIComponent(name)}`;
  }

  return {
    get: async (reference) => api.send("GET", await pathOf(reference)).catch(tolerate(404)),
    async list(kind, labelSelector = "") {
      const query = new URLSearchParams({ labelSelector }).toString();
      return (await api.send("GET", `${await collection(kind)}?${query}`)).items;
    },
    async apply(objects, manager = "test") {
      for (const object of [objects].flat()) {
        const path = await pathOf(
          `${object.apiVersion}/${object.kind}/${object.metadata.name}`,
          object.metadata.namespace,
        );
        await api.send("PATCH", `${path}?force=true&fieldManager=${manager}`, object, "application/apply-patch+yaml");
      }
    },
    async patch(reference, patch, subresource) {
      const merge = builtInVersion(split(reference)[0]) ? STRATEGIC_PATCH : MERGE_PATCH;
      const path = (await pathOf(reference)) + (subresource ? `/${subresource}` : "");
      return api.send("PATCH", path, patch, Array.isArray(patch) ? "application/json-patch+json" : merge);
    },
    async remove(reference) {
      await api.send("DELETE", `${await pathOf(reference)}?propagationPolicy=Background`).catch(tolerate(404));
    },
    logs: async (pod, container = "") => api.send("GET", `${await pathOf(`Pod/${pod}`)}/log?container=${container}`),
  };
}
