// Waits for verdicts. Changes from the feeds and the passing of time mark targets, which are then judged in batches.
import { timedOut } from "../health/deadlines.ts";
import type { Health } from "../health/types.ts";
import { addressOf, anyOf, now, type Runtime, sleep, type WaitOptions } from "../kube/runtime.ts";
import { isTask } from "../model/kinds.ts";
import { idOf, type KubeObject, nameOf } from "../model/object.ts";
import { type Problem, Unreachable } from "../model/problem.ts";
import { needsWatching } from "../plan/permissions.ts";
import { formatDuration } from "../util/duration.ts";
import { createWatchCache, type Subject } from "./cache.ts";
import { createTaskLogs } from "./task-logs.ts";
import {
  createTarget,
  diagnose,
  judge,
  type Judging,
  problemOf,
  type WatchSpec,
  type WatchState,
} from "./watch-state.ts";

export type Verdict = {
  outcome: "succeeded" | "failed" | "timed-out";
  problems: Problem[];
  /** Why the failure should be left in place. */
  noRollbackReason?: string;
};

export type Watcher = {
  /** Call it before the write, so that what was already so can be told from what follows. */
  startWatching: (subjects: readonly Subject[]) => Promise<void>;
  /**
   * Until these have all passed, and at least for `milliseconds`. Whatever passed in an earlier wait is still watched
   * for failure. Rejects when contact is lost or the signal aborts.
   */
  wait: (tracked: readonly WatchSpec[], milliseconds?: number) => Promise<Verdict>;
  healthOf: (key: string) => Health | undefined;
  /** Once the view can be believed: the objects of this name that were seen to be deleted. */
  departed: (key: string) => Promise<KubeObject[]>;
  close: () => void;
};

const DEFAULT_GRACE = 10_000;
const ADVANCING = 60_000;
const DIAGNOSED = 10;
/** A verdict that comes this long after the last news may rest on a link that has gone silent. */
const QUIET = 500;

const hasPassed = ({ health }: WatchState): boolean => health?.state === "ready" || health?.state === "unverified";
const hasFailed = ({ health }: WatchState): boolean => health?.state === "failed";

/** A deadline is no reason to undo what is still getting somewhere, and another's change is not ours to undo. */
function holdBackFor(failures: readonly WatchState[], unfinished: readonly WatchState[]): string | undefined {
  const superseded = failures.find(({ health }) => health?.cause?.code === "superseded");
  if (superseded) return `someone else is changing ${nameOf(superseded.stored)}`;
  const isDeadline = ({ health, object }: WatchState): boolean =>
    health?.cause?.code === "timeout" || (health?.cause?.code === "progress-deadline" && isTask(object));
  if (!failures.every(isDeadline)) return undefined;
  const running = unfinished.find(({ pods }) => pods.some(({ status }) => status?.phase === "Running"));
  if (running) return `${nameOf(running.stored)} is still running`;
  const advancing = unfinished.find(({ clock }) => now() - (clock?.gainedAt ?? -Infinity) < ADVANCING);
  return advancing && `${nameOf(advancing.stored)} is still advancing`;
}

export function createWatcher(outer: Runtime, limits: WaitOptions): Watcher {
  const closing = new AbortController();
  const runtime = { ...outer, signal: anyOf(outer.signal, closing.signal) };
  const { emit, signal } = runtime;
  const deadline = now() + (limits.timeout ?? Infinity);
  const targets = new Map<string, WatchState>();
  const readers = new Map<string, Set<WatchState>>();
  const dirty = new Set<WatchState>();
  const errors: unknown[] = [];
  let newsAt = now();
  let wake = (): void => {};
  signal.addEventListener("abort", () => wake());

  const onError = (error: unknown): void => {
    errors.push(error);
    wake();
  };
  const view = createWatchCache(runtime, {
    onChange(uid) {
      newsAt = now();
      for (const target of uid === undefined ? targets.values() : (readers.get(uid) ?? [])) dirty.add(target);
      wake();
    },
    onError,
  });
  const judging: Judging = {
    runtime,
    view,
    logs: createTaskLogs(runtime),
    policy: limits.policy,
    grace: limits.grace ?? DEFAULT_GRACE,
    onRead: (uid, target) => readers.set(uid, (readers.get(uid) ?? new Set<WatchState>()).add(target)),
    inBackground(target, work) {
      void work.catch(onError).finally(() => {
        dirty.add(target);
        wake();
      });
    },
  };

  function throwIfStopped(): void {
    signal.throwIfAborted();
    if (errors.length > 0) throw errors[0];
  }

  /** Until the time, or any news. */
  async function idle(until: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      wake = resolve;
      timer = setTimeout(resolve, Math.min(60_000, Math.max(1, until - now())));
    });
    clearTimeout(timer);
    throwIfStopped();
  }

  function record(target: WatchState, health: Health): void {
    const previous = target.health;
    target.health = health;
    const { state, detail, progress } = health;
    const isNews =
      previous?.state !== state ||
      previous.detail !== detail ||
      JSON.stringify(previous.progress) !== JSON.stringify(progress);
    if (isNews && (previous || state !== "ready" || needsWatching(target.manifest)))
      emit({ type: "health", object: idOf(target.stored), state, detail, progress });
  }

  function judgeMarked(): void {
    const time = now();
    for (const target of targets.values()) {
      const isSettled =
        hasFailed(target) || (hasPassed(target) && isTask(target.object) && target.health?.state === "ready");
      if (!isSettled && (dirty.has(target) || (target.health?.recheckAt ?? Infinity) <= time))
        record(target, judge(target, judging));
      else if (isSettled && target.health) target.health.recheckAt = undefined;
    }
    dirty.clear();
  }

  async function conclude(awaited: readonly WatchState[]): Promise<Verdict> {
    const failures = [...targets.values()].filter(hasFailed);
    for (const target of awaited.filter((one) => !hasFailed(one))) {
      const { cause, warnings = [] } = target.health ?? {};
      const notable = [...warnings, ...(cause && hasPassed(target) ? [cause] : [])];
      for (const warning of notable) emit({ type: "warning", warning: problemOf(target, warning) });
    }
    // Whatever else is already in trouble when one object fails is worth knowing of now, not after the next deploy.
    const stalled =
      failures.length > 0 ? awaited.filter(({ health }) => health?.state === "waiting" && health.stalled) : [];
    for (const target of stalled)
      if (target.health?.cause) emit({ type: "warning", warning: problemOf(target, target.health.cause) });

    const [problems] = await Promise.all([
      Promise.all(
        failures.map(async (target, index) => {
          const cause = target.health?.cause ?? { code: "resource-failed", message: "it failed" };
          return index < DIAGNOSED ? diagnose(target, cause, runtime) : problemOf(target, cause);
        }),
      ),
      judging.logs.drain(),
    ]);
    for (const problem of problems) emit({ type: "problem", problem });
    if (problems.length === 0) return { outcome: "succeeded", problems };
    const outcome = problems.every(({ code }) => code === "timeout") ? "timed-out" : "failed";
    return {
      outcome,
      problems,
      noRollbackReason: holdBackFor(
        failures,
        awaited.filter((target) => !hasPassed(target)),
      ),
    };
  }

  /** One round trip on the connection that carries the watches. If it has died, the feeds will have said so. */
  async function confirmContact(awaited: readonly WatchState[]): Promise<void> {
    const witness = [...awaited, ...targets.values()].find(({ manifest }) => needsWatching(manifest));
    if (witness) await runtime.cluster.get(addressOf(witness.type, idOf(witness.stored)), runtime);
    newsAt = now();
  }

  async function wait(tracked: readonly WatchSpec[], milliseconds = 0): Promise<Verdict> {
    await view.startWatching(tracked);
    const awaited = tracked.map((one) => {
      const fresh = createTarget(one);
      const known = targets.get(fresh.key);
      const target = known?.stored === one.stored ? known : fresh;
      targets.set(target.key, target);
      dirty.add(target);
      return target;
    });
    const earliest = now() + milliseconds;
    let confirmedAt = 0;

    for (;;) {
      throwIfStopped();
      const begun = now();
      const trustedFrom = view.trustedFrom();
      if (trustedFrom > begun) {
        if (begun >= deadline && trustedFrom === Infinity) {
          throw new Unreachable({
            code: "unreachable",
            message: "--timeout passed while there was no contact with the API server",
          });
        }
        await idle(begun < deadline ? Math.min(trustedFrom, deadline) : trustedFrom);
        continue;
      }
      // Time alone may settle a verdict, so make sure first that the silence was real.
      const isDue =
        begun >= deadline ||
        (milliseconds > 0 && begun >= earliest) ||
        [...targets.values()].some(({ health }) => (health?.recheckAt ?? Infinity) <= begun);
      // The round trip also lets news that is already on its way arrive before a timeout is declared.
      if (isDue && (begun - newsAt > QUIET || (begun >= deadline && confirmedAt < deadline))) {
        await confirmContact(awaited);
        confirmedAt = now();
        continue;
      }
      judgeMarked();
      const waiting = awaited.filter(({ health }) => health?.state === "waiting");
      const anyFailed = [...targets.values()].some(hasFailed);
      if (anyFailed ? !limits.waitForAll || waiting.length === 0 : waiting.length === 0 && begun >= earliest)
        return conclude(awaited);
      if (begun >= deadline && waiting.length > 0) {
        for (const target of waiting)
          if (target.health)
            record(target, timedOut(target.health, `the timeout of ${formatDuration(limits.timeout ?? 0)}`));
        return conclude(awaited);
      }
      const next = [...targets.values()].reduce(
        (soonest, { health }) => Math.min(soonest, health?.recheckAt ?? Infinity),
        begun < deadline ? deadline : Infinity,
      );
      const cost = now() - begun;
      // Judging takes at most a tenth of the time, however many pods there are and however fast they change.
      if (cost > 1) await sleep(Math.min(cost * 9, 500), signal);
      if (dirty.size === 0) await idle(begun < earliest ? Math.min(next, earliest) : next);
    }
  }

  return {
    async startWatching(subjects) {
      await view.startWatching(subjects);
      throwIfStopped();
    },
    wait,
    healthOf: (key) => targets.get(key)?.health,
    async departed(key) {
      // Several writes may ask at once, and `idle` can wake only one.
      for (; view.trustedFrom() > now(); throwIfStopped()) await sleep(100, signal);
      return view.departed(key);
    },
    close: () => closing.abort(),
  };
}
