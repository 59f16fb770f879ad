// One watched object: its latest state, its progress, and the look-ups that its verdict asks for.

import { goneCause, healthOf, progressDeadlineOf } from "../health/assess.ts";
import { failed } from "../health/conditions.ts";
import {
  advance,
  type DependencyLookup,
  type ProgressTracker,
  startTracking,
  withDeadlines,
} from "../health/deadlines.ts";
import { needsWatching } from "../health/inputs.ts";
import { newPodsOf } from "../health/new-pods.ts";
import { supersededHealth } from "../health/superseded.ts";
import type {
  Cause,
  Health,
  HealthContext,
  HealthOptions,
  MissingDependency,
  RelatedObjects,
} from "../health/types.ts";
import { addressOf, type ReadOnlyRuntime } from "../kube/runtime.ts";
import type { ObjectSettings } from "../model/annotations.ts";
import { isKind, isTask, isWorkload, onlyKind, type Pod } from "../model/kinds.ts";
import { idOf, keyOf, type KubeObject } from "../model/object.ts";
import type { Problem } from "../model/problem.ts";
import { type ResourceType, TYPES } from "../model/resource-type.ts";
import { type HookWait, isExcused, lacksReference, withNewPods } from "./awaiting-hooks.ts";
import type { WatchedObject, WatchCache } from "./cache.ts";
import { gather, lastConditionOf, logOf } from "./evidence.ts";
import { availabilityOf } from "./missing-dependencies.ts";
import type { Screen, Screened } from "./pod-secrets.ts";
import { excused, hasCrashed, startingBackend } from "./starting-backends.ts";
import type { TaskLogs } from "./task-logs.ts";

/** An object to judge, and what the judging needs to know of it. */
export type WatchSpec = WatchedObject &
  Pick<HealthContext, "backends" | "definition"> & {
    source?: string;
    settings: ObjectSettings;
    /** The server's reply to our write, or else the live object. */
    stored: KubeObject;
    /** When our write was sent, and the object before it. Absent when this command did not write it. */
    write?: { at: number } & Pick<HealthContext, "before" | "replaced">;
    /** A new attempt began without a change to the spec, as in a retry. So the status in `stored` is the last attempt's. */
    isNewAttempt?: boolean;
    streamLogs?: boolean;
    /** Follow a newer template that someone else writes, instead of failing. */
    followsNewTemplate?: boolean;
    /** It has the traffic, so having no ready pod is a failure, and no reason to wait. */
    isServing?: boolean;
    /** A Service selects it, so others may crash until it has a ready pod. */
    isBackend?: boolean;
    /** Present while it has not passed, and a post hook that it may need has not run. */
    hookWait?: HookWait;
    /** The post hooks were started because it was stuck. Its own deadlines then begin anew once they have run. */
    hasYielded?: boolean;
    /** What to advise if its containers run and it fails all the same. */
    failureHint?: string;
    /** In place of the watcher's own. */
    healthOptions?: HealthOptions;
  };

export type WatchState = WatchSpec & {
  key: string;
  /** The latest state that was seen. */
  object: KubeObject;
  health?: Health;
  tracker?: ProgressTracker;
  /** A task's pods. */
  pods: Pod[];
  isGone?: boolean;
  /** The last condition of a Job that is gone, as its events tell it. The informer's last copy may be from before that. */
  finalCondition?: object;
  lookup: DependencyLookup;
  /** How many look-ups in a row have found that the quota has room. */
  roomSeen?: number;
  /** When each kind of side request last ended, or Infinity while one is under way. */
  askedAt: Map<string, number>;
  /** The latest run that ended badly, with its log, taken before anything could delete the pod. */
  captured?: { run: string; cause: Cause; log: Promise<string[]> };
  /** For a workload: whether a container of its pods has ended, and is not ready again. */
  isCrashing?: boolean;
  /** Its crashes until then do not count, because a backend was starting. */
  excusedUntil?: number;
  /** How far the reading of its pods' Secrets is, when its verdict has waited for that. */
  secrets?: "reading" | "read";
  /** Its failure, with evidence, once that has been asked for. */
  problem?: Promise<Problem>;
};

/** The writes that get a stalled rollout moving. The watcher only says when they are due. */
export type Remedies = {
  /** These pods block the workload's rollout until they are deleted. */
  deleteStuckPods: (workload: KubeObject, pods: readonly Pod[]) => Promise<void>;
  /** A quota refused this object's pods and may have room by now, but its controller is backing off. */
  wakeControllerOf: (owner: KubeObject, type: ResourceType) => Promise<void>;
};

export type WatchContext = {
  runtime: ReadOnlyRuntime;
  cache: WatchCache;
  logs: TaskLogs;
  screen: Screen;
  health: HealthOptions;
  grace: number;
  all: () => WatchState[];
  onRead: (uid: string, state: WatchState) => void;
  remedies?: Remedies;
  /** Has the object judged again when the work is done. */
  inBackground: (state: WatchState, work: Promise<unknown>) => void;
};

const LOOKUP_EVERY = 1000;
/** More than one, because a quota's count lags behind the pods. Not many, because each refusal doubles the backoff. */
const MAX_WAKES = 3;

export function createWatchState(spec: WatchSpec, now: number): WatchState {
  const { stored } = spec;
  return { ...spec, key: keyOf(stored), object: stored, pods: [], lookup: {}, askedAt: new Map([["itself", now]]) };
}

/** Runs a side request unless one like it is under way or recent. Returns when to consider it again. */
function ask(state: WatchState, context: WatchContext, what: string, work: () => Promise<void>): number {
  const { clock } = context.runtime;
  const due = (state.askedAt.get(what) ?? -Infinity) + LOOKUP_EVERY;
  if (due > clock.now()) return due;
  state.askedAt.set(what, Infinity);
  context.inBackground(
    state,
    work().finally(() => state.askedAt.set(what, clock.now())),
  );
  return Infinity;
}

function isOlder(seen: KubeObject, known: KubeObject): boolean {
  return (
    (seen.metadata.generation ?? 0) < (known.metadata.generation ?? 0) ||
    Number(seen.metadata.resourceVersion) < Number(known.metadata.resourceVersion)
  );
}

/** Brings `state.object` up to date. Where the informer does not show the object, the server is asked what became of it. */
function refresh(state: WatchState, context: WatchContext): number {
  const { runtime, cache } = context;
  const { uid = "" } = state.stored.metadata;
  context.onRead(uid, state);
  const seen = cache.find(state.key, uid);
  if (seen && !isOlder(seen.object, state.object)) state.object = seen.object;
  if (state.finalCondition) state.object = { ...state.object, status: { conditions: [state.finalCondition] } };
  if (!needsWatching(state.manifest, state.settings) || state.isGone || (seen && !seen.deleted)) return Infinity;
  if (seen && state.askedAt.get("itself") !== Infinity) state.askedAt.delete("itself");
  return ask(state, context, "itself", async () => {
    const object = await runtime.cluster.get(addressOf(state.type, idOf(state.stored)), runtime);
    if (object?.metadata.uid === uid && !seen) {
      state.object = object;
      return;
    }
    if (isKind(state.object, "Job.batch")) state.finalCondition = await lastConditionOf(runtime, state.object);
    state.isGone = true;
  });
}

/** Starts reading the log of a container that has just ended badly, since its pod may be deleted before the verdict. */
function captureLog(state: WatchState, runtime: ReadOnlyRuntime, cause: Cause | undefined): void {
  if (cause?.previous === undefined) return;
  const status = [
    ...(cause.pod?.status?.initContainerStatuses ?? []),
    ...(cause.pod?.status?.containerStatuses ?? []),
  ].find(({ name }) => name === cause.container);
  const run = `${cause.pod?.metadata.uid} ${(status?.state?.terminated ?? status?.lastState?.terminated)?.finishedAt}`;
  const log = state.captured?.run === run ? state.captured.log : gather(runtime, (limited) => logOf(limited, cause));
  state.captured = { run, cause, log };
}

/** The object's health at this moment, before any deadline is applied. */
function currentHealth(state: WatchState, context: WatchContext, related: RelatedObjects, now: number): Health {
  const { manifest, object, stored, write, settings, backends, definition } = state;
  const before = write?.before;
  const isNewAttempt = state.isNewAttempt ?? (before && before.metadata.generation !== stored.metadata.generation);
  const health =
    (state.followsNewTemplate ? undefined : supersededHealth(manifest, before, stored, object)) ??
    healthOf(object, {
      now,
      policy: state.healthOptions ?? context.health,
      // With a timeout, the controller's progress deadline is ignored. That one counts the time that the hooks took.
      settings: state.hasYielded ? { ...settings, timeout: Infinity } : settings,
      related,
      manifest,
      written: isNewAttempt ? stored : undefined,
      before,
      replaced: write?.replaced,
      backends,
      definition,
    });
  if (isTask(object) && health.state !== "waiting") return health;
  if (state.isGone) return failed(goneCause(manifest));
  if (context.cache.find(state.key, stored.metadata.uid ?? "")?.deleted)
    return { state: "waiting", detail: "it is no longer listed" };
  if (!state.isServing || health.state !== "waiting" || health.progress?.ready !== 0) return health;
  const message = `it stopped serving: ${health.detail}`;
  return failed({ ...health.cause, code: "switch-failed", message });
}

/** Looks up what is missing. If that is quota, and there may be room by now, the controller is woken. */
async function lookUp(
  state: WatchState,
  { runtime, remedies }: WatchContext,
  missing: MissingDependency,
): Promise<void> {
  const at = runtime.clock.now();
  const found = await availabilityOf(runtime, missing, state.object.metadata.namespace);
  state.lookup[found === "there" || found === "coming" ? "healingAt" : "lackingAt"] = at;
  if (missing.kind !== "ResourceQuota") return;
  state.roomSeen = found === "there" ? (state.roomSeen ?? 0) + 1 : 0;
  // Where the quota may not be read, only a new attempt tells whether it has room. The grace period ends those.
  const isWorthWaking = found === "unknown" || (found === "there" && state.roomSeen <= MAX_WAKES);
  if (!isWorthWaking) return;
  const { owner } = missing;
  await remedies?.wakeControllerOf(owner, isKind(owner, "ReplicaSet.apps") ? TYPES.ReplicaSet : state.type);
}

/** Starts the side requests that this health calls for. Returns when to consider them again. */
function followUp(state: WatchState, context: WatchContext, health: Health): number {
  const { runtime, remedies } = context;
  const { stuckPods = [], stalled, cause, warnings } = health;
  captureLog(state, runtime, cause?.previous === undefined ? warnings?.[0] : cause);
  const missing = stalled ? cause?.missing : undefined;
  if (!missing) state.roomSeen = 0;
  return Math.min(
    remedies && stuckPods.length > 0
      ? ask(state, context, "stuck", () => remedies.deleteStuckPods(state.stored, stuckPods))
      : Infinity,
    missing ? ask(state, context, "missing", () => lookUp(state, context, missing)) : Infinity,
  );
}

/**
 * The health to report while Secrets are being read, so that the verdict can quote what the pods wrote. It waits for one
 * round of reads at a time, or pods that keep crashing could put the verdict off for ever.
 */
function heldForSecrets(
  state: WatchState,
  context: WatchContext,
  reads: Screened["reads"],
  health: Health,
): Health | undefined {
  if (state.secrets !== "reading") {
    const stillPasses = health.state === "ready" && state.health?.state === "ready";
    const holds = reads.size > 0 && state.secrets === undefined && !stillPasses;
    state.secrets = holds ? "reading" : undefined;
    if (reads.size > 0)
      context.inBackground(
        state,
        Promise.all(reads).then(() => holds && (state.secrets = "read")),
      );
    if (!holds) return undefined;
  }
  const last = state.health?.state === "waiting" ? state.health : { detail: "looking at its pods" };
  return { ...last, state: "waiting", recheckAt: undefined };
}

/** Brings the state up to date, and returns the object's health with its deadlines applied. */
export function judge(state: WatchState, context: WatchContext): Health {
  const now = context.runtime.clock.now();
  const refreshAt = refresh(state, context);
  const { object, key, write, settings } = state;
  const around = (since: number | undefined): RelatedObjects =>
    context.cache.related(key, since, (uid) => context.onRead(uid, state));
  state.isCrashing = isWorkload(object) && hasCrashed(object, around(write?.at));
  const backend = state.isCrashing && write ? startingBackend(state, context.all(), now - write.at) : undefined;
  state.hookWait &&= withNewPods(state.hookWait, newPodsOf(object, around(undefined)), now);
  if (backend || (state.isCrashing && isExcused(state.hookWait))) state.excusedUntil = now;
  const { object: shown, related, reads } = context.screen(object, around(state.excusedUntil ?? write?.at));
  const health = excused(currentHealth({ ...state, object: shown }, context, related, now), backend?.stored, now);
  if (health.state !== "waiting") state.hookWait = undefined;
  if (isTask(object)) {
    state.pods = isKind(object, "Pod") ? [object] : onlyKind(related.childrenOf(object), "Pod");
    if (state.streamLogs) context.logs.follow(idOf(object), state.pods);
  }
  const followUpAt = followUp(state, context, health);
  const held = heldForSecrets(state, context, reads, health);
  if (held) return held;

  state.tracker = advance(state.tracker ?? startTracking(now), health, now);
  const grace = isExcused(state.hookWait) && lacksReference(health) ? Infinity : context.grace;
  const deadlines =
    state.hasYielded && state.hookWait
      ? { grace, progressDeadline: Infinity }
      : { grace, progressDeadline: progressDeadlineOf(object), timeout: settings.timeout };
  const verdict = withDeadlines(health, state.tracker, deadlines, state.lookup, now);
  return { ...verdict, recheckAt: Math.min(verdict.recheckAt ?? Infinity, refreshAt, followUpAt) };
}
