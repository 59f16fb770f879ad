// What a custom resource's conditions say.
import type { KubeObject } from "../model/object.ts";
import { at, type Fields, fieldsAt, isFields, itemsAt, textAt } from "../util/data.ts";
import { freshnessOf, type Severity, signal, type Signal } from "./custom-signal.ts";
import { AWAITS_ANOTHER, FAULT, FINISHED, HELD, UNDER_WAY, wordsOf } from "./custom-words.ts";

export type Condition = {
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
const GATE =
  /^(ready|available|healthy|(resource )?synced|reconciled|succeeded|established|installed|programmed|accepted|admitted|valid|resolved refs)$/;
/** Conditions for which False means that the spec was rejected, and not that the object is still starting. */
const CONSENT = /^(synced|accepted|admitted|valid|resolved refs)$/;
/** Conditions such as `AllReplicasReady`, which count as readiness conditions where there is no other. */
const PART = / (ready|available|healthy|synced|reconciled|success|succeeded|up to date)$/;
const GAVE_UP = /^(failed|failure|stalled|terminal|denied|invalid( spec| request)?)$/;
const TROUBLE = /^(degraded|error|errored|recoverable|not ready|unhealthy|conflicted)$/;
const SIDE_TROUBLE = /^(?!no |not )(.* )?(error|failed|failure|degraded)( occurred)?$/;
const ACTIVITY = /^(reconciling|progressing|issuing|updating|upgrading|rolling out|scaling( up| down)?)$/;
const PAUSE = /^(reconcil\w+ )?(paused|suspended|hibernation)$/;

/** Lists in status whose entries have conditions of their own, as in the Gateway API. */
const PARTS = ["parents", "ancestors", "listeners", "bindings"];

function entriesOf(holder: unknown): Fields[] {
  const keyed = Object.entries(fieldsAt(holder, "conditions"));
  return [
    ...itemsAt(holder, "conditions"),
    ...keyed.flatMap(([type, entry]) => (isFields(entry) ? [{ type, ...entry }] : [])),
  ];
}

function read(entry: Fields, place: string, generation: number | undefined): Condition {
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
    headline: `${text("type")} is ${status || "Unknown"}${place}${text("reason") && ` (${text("reason")})`}`,
    freshness: freshnessOf(entry.observedGeneration, generation),
  };
}

/** Reads the conditions of one status. Where a type repeats, the list is a log, and its newest entry counts. */
function conditionsIn(holder: unknown, place: string, generation: number | undefined): Condition[] {
  const newest = new Map<string, Condition>();
  for (const entry of entriesOf(holder)) {
    const type = textAt(entry, "type");
    const condition = read(entry, place, generation);
    if (type && condition.since >= (newest.get(type)?.since ?? "")) newest.set(type, condition);
  }
  return [...newest.values()];
}

export function conditionsOf({ spec, status }: KubeObject, generation: number | undefined): Condition[] {
  const parts = PARTS.flatMap((list) => itemsAt(status, list)).map((part) => {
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
  return [...conditionsIn(status, "", generation), ...kept.flatMap(({ conditions }) => conditions)];
}

function isFault({ reason, message, severity }: Condition): boolean {
  if (severity === "Info" || AWAITS_ANOTHER.test(reason)) return false;
  if (/may not yet be|not yet (ready|available)/.test(message)) return false;
  return severity === "Error" || FAULT.test(reason || wordsOf(message));
}

function gateSeverity(condition: Condition, all: readonly Condition[]): Severity {
  const { name, status, reason, message } = condition;
  if (status === "true") return "ready";
  if (status === "unknown" || status === "") return HELD.test(reason) ? "held" : "busy";
  // A lone Succeeded condition that is False means that a run has failed for good.
  if (name === "succeeded" && all.length === 1 && !UNDER_WAY.test(reason)) return "failed";
  if (isFault(condition)) return "faulty";
  if (HELD.test(reason)) return "held";
  const isRefusal = CONSENT.test(name) && !UNDER_WAY.test(reason) && !AWAITS_ANOTHER.test(wordsOf(message));
  return isRefusal ? "faulty" : "unready";
}

function severityOf(condition: Condition, all: readonly Condition[]): Severity | undefined {
  const { name, status, reason, since } = condition;
  const ready = all.find((other) => other.name === "ready" && other.status === "true");
  const gates = all.filter((other) => GATE.test(other.name));
  const passes = gates.length > 0 && gates.every((gate) => gate.status === "true");

  if (GATE.test(name)) return ready && status === "unknown" ? undefined : gateSeverity(condition, all);
  if (status === "true") {
    const isOver = ready !== undefined && since !== "" && since < ready.since;
    if (GAVE_UP.test(name)) return isOver ? "note" : "failed";
    if (TROUBLE.test(name))
      return isOver ? "note" : UNDER_WAY.test(reason) && !isFault(condition) ? "unready" : "faulty";
    if (SIDE_TROUBLE.test(name)) return passes ? "note" : "faulty";
    if (PAUSE.test(name)) return "held";
    // The reason says whether the activity is over. A Deployment's Progressing stays true once done, and many operators
    // copy that.
    if (ACTIVITY.test(name))
      return FINISHED.test(reason) || /\b(?<!not )(available|ready)$/.test(reason) ? undefined : "busy";
    if (/^completed?$/.test(name)) return "ready";
  }
  if (name === "progressing" && status === "false" && /deadline exceeded|aborted/.test(reason)) return "failed";
  if (gates.length === 0 && PART.test(name) && !/\b(no|not)\b/.test(name)) return gateSeverity(condition, all);
  // Any other false condition with an error for its reason is reported. It is often why a readiness condition is false.
  const complains = status === "false" && reason !== "" && !/\bno\b/.test(reason) && isFault(condition);
  if (!complains || isNegative(name)) return undefined;
  return gates.length === 0 || passes || ready ? "note" : "faulty";
}

function isNegative(name: string): boolean {
  return GAVE_UP.test(name) || TROUBLE.test(name) || SIDE_TROUBLE.test(name);
}

/** The conditions that say the object is fine, and so must describe its present spec before it can pass. */
export function vouchersOf(conditions: readonly Condition[]): Condition[] {
  const ready = conditions.filter(({ name }) => name === "ready");
  const gates = ready.length > 0 ? ready : conditions.filter(({ name }) => GATE.test(name));
  return gates.length > 0 ? gates : conditions.filter(({ name }) => PART.test(name));
}

export function conditionSignals(conditions: readonly Condition[]): Signal[] {
  const current = conditions.filter(({ freshness }) => freshness !== "stale");
  const readyFirst = current.toSorted((a, b) => Number(b.name === "ready") - Number(a.name === "ready"));
  return readyFirst.flatMap((condition) => {
    const severity = severityOf(condition, current);
    if (severity === undefined) return [];
    return [signal(severity, condition.headline, severity === "ready" ? undefined : condition.message)];
  });
}
