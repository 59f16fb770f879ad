import type { ObjectMeta } from "kubernetes-types/meta/v1.js";

export type Metadata = ObjectMeta & { name: string };

/** Any API object. One with only a `generateName` has an empty name until it is created. */
export type KubeObject = { apiVersion: string; kind: string; metadata: Metadata; [field: string]: unknown };

/** An API type, narrowed to what every stored object has. */
export type Stored<T> = KubeObject & Omit<T, "apiVersion" | "kind" | "metadata">;

/** An object's identity. It has no version, and its namespace is absent when the kind has none. */
export type ObjectId = { group: string; kind: string; namespace?: string; name: string };

/** An object as a user wrote it. `source` is `file:line`. */
export type Manifest = {
  object: KubeObject;
  source?: string;
  /** The file that held it. For a chart's output that is not the one in `source`, which is Helm's template. */
  file?: string;
  /** We had helm or kustomize make it, so `source` is only where it began. */
  built?: true;
  /** The name of the chart that it was rendered from, by us or into a pipe. */
  chart?: string;
  /** What its chart was told of `.Release.IsUpgrade`. It is not recorded. */
  isUpgrade?: boolean;
  /** Set when the selector was not written, but taken from the template's labels, as the old API version did. */
  defaultedSelector?: true;
};

/** What the name of a namespace or a release must be. */
export const DNS_LABEL = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/;

export function groupOf(apiVersion: string): string {
  return apiVersion.includes("/") ? apiVersion.slice(0, apiVersion.indexOf("/")) : "";
}

export function idOf({ apiVersion, kind, metadata: { namespace, name } }: KubeObject): ObjectId {
  return { group: groupOf(apiVersion), kind, ...(namespace ? { namespace } : {}), name };
}

export function asId(subject: KubeObject | ObjectId): ObjectId {
  return "metadata" in subject ? idOf(subject) : subject;
}

/** An object's identity as one string, for maps. */
export type Key = string;

export function keyOf(subject: KubeObject | ObjectId): Key {
  const { group, kind, namespace = "", name } = asId(subject);
  return `${group}/${kind}/${namespace}/${name}`;
}

/** `Deployment/web`, as people read it. */
export function nameOf(subject: KubeObject | ObjectId): string {
  const { kind, name } = asId(subject);
  return `${kind}/${name}`;
}

/** `Deployment.apps`, or a bare `Service` for the core group. */
export function groupKindOf(subject: KubeObject | Pick<ObjectId, "group" | "kind">): string {
  const group = "metadata" in subject ? groupOf(subject.apiVersion) : subject.group;
  return group ? `${subject.kind}.${group}` : subject.kind;
}

/** Some of an identity's fields, as `kind "Db" and name "main"`. */
export function matchText(match: Partial<ObjectId>): string {
  return Object.entries(match)
    .map(([key, value]) => `${key} ${JSON.stringify(value)}`)
    .join(" and ");
}

export function controllerUidOf({ metadata }: KubeObject): string | undefined {
  return metadata.ownerReferences?.find((owner) => owner.controller)?.uid;
}

export function withLabels<T extends KubeObject>(object: T, labels: Record<string, string>): T {
  return { ...object, metadata: { ...object.metadata, labels: { ...object.metadata.labels, ...labels } } };
}

export function withAnnotations<T extends KubeObject>(object: T, annotations: Record<string, string>): T {
  return {
    ...object,
    metadata: { ...object.metadata, annotations: { ...object.metadata.annotations, ...annotations } },
  };
}
