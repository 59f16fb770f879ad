// What a custom resource's conditions say.
import type { KubeObject } from "../model/object.ts";
import { at, type Fields, fieldsAt, isFields, itemsAt, textAt } from "../util/data.ts";
import { freshnessOf, type Severity, signal, type StatusSignal } from "./custom-signal.ts";
import { AWAITS_ANOTHER, ERROR_WORDS, FINISHED, PAUSED_WORDS, UNDER_WAY, wordsOf } from "./custom-words.ts";

export type CustomCondition = {
  /** The type in lower-case words, without a prefix such as `ACK.` or `example.com/`. */
  name: string;
  /** The status, in lower case. */
  status: string;
  reason: string;
  message: string;
  severity: string;
  since: string;
  headline: string;
  freshness: ReturnType<typeof freshnessOf>;
};

/** Readiness conditions: each that is present must be true. */
const READINESS_CONDITIONS =
  /^(ready|available|healthy|(resource )?synced|reconciled|succeeded|established|installed|programmed|accepted|admitted|valid|resolved refs)$/;
/** Conditions for which False means that the spec was rejected, and not that the object is still starting. */
const ACCEPTANCE_CONDITIONS = /^(synced|accepted|admitted|valid|resolved refs)$/;
/** Conditions such as `AllReplicasReady`, which count as readiness conditions where there is no other. */
const COMPONENT_CONDITIONS = / (ready|available|healthy|synced|reconciled|success|succeeded|up to date)$/;
const TERMINAL_CONDITIONS = /^(failed|failure|stalled|terminal|denied|invalid( spec| request)?|partially invalid)$/;
const ERROR_CONDITIONS = /^(degraded|error|errored|recoverable|not ready|unhealthy|conflicted)$/;
const COMPONENT_ERROR_CONDITIONS = /^(?!no |not )(.* )?(error|failed|failure|degraded)( occurred)?$/;
const ACTIVITY_CONDITIONS = /^(reconciling|progressing|issuing|updating|upgrading|rolling out|scaling( up| down)?)$/;
const PAUSE_CONDITIONS = /^(reconcil\w+ )?(paused|suspended|hibernation)$/;

/** Lists in status whose entries have conditions of their own, as in the Gateway API. */
const NESTED_LISTS = ["parents", "ancestors", "listeners", "bindings"];

function entriesOf(holder: unknown): Fields[] {
  const keyed = Object.entries(fieldsAt(holder, "conditions"));
  return [
    ...itemsAt(holder, "conditions"),
    ...keyed.flatMap(([type, entry]) => (isFields(entry) ? [{ type, ...entry }] : [])),
  ];
}

function read(entry: Fields, suffix: string, generation: number | undefined): CustomCondition {
  const text = (field: string): string => textAt(entry, field) ?? "";
  // No status means True, because some operators list a condition only while it holds.
  const status = typeof entry.status === "boolean" ? String(entry.status) : (textAt(entry, "status") ?? "True");
  return {
    name: wordsOf(text("type").split(/[./]/).at(-1) ?? ""),
    status: status.toLowerCase(),
    reason: wordsOf(text("reason")),
    message: text("message"),
    severity: text("severity"),
    since: text("lastTransitionTime"),
    headline: `${text("type")} is ${status || "Unknown"}${suffix}${text("reason") && ` (${text("reason")})`}`,
    freshness: freshnessOf(entry.observedGeneration, generation),
  };
}

/** Reads the conditions of one status. Where a type repeats, the list is a log, and its newest entry counts. */
function conditionsIn(holder: unknown, suffix: string, generation: number | undefined): CustomCondition[] {
  const newest = new Map<string, CustomCondition>();
  for (const entry of entriesOf(holder)) {
    const type = textAt(entry, "type");
    const condition = read(entry, suffix, generation);
    if (type && condition.since >= (newest.get(type)?.since ?? "")) newest.set(type, condition);
  }
  return [...newest.values()];
}

/** What each router says of an OpenShift Route. An entry for another host than the Route's is left from an earlier spec. */
function routerConditionsOf(spec: unknown, status: unknown): CustomCondition[] {
  const host = textAt(spec, "host");
  return itemsAt(status, "ingress")
    .filter((entry) => !host || textAt(spec, "subdomain") || textAt(entry, "host") === host)
    .flatMap((entry) => conditionsIn(entry, ` for ${textAt(entry, "routerName") ?? "its router"}`, undefined));
}

export function conditionsOf({ spec, status }: KubeObject, generation: number | undefined): CustomCondition[] {
  const parts = NESTED_LISTS.flatMap((list) => itemsAt(status, list)).map((part) => {
    const name = textAt(at(part, "parentRef") ?? at(part, "ancestorRef") ?? part, "name");
    const conditions = conditionsIn(part, name ? ` for ${name}` : "", generation);
    return { name, conditions, isStale: conditions.every(({ freshness }) => freshness === "stale") };
  });
  // Stale entries of former parents are dropped. A route keeps one until that parent's controller clears it.
  const answered = new Set(parts.filter(({ isStale }) => !isStale).map(({ name }) => name));
  const wanted = new Set(itemsAt(spec, "parentRefs").map((parent) => textAt(parent, "name")));
  const kept = parts.filter(
    ({ name, isStale }) => !isStale || answered.size === 0 || (wanted.has(name) && !answered.has(name)),
  );
  return [
    ...conditionsIn(status, "", generation),
    ...kept.flatMap(({ conditions }) => conditions),
    ...routerConditionsOf(spec, status),
  ];
}

function reportsError({ reason, message, severity }: CustomCondition): boolean {
  if (severity === "Info" || AWAITS_ANOTHER.test(reason)) return false;
  if (/may not yet be|not yet (ready|available)/.test(message)) return false;
  return severity === "Error" || ERROR_WORDS.test(reason || wordsOf(message));
}

function readinessSeverity(condition: CustomCondition, all: readonly CustomCondition[]): Severity {
  const { name, status, reason, message } = condition;
  if (status === "true") return "ready";
  if (status === "unknown" || status === "") return PAUSED_WORDS.test(reason) ? "held" : "busy";
  // A lone Succeeded condition that is False means that a run has failed for good.
  if (name === "succeeded" && all.length === 1 && !UNDER_WAY.test(reason)) return "failed";
  if (reportsError(condition)) return "faulty";
  if (PAUSED_WORDS.test(reason)) return "held";
  const isRefusal =
    ACCEPTANCE_CONDITIONS.test(name) && !UNDER_WAY.test(reason) && !AWAITS_ANOTHER.test(wordsOf(message));
  return isRefusal ? "faulty" : "unready";
}

function severityOf(condition: CustomCondition, all: readonly CustomCondition[]): Severity | undefined {
  const { name, status, reason, since } = condition;
  const ready = all.find((other) => other.name === "ready" && other.status === "true");
  const readiness = all.filter((other) => READINESS_CONDITIONS.test(other.name));
  const passes = readiness.length > 0 && readiness.every((one) => one.status === "true");

  if (READINESS_CONDITIONS.test(name))
    return ready && status === "unknown" ? undefined : readinessSeverity(condition, all);
  if (status === "true") {
    const isOver = ready !== undefined && since !== "" && since < ready.since;
    if (TERMINAL_CONDITIONS.test(name)) return isOver ? "note" : "failed";
    if (ERROR_CONDITIONS.test(name))
      return isOver ? "note" : UNDER_WAY.test(reason) && !reportsError(condition) ? "unready" : "faulty";
    if (COMPONENT_ERROR_CONDITIONS.test(name)) return passes ? "note" : "faulty";
    if (PAUSE_CONDITIONS.test(name)) return "held";
    // The reason says whether the activity is over. A Deployment's Progressing stays true once done, and many operators
    // copy that.
    if (ACTIVITY_CONDITIONS.test(name))
      return FINISHED.test(reason) || /\b(?<!not )(available|ready)$/.test(reason) ? undefined : "busy";
    if (/^completed?$/.test(name)) return "ready";
  }
  if (name === "progressing" && status === "false" && /deadline exceeded|aborted/.test(reason)) return "failed";
  if (readiness.length === 0 && COMPONENT_CONDITIONS.test(name) && !/\b(no|not)\b/.test(name))
    return readinessSeverity(condition, all);
  // Any other false condition with an error for its reason is reported. It is often why a readiness condition is false.
  const complains = status === "false" && reason !== "" && !/\bno\b/.test(reason) && reportsError(condition);
  if (!complains || isNegative(name)) return undefined;
  return readiness.length === 0 || passes || ready ? "note" : "faulty";
}

function isNegative(name: string): boolean {
  return TERMINAL_CONDITIONS.test(name) || ERROR_CONDITIONS.test(name) || COMPONENT_ERROR_CONDITIONS.test(name);
}

/** The conditions that say the object is fine, and so must describe its present spec before it can pass. */
export function readyConditions(conditions: readonly CustomCondition[]): CustomCondition[] {
  const ready = conditions.filter(({ name }) => name === "ready");
  const readiness = ready.length > 0 ? ready : conditions.filter(({ name }) => READINESS_CONDITIONS.test(name));
  return readiness.length > 0 ? readiness : conditions.filter(({ name }) => COMPONENT_CONDITIONS.test(name));
}

export function conditionSignals(conditions: readonly CustomCondition[]): StatusSignal[] {
  const current = conditions.filter(({ freshness }) => freshness !== "stale");
  const readyFirst = current.toSorted((a, b) => Number(b.name === "ready") - Number(a.name === "ready"));
  return readyFirst.flatMap((condition) => {
    const severity = severityOf(condition, current);
    if (severity === undefined) return [];
    return [signal(severity, condition.headline, severity === "ready" ? undefined : condition.message)];
  });
}
