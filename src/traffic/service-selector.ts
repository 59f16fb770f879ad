// Points Services at one Deployment's pods, and sees their endpoints follow.
import { isDeepStrictEqual } from "node:util";
import { addressOf, type Runtime } from "../kube/runtime.ts";
import { VERSION } from "../model/marks.ts";
import { controllerUidOf, idOf, type Key, keyOf, type KubeObject } from "../model/object.ts";
import { about, type Problem } from "../model/problem.ts";
import { TYPES } from "../model/resource-type.ts";
import { formatSelector, selectorFromLabels, selectorOf } from "../model/selector.ts";
import { type SelectorRoute, servingIn } from "../plan/steps.ts";
import { TEMPLATE_HASH, withoutVersion } from "../strategies/versions/switches.ts";
import { poll } from "../util/clock.ts";
import { at, type Fields, fieldsAt, itemsAt, numberAt, textAt, withValue } from "../util/data.ts";
import { editTraffic } from "./edit.ts";
import type { Router } from "./router.ts";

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

/** Each Service with the selector that reaches the route's one Deployment and no other version, or else every version. */
async function resolve(runtime: Runtime, route: SelectorRoute): Promise<{ services: KubeObject[]; replicas: number }> {
  const [serving] = route.services.length > 0 ? servingIn(route) : [];
  const deployment = serving && (await runtime.cluster.get(addressOf(TYPES.Deployment, serving), runtime));
  if (!deployment) return { services: [], replicas: 0 };
  const distinction = servingIn(route).length > 1 ? {} : await versionSelector(runtime, deployment);
  const services = route.services.map((service) =>
    withValue(service, ["spec", "selector"], {
      ...fieldsAt(withoutVersion(service), "spec", "selector"),
      ...distinction,
    }),
  );
  return { services, replicas: numberAt(deployment, "spec", "replicas") ?? 1 };
}

async function pinService(runtime: Runtime, service: KubeObject): Promise<Problem[]> {
  const fields = ["selector", "ports"].filter((field) => at(service, "spec", field) !== undefined);
  const body = fields.map((field) => ({ op: "add", path: `/spec/${field}`, value: at(service, "spec", field) }));
  const refusals = await editTraffic(runtime, { type: TYPES.Service, object: service, patch: { type: "json", body } });
  if (refusals.length === 0) return [];
  // Admission also refuses a write that changes nothing, as to a Service that never left.
  const live = await runtime.cluster.get(addressOf(TYPES.Service, idOf(service)), runtime);
  return fields.every((field) => isDeepStrictEqual(at(live, "spec", field), at(service, "spec", field)))
    ? []
    : refusals;
}

/** Points each Service's selector at the versions that get traffic. That is a manual edit, so its next apply replaces it. */
async function pin(runtime: Runtime, routes: readonly SelectorRoute[], written: readonly Key[]): Promise<Problem[]> {
  const unwritten = routes.map((route) => ({
    ...route,
    services: route.services.filter((service) => !written.includes(keyOf(service))),
  }));
  const resolved = await Promise.all(unwritten.map((route) => resolve(runtime, route)));
  const services = resolved.flatMap((one) => one.services);
  return (await Promise.all(services.map((service) => pinService(runtime, service)))).flat();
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
async function awaitEndpoints(
  runtime: Runtime,
  routes: readonly SelectorRoute[],
  between: () => Promise<Problem[]>,
): Promise<Problem[]> {
  const resolved = await Promise.all(routes.map((route) => resolve(runtime, route)));
  let pending = resolved.flatMap(({ services, replicas }) => services.map((service) => ({ service, replicas })));
  let problems: Problem[] = [];
  await poll(runtime, ENDPOINTS_LIMIT, async () => {
    const followed = await Promise.all(pending.map(({ service, replicas }) => hasFollowed(runtime, service, replicas)));
    pending = pending.filter((_, index) => !followed[index]);
    if (pending.length > 0) problems = await between();
    return pending.length === 0 || problems.length > 0;
  });
  if (problems.length > 0) return problems;
  return pending.map(({ service }) => ({
    code: "switch-failed",
    ...about(service),
    message: "its endpoints did not move to the new version within a minute",
    hint: "Check the EndpointSlice controller, and any slices that were made by hand.",
  }));
}

export const serviceSelector: Router<SelectorRoute> = {
  objectsOf: ({ services }) => services,
  move: pin,
  awaitMoved: awaitEndpoints,
};
