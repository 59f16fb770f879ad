// Reads what the rules of routing need, and applies them to a plan. See `plan/routing.ts`.

import { isDeepStrictEqual } from "node:util";
import { hasReadyEndpoint } from "../../health/service-selection.ts";
import { routingFault } from "../../health/service.ts";
import { ifAllowed } from "../../kube/api-error.ts";
import { addressOf, type Session } from "../../kube/runtime.ts";
import { settingsOf } from "../../model/annotations.ts";
import { INGRESS } from "../../model/ingress.ts";
import { isKind, isWorkload, type Service } from "../../model/kinds.ts";
import { controllerUidOf, groupKindOf, type Key, keyOf, type KubeObject } from "../../model/object.ts";
import { containersOf, podLabelsOf, templateOf } from "../../model/pod-template.ts";
import { type ResourceType, TYPES } from "../../model/resource-type.ts";
import { isRouter, ROUTES, serviceRefsOf } from "../../model/routers.ts";
import { formatSelector, indexByPodLabels, matches, selectorOf } from "../../model/selector.ts";
import {
  routerFindings,
  type RoutingFinding,
  type Selectable,
  serviceFindings,
  type Transition,
} from "../../plan/routing.ts";
import { mayCreatePods } from "../../plan/stages.ts";
import type { Changes } from "../../plan/strategy.ts";
import { type Change, keysOf } from "../../plan/types.ts";
import { isOnTrial } from "../../release/inventory.ts";
import { isPartOf, itemsAt, uniqueBy } from "../../util/data.ts";
import type { Check } from "../profile.ts";
import type { Outsiders } from "./outsiders.ts";

const namespacesOf = (objects: readonly KubeObject[]): (string | undefined)[] => [
  ...new Set(objects.map(({ metadata }) => metadata.namespace)),
];
const hasSelectablePods = (object: KubeObject): boolean =>
  templateOf(object) !== undefined && !isKind(object, "PodTemplate");
const unchanged = <T>(object: T): Transition<T> => ({ before: object, after: object, isChanged: false });

function transitionOf({ live, toApply, source, differsFromLastGood, write }: Change): Transition {
  return { before: live, after: toApply, source, isChanged: differsFromLastGood || write };
}

/** The live objects that the plan removes, or changes in a way that `differs` sees. */
function disturbed(
  { changes, removals }: Changes,
  test: (live: KubeObject) => boolean,
  differs: (live: KubeObject, next: KubeObject) => boolean,
): KubeObject[] {
  return [
    ...removals.filter(({ keep }) => !keep).map(({ live }) => live),
    ...changes.flatMap(({ write, live, toApply }) =>
      write && live && test(live) && differs(live, toApply) ? [live] : [],
    ),
  ].filter(test);
}

async function checkRouters(
  session: Session,
  planned: Changes,
  outsiders: Outsiders,
  mayAppear: boolean,
): Promise<RoutingFinding[]> {
  const { changes, removals } = planned;
  const losesPort = (live: KubeObject, next: KubeObject): boolean =>
    itemsAt(live, "spec", "ports").some(
      ({ port, name }) => !itemsAt(next, "spec", "ports").some((one) => one.port === port && one.name === name),
    );
  const shrinking = disturbed(planned, (live) => isKind(live, "Service"), losesPort);
  const shrinkingKeys = new Set(shrinking.map(keyOf));
  const { types } = await session.cluster.discover(session);
  const routerTypes = uniqueBy(
    types.filter((type) => [INGRESS, ...ROUTES].includes(groupKindOf(type))),
    groupKindOf,
  );
  const lists = await Promise.all(
    namespacesOf(shrinking).flatMap((namespace) => routerTypes.map((type) => outsiders.ofType(type, namespace))),
  );
  // A controller's own router, such as a certificate's solver, follows its owner.
  const foreign = lists
    .flat()
    .filter((one) => !controllerUidOf(one) && serviceRefsOf(one).some(({ id }) => shrinkingKeys.has(keyOf(id))));
  const own = changes.filter(({ toApply, action }) => isRouter(toApply) && action !== "kept").map(transitionOf);
  if (own.length + foreign.length === 0) return [];

  const going = removals.filter(({ keep }) => !keep).map(({ live }) => live);
  const ownServices = changes.filter(({ toApply, action }) => isKind(toApply, "Service") && action !== "kept");
  const before = new Map([...ownServices.flatMap(({ live }) => live ?? []), ...going].map((one) => [keyOf(one), one]));
  const after = new Map(ownServices.map(({ key, toApply }) => [key, toApply]));
  const services = { before, after, own: new Set(after.keys()), unknown: new Set<Key>() };
  const routers = [...own, ...foreign.map(unchanged)];
  const leaving = going.filter(isRouter);
  const named = [...routers.flatMap((one) => [one.after, ...(one.before ? [one.before] : [])]), ...leaving].flatMap(
    serviceRefsOf,
  );
  const unread = uniqueBy(
    named.map(({ id }) => id),
    keyOf,
  ).filter((id) => !before.has(keyOf(id)) && !after.has(keyOf(id)));
  await Promise.all(
    unread.map(async (id) => {
      const read = await ifAllowed(
        session.cluster.get(addressOf(TYPES.Service, id), session).then((service) => ({ service })),
        400,
      );
      if (!read) services.unknown.add(keyOf(id));
      else if (read.service) for (const state of [before, after]) state.set(keyOf(id), read.service);
    }),
  );
  return routerFindings(routers, leaving, services, mayAppear);
}

async function checkServices(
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
    if (!routingFault(after, own.after)) return own;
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

/** Gives the check. With `warn`, nothing is refused, and a Service that is cut off fails once the deploy has run. */
export function routingCheck(onBreak: "refuse" | "warn"): Check {
  return async (session, planned, { outsiders, state }) => {
    const mayAppear = planned.changes.some(({ object }) => mayCreatePods(object));
    // With no record, there is no telling a Service that was always broken from one that the last deploy broke.
    const isUnproven = (key: Key): boolean => !state.release || isOnTrial(state.inventory.get(key));
    const [routers, services] = await Promise.all([
      checkRouters(session, planned, outsiders, mayAppear),
      checkServices(session, planned, outsiders, mayAppear, isUnproven),
    ]);
    const findings = [...routers, ...[...services.values()].flatMap((one) => one.findings)];
    const isRefused = ({ breaks }: RoutingFinding): boolean => breaks && onBreak === "refuse";
    const selectedBy = indexByPodLabels(planned.changes.map(({ toApply }) => toApply).filter(isWorkload));
    const selected = new Set(
      planned.changes
        .filter(({ toApply }) => isKind(toApply, "Service"))
        .flatMap(({ toApply }) => selectedBy(toApply).map(keyOf)),
    );
    return {
      problems: findings.filter(isRefused).map(({ problem }) => problem),
      warnings: findings.filter((one) => !isRefused(one)).map(({ problem }) => problem),
      annotate(change) {
        const backends = services.get(change.key)?.backends;
        if (backends) return { ...change, backends, differsFromLastGood: true };
        return selected.has(change.key) ? { ...change, isBackend: true } : change;
      },
    };
  };
}
