// Checks that need to know what else is in the namespace: whose pods a selector would take, and what a Service selects.
import { routingFault } from "../health/service.ts";
import { ifAllowed } from "../kube/api-error.ts";
import type { Runtime } from "../kube/runtime.ts";
import { isKind, isWorkload, type Service } from "../model/kinds.ts";
import { controllerUidOf, type Key, keyOf, type KubeObject } from "../model/object.ts";
import { podLabelsOf, templateOf } from "../model/pod-template.ts";
import { locationOf } from "../model/problem.ts";
import { TYPES } from "../model/resource-type.ts";
import { formatSelector, indexByPodLabels, matches, selectorOf } from "../model/selector.ts";
import { checkOverlaps } from "../plan/selector-overlap.ts";
import { mayCreatePods } from "../plan/stages.ts";
import type { Changes } from "../plan/strategy.ts";
import type { Change } from "../plan/types.ts";
import type { Check, CheckResult } from "./profile.ts";
import { listIn } from "./read.ts";

const WORKLOAD_TYPES = [TYPES.Deployment, TYPES.StatefulSet, TYPES.DaemonSet, TYPES.ReplicationController];

/** Gives the check. `mayOverlap` excuses a pair of workloads whose selectors would take each other's pods. */
export function neighboursCheck(mayOverlap?: (a: KubeObject, b: KubeObject) => boolean): Check {
  return (session, planned) => checkNeighbours(session, planned, mayOverlap);
}

async function checkNeighbours(
  runtime: Runtime,
  { changes, removals }: Changes,
  mayOverlap?: (a: KubeObject, b: KubeObject) => boolean,
): Promise<CheckResult> {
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
  const [others, services] = await Promise.all([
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

  const { problems, warnings } = checkOverlaps(changes, others.flat(), mayOverlap);
  const backends = new Map<Key, Change["backends"]>();
  const rewritten = changes.flatMap(({ live, write }) => (live && write && isWorkload(live) ? [live] : []));
  for (const { change, candidates, fault } of services) {
    // An unchanged Service is this deploy's concern too when a change to its workload cuts it off.
    const isCutOff = fault && isKind(change.toApply, "Service") && !routingFault(change.toApply, rewritten);
    if (change.differsFromLastGood || isCutOff) backends.set(change.key, { candidates, mayAppear });
    else if (fault && !mayAppear)
      warnings.push({ ...locationOf(change), code: fault.code, message: fault.message, hint: fault.hint });
  }
  const annotate = (change: Change): Change =>
    backends.has(change.key) ? { ...change, backends: backends.get(change.key), differsFromLastGood: true } : change;
  return { problems, warnings, annotate };
}
