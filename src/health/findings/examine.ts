// Collects all the findings about one object.
import { isKind, isTask, onlyKind } from "../../model/kinds.ts";
import { type KubeObject, nameOf } from "../../model/object.ts";
import { formatSelector, selectorOf } from "../../model/selector.ts";
import { isIngressOrRoute } from "../../model/service-refs.ts";
import type { Finding } from "../../model/status-report.ts";
import { uniqueBy } from "../../util/data.ts";
import type { Health } from "../types.ts";
import { diagnoseBackends, diagnoseReferences } from "./references.ts";
import { diagnoseService } from "./routing.ts";
import { diagnoseAutoscaler, diagnoseBudget } from "./scaling.ts";
import { type Diagnosis, runsPods, type SnapshotIndex } from "./snapshot-index.ts";
import { diagnoseHealth, diagnoseRestarts, healthIn } from "./verdict.ts";

/** What the planner knows about how objects relate. */
export type Relations = {
  /** Pairs in which the first one's selector matches the second one's pods. */
  overlaps: readonly (readonly [KubeObject, KubeObject])[];
  scaleTargetOf: (autoscaler: KubeObject) => string;
  podsMayAppearFor: (service: KubeObject) => boolean;
};

function diagnoseOverlaps(workload: KubeObject, { overlaps }: Relations): Diagnosis[] {
  return overlaps
    .filter((pair) => pair.includes(workload))
    .map(([claimant, other]) => ({
      severity: "warning",
      code: "overlapping-selectors",
      message: `the selector of ${nameOf(claimant)} (${formatSelector(selectorOf(claimant) ?? [])}) also matches the pods of ${nameOf(other)}`,
      hint: "Add a label that tells them apart to each selector and pod template. A selector changes only by re-creating its workload.",
    }));
}

/** Diagnoses a CronJob's last finished Job and its running ones. A success makes up for earlier failures. */
function diagnoseCronJob(cronJob: KubeObject, snapshot: SnapshotIndex): Diagnosis[] {
  const runs = onlyKind(snapshot.childrenOf(cronJob), "Job.batch")
    .toSorted((a, b) => (a.metadata.creationTimestamp ?? "").localeCompare(b.metadata.creationTimestamp ?? ""))
    .map((job) => ({ job, health: healthIn(job, snapshot) }));
  const lastEnded = runs.findLast(({ health }) => health.state !== "waiting");
  return runs
    .filter((run) => run === lastEnded || run.health.state === "waiting")
    .flatMap(({ job, health }) =>
      diagnoseHealth(job, health, snapshot).map((diagnosis) =>
        diagnosis.missing ? diagnosis : { ...diagnosis, message: `its run ${job.metadata.name}: ${diagnosis.message}` },
      ),
    );
}

function diagnosePodOwner(
  podOwner: KubeObject,
  health: Health,
  snapshot: SnapshotIndex,
  relations: Relations,
): Diagnosis[] {
  const own = isKind(podOwner, "CronJob.batch")
    ? diagnoseCronJob(podOwner, snapshot)
    : diagnoseHealth(podOwner, health, snapshot);
  if (isTask(podOwner) && (health.state === "ready" || health.state === "failed")) return own;
  const isBlamed = ({ container }: Diagnosis): boolean =>
    own.some((diagnosis) => diagnosis.previous !== undefined && diagnosis.container === container);
  return [
    ...own,
    ...diagnoseReferences(podOwner, snapshot),
    ...diagnoseOverlaps(podOwner, relations),
    ...diagnoseRestarts(podOwner, snapshot).filter((diagnosis) => !isBlamed(diagnosis)),
  ];
}

function diagnose(object: KubeObject, snapshot: SnapshotIndex, relations: Relations): Diagnosis[] {
  const health = healthIn(object, snapshot);
  if (runsPods(object)) return diagnosePodOwner(object, health, snapshot, relations);
  const own = diagnoseHealth(object, health, snapshot);
  if (isKind(object, "Service"))
    return [...diagnoseService(object, snapshot, relations.podsMayAppearFor(object)), ...own];
  if (isIngressOrRoute(object)) return [...diagnoseBackends(object, snapshot), ...own];
  if (isKind(object, "PodDisruptionBudget.policy")) return [...diagnoseBudget(object), ...own];
  if (!isKind(object, "HorizontalPodAutoscaler.autoscaling")) return own;
  // The autoscaler's own condition is reported only if no cause was found. It would say the same less clearly.
  const causes = diagnoseAutoscaler(object, relations.scaleTargetOf(object), snapshot);
  return causes.length > 0 ? causes : own;
}

function hintFor({ hint, pod, container, previous }: Diagnosis, object: KubeObject): string {
  const { kind, metadata } = pod ?? object;
  const place = metadata.namespace ? ` -n ${metadata.namespace}` : "";
  if (pod && container && previous !== undefined) {
    const command = `kubectl logs ${metadata.name} -c ${container}${previous ? " --previous" : ""}${place}`;
    return [hint, `Read the log with: ${command}`].filter(Boolean).join(" ");
  }
  return hint ?? `Its events may say more: kubectl describe ${kind.toLowerCase()} ${metadata.name}${place}`;
}

export function findingsOf(object: KubeObject, snapshot: SnapshotIndex, relations: Relations): Finding[] {
  const diagnoses = uniqueBy(diagnose(object, snapshot, relations), ({ code, message }) => `${code} ${message}`);
  return diagnoses.map((diagnosis) => ({
    severity: diagnosis.severity,
    code: diagnosis.code,
    object: nameOf(object),
    namespace: object.metadata.namespace,
    message: diagnosis.message,
    hint: hintFor(diagnosis, object),
  }));
}
