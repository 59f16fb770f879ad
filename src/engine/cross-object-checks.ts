// Checks that need to know what else is in the namespace: whose pods a selector would take, and what a Service selects.
import { routingFault } from "../health/service.ts";
import { ifAllowed } from "../kube/api-error.ts";
import type { Runtime } from "../kube/runtime.ts";
import { isKind, isWorkload, type Service } from "../model/kinds.ts";
import { controllerUidOf, keyOf, type KubeObject } from "../model/object.ts";
import { podLabelsOf, templateOf } from "../model/pod-template.ts";
import { locationOf, type Problem } from "../model/problem.ts";
import { TYPES } from "../model/resource-type.ts";
import { formatSelector, indexByPodLabels, matches, selectorOf } from "../model/selector.ts";
import { checkOverlaps } from "../plan/selector-overlap.ts";
import { mayCreatePods } from "../plan/stages.ts";
import type { Change, Removal } from "../plan/types.ts";
import { checkOutsiders, isVersioned, type TrafficSwitch } from "../strategies/blue-green/switches.ts";
import { listIn } from "./read.ts";

const WORKLOAD_TYPES = [TYPES.Deployment, TYPES.StatefulSet, TYPES.DaemonSet, TYPES.ReplicationController];

export type Neighbourhood = {
  problems: Problem[];
  warnings: Problem[];
  /** By the key of each Service. */
  backends: Map<string, NonNullable<Change["backends"]>>;
};

export async function checkNeighbours(
  runtime: Runtime,
  changes: readonly Change[],
  removals: readonly Removal[],
  {
    handovers,
    mayOverlap,
  }: { handovers: readonly TrafficSwitch[]; mayOverlap?: (a: KubeObject, b: KubeObject) => boolean },
): Promise<Neighbourhood> {
  const going = removals.filter(({ keep }) => !keep);
  const known = new Set([...changes, ...going].map(({ key }) => key));
  const lists = new Map<string | undefined, Promise<KubeObject[]>>();
  const othersIn = (namespace: string | undefined): Promise<KubeObject[]> => {
    const list =
      lists.get(namespace) ??
      Promise.all(WORKLOAD_TYPES.map(async (type) => (await listIn(runtime, [type], [namespace])) ?? [])).then((all) =>
        all.flat().filter((object) => !known.has(keyOf(object)) && !object.metadata.deletionTimestamp),
      );
    lists.set(namespace, list);
    return list;
  };

  const selectedBy = indexByPodLabels(
    changes.map(({ toApply }) => toApply).filter((body) => templateOf(body) && !isKind(body, "PodTemplate")),
  );
  const current = [...changes, ...going].flatMap(({ live }) => (live && isWorkload(live) ? [live] : []));
  // The release's present pods are about to be replaced, so only its templates say what a Service will select.
  const isPassing = (pod: KubeObject): boolean =>
    known.has(keyOf(pod)) ||
    pod.metadata.deletionTimestamp !== undefined ||
    (controllerUidOf(pod) !== undefined &&
      current.some(
        (workload) =>
          workload.metadata.namespace === pod.metadata.namespace && matches(selectorOf(workload), podLabelsOf(pod)),
      ));
  const candidatesFor = async (service: Service): Promise<KubeObject[]> => {
    const own = selectedBy(service);
    if (!routingFault(service, own)) return own;
    const { namespace } = service.metadata;
    const labelSelector = formatSelector(selectorOf(service) ?? []);
    // A selector that the server cannot parse is reported by the dry run.
    const pods = ifAllowed(runtime.cluster.list({ type: TYPES.Pod, namespace, labelSelector }, runtime), 400);
    const [others, selected = []] = await Promise.all([othersIn(namespace), pods]);
    return [...own, ...others, ...selected.filter((pod) => !isPassing(pod))];
  };

  const mayAppear = changes.some(({ object }) => mayCreatePods(object));
  const newcomers = changes.filter(({ object, live }) => isWorkload(object) && !live);
  const versioned = handovers.filter(({ to }) => isVersioned(to.toApply));
  const [outsiders = [], others, services] = await Promise.all([
    listIn(
      runtime,
      [TYPES.Service, TYPES.HorizontalPodAutoscaler],
      versioned.map(({ to }) => to.toApply.metadata.namespace),
    ),
    Promise.all([...new Set(newcomers.map(({ object }) => object.metadata.namespace))].map(othersIn)),
    Promise.all(
      changes.flatMap((change) => {
        const { toApply } = change;
        if (!isKind(toApply, "Service") || change.settings.skipEndpointValidation) return [];
        return [
          candidatesFor(toApply).then((candidates) => ({
            change,
            candidates,
            fault: routingFault(toApply, candidates),
          })),
        ];
      }),
    ),
  ]);

  const early = checkOutsiders(versioned, changes, [...outsiders, ...others.flat()]);
  const overlaps = checkOverlaps(changes, others.flat(), mayOverlap);
  // A Deployment that is in the way of its own versions overlaps with them too, which would only confuse.
  const problems = early.problems.length > 0 ? early.problems : overlaps.problems;
  const warnings = [...early.warnings, ...overlaps.warnings];
  const backends: Neighbourhood["backends"] = new Map();
  const rewritten = changes.flatMap(({ live, write }) => (live && write && isWorkload(live) ? [live] : []));
  for (const { change, candidates, fault } of services) {
    // An unchanged Service is this deploy's concern too when a change to its workload cuts it off.
    const isCutOff = fault && isKind(change.toApply, "Service") && !routingFault(change.toApply, rewritten);
    if (change.differsFromLastGood || isCutOff) backends.set(change.key, { candidates, mayAppear });
    else if (fault && !mayAppear)
      warnings.push({ ...locationOf(change), code: fault.code, message: fault.message, hint: fault.hint });
  }
  return { problems, warnings, backends };
}
