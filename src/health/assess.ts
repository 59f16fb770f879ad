import { type ObjectSettings, settingsOf } from "../model/annotations.ts";
import type { HealthRule, Judging } from "../model/judging.ts";
import { CRD, isCustom, isKind, isTask } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import { isFields, numberAt } from "../util/data.ts";
import { apiServiceHealth, definitionHealth } from "./api-extensions.ts";
import { autoscalerHealth } from "./autoscaler.ts";
import { judgingOf } from "./checked-judging.ts";
import { claimHealth } from "./claim.ts";
import { failed } from "./conditions.ts";
import { customHealth } from "./custom.ts";
import { daemonSetHealth } from "./daemon-set.ts";
import { DEFAULT_HEALTH_OPTIONS } from "./defaults.ts";
import { deploymentHealth } from "./deployment.ts";
import { cronJobHealth, jobHealth } from "./job.ts";
import { podHealth } from "./pod.ts";
import { budgetHealth, quotaHealth } from "./policy-objects.ts";
import { replicaSetHealth } from "./replica-set.ts";
import { healthRuleFor } from "./rules.ts";
import { ingressHealth, serviceHealth } from "./service.ts";
import { statefulSetHealth } from "./stateful-set.ts";
import { deletedTokenCause, isTokenSecret, tokenSecretHealth } from "./token-secret.ts";
import type { Cause, Health, HealthContext } from "./types.ts";

type Judge = (context: HealthContext) => Health;

/** The verdict of a release's own rule. A StatefulSet's stuck pods are still named, since no rollout gets past them. */
function byOwnRule(object: KubeObject, context: HealthContext): Health {
  const health = customHealth(object, context);
  if (!isKind(object, "StatefulSet.apps")) return health;
  return { ...health, stuckPods: statefulSetHealth(object, context).stuckPods };
}

function ruleFor(object: KubeObject, settings?: ObjectSettings): Judge | undefined {
  if (settings?.healthRule) return (context) => byOwnRule(object, context);
  if (isKind(object, "Deployment.apps")) return (context) => deploymentHealth(object, context);
  if (isKind(object, "StatefulSet.apps")) return (context) => statefulSetHealth(object, context);
  if (isKind(object, "DaemonSet.apps")) return (context) => daemonSetHealth(object, context);
  if (isKind(object, "ReplicaSet.apps", "ReplicationController")) return (context) => replicaSetHealth(object, context);
  if (isKind(object, "Pod")) return (context) => podHealth(object, context);
  if (isKind(object, "Job.batch")) return (context) => jobHealth(object, context);
  if (isKind(object, "CronJob.batch")) return () => cronJobHealth(object);
  if (isKind(object, "Service")) return (context) => serviceHealth(object, context);
  if (isKind(object, "Ingress.networking.k8s.io")) return () => ingressHealth(object);
  if (isKind(object, "PersistentVolumeClaim")) return (context) => claimHealth(object, context);
  if (isKind(object, "HorizontalPodAutoscaler.autoscaling")) return (context) => autoscalerHealth(object, context);
  if (isKind(object, "PodDisruptionBudget.policy")) return () => budgetHealth(object);
  if (isKind(object, "ResourceQuota")) return () => quotaHealth(object);
  if (isTokenSecret(object)) return (context) => tokenSecretHealth(object, context);
  if (isKind(object, CRD)) return () => definitionHealth(object);
  if (isKind(object, "APIService.apiregistration.k8s.io")) return () => apiServiceHealth(object);
  return isCustom(object) ? (context) => customHealth(object, context) : undefined;
}

/** Whether the kind has a health rule. Other kinds, such as ConfigMaps and Roles, are ready once they are stored. */
export function hasHealthRule(object: KubeObject, settings?: ObjectSettings): boolean {
  return ruleFor(object, settings) !== undefined;
}

export function healthOf(object: KubeObject, context: HealthContext): Health {
  const health = ruleFor(object, context.settings)?.(context) ?? { state: "ready", detail: "in place" };
  // Deletion fails an object, unless it is a finished task. That may be cleaned up at any moment, and its result
  // stands.
  if (!object.metadata.deletionTimestamp || (isTask(object) && health.state !== "waiting")) return health;
  return failed({ code: "deleted", message: "it is being deleted", hint: "Deploy again once it is gone." });
}

/** Why an object that was being watched is no longer there. */
export function goneCause(object: KubeObject): Cause {
  if (isTokenSecret(object)) return deletedTokenCause(object);
  return { code: "deleted", message: "it was deleted, or moved to another release, while it was being watched" };
}

/** An object's settings, with the one of its release's rules that it falls under. */
export function settingsUnder(rules: readonly HealthRule[] | undefined, object: KubeObject): ObjectSettings {
  return { ...settingsOf(object), healthRule: healthRuleFor(object, rules) };
}

/** Judges an object by its own status, with no pods, events or history. */
export function healthAlone(object: KubeObject, settings = settingsOf(object)): Health {
  const health = healthOf(object, { now: 0, policy: DEFAULT_HEALTH_OPTIONS, settings });
  return health.fallback?.health ?? health;
}

/** Whether a rollout has reached every pod, whatever smaller count was required of it. */
export function isComplete(object: KubeObject, rules?: readonly HealthRule[]): boolean {
  const { state, partial } = healthAlone(object, settingsUnder(rules, object));
  return !partial && (state === "ready" || state === "unverified");
}

const TEN_MINUTES = 600_000;
const NO_DEADLINE = 2 ** 31 - 1;

/** How long, in milliseconds, an object may make no progress. */
export function progressDeadlineOf(object: KubeObject): number {
  const seconds = numberAt(object, "spec", isTask(object) ? "activeDeadlineSeconds" : "progressDeadlineSeconds");
  if (seconds !== undefined && seconds !== NO_DEADLINE && !isCustom(object)) return seconds * 1000;
  return TEN_MINUTES + (numberAt(object, "spec", "minReadySeconds") ?? 0) * 1000;
}

export type Assessment = Pick<Health, "state" | "detail" | "progress"> & {
  cause?: Pick<Problem, "code" | "message" | "hint">;
};

function assess(object: object, rules?: readonly HealthRule[]): Assessment {
  const { apiVersion, kind, metadata } = object as Partial<KubeObject>;
  if (typeof apiVersion !== "string" || typeof kind !== "string") {
    return { state: "unverified", detail: "it has no apiVersion and kind, so it is not an API object" };
  }
  try {
    const whole = { ...object, apiVersion, kind, metadata: { name: "", ...metadata } };
    const { state, detail, progress, cause } = healthAlone(whole, settingsUnder(rules, whole));
    return {
      state,
      detail,
      ...(progress && { progress }),
      ...(cause && { cause: { code: cause.code, message: cause.message, hint: cause.hint } }),
    };
  } catch (error) {
    // A TypeError means a malformed object. The rules trust the API server's types, which the caller's object may
    // break.
    if (!(error instanceof TypeError)) throw error;
    return { state: "unverified", detail: `its fields do not have the types of a ${kind}` };
  }
}

/** With a team's own rules the answer is a promise, since their library has to be loaded. A bad rule rejects it. */
export function assessHealth(object: object, options: Pick<Judging, "health">): Promise<Assessment>;
/** The state of one object as the API server returned it. It needs no cluster, and so sees no pods or events. */
export function assessHealth(object: object): Assessment;
export function assessHealth(object: object, options?: Pick<Judging, "health">): Assessment | Promise<Assessment> {
  // In `objects.map(assessHealth)` the second argument is an index.
  if (!isFields(options)) return assess(object);
  return judgingOf({ health: options.health }).then((judging) => assess(object, judging?.health));
}
