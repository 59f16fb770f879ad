// Arranges objects the way a request travels: Ingress or route, Service, workload, revision, pod.
import { runsPods, type SnapshotIndex } from "../../health/findings/snapshot-index.ts";
import { healthIn } from "../../health/findings/verdict.ts";
import { isLeaving } from "../../health/pod.ts";
import { canaryMarkOf, canaryText } from "../../model/canary.ts";
import { backendsOf, INGRESS } from "../../model/ingress.ts";
import { isKind, isRolling, isTask, type Pod, type Service } from "../../model/kinds.ts";
import { ACTIVE } from "../../model/marks.ts";
import { keyOf, type KubeObject } from "../../model/object.ts";
import { templateOf } from "../../model/pod-template.ts";
import type { State } from "../../model/result.ts";
import { isIngressOrRoute, serviceRefsOf } from "../../model/service-refs.ts";
import type { StatusNode, StatusTree } from "../../model/status-report.ts";
import { at, itemsAt, numberAt, textAt, uniqueBy } from "../../util/data.ts";
import { revisionsFrom } from "../../workloads/revisions.ts";

const imagesIn = (template: unknown): string[] =>
  itemsAt(template, "spec", "containers").map(({ image }) => String(image));

function serviceFacts({ spec = {} }: Service): string[] {
  if (spec.type === "ExternalName") return [`alias of ${spec.externalName}`];
  const ports = (spec.ports ?? []).map(
    ({ port, targetPort = port, protocol = "TCP", nodePort }) =>
      `${port}${protocol === "TCP" ? "" : `/${protocol}`} → ${targetPort}${nodePort ? ` (node port ${nodePort})` : ""}`,
  );
  const type = spec.clusterIP === "None" ? "headless" : spec.type;
  return [...(type && type !== "ClusterIP" ? [type] : []), ...ports];
}

function factsOf(object: KubeObject): string[] {
  const spec = (...path: string[]): string =>
    textAt(object, "spec", ...path) ?? String(numberAt(object, "spec", ...path));
  if (isKind(object, "Service")) return serviceFacts(object);
  if (isKind(object, INGRESS))
    return backendsOf(object).map(({ url = "default", service, port }) => `${url} → ${service}:${port}`);
  if (isIngressOrRoute(object))
    return [...new Set(serviceRefsOf(object).map(({ entry, id, port }) => `${entry} → ${id.name}:${port}`))];
  if (isKind(object, "CronJob.batch")) return [spec("schedule")];
  if (isKind(object, "PersistentVolumeClaim")) return [spec("resources", "requests", "storage")];
  if (isKind(object, "HorizontalPodAutoscaler.autoscaling")) {
    const target = `${spec("scaleTargetRef", "kind")}/${spec("scaleTargetRef", "name")}`;
    return [`${spec("minReplicas")} to ${spec("maxReplicas")} of ${target}`];
  }
  if (isKind(object, "PodDisruptionBudget.policy")) {
    const fields = ["minAvailable", "maxUnavailable"].filter((field) => at(object, "spec", field) !== undefined);
    return fields.map((field) => `${field} ${spec(field)}`);
  }
  const canary = canaryMarkOf(object);
  if (canary) return [`canary at ${canaryText(canary)}`];
  const traffic = object.metadata.annotations?.[ACTIVE];
  if (traffic) return [traffic === "true" ? "has the traffic" : traffic];
  // A rolling workload's images are shown on its revisions.
  return isRolling(object) ? [] : imagesIn(templateOf(object));
}

const WORST_FIRST: readonly State[] = ["failed", "waiting", "unverified", "ready"];

/** Builds the tree from the objects in `shown`, and whatever they lead to. */
export function treeOf(
  shown: readonly KubeObject[],
  snapshot: SnapshotIndex,
  hasError: (object: KubeObject) => boolean,
): StatusTree {
  const placed = new Set<KubeObject>();

  function leaf(object: KubeObject): StatusNode {
    const { kind, metadata } = object;
    const { state, detail } = healthIn(object, snapshot);
    const isOverruled = hasError(object) && state !== "failed";
    return {
      kind,
      name: metadata.name,
      namespace: metadata.namespace,
      state: isOverruled ? "failed" : state,
      detail: detail === "in place" ? "" : detail,
      facts: factsOf(object),
      children: [],
    };
  }

  function podNode(pod: Pod): StatusNode {
    const node = { ...leaf(pod), facts: [] };
    if (pod.metadata.deletionTimestamp) return { ...node, state: "waiting", detail: "terminating" };
    const isUnready = node.detail === "running" && node.state === "waiting" && !isTask(pod);
    return isUnready ? { ...node, detail: "running, not ready" } : node;
  }

  function revisionNodes(workload: KubeObject, pods: Pod[]): StatusNode[] {
    const records = snapshot.childrenOf(workload).filter((child) => !isKind(child, "Pod"));
    const revisions = revisionsFrom(workload, records, pods).filter((one) => one.current || one.pods.length > 0);
    const nodes = revisions.toReversed().map(({ record, number, current, template, pods: own }): StatusNode => {
      const children = own.map(podNode);
      return {
        kind: record.kind,
        name: record.metadata.name,
        namespace: record.metadata.namespace,
        revision: number,
        state: WORST_FIRST.find((state) => children.some((child) => child.state === state)) ?? "ready",
        detail: current ? "current" : "old",
        facts: imagesIn(template),
        children,
      };
    });
    const inRevisions = new Set(revisions.flatMap((revision) => revision.pods));
    return [...nodes, ...pods.filter((pod) => !inRevisions.has(pod)).map(podNode)];
  }

  function backendNodes(route: KubeObject): StatusNode[] {
    return uniqueBy(serviceRefsOf(route), ({ id }) => keyOf(id)).flatMap(({ id }): StatusNode[] => {
      const { namespace, name } = id;
      const service = snapshot.find(id);
      if (service) return [branch(service)];
      const absent = { kind: "Service", name, namespace, detail: "it does not exist", facts: [], children: [] };
      return snapshot.isListed("Service", namespace) && hasError(route) ? [{ ...absent, state: "failed" }] : [];
    });
  }

  function childNodes(object: KubeObject): StatusNode[] {
    if (isIngressOrRoute(object)) return backendNodes(object);
    if (isKind(object, "Service"))
      return [...new Set(snapshot.selectedBy(object).map(snapshot.podOwnerOf))].map(branch);
    if (isKind(object, "CronJob.batch", "Job.batch"))
      return snapshot.childrenOf(object).flatMap((child) => {
        if (isKind(child, "Pod")) return [podNode(child)];
        return isKind(child, "Job.batch") ? [branch(child)] : [];
      });
    if (isKind(object, "Pod")) return [];
    const pods = snapshot.podsUnder(object).filter((pod) => !isLeaving(pod));
    return isRolling(object) ? revisionNodes(object, pods) : pods.map(podNode);
  }

  function branch(object: KubeObject): StatusNode {
    if (placed.has(object)) return { ...leaf(object), repeated: true };
    placed.add(object);
    return { ...leaf(object), children: childNodes(object) };
  }

  const take = (test: (object: KubeObject) => boolean): StatusNode[] =>
    shown.flatMap((object) => (test(object) && !placed.has(object) ? [branch(object)] : []));
  return {
    exposed: [...take(isIngressOrRoute), ...take((object) => isKind(object, "Service"))],
    jobs: take((object) => isTask(object) || isKind(object, "CronJob.batch")),
    unexposed: take(runsPods),
    others: take(() => true),
  };
}
