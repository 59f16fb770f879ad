// The names that a shell completes. Only metadata is listed, so no Secret's value is ever fetched for them.
import { ifAllowed } from "../kube/api-error.ts";
import { connect } from "../kube/connect.ts";
import { readKubeconfig } from "../kube/kubeconfig.ts";
import type { Collection } from "../kube/types.ts";
import { RECORD_LABEL, RELEASE_LABEL } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { TYPES } from "../model/resource-type.ts";
import type { ClusterOptions } from "./options.ts";

export async function kubeconfigNames(
  list: "contexts" | "clusters" | "users",
  { kubeconfig }: ClusterOptions,
): Promise<string[]> {
  return [...(await readKubeconfig(kubeconfig, process.env))[list].keys()].toSorted();
}

export async function namespaceNames(options: ClusterOptions): Promise<string[]> {
  const namespaces = await listMetadata(options, () => [{ type: TYPES.Namespace }]);
  return namespaces.map(({ metadata }) => metadata.name);
}

export async function releaseNames(options: ClusterOptions): Promise<string[]> {
  const heads = await listMetadata(options, (namespace) => [
    { type: TYPES.Secret, namespace, labelSelector: `${RECORD_LABEL}=head` },
  ]);
  return heads.flatMap(({ metadata }) => metadata.labels?.[RELEASE_LABEL] ?? []);
}

/** As `deployment/web`. */
export async function workloadNames(options: ClusterOptions): Promise<string[]> {
  const workloads = await listMetadata(options, (namespace) =>
    [TYPES.Deployment, TYPES.StatefulSet, TYPES.DaemonSet].map((type) => ({ type, namespace })),
  );
  return workloads.map(({ kind, metadata }) => `${kind.toLowerCase()}/${metadata.name}`);
}

async function listMetadata(
  options: ClusterOptions,
  collectionsIn: (namespace: string) => Collection[],
): Promise<KubeObject[]> {
  const { namespace, signal, onEvent = () => {} } = options;
  const cluster = await connect({ ...options, emit: onEvent });
  try {
    const lists = collectionsIn(namespace ?? cluster.defaultNamespace).map(
      async (collection) => (await ifAllowed(cluster.list({ ...collection, metadataOnly: true }, { signal }))) ?? [],
    );
    return (await Promise.all(lists)).flat();
  } finally {
    cluster.close();
  }
}
