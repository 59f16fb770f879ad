// The values that a check's query is given for one version of a workload.

import type { QueryValues } from "../model/judging.ts";
import { VERSION, VERSION_OF } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";

/** The characters of the suffixes that Kubernetes makes up. They have no vowels, so no word can be taken for one. */
const RANDOM = "[bcdfghjklmnpqrstvwxz2456789]";
/** The server cuts a `generateName` to this before it adds five characters. */
const LONGEST_PREFIX = 58;

/** Names have only letters, digits, hyphens and dots. */
const literal = (name: string): string => name.replaceAll(".", "[.]");

/** `Deployment/web`, also for one of its versions. */
export function plainKindAndNameOf({ kind, metadata }: KubeObject): string {
  return `${kind}/${metadata.annotations?.[VERSION_OF] ?? metadata.name}`;
}

/** A pattern for these pods and, where a ReplicaSet's name is whole in theirs, for any that replace them. */
export function podPatternOf(pods: readonly KubeObject[]): string {
  const patternOf = ({ metadata: { name, generateName = "", ownerReferences } }: KubeObject): string =>
    ownerReferences?.some(({ kind }) => kind === "ReplicaSet") && generateName && name.startsWith(generateName)
      ? `${literal(generateName)}${RANDOM}{5}`
      : literal(name);
  // An empty pattern would match every series that has no pod.
  return [...new Set(pods.map(patternOf))].toSorted().join("|") || "-";
}

/** A pattern for every pod that the workload has had, whatever its revision. */
export function anyPodPatternOf({ kind, metadata: { name } }: KubeObject): string {
  if (kind === "StatefulSet") return `${literal(name)}-[0-9]+`;
  const prefix = literal(`${name}-`.slice(0, LONGEST_PREFIX));
  if (kind !== "Deployment" || name.length + 1 >= LONGEST_PREFIX) return `${prefix}${RANDOM}{5}`;
  return `${prefix}${RANDOM}{1,10}-${name.length + 12 > LONGEST_PREFIX ? "?" : ""}${RANDOM}{5}`;
}

export function queryValuesOf(workload: KubeObject, pods: readonly KubeObject[], service: string): QueryValues {
  const labels = pods.at(-1)?.metadata.labels;
  const version = labels?.[VERSION] ?? labels?.["pod-template-hash"] ?? labels?.["controller-revision-hash"] ?? "";
  return { namespace: workload.metadata.namespace ?? "", pods: podPatternOf(pods), version, service };
}
