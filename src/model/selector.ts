import { at, type Fields, fieldsAt, groupBy, itemsAt, withValue } from "../util/data.ts";
import { isKind, isWorkload } from "./kinds.ts";
import type { KubeObject, Manifest } from "./object.ts";
import { podLabelsOf } from "./pod-template.ts";

export type Requirement = { key: string; operator: string; values: readonly string[] };

/** A label selector. All of its requirements must hold. */
export type Selector = readonly Requirement[];

const NAME = String.raw`[a-z\d](?:[\w.-]{0,61}[a-z\d])?`;
const LABEL = new RegExp(String.raw`^((?:[a-z\d.-]{1,253}/)?${NAME})=(${NAME}|)$`, "i");

/** Reads `key=value`. Undefined unless both are valid in a label. */
export function parseLabel(text: string): [string, string] | undefined {
  const [, key, value] = LABEL.exec(text.trim()) ?? [];
  return key === undefined || value === undefined ? undefined : [key, value];
}

export function selectorFromLabels(labels: Fields): Selector {
  return Object.entries(labels).map(([key, value]) => ({ key, operator: "In", values: [String(value)] }));
}

/** The pods that a workload, a Service or a disruption budget selects. Undefined when it has no selector. */
export function selectorOf(object: KubeObject): Selector | undefined {
  const written = fieldsAt(object, "spec", "selector");
  let selector: Selector = [];
  if (isKind(object, "Service")) selector = selectorFromLabels(written);
  else if (isKind(object, "ReplicationController")) {
    const defaulted = fieldsAt(object, "spec", "template", "metadata", "labels");
    selector = selectorFromLabels(Object.keys(written).length > 0 ? written : defaulted);
  } else if (isWorkload(object) || isKind(object, "Job.batch", "PodDisruptionBudget.policy")) {
    const expressions = itemsAt(written, "matchExpressions").map(({ key, operator, values }) => ({
      key: String(key),
      operator: String(operator),
      values: Array.isArray(values) ? values.map(String) : [],
    }));
    selector = [...selectorFromLabels(fieldsAt(written, "matchLabels")), ...expressions];
  }
  return selector.length > 0 ? selector : undefined;
}

export function matches(selector: Selector | undefined, labels: Fields | undefined): boolean {
  if (!selector) return false;
  return selector.every(({ key, operator, values }) => {
    const value = at(labels, key);
    if (operator === "Exists") return value !== undefined;
    if (operator === "DoesNotExist") return value === undefined;
    return (typeof value === "string" && values.includes(value)) === (operator === "In");
  });
}

/** Formats a selector in the syntax of `-l`. */
export function formatSelector(selector: Selector): string {
  const format = ({ key, operator, values }: Requirement): string => {
    if (operator === "Exists") return key;
    if (operator === "DoesNotExist") return `!${key}`;
    if (operator === "In" && values.length === 1) return `${key}=${values.join()}`;
    return `${key} ${operator.toLowerCase()} (${values.join()})`;
  };
  return selector.map(format).join();
}

/** Finds which of the pods and pod templates an object selects in its namespace, without a pass over all of them. */
export function indexByPodLabels(objects: readonly KubeObject[]): (selecting: KubeObject) => KubeObject[] {
  const slot = ({ metadata }: KubeObject, key: string, value: unknown): string =>
    `${metadata.namespace}/${key}=${String(value)}`;
  const labelled = objects.flatMap((object) =>
    Object.entries(podLabelsOf(object)).map(([key, value]) => ({ object, slot: slot(object, key, value) })),
  );
  const index = groupBy(labelled, (entry) => entry.slot);
  return (selecting) => {
    const selector = selectorOf(selecting);
    const [narrowest] = (selector ?? [])
      .filter(({ operator, values }) => operator === "In" && values.length === 1)
      .map(({ key, values }) => index.get(slot(selecting, key, values[0])) ?? [])
      .toSorted((a, b) => a.length - b.length);
    return (narrowest?.map(({ object }) => object) ?? objects).filter(
      (object) => object.metadata.namespace === selecting.metadata.namespace && matches(selector, podLabelsOf(object)),
    );
  };
}

/** Replaces a defaulted selector with the live object's, because a selector cannot change. */
export function withLiveSelector(manifest: Manifest, live: KubeObject | undefined): Manifest {
  const selector = at(live, "spec", "selector");
  if (!manifest.defaultedSelector || selector === undefined) return manifest;
  return { ...manifest, object: withValue(manifest.object, ["spec", "selector"], selector) };
}
