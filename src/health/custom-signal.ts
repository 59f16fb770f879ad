/**
 * One thing that a status says, most serious first.
 * - `failed`: the operator has given up.
 * - `faulty`: an error that the operator retries.
 * - `held`: it is paused, or waits for a person.
 * - `unready` and `busy`: not there yet, with and without a complaint.
 * - `note`: a fault beside the point, in an object that says it is ready.
 */
export const SIGNAL_SEVERITIES = ["failed", "faulty", "held", "unready", "busy", "ready", "note"] as const;

export type Severity = (typeof SIGNAL_SEVERITIES)[number];

export type StatusSignal = { severity: Severity; text: string; hint?: string };

const MAX_TEXT_LENGTH = 600;

/** Builds a signal, with its text cut to size. Some operators put a whole stack trace in a message. */
export function signal(severity: Severity, headline: string, message?: string): StatusSignal {
  const text = message ? `${headline}: ${message}` : headline;
  const cut = text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH).replace(/\S{1,200}$/, "")}…` : text;
  return { severity, text: cut.trim() };
}

/**
 * Compares an observed generation, as a number or text, with the object's. A hash, which may be all digits, and an
 * unset zero give undefined.
 */
export function freshnessOf(observed: unknown, generation: number | undefined): "current" | "stale" | undefined {
  const value = typeof observed === "string" && /^-?\d+$/.test(observed) ? Number(observed) : observed;
  if (typeof value !== "number" || generation === undefined || value === 0 || value > generation) return undefined;
  return value === generation ? "current" : "stale";
}
