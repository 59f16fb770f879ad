// Which pods a Service selects, given that a pod has more labels than its template.
import { isKind, type Service } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { podLabelsOf } from "../model/pod-template.ts";
import type { Selector } from "../model/selector.ts";
import { at, itemsAt, numberAt } from "../util/data.ts";

/** Labels that say which application a pod belongs to. Nothing adds them to a running pod. */
const IDENTITY = /^(app|app\.kubernetes\.io\/(name|instance))$/;
const JOB_NAME = /^(batch\.kubernetes\.io\/)?job-name$/;
const JOB_INDEX = "batch.kubernetes.io/job-completion-index";

/** `later` means that a pod would have to gain a label, or that the pod is one of a larger replica count. */
type Match = "yes" | "later" | "no";

function ordinalMatch(set: KubeObject, ordinal: string): Match {
  const index = Number(ordinal) - (numberAt(set, "spec", "ordinals", "start") ?? 0);
  if (!/^(0|[1-9]\d*)$/.test(ordinal) || index < 0) return "no";
  return index < (numberAt(set, "spec", "replicas") ?? 1) ? "yes" : "later";
}

/** Whether the candidate's pods have this label, from their template or from their controller. */
function labelMatch(candidate: KubeObject, key: string, value: string): Match {
  const { name } = candidate.metadata;
  if (isKind(candidate, "StatefulSet.apps")) {
    if (key === "apps.kubernetes.io/pod-index") return ordinalMatch(candidate, value);
    if (key === "statefulset.kubernetes.io/pod-name")
      return value.startsWith(`${name}-`) ? ordinalMatch(candidate, value.slice(name.length + 1)) : "no";
  }
  if (isKind(candidate, "Job.batch")) {
    if (JOB_NAME.test(key)) return value === name ? "yes" : "no";
    if (key === JOB_INDEX && at(candidate, "spec", "completionMode") === "Indexed") return "yes";
  }
  const written = at(podLabelsOf(candidate), key);
  if (written !== undefined) return written === value ? "yes" : "no";
  const isForOtherKind = /^(statefulset|apps)\.kubernetes\.io\//.test(key) && isKind(candidate, "Deployment.apps");
  return IDENTITY.test(key) || isForOtherKind ? "no" : "later";
}

/**
 * Whether the selector matches a pod, or the pods of a template. A label that is absent may still come, as a leader's
 * does, provided that another one points to these pods.
 */
export function selectorMatch(selector: Selector, candidate: KubeObject): Match {
  const matches = selector.map(({ key, values: [value = ""] }) => labelMatch(candidate, key, value));
  if (matches.includes("no") || !matches.includes("yes")) return "no";
  return matches.includes("later") ? "later" : "yes";
}

/** Whether one of these EndpointSlices gives the Service an endpoint that takes traffic. */
export function hasReadyEndpoint({ metadata }: Service, slices: readonly KubeObject[]): boolean {
  return slices.some(
    (slice) =>
      slice.metadata.namespace === metadata.namespace &&
      slice.metadata.labels?.["kubernetes.io/service-name"] === metadata.name &&
      itemsAt(slice, "endpoints").some((endpoint) => at(endpoint, "conditions", "ready") !== false),
  );
}
