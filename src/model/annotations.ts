// The annotations that users write: what each means, where it may stand, and how its value is read.
import { fieldsAt, textAt } from "../util/data.ts";
import { DURATION_FORMS, formatDuration, parseDuration } from "../util/duration.ts";
import type { AnnotationRule } from "./annotation-rule.ts";
import { badItemIn, DEPENDS_ON, unreadableOrder } from "./dependencies.ts";
import { type CanaryStep, parseCanarySteps } from "./canary.ts";
import { EXPOSE_RULES, type ExposeSettings } from "./expose-annotations.ts";
import type { HealthRule } from "./judging.ts";
import { CRD, isKind, isRolling, isWorkload } from "./kinds.ts";
import { OWN_ANNOTATIONS } from "./marks.ts";
import type { KubeObject, Manifest } from "./object.ts";
import { locationOf, type Problem } from "./problem.ts";
import { checkRolloutConditions } from "./rollout-conditions.ts";

export type RequiredRollout = "full" | "none" | "maxUnavailable" | { percent: number } | { count: number };
export type Stage = "config" | "before" | "main" | "after";

export type ObjectSettings = ExposeSettings & {
  requiredRollout?: RequiredRollout;
  /** In milliseconds, as are the other durations. */
  timeout?: number;
  stage?: Stage;
  wait?: boolean;
  prune?: "never";
  rollback?: "never";
  sops?: "keep";
  replace?: boolean;
  restartOnConfig?: boolean;
  strategy?: "blue-green" | "canary";
  canarySteps?: CanaryStep[];
  observe?: number;
  drain?: number;
  autoRollback?: boolean;
  rollbackTo?: number;
  deployMethod?: "create" | "replace" | "replace-force";
  skipEndpointValidation?: boolean;
  /** Set on a CRD for its instances, as is `instanceTimeout`. */
  predeployed?: boolean;
  instanceTimeout?: number;
  /** The release's own rule for the kind. No annotation sets it. */
  healthRule?: HealthRule;
};

const OURS = "tiderun.dev/";
const KRANE = "krane.shopify.io/";
const OLD_KRANE = "kubernetes-deploy.shopify.io/";

const ROLLING = { kinds: "a Deployment, StatefulSet or DaemonSet", test: isRolling };
const DEFINITION = { kinds: "a CustomResourceDefinition", test: (object: KubeObject) => isKind(object, CRD) };
const DEPLOYMENT = { kinds: "a Deployment", test: (object: KubeObject) => isKind(object, "Deployment.apps") };
const CANARY = {
  kinds: "a Deployment with tiderun.dev/strategy: canary",
  test: (object: KubeObject) =>
    DEPLOYMENT.test(object) && object.metadata.annotations?.[`${OURS}strategy`] === "canary",
};
const SERVICE = { kinds: "a Service", test: (object: KubeObject) => isKind(object, "Service") };

function oneOf<K extends keyof ObjectSettings>(
  setting: K,
  ...values: readonly (ObjectSettings[K] & string)[]
): AnnotationRule<ObjectSettings> {
  return {
    valid: values.join(", "),
    read: (value) => (values.some((valid) => valid === value) ? { [setting]: value } : undefined),
  };
}

function flag(setting: keyof ObjectSettings): AnnotationRule<ObjectSettings> {
  return {
    valid: '"true", "false"',
    read: (value) => (value === "true" || value === "false" ? { [setting]: value === "true" } : undefined),
  };
}

function duration(setting: keyof ObjectSettings, least = 1000): AnnotationRule<ObjectSettings> {
  return {
    valid: `${DURATION_FORMS}, from ${formatDuration(least)} to 24 hours`,
    read: (value) => {
      const milliseconds = parseDuration(value) ?? -1;
      return milliseconds >= least && milliseconds <= 24 * 3_600_000 ? { [setting]: milliseconds } : undefined;
    },
  };
}

const requiredRollout: AnnotationRule<ObjectSettings> = {
  on: ROLLING,
  valid: "full, none, maxUnavailable, a percentage up to 100%, or a count of pods",
  read: (value) => {
    if (value === "full" || value === "none" || value === "maxUnavailable") return { requiredRollout: value };
    if (/^\d{1,9}$/.test(value)) return { requiredRollout: { count: Number(value) } };
    const percent = /^\d{1,3}(\.\d+)?%$/.test(value) ? Number.parseFloat(value) : Infinity;
    return percent <= 100 ? { requiredRollout: { percent } } : undefined;
  },
};

/** The rule for each annotation. Where two keys give one setting, the later wins. */
export const ANNOTATIONS: Readonly<Record<string, AnnotationRule<ObjectSettings>>> = {
  [`${OLD_KRANE}required-rollout`]: requiredRollout,
  [`${OLD_KRANE}timeout-override`]: duration("timeout", 1),

  [`${KRANE}required-rollout`]: requiredRollout,
  [`${KRANE}timeout-override`]: duration("timeout", 1),
  [`${KRANE}deploy-method-override`]: oneOf("deployMethod", "create", "replace", "replace-force"),
  [`${KRANE}skip-endpoint-validation`]: { ...flag("skipEndpointValidation"), on: SERVICE },
  [`${KRANE}predeployed`]: { ...flag("predeployed"), on: DEFINITION },
  [`${KRANE}instance-timeout`]: { ...duration("instanceTimeout", 1), on: DEFINITION },
  [`${KRANE}instance-rollout-conditions`]: {
    on: DEFINITION,
    valid: '"true", or a JSON object with success_conditions and, optionally, failure_conditions',
    read: (value) => (checkRolloutConditions(value) === undefined ? {} : undefined),
    explain: checkRolloutConditions,
  },
  [`${KRANE}prunable`]: { valid: "anything, as it has no effect", read: () => ({}) },

  [`${OURS}required-rollout`]: requiredRollout,
  [`${OURS}timeout`]: duration("timeout"),
  [`${OURS}stage`]: oneOf("stage", "config", "before", "main", "after"),
  [DEPENDS_ON]: {
    valid: "Kind/name or NAMESPACE/Kind/name, with commas between, or none",
    read: (value) => (badItemIn(value) === undefined ? {} : undefined),
    explain: (value) => `${JSON.stringify(badItemIn(value))} names no object`,
  },
  [`${OURS}wait`]: flag("wait"),
  [`${OURS}prune`]: oneOf("prune", "never"),
  [`${OURS}rollback`]: oneOf("rollback", "never"),
  [`${OURS}sops`]: oneOf("sops", "keep"),
  [`${OURS}replace`]: flag("replace"),
  [`${OURS}restart-on-config`]: {
    ...flag("restartOnConfig"),
    on: { kinds: "a workload or a task", test: (object) => isWorkload(object) || isKind(object, "Job.batch", "Pod") },
  },
  ...EXPOSE_RULES,
  [`${OURS}strategy`]: { ...oneOf("strategy", "blue-green", "canary"), on: DEPLOYMENT },
  [`${OURS}canary-steps`]: {
    on: CANARY,
    valid: "shares with their times, and holds, such as 5%:2m, 25%:5m, hold, 50%:5m",
    read: (value) => {
      const { steps } = parseCanarySteps(value);
      return steps && { canarySteps: steps };
    },
    explain: (value) => parseCanarySteps(value).mistake,
  },
  [`${OURS}observe`]: { ...duration("observe", 0), on: ROLLING },
  [`${OURS}drain`]: { ...duration("drain", 0), on: DEPLOYMENT },
  [`${OURS}auto-rollback`]: { ...flag("autoRollback"), on: ROLLING },
  [`${OURS}rollback-to`]: {
    on: ROLLING,
    valid: 'a revision number, or "0" for the previous one',
    read: (value) => (/^\d{1,9}$/.test(value) ? { rollbackTo: Number(value) } : undefined),
  },
};

const RULES = Object.entries(ANNOTATIONS);

/** Reads an object's settings from its annotations. A bad value reads as absent, and `checkAnnotations` reports it. */
export function settingsOf(object: KubeObject): ObjectSettings {
  const annotations = object.metadata.annotations;
  const settings: ObjectSettings = {};
  if (!annotations) return settings;
  for (const [key, rule] of RULES) {
    const value: unknown = annotations[key];
    if (typeof value === "string" && (rule.on?.test(object) ?? true)) Object.assign(settings, rule.read(value));
  }
  return settings;
}

function annotationProblem(
  object: KubeObject,
  key: string,
  value: string,
): Pick<Problem, "code" | "message" | "hint"> | undefined {
  const rule = ANNOTATIONS[key];
  if (!rule) {
    const prefix = key.slice(0, key.indexOf("/") + 1);
    const known = Object.keys(ANNOTATIONS).filter((other) => other.startsWith(prefix));
    const hint = `The keys under ${prefix} are: ${known.map((other) => other.slice(prefix.length)).join(", ")}.`;
    return prefix === OURS
      ? { code: "invalid-annotation", message: `${key} is not a known annotation`, hint }
      : { code: "ignored-annotation", message: `${key} has no effect`, hint };
  }
  const settings = rule.read(value);
  if (!settings) {
    const why = rule.explain?.(value) ?? `${JSON.stringify(value)} is not valid`;
    return { code: "invalid-annotation", message: `${key}: ${why}. Valid values: ${rule.valid}` };
  }
  if (rule.on && !rule.on.test(object)) {
    return { code: "ignored-annotation", message: `${key} has no effect here, only on ${rule.on.kinds}` };
  }
  if (settings.requiredRollout === "maxUnavailable" && textAt(object, "spec", "strategy", "type") === "Recreate") {
    return {
      code: "invalid-annotation",
      message: `${key}: maxUnavailable does not go with the Recreate strategy, which has no such setting`,
      hint: "Use full, none, a percentage or a count, or switch to RollingUpdate.",
    };
  }
  return undefined;
}

export function checkAnnotations(manifest: Manifest): { problems: Problem[]; warnings: Problem[] } {
  const found = Object.entries(fieldsAt(manifest.object, "metadata", "annotations")).flatMap(([key, value]) => {
    const concernsUs =
      [OURS, KRANE, OLD_KRANE].some((prefix) => key.startsWith(prefix)) && !OWN_ANNOTATIONS.includes(key);
    const problem =
      concernsUs && typeof value === "string" ? annotationProblem(manifest.object, key, value) : undefined;
    return problem ? [{ ...locationOf(manifest), ...problem }] : [];
  });
  return {
    problems: found.filter(({ code }) => code === "invalid-annotation"),
    warnings: [
      ...found.filter(({ code }) => code === "ignored-annotation"),
      ...unreadableOrder(manifest.object).map((warning) => ({ ...locationOf(manifest), ...warning })),
    ],
  };
}
