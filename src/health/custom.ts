// The verdict from an object's status: by its release's rule, its CRD's krane conditions, or operators' conventions.
import { isDeepStrictEqual } from "node:util";
import type { HealthRule } from "../model/judging.ts";
import { isWorkload } from "../model/kinds.ts";
import type { KubeObject } from "../model/object.ts";
import {
  evaluateRolloutConditions,
  parseRolloutConditions,
  ROLLOUT_CONDITIONS,
  type RolloutConditions,
} from "../model/rollout-conditions.ts";
import { at, fieldsAt, isFields, numberAt, textAt } from "../util/data.ts";
import { failed, isObserved, stalled, UNOBSERVED } from "./conditions.ts";
import { conditionSignals, conditionsOf, readyConditions } from "./custom-conditions.ts";
import { countSignals, flagSignals, isPausedForAWhile, phaseSignals } from "./custom-fields.ts";
import { freshnessOf, signal, SIGNAL_SEVERITIES, type StatusSignal } from "./custom-signal.ts";
import { ruleSignal } from "./rules.ts";
import type { Cause, Health, HealthContext } from "./types.ts";

/** What a status says. `freshness` is absent when it does not say which generation it describes. */
type Reading = { signals: StatusSignal[]; freshness: ReturnType<typeof freshnessOf> };

const HINT = "This is its operator's own report. The operator's log may say more.";

const causeOf = ({ text, hint = HINT }: StatusSignal): Cause => ({ code: "resource-failed", message: text, hint });

const asBusy = (one: StatusSignal): StatusSignal => (one.severity === "held" ? { ...one, severity: "busy" } : one);

function byConventions(object: KubeObject, generation: number | undefined): Reading {
  const status = fieldsAt(object, "status");
  const conditions = conditionsOf(object, generation);
  const overall = freshnessOf(status.observedGeneration, generation);
  const readiness = readyConditions(conditions);
  // `status.observedGeneration` wins over a condition's own, because some operators stamp a condition only when it
  // changes.
  const isBehind = overall === "stale" || (!overall && readiness.some(({ freshness }) => freshness === "stale"));
  if (isBehind) {
    // Current complaints still count. Some operators move `status.observedGeneration` only on success.
    const current = conditionSignals(conditions.filter(({ freshness }) => freshness === "current"));
    return { signals: current.filter(({ severity }) => severity !== "ready"), freshness: "stale" };
  }

  const fromConditions = conditionSignals(
    conditions.map((one) =>
      readiness.includes(one) && one.status === "true" ? { ...one, freshness: undefined } : one,
    ),
  );
  const lagging = readiness.filter(({ freshness, status: value }) => freshness === "stale" && value !== "true");
  const phases = phaseSignals(status, textAt(object, "kind") ?? "");
  const saysReady =
    readiness.some(({ name, status: value }) => name === "ready" && value === "true") ||
    phases.some(({ severity }) => severity === "ready");
  const signals = [
    ...fromConditions,
    ...lagging.map(({ headline }) => signal("busy", headline)),
    ...phases,
    ...flagSignals(status, saysReady),
    ...(saysReady ? [] : countSignals(status, object.spec)),
  ];
  return {
    signals: isPausedForAWhile(status, object.spec) ? signals.map(asBusy) : signals,
    freshness: overall ?? (conditions.some(({ freshness }) => freshness === "current") ? "current" : undefined),
  };
}

function byRolloutConditions(object: KubeObject, generation: number | undefined, rules: RolloutConditions): Reading {
  const freshness = freshnessOf(at(object, "status", "observedGeneration"), generation);
  if (freshness === "stale") return { signals: [], freshness };
  const { failures, unmet } = evaluateRolloutConditions(rules, object);
  if (failures.length > 0) return { signals: [signal("failed", failures.join("; "))], freshness };
  const outcome = unmet[0] ? signal("busy", `waiting until ${unmet[0]}`) : signal("ready", "its CRD's conditions hold");
  return { signals: [outcome], freshness };
}

/** A status without the conditions, at any depth, that describe an earlier generation. */
function withoutStale(status: unknown, generation: number | undefined): unknown {
  const isStale = (item: unknown): boolean => freshnessOf(at(item, "observedGeneration"), generation) === "stale";
  const within = (value: unknown): unknown => withoutStale(value, generation);
  if (Array.isArray(status)) return status.filter((item) => !isStale(item)).map(within);
  return isFields(status)
    ? Object.fromEntries(Object.entries(status).map(([key, item]) => [key, within(item)]))
    : status;
}

function byHealthRule(object: KubeObject, generation: number | undefined, rule: HealthRule): Reading {
  // A workload's controller always reports its generation, and until then its status is only empty.
  if (isWorkload(object) && !isObserved(object)) return { signals: [], freshness: "stale" };
  const overall = freshnessOf(at(object, "status", "observedGeneration"), generation);
  if (overall === "current") return { signals: [ruleSignal(rule, object)], freshness: overall };

  const conditions = conditionsOf(object, generation);
  const isSeen = conditions.some(({ freshness }) => freshness === "current");
  if (!isSeen && (overall === "stale" || readyConditions(conditions).some(({ freshness }) => freshness === "stale")))
    return { signals: [], freshness: "stale" };
  const said = ruleSignal(rule, { ...object, status: withoutStale(object.status, generation) });
  // Some operators move `status.observedGeneration` only on success, so their failures count once a condition is current.
  if (overall === "stale") return { signals: said.severity === "failed" ? [said] : [], freshness: overall };
  return { signals: [said], freshness: isSeen ? "current" : undefined };
}

function healthFrom(signals: readonly StatusSignal[]): Health | undefined {
  const rank = ({ severity }: StatusSignal): number => SIGNAL_SEVERITIES.indexOf(severity);
  const [worst] = signals.toSorted((a, b) => rank(a) - rank(b));
  switch (worst?.severity) {
    case "failed":
      return failed(causeOf(worst));
    case "faulty":
      return stalled(causeOf(worst));
    case "held":
      return held(worst.text);
    case "unready":
      return { state: "waiting", detail: worst.text, cause: causeOf(worst) };
    case "busy":
      return { state: "waiting", detail: worst.text };
    case "ready": {
      const warnings = signals.filter(({ severity }) => severity === "note").map(causeOf);
      return { state: "ready", detail: worst.text, warnings };
    }
    default:
      return undefined;
  }
}

function held(detail: string): Health {
  const cause: Cause = { code: "not-rolled-out", message: detail, hint: "It goes on when someone resumes it." };
  return { state: "unverified", detail, cause };
}

function afterSettling({ policy }: HealthContext, detail: string, cause?: Cause): Health {
  return { ...UNOBSERVED, fallback: { after: policy.settle, health: { state: "unverified", detail, cause } } };
}

export function customHealth(object: KubeObject, context: HealthContext): Health {
  const {
    definition,
    written,
    settings: { healthRule },
  } = context;
  const annotation = healthRule ? undefined : textAt(definition?.crd, "metadata", "annotations", ROLLOUT_CONDITIONS);
  const rules = annotation === undefined ? undefined : parseRolloutConditions(annotation);
  if (rules && "error" in rules) {
    const message = `its CRD's ${ROLLOUT_CONDITIONS} cannot be used: ${rules.error}`;
    const health = customHealth(object, { ...context, definition: { hasStatus: definition?.hasStatus ?? false } });
    return { ...health, warnings: [...(health.warnings ?? []), { code: "invalid-annotation", message }] };
  }
  const pausedBy = ["suspend", "paused"].find((field) => at(object, "spec", field) === true);
  if (pausedBy && !rules && !healthRule) return held(`spec.${pausedBy} is true, so it was not waited for`);

  // The generation is ignored with no status subresource. Each write of status then raises it, so status never catches
  // up.
  const generation = definition?.hasStatus === false ? undefined : numberAt(object, "metadata", "generation");
  const read = (subject: KubeObject): Reading => {
    if (healthRule) return byHealthRule(subject, generation, healthRule);
    return rules ? byRolloutConditions(subject, generation, rules) : byConventions(subject, generation);
  };
  const { signals, freshness } = read(object);
  if (freshness === "stale") return healthFrom(signals) ?? UNOBSERVED;

  const health = healthFrom(signals);
  if (!health) {
    const detail = "it reports nothing that shows its health";
    const cause = signals[0] && causeOf(signals[0]);
    return definition?.hasStatus ? afterSettling(context, detail, cause) : { state: "unverified", detail, cause };
  }
  // What a rule waits for is worth showing, however old the status is.
  if (freshness === "current" || !written || (healthRule && health.state === "waiting")) return health;

  if (isDeepStrictEqual(object.status, written.status)) {
    const cause = health.cause && { ...health.cause, message: `before this change, ${health.cause.message}` };
    // A complaint from before our write keeps the object waiting. It is no verdict on this spec, and must not become a
    // pass.
    if (health.state === "waiting" || health.state === "failed") return { ...UNOBSERVED, cause };

    return afterSettling(context, "its status has not changed since the write", cause);
  }
  // A failure that was there before our write gets the grace period, since the operator may not have withdrawn it yet.
  const isLeftOver = health.state === "failed" && read(written).signals.some(({ text }) => text === health.detail);
  return isLeftOver && health.cause ? stalled(health.cause) : health;
}
