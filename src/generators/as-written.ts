// A live Deployment, Service or Ingress, as someone would have written it.
import { OWN_ANNOTATIONS, PART_OF } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { CHANGE_CAUSE, RESTARTED_AT } from "../model/pod-template.ts";
import { filled } from "../plan/expose/printed.ts";
import { manifestOf } from "../plan/live-to-manifest.ts";
import { at, type Fields, fieldsAt, withValue } from "../util/data.ts";
import { withoutDefaults } from "./export/defaults.ts";

const MARKS = [...OWN_ANNOTATIONS, PART_OF, RESTARTED_AT, CHANGE_CAUSE];

function writtenMetadata({ creationTimestamp: _time, ...metadata }: Fields): Fields {
  const unmarked = (field: string): Fields =>
    Object.fromEntries(Object.entries(fieldsAt(metadata, field)).filter(([key]) => !MARKS.includes(key)));
  return filled({ ...metadata, labels: unmarked("labels"), annotations: unmarked("annotations") });
}

/**
 * Strips a live object of defaults and marks. Unlike an export, it is for the same namespace, so it keeps the node
 * ports and addresses that were asked for.
 */
export function asWritten(live: KubeObject): KubeObject {
  const { apiVersion, kind, metadata, spec } = withoutDefaults(manifestOf(live));
  const object = {
    apiVersion,
    kind,
    metadata: { name: metadata.name, ...writtenMetadata({ ...metadata, namespace: undefined }) },
    spec,
  };
  const path = ["spec", "template", "metadata"];
  if (!at(object, ...path)) return object;
  // `replicas` comes from the live object, because only an autoscaler or the server's default may have set it.
  const counted = withValue(object, ["spec", "replicas"], at(live, "spec", "replicas"));
  return withValue(counted, path, writtenMetadata(fieldsAt(object, ...path)));
}
