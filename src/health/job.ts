import { type Job, onlyKind } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import { at } from "../util/data.ts";
import { failed, holds } from "./conditions.ts";
import { containersIn } from "./container.ts";
import { failedRunOf } from "./crashes.ts";
import { failedPodCause, failedPodsOf, failedPodsTrouble, hasFailedWhole, wasRejected } from "./failed-pods.ts";
import { heldPodOf, heldTaskHealth } from "./injected.ts";
import { healthFromTrouble, isLeaving, assessPod, worstOf } from "./pod.ts";
import { rejectionByEvent, rejectionTrouble } from "./rollout.ts";
import type { Cause, HealthContext, Health } from "./types.ts";

/** A Job that its manifest suspends passes. One that something else suspended, such as a queue, has yet to run. */
function suspendedHealth({ manifest }: HealthContext): Health {
  if (!manifest || at(manifest, "spec", "suspend") === true) return { state: "unverified", detail: "suspended" };
  const cause: Cause = {
    code: "job-suspended",
    message: "suspended, though not by its manifest; waiting for it to be resumed",
    hint: "Check the queue that holds it. If that only needs longer, give the Job a tiderun.dev/timeout annotation.",
  };
  return { state: "waiting", detail: cause.message, cause };
}

export function jobHealth(job: Job, context: HealthContext): Health {
  const { spec, status } = job;
  const pods = onlyKind(context.related?.childrenOf(job) ?? [], "Pod");
  const lastFailedRun = pods
    .toSorted((a, b) => (a.metadata.creationTimestamp ?? "").localeCompare(b.metadata.creationTimestamp ?? ""))
    .flatMap((pod) =>
      hasFailedWhole(pod) ? { ...failedRunOf(pod), ...failedPodCause(pod) } : (failedRunOf(pod) ?? []),
    )
    .at(-1);

  // Failed pods may be retried, so only a condition is final. FailureTarget comes first, before pods are deleted.
  const failure = holds(job, "Failed") ?? holds(job, "FailureTarget");
  if (failure) {
    const message = [failure.message || failure.reason, lastFailedRun?.message].filter(Boolean).join(": ");
    return failed({ pod: pods.at(-1), ...lastFailedRun, code: "task-failed", message });
  }
  if (holds(job, "Complete")) return { state: "ready", detail: "completed" };
  if (spec?.suspend) return suspendedHealth(context);

  const succeeded = status?.succeeded ?? 0;
  const desired = spec?.completions ?? 1;
  const progress = { ready: succeeded, updated: succeeded + (status?.active ?? 0), old: 0, required: desired, desired };
  const active = pods.filter((pod) => !isLeaving(pod));
  const held = active.flatMap((pod) => heldPodOf(pod, context.manifest ?? job) ?? []);
  if (held.length > 0 && held.length === active.length && held.length >= (status?.active ?? 0))
    return { ...heldTaskHealth(held, succeeded + held.length < desired), progress };

  const rejection = active.length === 0 ? rejectionByEvent(job, context) : undefined;
  const troubles = active.map((pod) => assessPod(pod, context, Infinity).trouble);
  // Evictions are left to the backoff limit. A pod that no node accepts is one that cannot start.
  troubles.push(failedPodsTrouble(failedPodsOf(job, context).filter(wasRejected), active, context));
  // Failing probes are ignored, because a Job's pod does not have to become ready.
  const trouble = rejection
    ? rejectionTrouble(rejection, job)
    : worstOf(troubles.filter((found) => found?.cause.code !== "probe-failing"));
  if (trouble) return { ...healthFromTrouble(trouble), progress };

  const warnings = lastFailedRun
    ? [
        {
          ...lastFailedRun,
          code: "container-restarted" as const,
          message: `${lastFailedRun.message}; the Job may try again`,
        },
      ]
    : [];
  const running = active.filter((pod) => pod.status?.phase === "Running");
  const waiting: Health = {
    state: "waiting",
    detail: running.length > 0 ? "running" : "starting",
    progress,
    cause: lastFailedRun,
    warnings,
  };
  const { jobPassesAfter } = context.policy;
  if (jobPassesAfter === undefined) return waiting;
  const starts = running.flatMap((pod) =>
    containersIn(pod).map(({ spec: { name } }) => context.related?.historyOf(pod, name).upSince ?? Infinity),
  );
  const passesAt = Math.min(...starts) + jobPassesAfter;
  return passesAt <= context.now
    ? { state: "unverified", detail: "running, and not waited for" }
    : { ...waiting, recheckAt: passesAt };
}

export function cronJobHealth(cronJob: KubeObject): Health {
  return at(cronJob, "spec", "suspend") === true
    ? { state: "unverified", detail: "suspended" }
    : { state: "ready", detail: "scheduled" };
}
