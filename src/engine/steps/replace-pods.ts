// The `replace-pods` step. No controller replaces the pods of an OnDelete workload, so we do, one at a time.

import { progressDeadlineOf } from "../../health/assess.ts";
import { holds } from "../../health/conditions.ts";
import { isReady } from "../../health/pod.ts";
import { orRejected } from "../../kube/outcome.ts";
import { beforeWrite } from "../../kube/runtime.ts";
import type { RequiredRollout } from "../../model/annotations.ts";
import type { HealthRule } from "../../model/judging.ts";
import type { Pod } from "../../model/kinds.ts";
import { nameOf } from "../../model/object.ts";
import type { StepOf } from "../../plan/steps.ts";
import { onceObserved, takeSnapshot, type WorkloadSnapshot } from "../../watch/snapshot.ts";
import { PASSED, type Verdict } from "../../watch/verdict.ts";
import { removePod } from "../../workloads/retry.ts";
import { boundsOf, type Run } from "../run.ts";
import { watchSpecsOf } from "./await.ts";

/**
 * Pods that are not ready go first and from the bottom, since a StatefulSet creates no pod above one. The rest go from
 * the top, as in a rolling update. A pod on a node that is down would never be replaced.
 */
function nextToReplace({ revisions, nodes }: WorkloadSnapshot): Pod | undefined {
  const isReachable = ({ spec }: Pod): boolean => {
    const node = nodes?.get(spec?.nodeName ?? "");
    return !node || holds(node, "Ready") !== undefined;
  };
  const outdated = revisions
    .flatMap(({ current, pods }) => (current ? [] : pods))
    .filter(isReachable)
    .toSorted((a, b) => a.metadata.name.localeCompare(b.metadata.name, "en", { numeric: true }));
  return outdated.find((pod) => !isReady(pod)) ?? outdated.at(-1);
}

export async function runReplacePods(run: Run, step: StepOf<"replace-pods">): Promise<Verdict> {
  const { runtime, watcher, waits } = run;
  const [spec] = await watchSpecsOf(run, [step.key]);
  if (!spec) return PASSED;
  const { stored } = spec;
  const awaitPods = async (requiredRollout: RequiredRollout, healthRule?: HealthRule): Promise<Verdict> => {
    await watcher.track([{ ...spec, settings: { ...spec.settings, requiredRollout, healthRule } }]);
    return watcher.wait([step.key], boundsOf(run, step));
  };
  // Before that, a deleted pod would come back as it was.
  await onceObserved(runtime, stored, waits.timeout ?? progressDeadlineOf(stored));
  for (;;) {
    const snapshot = await takeSnapshot(runtime, stored, waits.health);
    const pod = snapshot.current && nextToReplace(snapshot);
    if (!pod) return awaitPods("full", spec.settings.healthRule);
    await orRejected("apply-failed", pod, removePod(runtime.cluster, pod, { beforeSend: beforeWrite(runtime) }));
    runtime.emit({ type: "note", message: `deleted ${nameOf(pod)}, since ${nameOf(stored)} updates only on delete` });
    // A release's rule speaks only of the whole workload, so ours says when the next pod may go.
    const verdict = await awaitPods({ count: (snapshot.current?.pods.length ?? 0) + 1 });
    if (verdict.outcome !== "succeeded") return verdict;
  }
}
