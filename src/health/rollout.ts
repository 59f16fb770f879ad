// The verdict that all workloads share, from the counts and pods that each kind's file works out.
import type { RequiredRollout } from "../model/annotations.ts";
import { onlyKind, type Pod } from "../model/kinds.ts";
import { type KubeObject, nameOf } from "../model/object.ts";
import { sameTemplate, templateOf } from "../model/pod-template.ts";
import { missingIn, type Trouble } from "./container.ts";
import { failedPodsTrouble } from "./failed-pods.ts";
import { healthFromTrouble, isLeaving, assessPod, settlingDetail, unlessUnstable, worstOf } from "./pod.ts";
import type { Cause, HealthContext, Health } from "./types.ts";

export type Rollout = {
  /** How many pods this rollout is to bring to the new revision. */
  desired: number;
  /** Pods of the new revision, and how many of them the controller counts as available. */
  updated: number;
  available: number;
  /** Pods of older revisions that are still to be replaced. Terminating ones do not count. */
  old: number;
  /** The strategy's live value, as a number of pods. */
  maxUnavailable: number;
  /** The new revision's pods, when they are known. */
  pods?: Pod[];
  /** The new revision's pods that failed whole. */
  failedPods?: Pod[];
  /** The controller's complaint that it cannot create a pod. */
  rejection?: string;
  /** The object that creates the pods, if that is not the workload itself. */
  owner?: KubeObject;
};

export function scaled(value: unknown, total: number, round: (pods: number) => number): number {
  if (typeof value === "string") return round((Number.parseFloat(value) * total) / 100) || 0;
  return typeof value === "number" ? value : 0;
}

function requiredCount(
  required: RequiredRollout,
  { desired, maxUnavailable }: Pick<Rollout, "desired" | "maxUnavailable">,
): number {
  if (required === "none") return 0;
  if (required === "full") return desired;
  let count = desired - maxUnavailable;
  if (required !== "maxUnavailable")
    count = "count" in required ? required.count : Math.ceil((desired * required.percent) / 100);
  return Math.min(desired, Math.max(1, count));
}

export function podsOf(owner: KubeObject, { related }: HealthContext): Pod[] | undefined {
  return related && onlyKind(related.childrenOf(owner), "Pod").filter((pod) => !isLeaving(pod));
}

/**
 * Why the controller cannot create pods, from its last FailedCreate event, unless a newer pod exists. StatefulSets,
 * DaemonSets and Jobs report it in no other way.
 */
export function rejectionByEvent(owner: KubeObject, { related }: HealthContext): string | undefined {
  const event = related?.eventsOf(owner).findLast(({ reason }) => reason === "FailedCreate");
  const time = event?.lastTimestamp;
  const isOver =
    time &&
    onlyKind(related?.childrenOf(owner) ?? [], "Pod").some(({ metadata }) => (metadata.creationTimestamp ?? "") > time);
  return isOver ? undefined : event?.message;
}

export function rejectionTrouble(rejection: string, owner: KubeObject): Trouble {
  const message = `pods cannot be created: ${rejection.replace(/^.*?pods "[^"]*" is forbidden: /s, "")}`;
  const [, quota, requested] = /exceeded quota: ([^,]+), requested: (\S+), used/.exec(rejection) ?? [];
  const cause: Cause = missingIn(rejection) ?? {
    code: "pod-rejected",
    message,
    hint: quota
      ? "Raise the quota or lower the requests. A rolling update needs room for its extra pods. If there is room by now, Kubernetes is yet to try again: it waits twice as long after each refusal."
      : "Change the pod template to satisfy the rule.",
    missing: quota && requested ? { kind: "ResourceQuota", name: quota, requested, owner } : undefined,
  };
  return { severity: "blocked", cause };
}

/** An unverified pass with a warning, for a rollout that only someone else can move on. */
export function notRolledOut(detail: string, hint: string): Health {
  return { state: "unverified", detail, partial: true, cause: { code: "not-rolled-out", message: detail, hint } };
}

export function pausedHealth(workload: KubeObject): Health {
  return notRolledOut(
    "paused, so the rollout was not waited for",
    `Go on with: tiderun rollout resume ${nameOf(workload).toLowerCase()}`,
  );
}

export const ON_DELETE = notRolledOut(
  "its strategy is OnDelete, so pods change only when they are deleted",
  "Replace them with tiderun rollout restart, or set tiderun.dev/required-rollout to wait for someone who does.",
);

/** The pass of a workload that wants no pods. It proves nothing about a template that is new. */
function scaledToZero(workload: KubeObject, { before }: HealthContext): Health {
  const isNew = before ? !sameTemplate(templateOf(before), templateOf(workload)) : workload.metadata.generation === 1;
  return isNew
    ? { state: "unverified", detail: "no pods are wanted, so its template has not run", untried: true }
    : { state: "ready", detail: "no pods are wanted" };
}

export function rolloutHealth(workload: KubeObject, rollout: Rollout, context: HealthContext): Health {
  const { desired, updated, available, old, pods, failedPods = [], rejection, owner = workload } = rollout;
  const rule = context.settings.requiredRollout ?? "full";
  const required = requiredCount(rule, rollout);
  const assessments = pods?.map((pod) => assessPod(pod, context)) ?? [];
  const up = assessments.filter((assessment) => assessment.ready);
  const settling = up.filter(({ settledAt }) => settledAt > context.now);
  // Status and pods arrive by different watches, so a pod counts only when both agree.
  const ready = Math.min(desired, pods ? Math.min(available, up.length - settling.length) : available);

  const progress = { ready, updated, old, required, desired };
  const warnings = assessments.flatMap(({ restarted }) => restarted ?? []).slice(0, 1);
  const counts = `${ready} of ${desired} ready`;
  const complete = ready >= desired && old <= 0;
  if (complete && desired === 0) return { ...scaledToZero(workload, context), progress };
  if (complete) return unlessUnstable({ state: "ready", detail: counts, progress, warnings }, up);
  if (rule === "none") return { state: "unverified", detail: "started; no pods are required", progress, partial: true };
  if (rule !== "full" && ready >= required) {
    const detail = `${counts}, ${required} required`;
    return unlessUnstable({ state: "ready", detail, progress, warnings, partial: true }, up);
  }

  const troubles = assessments.flatMap(({ trouble }) => trouble ?? []);
  const decides = (count: number): boolean =>
    count > 0 && (desired - count < required || count >= Math.max(assessments.length, updated));
  const doomed = troubles.filter(({ severity }) => severity === "doomed");
  const blocked = troubles.filter(({ severity }) => severity === "blocked");
  // A rejected pod decides only once the others are ready, since that may free the quota that it needs.
  const standsStill = up.length === assessments.length && updated < desired;
  let decisive = decides(doomed.length) ? doomed[0] : undefined;
  // Pods that fail whole decide unless enough others have started to make up the required count.
  const failing = failedPodsTrouble(failedPods, pods ?? [], context);
  const started = pods?.filter(({ status }) => status?.phase === "Running").length ?? 0;
  if (failing && failing.severity !== "slow" && started < required) decisive ??= failing;
  decisive ??= decides(doomed.length + blocked.length) ? blocked[0] : undefined;
  decisive ??= rejection && standsStill ? rejectionTrouble(rejection, owner) : undefined;

  const recheckAt = settling.reduce((soonest, { settledAt }) => Math.min(soonest, settledAt), Infinity);
  if (decisive)
    return {
      ...healthFromTrouble(decisive),
      progress,
      recheckAt,
      warnings: decisive.severity === "doomed" ? [] : warnings,
    };
  const cause = worstOf([...troubles, failing])?.cause;
  const waitingFor = settling[0]
    ? settlingDetail(settling[0])
    : ready >= desired
      ? `${old} old still to be replaced`
      : undefined;
  const detail = [counts, cause?.message ?? waitingFor].filter(Boolean).join("; ");
  return { state: "waiting", detail, progress, cause, recheckAt, warnings };
}
