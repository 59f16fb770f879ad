import { progressDeadlineOf } from "../../health/assess.ts";
import { holds } from "../../health/conditions.ts";
import { isReady } from "../../health/pod.ts";
import { orRejected } from "../../kube/outcome.ts";
import { beforeWrite, type WaitOptions } from "../../kube/runtime.ts";
import type { RequiredRollout } from "../../model/annotations.ts";
import type { Pod } from "../../model/kinds.ts";
import { idOf, type KubeObject, nameOf } from "../../model/object.ts";
import { about, type Problem } from "../../model/problem.ts";
import { TYPES } from "../../model/resource-type.ts";
import { needs } from "../../plan/permissions.ts";
import { textAt } from "../../util/data.ts";
import { onceObserved, takeSnapshot, type WorkloadSnapshot } from "../../watch/snapshot.ts";
import type { Verdict, Watcher } from "../../watch/watcher.ts";
import { removePod } from "../../workloads/retry.ts";
import { changeTemplate, restarting, restartStampFor, withTemplate } from "../../workloads/template.ts";
import { operate, type PartialResult, type Session, warnOf } from "../session.ts";
import { waitOptionsOf } from "../validate.ts";
import { change, type Step, type Written } from "./change.ts";
import { findWorkloads } from "./find.ts";
import type { RolloutOptions, RolloutResult } from "./options.ts";
import { refusePaused } from "./pause.ts";

const isOnDelete = (workload: KubeObject): boolean => textAt(workload, "spec", "updateStrategy", "type") === "OnDelete";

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

/** No controller replaces these pods, so we do, and go on only once each successor has passed. */
async function replacePods(
  session: Session,
  watcher: Watcher,
  { tracked }: Written,
  limits: WaitOptions,
): Promise<Verdict> {
  const { stored } = tracked;
  const awaitPods = (requiredRollout: RequiredRollout): Promise<Verdict> =>
    watcher.wait([{ ...tracked, stored: { ...stored }, settings: { ...tracked.settings, requiredRollout } }]);
  // Before that, a deleted pod would come back as it was.
  await onceObserved(session, stored, limits.timeout ?? progressDeadlineOf(stored));
  for (;;) {
    const look = await takeSnapshot(session, stored, limits.policy);
    const pod = look.current && nextToReplace(look);
    if (!pod) return awaitPods("full");
    await orRejected("apply-failed", pod, removePod(session.cluster, pod, { beforeSend: beforeWrite(session) }));
    session.emit({ type: "note", message: `deleted ${nameOf(pod)}, since ${nameOf(stored)} updates only on delete` });
    const verdict = await awaitPods({ count: (look.current?.pods.length ?? 0) + 1 });
    if (verdict.outcome !== "succeeded") return verdict;
  }
}

function notRestarted(workload: KubeObject): Problem {
  const message = "its strategy is OnDelete, so with --no-wait none of its pods is replaced";
  return { code: "not-rolled-out", ...about(workload), message, hint: "Run this again without --no-wait." };
}

function stepFor({ cluster }: Session, live: KubeObject, deletesPods: boolean): Step {
  const stamp = restartStampFor(live, Date.now());
  return {
    live,
    write: (options) => changeTemplate(cluster, idOf(live), (latest) => restarting(latest, stamp), options),
    preview: () => ({ object: withTemplate(live, restarting(live, stamp)), changed: true }),
    detail: "restarted",
    needs: deletesPods ? needs(["delete"], TYPES.Pod, live.metadata.namespace) : [],
  };
}

export function restartAll(
  session: Session,
  workloads: readonly KubeObject[],
  options: RolloutOptions,
): Promise<PartialResult<RolloutResult>> {
  const limits = { ...waitOptionsOf(options), waitForAll: true };
  const waits = options.wait !== false;
  refusePaused(workloads, "restarted");
  if (!waits) warnOf(session, workloads.filter(isOnDelete).map(notRestarted));

  const follow = async (watcher: Watcher, written: readonly Written[]): Promise<Verdict> => {
    for (const one of written.filter(({ edit }) => isOnDelete(edit.object))) {
      const verdict = await replacePods(session, watcher, one, limits);
      if (verdict.outcome !== "succeeded") return verdict;
    }
    return watcher.wait(written.filter(({ edit }) => !isOnDelete(edit.object)).map(({ tracked }) => tracked));
  };
  const steps = workloads.map((live) => stepFor(session, live, waits && isOnDelete(live)));
  return change(session, options, { steps, limits, follow });
}

/** Replaces each workload's pods by a rolling update, and waits for the verdict. */
export function rolloutRestart(options: RolloutOptions): Promise<RolloutResult> {
  return operate<Partial<RolloutResult>>(options, {}, async (session) =>
    restartAll(session, await findWorkloads(session, options), options),
  );
}
