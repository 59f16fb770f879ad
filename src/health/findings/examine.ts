// Collects all the findings about one object.
import { INGRESS } from "../../model/ingress.ts";
import { isKind, isTask, onlyKind } from "../../model/kinds.ts";
import { type KubeObject, nameOf } from "../../model/object.ts";
import { formatSelector, selectorOf } from "../../model/selector.ts";
import type { Finding } from "../../model/status-report.ts";
import { uniqueBy } from "../../util/data.ts";
import type { Health } from "../types.ts";
import { ingressFaults, referenceFaults } from "./references.ts";
import { serviceFaults } from "./routing.ts";
import { autoscalerFaults, budgetFaults } from "./scaling.ts";
import { type Fault, runsPods, type Scene } from "./scene.ts";
import { healthIn, restartFaults, verdictFaults } from "./verdict.ts";

/** What the planner knows about how objects relate. */
export type Relations = {
  /** Pairs in which the first one's selector matches the second one's pods. */
  overlaps: readonly (readonly [KubeObject, KubeObject])[];
  scaleTargetOf: (autoscaler: KubeObject) => string;
  podsMayAppearFor: (service: KubeObject) => boolean;
};

function overlapFaults(workload: KubeObject, { overlaps }: Relations): Fault[] {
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
function cronJobFaults(cronJob: KubeObject, scene: Scene): Fault[] {
  const runs = onlyKind(scene.childrenOf(cronJob), "Job.batch")
    .toSorted((a, b) => (a.metadata.creationTimestamp ?? "").localeCompare(b.metadata.creationTimestamp ?? ""))
    .map((job) => ({ job, health: healthIn(job, scene) }));
  const lastEnded = runs.findLast(({ health }) => health.state !== "waiting");
  return runs
    .filter((run) => run === lastEnded || run.health.state === "waiting")
    .flatMap(({ job, health }) =>
      verdictFaults(job, health, scene).map((fault) =>
        fault.missing ? fault : { ...fault, message: `its run ${job.metadata.name}: ${fault.message}` },
      ),
    );
}

function runnerFaults(runner: KubeObject, health: Health, scene: Scene, relations: Relations): Fault[] {
  const own = isKind(runner, "CronJob.batch") ? cronJobFaults(runner, scene) : verdictFaults(runner, health, scene);
  if (isTask(runner) && (health.state === "ready" || health.state === "failed")) return own;
  const isBlamed = ({ container }: Fault): boolean =>
    own.some((fault) => fault.previous !== undefined && fault.container === container);
  return [
    ...own,
    ...referenceFaults(runner, scene),
    ...overlapFaults(runner, relations),
    ...restartFaults(runner, scene).filter((fault) => !isBlamed(fault)),
  ];
}

function faultsOf(object: KubeObject, scene: Scene, relations: Relations): Fault[] {
  const health = healthIn(object, scene);
  if (runsPods(object)) return runnerFaults(object, health, scene, relations);
  const own = verdictFaults(object, health, scene);
  if (isKind(object, "Service")) return [...serviceFaults(object, scene, relations.podsMayAppearFor(object)), ...own];
  if (isKind(object, INGRESS)) return [...ingressFaults(object, scene), ...own];
  if (isKind(object, "PodDisruptionBudget.policy")) return [...budgetFaults(object), ...own];
  if (!isKind(object, "HorizontalPodAutoscaler.autoscaling")) return own;
  // The autoscaler's own condition is reported only if no cause was found. It would say the same less clearly.
  const causes = autoscalerFaults(object, relations.scaleTargetOf(object), scene);
  return causes.length > 0 ? causes : own;
}

function hintFor({ hint, pod, container, previous }: Fault, object: KubeObject): string {
  const { kind, metadata } = pod ?? object;
  const place = metadata.namespace ? ` -n ${metadata.namespace}` : "";
  if (pod && container && previous !== undefined) {
    const command = `kubectl logs ${metadata.name} -c ${container}${previous ? " --previous" : ""}${place}`;
    return [hint, `Read the log with: ${command}`].filter(Boolean).join(" ");
  }
  return hint ?? `Its events may say more: kubectl describe ${kind.toLowerCase()} ${metadata.name}${place}`;
}

export function findingsOf(object: KubeObject, scene: Scene, relations: Relations): Finding[] {
  const faults = uniqueBy(faultsOf(object, scene, relations), ({ code, message }) => `${code} ${message}`);
  return faults.map((fault) => ({
    severity: fault.severity,
    code: fault.code,
    object: nameOf(object),
    namespace: object.metadata.namespace,
    message: fault.message,
    hint: hintFor(fault, object),
  }));
}
