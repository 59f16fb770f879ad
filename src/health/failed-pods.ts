// Pods that fail as a whole. Their controller replaces them without end, and no container's restart count shows it.
import { onlyKind, type Pod } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { holds } from "./conditions.ts";
import { containersIn, type Trouble } from "./container.ts";
import { RECENT } from "./crashes.ts";
import type { Cause, HealthContext } from "./types.ts";

/** Reasons for which a node gives up a pod whatever the pod does: a shutdown, a lost node, a more important pod. */
const DISRUPTIONS = /^(Terminated|Shutdown|NodeShutdown|NodeLost|Preempting)$/;

/** The kubelet's reasons for a rejection that lie in the pod's spec, and so will not pass, each with its hint. */
const LASTING_REJECTIONS = new Map([
  ["SysctlForbidden", "Remove the sysctl, or allow it on the nodes with the kubelet's allowedUnsafeSysctls."],
  ["AppArmor", "Load the AppArmor profile on the nodes, or remove it from the pod."],
  ["PodOSNotSupported", "Give the pod a nodeSelector on kubernetes.io/os that agrees with spec.os."],
  ["SupplementalGroupsPolicyNotSupported", "Remove supplementalGroupsPolicy, or upgrade the nodes' container runtime."],
]);

/** Whether the kubelet rejected or evicted the pod. One that was deleted also ends as Failed, but with no reason. */
export function hasFailedWhole({ status }: Pod): boolean {
  return status?.phase === "Failed" && status.reason !== undefined && !DISRUPTIONS.test(status.reason);
}

export function wasRejected(pod: Pod): boolean {
  return hasFailedWhole(pod) && (pod.status?.message ?? "").startsWith("Pod was rejected");
}

export function failedPodCause(pod: Pod): Cause {
  const { reason = "", message = "" } = pod.status ?? {};
  const why = `${reason}: ${message.replace(/^Pod was rejected: /, "").trim()}`;
  if (wasRejected(pod)) {
    const hint = LASTING_REJECTIONS.get(reason) ?? "Compare what the pod asks for with what that node has.";
    return { code: "pod-rejected", message: `node ${pod.spec?.nodeName} rejected the pod: ${why}`, hint, pod };
  }
  const hint =
    reason === "Evicted"
      ? "Raise the request or the limit that the message names, or find what uses more than before."
      : "The pod's events should say more.";
  return { code: "pod-failed", message: `the pod failed: ${why}`, hint, pod };
}

const createdAt = ({ metadata }: Pod): number => Date.parse(metadata.creationTimestamp ?? "") || 0;

function endedAt(pod: Pod): number {
  const ends = containersIn(pod).map(({ status }) => Date.parse(status.state?.terminated?.finishedAt ?? "") || 0);
  return Math.max(createdAt(pod), ...ends);
}

/** The owner's pods that failed whole. Where nobody has watched them, those that are still there and failed lately. */
export function failedPodsOf(owner: KubeObject, { related, now }: HealthContext): Pod[] {
  return (
    related?.failedPodsOf?.(owner) ??
    onlyKind(related?.childrenOf(owner) ?? [], "Pod").filter(
      (pod) => hasFailedWhole(pod) && now - endedAt(pod) < RECENT,
    )
  );
}

/** How many pods failed one after another, oldest first. Those that were there at the same time count once. */
function attemptsIn(failed: readonly Pod[]): number {
  let [attempts, lastEnd] = [0, -Infinity];
  for (const pod of failed) {
    if (createdAt(pod) <= lastEnd) continue;
    attempts++;
    lastEnd = endedAt(pod);
  }
  return attempts;
}

/**
 * The trouble of a revision whose pods keep failing. A failure no longer counts once a later pod has got further: a
 * rejection once a node has accepted one, and an eviction once one is ready.
 */
export function failedPodsTrouble(
  failed: readonly Pod[],
  live: readonly Pod[],
  context: HealthContext,
): Trouble | undefined {
  if (failed.length === 0) return undefined;
  const newest = (pods: Pod[]): number => pods.reduce((time, pod) => Math.max(time, createdAt(pod)), -Infinity);
  const acceptedAt = newest(live.filter((pod) => containersIn(pod).length > 0));
  const readyAt = newest(live.filter((pod) => holds(pod, "Ready")));
  const counted = failed
    .filter((pod) => createdAt(pod) > (wasRejected(pod) ? acceptedAt : readyAt))
    .toSorted((a, b) => createdAt(a) - createdAt(b));
  const last = counted.at(-1);
  if (!last) return undefined;

  const cause = failedPodCause(last);
  if (attemptsIn(counted) <= context.policy.maxRestarts) return { severity: "slow", cause };
  // A node that is short of something for a moment rejects many pods in that time, so it gets the grace period.
  const mayPass = wasRejected(last) && !LASTING_REJECTIONS.has(last.status?.reason ?? "");
  return { severity: mayPass ? "blocked" : "doomed", cause };
}
