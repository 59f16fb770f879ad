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

/** Unlike an export, it goes back to the same place, so it keeps the node ports and addresses that were asked for. */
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
  // An autoscaler, or the server's default, may be all that has set the count.
  const counted = withValue(object, ["spec", "replicas"], at(live, "spec", "replicas"));
  return withValue(counted, path, writtenMetadata(fieldsAt(object, ...path)));
}
