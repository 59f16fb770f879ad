import { isKind } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { fieldsAt, withValue } from "../util/data.ts";

/** Two workloads with one selector would claim each other's pods, so a version goes into the selector and the pods' labels. */
export function withVersionLabel(workload: KubeObject, label: string, version: string): KubeObject {
  const labelled = withValue(workload, ["spec", "template", "metadata", "labels", label], version);
  if (!isKind(workload, "ReplicationController"))
    return withValue(labelled, ["spec", "selector", "matchLabels", label], version);
  // With no selector of its own, it selects by all of its template's labels.
  return Object.keys(fieldsAt(workload, "spec", "selector")).length > 0
    ? withValue(labelled, ["spec", "selector", label], version)
    : labelled;
}
