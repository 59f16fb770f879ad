// Reads what each Service selects now, and would select after a plan.

import { isDeepStrictEqual } from "node:util";
import { hasReadyEndpoint } from "../../health/service-selection.ts";
import { routingProblem } from "../../health/service.ts";
import { ifAllowed } from "../../kube/api-error.ts";
import type { Session } from "../../kube/runtime.ts";
import { settingsOf } from "../../model/annotations.ts";
import { isKind, isWorkload, type Service } from "../../model/kinds.ts";
import { controllerUidOf, type Key, keyOf, type KubeObject } from "../../model/object.ts";
import { containersOf, podLabelsOf, templateOf } from "../../model/pod-template.ts";
import { type ResourceType, TYPES } from "../../model/resource-type.ts";
import { formatSelector, indexByPodLabels, matches, selectorOf } from "../../model/selector.ts";
import { type Selectable, serviceFindings, type Transition } from "../../plan/routing.ts";
import type { Changes } from "../../plan/strategy.ts";
import { keysOf } from "../../plan/types.ts";
import { isPartOf, itemsAt } from "../../util/data.ts";
import type { Outsiders } from "./outsiders.ts";
import { disturbed, namespacesOf, transitionOf, unchanged } from "./transitions.ts";

const hasSelectablePods = (object: KubeObject): boolean =>
  templateOf(object) !== undefined && !isKind(object, "PodTemplate");

export async function checkServices(
  session: Session,
  planned: Changes,
  outsiders: Outsiders,
  mayAppear: boolean,
  isUnproven: (key: Key) => boolean,
): Promise<Map<Key, ReturnType<typeof serviceFindings>>> {
  const { changes, removals } = planned;
  const going = removals.filter(({ keep }) => !keep);
  const known = new Set(keysOf([...changes, ...going]));
  const templates = changes.map(({ toApply }) => toApply).filter(hasSelectablePods);
  const current = [...changes, ...going].flatMap(({ live }) => (live && hasSelectablePods(live) ? [live] : []));
  const [selectedNext, selectedNow] = [indexByPodLabels(templates), indexByPodLabels(current)];
  const rolled = new Set(
    keysOf(
      changes.filter(({ write, live, toApply }) => write && !(live && isPartOf(templateOf(toApply), templateOf(live)))),
    ),
  );
  // The release's present pods are about to be replaced, so only its templates say what a Service will select.
  const isOurs = (pod: KubeObject): boolean =>
    known.has(keyOf(pod)) ||
    (controllerUidOf(pod) !== undefined &&
      current.some(
        (one) => one.metadata.namespace === pod.metadata.namespace && matches(selectorOf(one), podLabelsOf(pod)),
      ));

  async function selectable({ before, after }: Transition<Service>): Promise<Selectable> {
    const own = { before: before ? selectedNow(before) : [], after: selectedNext(after), rolled, mayAppear };
    if (!routingProblem(after, own.after)) return own;
    const { namespace, name } = after.metadata;
    // A selector that the server cannot parse is reported by the dry run.
    const list = async (type: ResourceType, labelSelector: string): Promise<KubeObject[]> =>
      (await ifAllowed(session.cluster.list({ type, namespace, labelSelector }, session), 400)) ?? [];
    const podsOf = (service: Service | undefined): Promise<KubeObject[]> | [] => {
      const selector = service && selectorOf(service);
      return selector ? list(TYPES.Pod, formatSelector(selector)) : [];
    };
    const keepsSelector = before !== undefined && isDeepStrictEqual(selectorOf(before), selectorOf(after));
    const [others, pods, earlierPods, slices] = await Promise.all([
      outsiders.workloads(namespace),
      podsOf(after),
      keepsSelector ? undefined : podsOf(before),
      keepsSelector ? list(TYPES.EndpointSlice, `kubernetes.io/service-name=${name}`) : [],
    ]);
    const near = (objects: readonly KubeObject[]): KubeObject[] =>
      objects.filter(({ metadata }) => metadata.namespace === namespace && !metadata.deletionTimestamp);
    const foreign = (all: readonly KubeObject[]): KubeObject[] => near(all).filter((pod) => !isOurs(pod));
    return {
      ...own,
      before: [...near(current), ...others, ...foreign(earlierPods ?? pods)],
      after: [...near(templates), ...others, ...foreign(pods)],
      hasReadyEndpoint: hasReadyEndpoint(after, slices),
    };
  }

  const outline = (workload: KubeObject): unknown => [
    podLabelsOf(workload),
    containersOf(workload).flatMap((one) => itemsAt(one, "ports").map(({ name }) => name)),
  ];
  const shifting = disturbed(planned, isWorkload, (live, next) => !isDeepStrictEqual(outline(live), outline(next)));
  const selectsShifting = indexByPodLabels(shifting);
  const foreign = (
    await Promise.all(namespacesOf(shifting).map((namespace) => outsiders.ofType(TYPES.Service, namespace)))
  ).flat();
  const transitions = [
    ...changes
      .filter(({ action }) => action !== "kept")
      .map((change) => ({ ...transitionOf(change), isOnTrial: isUnproven(change.key) })),
    ...foreign.filter((service) => !controllerUidOf(service) && selectsShifting(service).length > 0).map(unchanged),
  ].flatMap(({ before, after, ...rest }): Transition<Service>[] =>
    isKind(after, "Service") && !settingsOf(after).skipEndpointValidation
      ? [{ ...rest, after, before: before && isKind(before, "Service") ? before : undefined }]
      : [],
  );
  return new Map(
    await Promise.all(
      transitions.map(async (one) => [keyOf(one.after), serviceFindings(one, await selectable(one))] as const),
    ),
  );
}
