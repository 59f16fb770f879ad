import { at, fieldsAt, withValue } from "../util/data.ts";
import { digestOf } from "../util/json.ts";

/** Names a stored pod template. Unlike a revision's number, it stays the same when the template is used again. */
export function templateDigest(template: unknown): string {
  return digestOf({
    labels: withValue(fieldsAt(template, "metadata", "labels"), ["pod-template-hash"], undefined),
    annotations: fieldsAt(template, "metadata", "annotations"),
    spec: at(template, "spec"),
  });
}

export function currentDigest(workload: object): string {
  return templateDigest(at(workload, "spec", "template"));
}
