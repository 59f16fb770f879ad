// What a custom resource's status says outside its conditions: phases, flags, errors and counts.
import { at, type Fields, itemsAt, numberAt, textAt } from "../util/data.ts";
import { type Severity, signal, type StatusSignal } from "./custom-signal.ts";
import { ERROR_WORDS, FINISHED, PAUSED_WORDS, NEGATION, UNDER_WAY, wordsOf, WORKING } from "./custom-words.ts";

const PHASES = [["phase"], ["state"], ["status"], ["health"], ["health", "status"]];

function firstText(status: Fields, ...fields: readonly string[]): string | undefined {
  return fields.map((field) => textAt(status, field)).find(Boolean);
}

function phaseSeverity(phase: string, status: Fields): Severity | undefined {
  const started = firstText(status, "startedAt", "startTime", "startTimestamp");
  const ended = firstText(status, "finishedAt", "completionTime", "completionTimestamp");
  if (/^(failed|failure|invalid)$/.test(phase)) return "failed";
  if (ERROR_WORDS.test(phase)) return ended ? "failed" : "faulty";
  if (PAUSED_WORDS.test(phase)) return "held";
  if (/^(red|unhealthy)$/.test(phase)) return "unready";
  // Running counts as busy only for something with a start time and no end: it is a database's goal, but a workflow's
  // middle.
  if (UNDER_WAY.test(phase) || (phase === "running" && started && !ended)) return "busy";
  if (!WORKING.test(phase) && !FINISHED.test(phase)) return undefined;
  return NEGATION.test(phase) ? "unready" : "ready";
}

/** The paths of the fields that hold a phase. Failing the usual ones, one such as `PostgresClusterStatus` will do. */
function phasePathsOf(status: Fields, kind: string): string[][] {
  const usual = PHASES.filter((path) => textAt(status, ...path));
  if (usual.length > 0) return usual;
  const stem = kind.slice(0, 5).toLowerCase();
  return Object.keys(status)
    .filter(
      (key) => /(Status|State|Phase)$/.test(key) && (key.toLowerCase().startsWith(stem) || key.startsWith("current")),
    )
    .flatMap((key) => [[key], [key, "state"]]);
}

export function phaseSignals(status: Fields, kind: string): StatusSignal[] {
  return phasePathsOf(status, kind).flatMap((path) => {
    const phase = textAt(status, ...path) ?? "";
    const severity = phaseSeverity(wordsOf(phase), status);
    if (severity === undefined) return [];
    const message =
      textAt(status, ...path.slice(0, -1), "message") ??
      firstText(status, "message", "phaseReason", "reason", "errorMessage", "description");
    return [signal(severity, `${path.join(".")} is ${phase}`, severity === "ready" ? undefined : message)];
  });
}

export function flagSignals(status: Fields, saysReady: boolean): StatusSignal[] {
  const flags = ["ready", "readyToUse", "healthy"].flatMap((flag) => {
    const value = at(status, flag);
    return typeof value === "boolean" ? [signal(value ? "ready" : "busy", `${flag} is ${value}`)] : [];
  });
  const terminal = firstText(status, "failureMessage", "failureReason");
  const error = textAt(status, "error", "message") || firstText(status, "error", "errorMessage");
  // An error beside a ready status is only a note, because many operators never clear the last one.
  const errorSeverity = flags.some(({ severity }) => severity === "ready") || saysReady ? "note" : "faulty";
  return [
    ...flags,
    ...(terminal ? [signal("failed", "it reports a failure", terminal)] : []),
    ...(error ? [signal(errorSeverity, "it reports an error", error)] : []),
  ];
}

/** Reads replica counts, for kinds that count their pods as a Deployment does. */
export function countSignals(status: Fields, spec: unknown): StatusSignal[] {
  const wanted = numberAt(spec, "replicas");
  const ready = numberAt(status, "readyReplicas") ?? numberAt(status, "availableReplicas");
  if (wanted === undefined || ready === undefined) return [];
  const toUpdate = numberAt(status, "expectedUpdatedReplicas") ?? wanted;
  const updated = numberAt(status, "updatedReadyReplicas") ?? numberAt(status, "updatedReplicas") ?? toUpdate;
  if (updated < toUpdate) return [signal("busy", `${updated} of ${toUpdate} replicas updated`)];
  return [signal(ready < wanted ? "busy" : "ready", `${ready} of ${wanted} replicas ready`)];
}

/** Whether a canary is at a pause step with a duration. Such a pause ends by itself. */
export function isPausedForAWhile(status: Fields, spec: unknown): boolean {
  const step = itemsAt(spec, "strategy", "canary", "steps")[numberAt(status, "currentStepIndex") ?? -1];
  return at(step, "pause", "duration") !== undefined;
}
