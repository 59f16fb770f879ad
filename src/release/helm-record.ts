// Reads Helm's own record of a release, and tells Helm what is no longer its own.
import { gunzipSync, gzipSync } from "node:zlib";
import { hasCode, ifAllowed } from "../kube/api-error.ts";
import { beforeWrite, type Runtime } from "../kube/runtime.ts";
import { MANAGER, type ReleaseId } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { type ResourceType, TYPES } from "../model/resource-type.ts";
import { type Fields, fieldsAt, isFields, textAt } from "../util/data.ts";
import { fromJson, toJson } from "../util/json.ts";

const MOST_UNPACKED = 400 * 2 ** 20;

/** One revision: the Secret or ConfigMap that holds it, and the release in it. */
export type HelmRevision = { type: ResourceType; holder: KubeObject; number: number; status: string; release: Fields };

export type HelmRecord = ReleaseId & {
  latest: HelmRevision;
  chart: string;
  /** Whether any revision was deployed, so that the next would be an upgrade. */
  hasRun: boolean;
  /** The last deployed revision and those that failed after it. Their manifests may be live. */
  revisions: HelmRevision[];
};

/** A release is gzipped JSON in base64, and a Secret encodes that once more. */
function decode(holder: KubeObject): Fields | undefined {
  const stored = textAt(holder, "data", "release") ?? "";
  const text = holder.kind === "Secret" ? Buffer.from(stored, "base64").toString() : stored;
  try {
    const release = fromJson(gunzipSync(Buffer.from(text, "base64"), { maxOutputLength: MOST_UNPACKED }).toString());
    return isFields(release) ? release : undefined;
  } catch {
    return undefined;
  }
}

function encode(release: Fields, { kind }: KubeObject): string {
  const text = gzipSync(toJson(release)).toString("base64");
  return kind === "Secret" ? Buffer.from(text).toString("base64") : text;
}

async function revisionsIn(runtime: Runtime, type: ResourceType, id: ReleaseId): Promise<HelmRevision[]> {
  // A superseded revision describes nothing that is live.
  const labelSelector = `owner=helm,name=${id.name},status!=superseded`;
  const holders = await ifAllowed(runtime.cluster.list({ type, namespace: id.namespace, labelSelector }, runtime), 400);
  return (holders ?? []).flatMap((holder) => {
    const { version, status = "" } = holder.metadata.labels ?? {};
    const release = decode(holder);
    return release ? { type, holder, number: Number(version), status, release } : [];
  });
}

/** Undefined when Helm has no such release, has it as uninstalled, or keeps it where this account cannot read. */
export async function readHelmRecord(runtime: Runtime, id: ReleaseId): Promise<HelmRecord | undefined> {
  const found = await Promise.all([TYPES.Secret, TYPES.ConfigMap].map((type) => revisionsIn(runtime, type, id)));
  const revisions = (found.find(({ length }) => length > 0) ?? []).toSorted((a, b) => a.number - b.number);
  const latest = revisions.at(-1);
  if (!latest || latest.status === "uninstalled") return undefined;
  const deployed = revisions.findLastIndex(({ status }) => status === "deployed");
  return {
    ...id,
    latest,
    chart: textAt(latest.release, "chart", "metadata", "name") ?? "",
    hasRun: deployed >= 0,
    revisions: revisions.slice(Math.max(deployed, 0)),
  };
}

/** The names of the releases that Helm has deployed in a namespace. */
export async function helmReleasesIn(runtime: Runtime, namespace: string): Promise<ReleaseId[]> {
  const collection = { type: TYPES.Secret, namespace, labelSelector: "owner=helm,status=deployed", metadataOnly: true };
  const holders = (await ifAllowed(runtime.cluster.list(collection, runtime))) ?? [];
  return holders.map(({ metadata }) => ({ name: metadata.labels?.name ?? "", namespace }));
}

/**
 * Adds a revision in which the release is uninstalled, as `helm uninstall --keep-history` would leave it. After that,
 * `helm uninstall` deletes only Helm's record. The earlier revisions are untouched, so the way back stays open.
 */
export async function endHelmRelease(
  runtime: Runtime,
  { name, namespace, latest }: HelmRecord,
  heir: ReleaseId,
): Promise<void> {
  const { type, holder, release } = latest;
  const [version, status] = [latest.number + 1, "uninstalled"];
  const info = {
    ...fieldsAt(release, "info"),
    status,
    deleted: new Date(runtime.clock.now()).toISOString(),
    description: `Taken over by the tiderun release ${heir.namespace}/${heir.name}`,
  };
  const labels = { ...holder.metadata.labels, status, version: String(version) };
  const object = {
    ...holder,
    metadata: { name: `sh.helm.release.v1.${name}.v${version}`, namespace, labels },
    data: { release: encode({ ...release, version, info }, holder) },
  };
  await runtime.cluster
    .create(type, object, { manager: MANAGER, beforeSend: beforeWrite(runtime) })
    .catch(async (error: unknown) => {
      // A request that was repeated finds its own first try.
      if (!hasCode(error, 409) || (await readHelmRecord(runtime, { name, namespace }))) throw error;
    });
}

/** Replaces the manifest of a revision, unless Helm has changed that revision since it was read. */
export async function setHelmManifest(
  runtime: Runtime,
  { type, holder, release }: HelmRevision,
  manifest: string,
): Promise<void> {
  const { name, namespace, resourceVersion } = holder.metadata;
  const body = { metadata: { resourceVersion }, data: { release: encode({ ...release, manifest }, holder) } };
  const options = { manager: MANAGER, beforeSend: beforeWrite(runtime) };
  await runtime.cluster.patch({ type, namespace, name }, { type: "merge", body }, options);
}
