// A pod that runs once, made from another object's template.
import { isKind } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { templateOf } from "../model/pod-template.ts";
import { about, Refusal } from "../model/problem.ts";
import { matches, selectorOf } from "../model/selector.ts";
import { type Fields, fieldsAt, itemsAt, textAt, withValue } from "../util/data.ts";

/** What to change in the container that does the work. */
export type Overrides = {
  container: string;
  image?: string;
  command?: readonly string[];
  args?: readonly string[];
  env?: Readonly<Record<string, string>>;
};

/** A readiness gate that nothing ever sets. The pod is never ready, so a Service that selects it sends it nothing. */
const NEVER_READY = "tiderun.dev/serves";

const omit = (fields: Fields, ...keys: readonly string[]): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([key]) => !keys.includes(key)));

function containerNamesOf(source: KubeObject): string[] {
  return itemsAt(templateOf(source), "spec", "containers").map(({ name }) => String(name));
}

/** The container to run the command in: the one annotated as default, else krane's `task-runner`, else the first. */
export function defaultContainerOf(source: KubeObject): string {
  const names = containerNamesOf(source);
  const chosen = textAt(templateOf(source), "metadata", "annotations", "kubectl.kubernetes.io/default-container");
  return [chosen, "task-runner"].find((name) => name !== undefined && names.includes(name)) ?? names[0] ?? "";
}

function overridden(container: Fields, { image, command, args, env = {} }: Overrides): Fields {
  // An overridden variable keeps its position, since later ones may refer to it.
  const variables = new Map(itemsAt(container, "env").map((entry) => [String(entry.name), entry]));
  for (const [name, value] of Object.entries(env)) variables.set(name, { name, value });
  const given = Object.entries({ image, command, args }).filter(([, value]) => value !== undefined);
  return { ...container, ...Object.fromEntries(given), env: [...variables.values()] };
}

/** The template as a Pod, with nothing changed but the one container. `suffix` makes its name unique. */
export function podFrom(source: KubeObject, overrides: Overrides, suffix: string): KubeObject {
  const names = containerNamesOf(source);
  if (!names.includes(overrides.container)) {
    const message = `it has no container named ${overrides.container}, only ${names.join(", ")}`;
    throw new Refusal({ code: "unknown-container", ...about(source), message });
  }
  const template = templateOf(source);
  const stem = (textAt(template, "metadata", "name") ?? source.metadata.name).slice(0, 54).replace(/\.$/, "");
  const containers = itemsAt(template, "spec", "containers").map((container) =>
    container.name === overrides.container ? overridden(container, overrides) : container,
  );
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      ...omit(fieldsAt(template, "metadata"), "generateName", "creationTimestamp"),
      name: `${stem}-${suffix}`.slice(0, 63),
      namespace: source.metadata.namespace,
    },
    spec: { ...fieldsAt(template, "spec"), containers },
  };
}

export function runningOnce(pod: KubeObject): KubeObject {
  return withValue(pod, ["spec", "restartPolicy"], "Never");
}

/**
 * Makes a server's pod fit to run a task. Probes and host ports go, since the task does not serve and the ports are
 * taken. The other containers never end, so they become sidecars, which stop when the task does.
 */
export function withoutServing(pod: KubeObject, main: string): KubeObject {
  const containers = itemsAt(pod, "spec", "containers").map((container): Fields => ({
    ...omit(container, "livenessProbe", "readinessProbe", "startupProbe"),
    ports: itemsAt(container, "ports").map((port) => omit(port, "hostPort")),
  }));
  const sidecars = containers.filter(({ name }) => name !== main).map((one) => ({ ...one, restartPolicy: "Always" }));
  const initContainers = [...itemsAt(pod, "spec", "initContainers"), ...sidecars];
  const tasks = containers.filter(({ name }) => name === main);
  return { ...pod, spec: { ...fieldsAt(pod, "spec"), initContainers, containers: tasks } };
}

/** Whether a controller would adopt the pod, or a Service send it traffic, even though it is never ready. */
function ignoresReadiness(selecting: KubeObject): boolean {
  if (isKind(selecting, "Service")) return selecting.spec?.publishNotReadyAddresses === true;
  return isKind(selecting, "ReplicaSet.apps", "ReplicationController", "DaemonSet.apps");
}

/**
 * Drops the labels by which any of `neighbours` would select the pod, and keeps the rest, which policies may need.
 * When the neighbours are not known, every label goes. `added` are the user's own, and stay.
 */
export function isolated(
  pod: KubeObject,
  neighbours: readonly KubeObject[] | undefined,
  added: Readonly<Record<string, string>> = {},
): KubeObject {
  const inherited = neighbours ? fieldsAt(pod, "metadata", "labels") : {};
  const selecting = (neighbours ?? []).map(selectorOf).filter((selector) => matches(selector, inherited));
  const labels = {
    ...omit(inherited, ...selecting.flatMap((selector = []) => selector.map(({ key }) => key))),
    ...added,
  };
  const taker = neighbours?.find((other) => ignoresReadiness(other) && matches(selectorOf(other), labels));
  if (taker) {
    const message = "it would select the pod, and take it for one of its own";
    throw new Refusal({ code: "overlapping-selectors", ...about(taker), message, hint: "Give other labels." });
  }
  const gates = [...itemsAt(pod, "spec", "readinessGates"), { conditionType: NEVER_READY }];
  return withValue(withValue(pod, ["metadata", "labels"], labels), ["spec", "readinessGates"], gates);
}
