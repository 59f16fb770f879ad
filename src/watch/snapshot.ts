// A workload as it is at this moment, judged by the same rules as a watched one.
import { healthOf, progressDeadlineOf } from "../health/assess.ts";
import { isObserved } from "../health/conditions.ts";
import { isReady } from "../health/pod.ts";
import type { Health, HealthContext, HealthOptions, RelatedObjects } from "../health/types.ts";
import { ifAllowed } from "../kube/api-error.ts";
import type { ReadOnlyRuntime } from "../kube/runtime.ts";
import { settingsOf } from "../model/annotations.ts";
import type { ProblemCode } from "../model/codes.ts";
import type { HealthRule } from "../model/judging.ts";
import { isKind, type Node, onlyKind } from "../model/kinds.ts";
import { controllerUidOf, idOf, type KubeObject } from "../model/object.ts";
import { TYPES } from "../model/resource-type.ts";
import { poll } from "../util/clock.ts";
import { resumed } from "../workloads/pause.ts";
import { recordTypeOf, revisionsFrom, type WorkloadRevision } from "../workloads/revisions.ts";
import { listPods, listSelected, readWorkload } from "../workloads/workload.ts";
import { createPodHistory } from "./pod-history.ts";
import { createScreen } from "./pod-secrets.ts";

export type WorkloadSnapshot = {
  live: KubeObject;
  /** The rule that judged it in place of ours. */
  healthRule?: HealthRule;
  revisions: WorkloadRevision[];
  current?: WorkloadRevision;
  health: Health;
  /** What the current revision is failing with, paused or not. */
  failing?: ProblemCode;
  nodes?: ReadonlyMap<string, Node>;
};

/** The code that a revision is failing with. Nobody has watched it, so its pods' age stands in for the time without progress. */
function failingCode(
  health: Health,
  workload: KubeObject,
  current: WorkloadRevision | undefined,
  now: number,
): ProblemCode | undefined {
  if (health.state === "failed" || health.stalled) return health.cause?.code;
  if (health.state !== "waiting" || !current?.pods.length || current.pods.some(isReady)) return undefined;
  const born = Math.max(...current.pods.map(({ metadata }) => Date.parse(metadata.creationTimestamp ?? "")));
  return now - born > (settingsOf(workload).timeout ?? progressDeadlineOf(workload)) ? "progress-deadline" : undefined;
}

export async function takeSnapshot(
  runtime: ReadOnlyRuntime,
  live: KubeObject,
  policy: HealthOptions,
  healthRule?: HealthRule,
): Promise<WorkloadSnapshot> {
  const { cluster } = runtime;
  const warnings = { type: TYPES.Event, namespace: live.metadata.namespace, fieldSelector: "type=Warning" };
  const [records, pods, events = [], nodeList] = await Promise.all([
    listSelected(cluster, live, recordTypeOf(live), runtime),
    ifAllowed(listPods(cluster, live, runtime)),
    ifAllowed(cluster.list(warnings, runtime)),
    isKind(live, "DaemonSet.apps") ? ifAllowed(cluster.list({ type: TYPES.Node }, runtime)) : undefined,
  ]);
  const now = runtime.clock.now();
  const history = createPodHistory();
  for (const pod of pods ?? []) history.observe(pod, now, true);
  const nodes = nodeList && new Map(onlyKind(nodeList, "Node").map((node) => [node.metadata.name, node]));
  const around: RelatedObjects | undefined = pods && {
    childrenOf: ({ metadata }) => [...records, ...pods].filter((child) => controllerUidOf(child) === metadata.uid),
    eventsOf: ({ metadata }) =>
      onlyKind(events, "Event")
        .filter(({ involvedObject }) => involvedObject.uid === metadata.uid)
        .toSorted((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion)),
    historyOf: (pod, container) => history.of(pod, container, undefined),
    nodes,
  };
  const contextIn = (related?: RelatedObjects): HealthContext => ({
    now,
    policy,
    settings: { ...settingsOf(live), healthRule },
    related,
  });
  // A first judgement finds the pods whose Secrets have to be known.
  const screen = createScreen(runtime);
  const first = around && screen(live, around);
  healthOf(live, contextIn(first?.related));
  for (const read of first?.reads ?? []) await read;
  const context = contextIn(around && screen(live, around).related);
  const revisions = revisionsFrom(live, records, pods ?? []);
  const current = revisions.find((revision) => revision.current);
  // A rollout that was allowed to pass early, or that is held, can still be failing.
  const inFull = healthOf(resumed(live), { ...context, settings: { requiredRollout: "full", healthRule } });
  const failing = failingCode(inFull, live, current, now);
  return { live, healthRule, revisions, current, health: healthOf(live, context), failing, nodes };
}

/** The workload once its controller has seen its present spec, or as it is when the time is up. */
export async function onceObserved(runtime: ReadOnlyRuntime, workload: KubeObject, limit: number): Promise<KubeObject> {
  let live = workload;
  const reread = async (): Promise<boolean> =>
    isObserved((live = await readWorkload(runtime.cluster, idOf(live), runtime)));
  if (!isObserved(live)) await poll(runtime, limit, reread);
  return live;
}
