// Points Services at one Deployment's pods, and sees their endpoints follow.
import { isDeepStrictEqual } from "node:util";
import { hasCode } from "../kube/api-error.ts";
import { rejectionOf } from "../kube/outcome.ts";
import { addressOf, beforeWrite, now, type Runtime, sleep } from "../kube/runtime.ts";
import type { Patch } from "../kube/types.ts";
import { isKind } from "../model/kinds.ts";
import { ACTIVE, EDIT_MANAGER, TRAFFIC_MANAGER, VERSION } from "../model/marks.ts";
import { controllerUidOf, idOf, keyOf, type KubeObject, type ObjectId } from "../model/object.ts";
import { about, type Problem } from "../model/problem.ts";
import { type ResourceType, TYPES } from "../model/resource-type.ts";
import { formatSelector, selectorFromLabels, selectorOf } from "../model/selector.ts";
import { scaleTargetOf, targetPathOf } from "../plan/autoscalers.ts";
import type { Change, Route } from "../plan/types.ts";
import { selectsPodsOf, TEMPLATE_HASH } from "../strategies/blue-green/switches.ts";
import { at, type Fields, fieldsAt, itemsAt, numberAt, textAt, withValue } from "../util/data.ts";

export const ENDPOINTS_LIMIT = 60_000;

/** The label that only this Deployment's pods have: its version, or else the hash of its ReplicaSet that serves. */
async function versionSelector(runtime: Runtime, deployment: KubeObject): Promise<Fields> {
  const { namespace, uid, labels } = deployment.metadata;
  if (labels?.[VERSION]) return { [VERSION]: labels[VERSION] };
  const labelSelector = formatSelector(selectorOf(deployment) ?? []);
  const sets = await runtime.cluster.list({ type: TYPES.ReplicaSet, namespace, labelSelector }, runtime);
  const available = (set: KubeObject): number => numberAt(set, "status", "availableReplicas") ?? 0;
  const [serving] = sets.filter((set) => controllerUidOf(set) === uid).toSorted((a, b) => available(b) - available(a));
  return { [TEMPLATE_HASH]: serving?.metadata.labels?.[TEMPLATE_HASH] ?? "none" };
}

/** Each Service with the selector that reaches the route's Deployment and no other version. */
async function resolve(runtime: Runtime, route: Route): Promise<{ services: KubeObject[]; replicas: number }> {
  const deployment = await runtime.cluster.get(addressOf(TYPES.Deployment, route.deployment), runtime);
  if (!deployment || route.services.length === 0) return { services: [], replicas: 0 };
  const distinction = await versionSelector(runtime, deployment);
  const services = route.services.map((service) => {
    const { [VERSION]: _version, [TEMPLATE_HASH]: _hash, ...selector } = fieldsAt(service, "spec", "selector");
    return withValue(service, ["spec", "selector"], { ...selector, ...distinction });
  });
  return { services, replicas: numberAt(deployment, "spec", "replicas") ?? 1 };
}

type Edit = { type: ResourceType; object: KubeObject; patch: Patch; manager?: string };

/** A refusal is returned and not thrown, so that the other objects are still put right. */
async function edit(runtime: Runtime, { type, object, patch, manager = EDIT_MANAGER }: Edit): Promise<Problem[]> {
  try {
    await runtime.cluster.patch(addressOf(type, idOf(object)), patch, { manager, beforeSend: beforeWrite(runtime) });
    return [];
  } catch (error) {
    if (!hasCode(error, 404)) return [rejectionOf("switch-failed", object, error)];
    // Only a Service has to be there for traffic to flow.
    return type === TYPES.Service ? [{ code: "switch-failed", ...about(object), message: error.message }] : [];
  }
}

async function pinService(runtime: Runtime, service: KubeObject): Promise<Problem[]> {
  const fields = ["selector", "ports"].filter((field) => at(service, "spec", field) !== undefined);
  const body = fields.map((field) => ({ op: "add", path: `/spec/${field}`, value: at(service, "spec", field) }));
  const refusals = await edit(runtime, { type: TYPES.Service, object: service, patch: { type: "json", body } });
  if (refusals.length === 0) return [];
  // Admission also refuses a write that changes nothing, as to a Service that never left.
  const live = await runtime.cluster.get(addressOf(TYPES.Service, idOf(service)), runtime);
  return fields.every((field) => isDeepStrictEqual(at(live, "spec", field), at(service, "spec", field)))
    ? []
    : refusals;
}

/** It is written as a manual edit, so the next apply of the Service replaces it. */
export async function pin(runtime: Runtime, routes: readonly Route[]): Promise<Problem[]> {
  const resolved = await Promise.all(routes.map((route) => resolve(runtime, route)));
  const services = resolved.flatMap((one) => one.services);
  return (await Promise.all(services.map((service) => pinService(runtime, service)))).flat();
}

/** Of these written objects, points the autoscalers and disruption budgets of `failed` back to where they were. */
export async function pointBack(runtime: Runtime, written: readonly Change[], failed: KubeObject): Promise<Problem[]> {
  const edits = written.flatMap(({ toApply, live, type }): Edit[] => {
    const target = targetPathOf(toApply);
    const follows = target
      ? scaleTargetOf(toApply) === keyOf(failed)
      : isKind(toApply, "PodDisruptionBudget.policy") && selectsPodsOf(toApply, failed);
    const path = target ?? ["spec", "selector"];
    const value = at(live, ...path);
    if (!follows || value === undefined) return [];
    return [
      { type, object: toApply, patch: { type: "json", body: [{ op: "add", path: `/${path.join("/")}`, value }] } },
    ];
  });
  return (await Promise.all(edits.map((one) => edit(runtime, one)))).flat();
}

/** Notes which version has the traffic, for the commands that look one up by its plain name. */
export async function markActive(runtime: Runtime, routes: readonly Route[]): Promise<Problem[]> {
  const mark = async (id: ObjectId | undefined, value: string): Promise<Problem[]> => {
    const object = id && (await runtime.cluster.get(addressOf(TYPES.Deployment, id), runtime));
    if (!object?.metadata.labels?.[VERSION]) return [];
    const patch = { type: "merge", body: { metadata: { annotations: { [ACTIVE]: value } } } } as const;
    return edit(runtime, { type: TYPES.Deployment, object, patch, manager: TRAFFIC_MANAGER });
  };
  const marks = routes.flatMap(({ deployment, instead }) => [mark(instead, "draining"), mark(deployment, "true")]);
  return (await Promise.all(marks)).flat();
}

async function hasFollowed(runtime: Runtime, service: KubeObject, replicas: number): Promise<boolean> {
  const { namespace, name } = service.metadata;
  const labelSelector = formatSelector(selectorFromLabels(fieldsAt(service, "spec", "selector")));
  const [slices, pods] = await Promise.all([
    runtime.cluster.list(
      { type: TYPES.EndpointSlice, namespace, labelSelector: `kubernetes.io/service-name=${name}` },
      runtime,
    ),
    runtime.cluster.list({ type: TYPES.Pod, namespace, labelSelector, metadataOnly: true }, runtime),
  ]);
  const wanted = new Set(pods.map(({ metadata }) => metadata.uid));
  const ready = slices
    .flatMap((slice) => itemsAt(slice, "endpoints"))
    .filter((endpoint) => at(endpoint, "conditions", "ready") !== false);
  return (
    (ready.length > 0 || replicas === 0) && ready.every((endpoint) => wanted.has(textAt(endpoint, "targetRef", "uid")))
  );
}

/** `between` runs between looks, and may end the wait with problems of its own. */
export async function awaitEndpoints(
  runtime: Runtime,
  routes: readonly Route[],
  between: () => Promise<Problem[]>,
): Promise<Problem[]> {
  const begun = now();
  const resolved = await Promise.all(routes.map((route) => resolve(runtime, route)));
  let pending = resolved.flatMap(({ services, replicas }) => services.map((service) => ({ service, replicas })));
  for (let pause = 25; ; pause = Math.min(pause * 2, 1000)) {
    const followed = await Promise.all(pending.map(({ service, replicas }) => hasFollowed(runtime, service, replicas)));
    pending = pending.filter((_, index) => !followed[index]);
    if (pending.length === 0 || now() - begun > ENDPOINTS_LIMIT) break;
    const problems = await between();
    if (problems.length > 0) return problems;
    await sleep(pause, runtime.signal);
  }
  return pending.map(({ service }) => ({
    code: "switch-failed",
    ...about(service),
    message: "its endpoints did not move to the new version within a minute",
    hint: "Check the EndpointSlice controller, and any slices that were made by hand.",
  }));
}
