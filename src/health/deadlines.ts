// Turns waiting into a verdict as time passes: grace periods, progress deadlines and timeouts.
import type { Progress } from "../model/events.ts";
import { formatDuration } from "../util/duration.ts";
import type { Cause, Health } from "./types.ts";

export type ProgressTracker = {
  startedAt: number;
  progressAt: number;
  /** The best counts so far. Pods that flap between ready and not make no progress. */
  best?: Pick<Progress, "ready" | "updated" | "old">;
  /** The distinct messages so far. For an object with no counts, each new one is progress, up to a limit. */
  messages: readonly string[];
  gainedAt?: number;
  stall?: { on: string; since: number };
  fallbackSince?: number;
};

export type Deadlines = {
  grace: number;
  /** How long the object may make no progress. */
  progressDeadline: number;
  /** The object's own timeout, which replaces the progress deadline. */
  timeout?: number;
};

const MAX_DISTINCT_MESSAGES = 50;
/** Added to the progress deadline, so that the Deployment controller reports its own first. */
const SLACK = 2000;

export function startTracking(now: number): ProgressTracker {
  return { startedAt: now, progressAt: now, messages: [] };
}

export function advance(
  tracker: ProgressTracker,
  { state, detail, progress, stalled, cause, fallback }: Health,
  now: number,
): ProgressTracker {
  const { best } = tracker;
  const gained = best !== undefined && progress !== undefined && progress.ready > best.ready;
  const moved = progress
    ? gained || (best !== undefined && (progress.updated > best.updated || progress.old < best.old))
    : !best && tracker.messages.length < MAX_DISTINCT_MESSAGES && !tracker.messages.includes(detail);
  const on = stalled ? `${cause?.code} ${cause?.missing?.name}` : undefined;
  return {
    startedAt: state === "waiting" ? tracker.startedAt : now,
    progressAt: moved || state !== "waiting" ? now : tracker.progressAt,
    best: progress
      ? {
          ready: Math.max(progress.ready, best?.ready ?? 0),
          updated: Math.max(progress.updated, best?.updated ?? 0),
          old: Math.min(progress.old, best?.old ?? Infinity),
        }
      : best,
    messages: moved && !progress ? [...tracker.messages, detail] : tracker.messages,
    gainedAt: gained ? now : tracker.gainedAt,
    stall:
      on === undefined ? undefined : { on, since: tracker.stall?.on === on && !gained ? tracker.stall.since : now },
    fallbackSince: fallback && (tracker.fallbackSince ?? now),
  };
}

function ended(health: Health, cause: Cause): Health {
  return { state: "failed", detail: cause.message, progress: health.progress, cause };
}

/** The health of an object whose time is up: its fallback if it has one, and else a timeout. */
export function timedOut(health: Health, limit: string): Health {
  if (health.fallback) return health.fallback.health;
  const hint = health.cause?.hint ?? "If it only needs longer, raise the timeout.";
  return ended(health, {
    ...health.cause,
    code: "timeout",
    message: `no verdict within ${limit}: ${health.detail}`,
    hint,
  });
}

/**
 * When a missing dependency was last seen present and absent. While it is there, or about to be, the grace period does
 * not run.
 */
export type DependencyLookup = { healingAt?: number; lackingAt?: number };

export function withDeadlines(
  health: Health,
  tracker: ProgressTracker,
  deadlines: Deadlines,
  lookup: DependencyLookup,
  now: number,
): Health {
  if (health.state !== "waiting") return health;
  const { grace, progressDeadline, timeout } = deadlines;
  const { cause, fallback } = health;
  const dues = [health.recheckAt ?? Infinity];

  if (fallback) {
    const due = (tracker.fallbackSince ?? now) + fallback.after;
    return due <= now ? fallback.health : { ...health, recheckAt: Math.min(due, ...dues) };
  }
  if (tracker.stall && cause) {
    const due = Math.max(tracker.stall.since, lookup.healingAt ?? 0) + grace;
    if (due <= now && (!cause.missing || (lookup.lackingAt ?? 0) > due)) return ended(health, cause);
    if (due > now) dues.push(due);
  }
  const due = timeout === undefined ? tracker.progressAt + progressDeadline + SLACK : tracker.startedAt + timeout;
  if (due > now) return { ...health, recheckAt: Math.min(due, ...dues) };
  if (timeout !== undefined) return timedOut(health, `its timeout of ${formatDuration(timeout)}`);
  const hint = cause?.hint ?? "If it only needs longer, give it a tiderun.dev/timeout annotation.";
  return ended(health, {
    ...cause,
    code: "progress-deadline",
    message: `no progress for ${formatDuration(progressDeadline)}: ${health.detail}`,
    hint,
  });
}
