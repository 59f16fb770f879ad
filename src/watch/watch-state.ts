// One watched object: its latest state, its clock, and the look-ups and evidence that its verdict asks for.
import { healthOf, progressDeadlineOf } from "../health/assess.ts";
import { failed } from "../health/conditions.ts";
import { advance, type Lookup, type ProgressTracker, startTracking, withDeadlines } from "../health/deadlines.ts";
import { supersededHealth } from "../health/superseded.ts";
import type { Cause, Context, Health, HealthOptions } from "../health/types.ts";
import { hasCode } from "../kube/api-error.ts";
import { addressOf, beforeWrite, now, type Runtime } from "../kube/runtime.ts";
import type { ObjectSettings } from "../model/annotations.ts";
import { isKind, isTask, onlyKind, type Pod } from "../model/kinds.ts";
import { idOf, keyOf, type KubeObject, nameOf } from "../model/object.ts";
import { about, locationOf, type Problem } from "../model/problem.ts";
import { needsWatching } from "../plan/permissions.ts";
import { removePod } from "../workloads/retry.ts";
import type { Subject, WatchCache } from "./cache.ts";
import { lastConditionOf, learnSecretsOf, logOf, warningEventsOf } from "./evidence.ts";
import { isHealing } from "./missing-dependencies.ts";
import type { TaskLogs } from "./task-logs.ts";

export type WatchSpec = Subject &
  Pick<Context, "backends" | "definition"> & {
    source?: string;
    settings: ObjectSettings;
    /** The server's reply to our write, or else the live object. */
    stored: KubeObject;
    /** When our write was sent, and the object before it. Absent when this command did not write it. */
    write?: { at: number; before?: KubeObject };
    streamLogs?: boolean;
    /** Only look: follow a newer template instead of failing, and delete no stuck pod. */
    passive?: boolean;
    /** It has the traffic, so having no ready pod is a failure, and no reason to wait. */
    isServing?: boolean;
    policy?: HealthOptions;
  };

export type WatchState = WatchSpec & {
  key: string;
  object: KubeObject;
  health?: Health;
  clock?: ProgressTracker;
  pods: Pod[];
  isGone?: boolean;
  /** The last condition of a Job that is gone, as its events tell it. The feed's last copy may be from before that. */
  ending?: object;
  lookup: Lookup;
  /** When each kind of side request was last begun, or Infinity while one is under way. */
  askedAt: Map<string, number>;
  /** The latest run that ended badly, with its log, taken before anything could delete the pod. */
  captured?: { run: string; cause: Cause; log: Promise<string[]> };
};

export type Judging = {
  runtime: Runtime;
  view: WatchCache;
  logs: TaskLogs;
  policy: HealthOptions;
  grace: number;
  onRead: (uid: string, target: WatchState) => void;
  /** Has the target judged again when the work is done. */
  inBackground: (target: WatchState, work: Promise<unknown>) => void;
};

const LOOKUP_EVERY = 1000;

export function createTarget(tracked: WatchSpec): WatchState {
  return {
    ...tracked,
    key: keyOf(tracked.stored),
    object: tracked.stored,
    pods: [],
    lookup: {},
    askedAt: new Map([["itself", now()]]),
  };
}

/** Runs a side request unless one like it is under way or recent. Returns when to consider it again. */
function ask(target: WatchState, { inBackground }: Judging, what: string, work: () => Promise<void>): number {
  const due = (target.askedAt.get(what) ?? 0) + LOOKUP_EVERY;
  if (due > now()) return due;
  target.askedAt.set(what, Infinity);
  inBackground(
    target,
    work().finally(() => target.askedAt.set(what, now())),
  );
  return Infinity;
}

function isOlder(seen: KubeObject, known: KubeObject): boolean {
  return (
    (seen.metadata.generation ?? 0) < (known.metadata.generation ?? 0) ||
    Number(seen.metadata.resourceVersion) < Number(known.metadata.resourceVersion)
  );
}

/** Brings `target.object` up to date. Where the feed does not show the object, the server is asked what became of it. */
function refresh(target: WatchState, judging: Judging): number {
  const { runtime, view } = judging;
  const { uid = "" } = target.stored.metadata;
  judging.onRead(uid, target);
  const seen = view.find(target.key, uid);
  if (seen && !isOlder(seen.object, target.object)) target.object = seen.object;
  if (target.ending) target.object = { ...target.object, status: { conditions: [target.ending] } };
  if (!needsWatching(target.manifest) || target.isGone || (seen && !seen.deleted)) return Infinity;
  if (seen) target.askedAt.set("itself", target.askedAt.get("itself") === Infinity ? Infinity : 0);
  return ask(target, judging, "itself", async () => {
    const object = await runtime.cluster.get(addressOf(target.type, idOf(target.stored)), runtime);
    if (object?.metadata.uid === uid && !seen) {
      target.object = object;
      return;
    }
    if (isKind(target.object, "Job.batch")) target.ending = await lastConditionOf(runtime, target.object);
    target.isGone = true;
  });
}

function freeStuckPods(target: WatchState, judging: Judging, pods: readonly Pod[]): number {
  const { runtime } = judging;
  return ask(target, judging, "stuck", async () => {
    for (const pod of pods) {
      try {
        await removePod(runtime.cluster, pod, { beforeSend: beforeWrite(runtime) });
        runtime.emit({
          type: "note",
          message: `deleted ${nameOf(pod)}, which is not ready and kept ${nameOf(target.stored)} from updating`,
        });
      } catch (error) {
        if (!hasCode(error, 403)) throw error;
        const message = `${nameOf(pod)} blocks the rollout, and this account may not delete pods`;
        runtime.emit({
          type: "warning",
          warning: { code: "forbidden", ...about(target.stored), message, hint: "Delete that pod." },
        });
      }
    }
  });
}

function capture(target: WatchState, runtime: Runtime, cause: Cause | undefined): void {
  if (cause?.previous === undefined) return;
  const status = [
    ...(cause.pod?.status?.initContainerStatuses ?? []),
    ...(cause.pod?.status?.containerStatuses ?? []),
  ].find(({ name }) => name === cause.container);
  const run = `${cause.pod?.metadata.uid} ${(status?.state?.terminated ?? status?.lastState?.terminated)?.finishedAt}`;
  if (target.captured?.run !== run) target.captured = { run, cause, log: logOf(runtime, cause) };
}

const DELETED: Cause = {
  code: "deleted",
  message: "it was deleted, or moved to another release, while it was being watched",
};

export function judge(target: WatchState, judging: Judging): Health {
  const { runtime, view, grace } = judging;
  const time = now();
  const dues = [refresh(target, judging)];
  const { object, stored, write, settings, backends, definition } = target;
  const surroundings = view.surroundings(target.key, write?.at, (uid) => judging.onRead(uid, target));
  const written = write?.before && write.before.metadata.generation !== stored.metadata.generation ? stored : undefined;
  const context = {
    now: time,
    policy: target.policy ?? judging.policy,
    settings,
    surroundings,
    written,
    before: write?.before,
    backends,
    definition,
  };
  let health =
    (target.passive ? undefined : supersededHealth(target.manifest, write?.before, stored, object)) ??
    healthOf(object, context);
  if (!(isTask(object) && health.state !== "waiting")) {
    if (target.isGone) health = failed(DELETED);
    else if (view.find(target.key, stored.metadata.uid ?? "")?.deleted)
      health = { state: "waiting", detail: "it is no longer listed" };
  }

  if (target.isServing && health.state === "waiting" && health.progress?.ready === 0) {
    health = failed({
      ...health.cause,
      code: "switch-failed",
      message: `it stopped serving after the switch: ${health.detail}`,
    });
  }
  if (isTask(object)) {
    target.pods = isKind(object, "Pod") ? [object] : onlyKind(surroundings.childrenOf(object), "Pod");
    if (target.streamLogs) judging.logs.follow(idOf(object), target.pods);
  }
  capture(target, runtime, health.cause?.previous === undefined ? health.warnings?.[0] : health.cause);
  if (health.stuckPods?.length && !target.passive) dues.push(freeStuckPods(target, judging, health.stuckPods));
  const lack = health.stalled ? health.cause?.missing : undefined;
  if (lack) {
    const lookUp = async (): Promise<void> => {
      const at = now();
      target.lookup[(await isHealing(runtime, lack, object.metadata.namespace)) ? "healingAt" : "lackingAt"] = at;
    };
    dues.push(ask(target, judging, "lack", lookUp));
  }

  target.clock = advance(target.clock ?? startTracking(time), health, time);
  const verdict = withDeadlines(
    health,
    target.clock,
    { grace, progressDeadline: progressDeadlineOf(object), timeout: settings.timeout },
    target.lookup,
    time,
  );
  return { ...verdict, recheckAt: Math.min(verdict.recheckAt ?? Infinity, ...dues) };
}

export function problemOf({ stored, source }: WatchSpec, { code, message, hint }: Cause): Problem {
  return { code, ...locationOf({ object: stored, source }), message, hint };
}

export async function diagnose(target: WatchState, cause: Cause, runtime: Runtime): Promise<Problem> {
  const { captured } = target;
  // A Job that gives up may already have deleted the pod that shows why.
  const lost = cause.code === "task-failed" && !cause.container ? captured?.cause : undefined;
  const isCaptured =
    captured &&
    captured.cause.pod?.metadata.uid === (lost ?? cause).pod?.metadata.uid &&
    captured.cause.container === (lost ?? cause).container;
  const log = async (): Promise<string[]> => {
    const taken = isCaptured ? await captured.log : [];
    const lines = taken.length > 0 ? taken : await logOf(runtime, cause);
    return lines.length > 0 || cause.previous === undefined ? lines : ((await captured?.log) ?? []);
  };
  const [logs, events] = await Promise.all([
    log(),
    warningEventsOf(runtime, [target.stored, cause.pod]),
    learnSecretsOf(runtime, target.object),
  ]);
  const problem = problemOf(
    target,
    lost ? { ...cause, message: `${cause.message}: ${lost.message}`, hint: lost.hint } : cause,
  );
  return { ...problem, events, logs };
}
