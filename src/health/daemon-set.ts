import { type DaemonSet, isKind, type Node, onlyKind, type Pod } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { REVISION_HASH, sameTemplate } from "../model/pod-template.ts";
import { pauseInForce } from "../model/strategy-pause.ts";
import { at, numberAt } from "../util/data.ts";
import { holds, isObserved, UNOBSERVED } from "./conditions.ts";
import { failedPodsOf } from "./failed-pods.ts";
import { isLeaving } from "./pod.ts";
import { ON_DELETE, pausedHealth, rejectionByEvent, rolloutHealth, scaled } from "./rollout.ts";
import type { HealthContext, Health } from "./types.ts";

/** Whether the controller still wants a pod on the node, and so counts it among the desired. */
function tolerates(pod: Pod, node: Node): boolean {
  return (node.spec?.taints ?? []).every(
    (taint) =>
      taint.effect === "PreferNoSchedule" ||
      pod.spec?.tolerations?.some(
        ({ key, operator, value = "", effect }) =>
          (!effect || effect === taint.effect) &&
          (!key || key === taint.key) &&
          (operator === "Exists" || value === (taint.value ?? "")),
      ),
  );
}

/** The node that a DaemonSet's pod is for. Before the pod is scheduled, only its affinity says that. */
function nodeNameOf({ spec }: Pod): string {
  const terms = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return spec?.nodeName ?? terms?.[0]?.matchFields?.[0]?.values?.[0] ?? "";
}

/**
 * Whether the pod was made from the DaemonSet's present template, going by the count of changes to that template. The
 * controller leaves such a pod alone even if its hash differs, as it does after some upgrades of Kubernetes.
 */
export function hasTemplateGeneration(set: KubeObject, { metadata }: Pod): boolean {
  const generation = set.metadata.annotations?.["deprecated.daemonset.template.generation"];
  return generation !== undefined && metadata.labels?.["pod-template-generation"] === generation;
}

/** The hash of the highest ControllerRevision with the DaemonSet's template. There can be more than one. */
export function currentHashOf({ spec }: DaemonSet, children: readonly KubeObject[]): string | undefined {
  return children
    .filter((child) => isKind(child, "ControllerRevision.apps"))
    .toSorted((a, b) => (numberAt(b, "revision") ?? 0) - (numberAt(a, "revision") ?? 0))
    .find((record) => sameTemplate(at(record, "data", "spec", "template"), spec?.template))?.metadata.labels?.[
    REVISION_HASH
  ];
}

export function daemonSetHealth(set: DaemonSet, context: HealthContext): Health {
  const { spec, status } = set;
  if (pauseInForce(set)) return pausedHealth(set);
  if (!status || !isObserved(set)) return UNOBSERVED;

  const wanted = status.desiredNumberScheduled;
  const updatedNodes = status.updatedNumberScheduled ?? 0;
  const notUpdated = Math.max(0, status.currentNumberScheduled - updatedNodes);
  if (wanted === 0) {
    const cause = {
      code: "not-rolled-out" as const,
      message: "no node matches, so it runs no pod",
      hint: "Check its nodeSelector and tolerations.",
    };
    return { state: "unverified", detail: cause.message, cause };
  }
  if (spec?.updateStrategy?.type === "OnDelete" && !context.settings.requiredRollout && notUpdated > 0)
    return ON_DELETE;

  const maxUnavailable = scaled(spec?.updateStrategy?.rollingUpdate?.maxUnavailable, wanted, Math.ceil);
  const numberAvailable = status.numberAvailable ?? 0;
  const { related } = context;
  if (!related) {
    const available = Math.max(0, numberAvailable - notUpdated);
    return rolloutHealth(
      set,
      { desired: wanted, updated: updatedNodes, available, old: notUpdated, maxUnavailable },
      context,
    );
  }

  const children = related.childrenOf(set);
  const hash = currentHashOf(set, children);
  if (hash === undefined) return UNOBSERVED;
  const isUpdated = (pod: Pod): boolean =>
    pod.metadata.labels?.[REVISION_HASH] === hash || hasTemplateGeneration(set, pod);

  const excusedNodeOf = (pod: Pod): Node | undefined => {
    const node = related.nodes?.get(nodeNameOf(pod));
    return node ? (holds(node, "Ready") ? undefined : node) : related.lateNodes?.get(nodeNameOf(pod));
  };
  const all = onlyKind(children, "Pod");
  const excused = new Set(
    all.flatMap((pod) => {
      const node = excusedNodeOf(pod);
      return node && tolerates(pod, node) ? [node] : [];
    }),
  ).size;
  const counted = all.filter((pod) => !isLeaving(pod) && !excusedNodeOf(pod));
  const pods = counted.filter(isUpdated);
  const old = counted.length - pods.length;
  const oldAvailable = counted.filter((pod) => !isUpdated(pod) && holds(pod, "Ready")).length;
  const desired = Math.max(1, wanted - excused);
  const rejection = counted.length < desired || old > 0 ? rejectionByEvent(set, context) : undefined;
  const rollout = {
    desired,
    updated: pods.length,
    available: Math.max(0, numberAvailable - oldAvailable),
    old,
    maxUnavailable,
    pods,
    failedPods: failedPodsOf(set, context).filter((pod) => isUpdated(pod) && !excusedNodeOf(pod)),
    rejection,
  };
  const health = rolloutHealth(set, rollout, context);
  return excused === 0
    ? health
    : {
        ...health,
        detail: `${health.detail}; not waiting for ${excused} new or unready node${excused === 1 ? "" : "s"}`,
      };
}
