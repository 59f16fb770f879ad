// Waits for verdicts. Informers and the passing of time mark objects as dirty, which are then judged in batches.

import { needsWatching } from "../health/inputs.ts";
import { newPodsOf } from "../health/new-pods.ts";
import type { Health, HealthOptions } from "../health/types.ts";
import { addressOf, anyOf, type ReadOnlyRuntime } from "../kube/runtime.ts";
import type { Pod } from "../model/kinds.ts";
import { idOf, type KubeObject } from "../model/object.ts";
import { Unreachable } from "../model/problem.ts";
import { sleep } from "../util/clock.ts";
import { formatDuration } from "../util/duration.ts";
import { allStuckFrom, yieldToHooks } from "./awaiting-hooks.ts";
import { createWatchCache, type WatchedObject } from "./cache.ts";
import { createScreen } from "./pod-secrets.ts";
import { createTaskLogs, type TaskLogs } from "./task-logs.ts";
import { conclude, hasFailed, PASSED, type Verdict } from "./verdict.ts";
import type { Remedies, WatchContext, WatchSpec } from "./watch-state.ts";
import { createWatchStates } from "./watch-states.ts";

/** How to judge and how long to wait. Durations are in milliseconds. */
export type WaitOptions = {
  health: HealthOptions;
  /** How long a pod may lack something before that is a failure. */
  grace?: number;
  /** The user's `--timeout`. */
  timeout?: number;
  /** Wait for every object's own verdict, instead of stopping at the first failure. */
  waitForAll?: boolean;
};

/** The bounds of one wait. Times are the clock's. */
export type WaitBounds = {
  /** When whatever is still waiting times out. */
  deadline?: number;
  /** Keep judging until then, even if everything has passed. */
  notBefore?: number;
  /** Pass as well once every workload that is left is stuck, so that the post hooks can run. */
  untilStuck?: boolean;
  /** Ends this wait alone, which then rejects with the signal's reason. */
  cancel?: AbortSignal;
};

export type Watcher = {
  /** Opens the watches for these. Call it before the write, so that what was already so can be told from what follows. */
  startWatching: (subjects: readonly WatchedObject[]) => Promise<void>;
  /** Starts judging these. One that was being judged already starts afresh. */
  track: (specs: readonly WatchSpec[]) => Promise<void>;
  /**
   * Resolves when the tracked objects with these keys have passed, or when any tracked object fails. Several waits may
   * run at once. It rejects when contact is lost or the signal aborts.
   */
  wait: (keys: readonly string[], bounds?: WaitBounds) => Promise<Verdict>;
  /** The post hooks have run, so from now on everything counts against these. */
  endExcuses: (keys: readonly string[]) => void;
  healthOf: (key: string) => Health | undefined;
  /** A tracked workload's pods that have its present template. */
  newPodsOf: (key: string) => Pod[];
  /** The objects of this name that were seen to be deleted, once the cache is current. */
  departed: (key: string) => Promise<KubeObject[]>;
  isLogWhole: TaskLogs["isWhole"];
  close: () => void;
};

const DEFAULT_GRACE = 10_000;
/** A verdict that comes this long after the last news may rest on a connection that has gone silent. */
const QUIET = 500;
/** Timers are capped at this, since a deadline may be infinite. */
const LONGEST_IDLE = 60_000;

/** The deadline of a wait that begins now and may last for the whole `--timeout`. */
export function deadlineFor({ clock }: ReadOnlyRuntime, { timeout }: WaitOptions): number {
  return clock.now() + (timeout ?? Infinity);
}

/** The watcher itself never writes. Without `remedies`, a rollout that needs one is left as it is. */
export function createWatcher(outer: ReadOnlyRuntime, options: WaitOptions, remedies?: Remedies): Watcher {
  const closing = new AbortController();
  const runtime = { ...outer, signal: anyOf(outer.signal, closing.signal) };
  const { clock, signal } = runtime;
  const states = createWatchStates(runtime);
  const errors: unknown[] = [];
  const sleepers = new Set<() => void>();
  let lastNewsAt = clock.now();

  const wakeAll = (): void => sleepers.forEach((wake) => wake());
  const onError = (error: unknown): void => {
    errors.push(error);
    wakeAll();
  };
  signal.addEventListener("abort", wakeAll);
  const cache = createWatchCache(runtime, {
    onChange(uid) {
      lastNewsAt = clock.now();
      states.markReadersOf(uid);
      wakeAll();
    },
    onError,
  });
  const context: WatchContext = {
    runtime,
    cache,
    logs: createTaskLogs(runtime),
    screen: createScreen(runtime),
    health: options.health,
    grace: options.grace ?? DEFAULT_GRACE,
    all: states.all,
    onRead: states.noteRead,
    remedies,
    inBackground(state, work) {
      void work.catch(onError).finally(() => {
        states.mark(state);
        wakeAll();
      });
    },
  };

  function throwIfStopped(): void {
    signal.throwIfAborted();
    if (errors.length > 0) throw errors[0];
  }

  /** Resolves at the given time, or on any news. */
  function idle(until: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        cancel();
        sleepers.delete(wake);
        resolve();
      };
      const cancel = clock.after(Math.min(LONGEST_IDLE, Math.max(1, until - clock.now())), wake);
      sleepers.add(wake);
    });
  }

  /** Makes one round trip on the connection that carries the watches. If it has died, the informers will have said so. */
  async function confirmContact(): Promise<void> {
    const witness = states.all().find(({ manifest, settings }) => needsWatching(manifest, settings));
    if (witness) await runtime.cluster.get(addressOf(witness.type, idOf(witness.stored)), runtime);
    lastNewsAt = clock.now();
  }

  async function wait(keys: readonly string[], bounds: WaitBounds = {}): Promise<Verdict> {
    const { deadline = Infinity, notBefore = 0, cancel, untilStuck } = bounds;
    const awaited = keys.flatMap((key) => states.get(key) ?? []);
    const verdict = (): Promise<Verdict> => conclude(context, awaited, states.all().filter(hasFailed));
    cancel?.addEventListener("abort", wakeAll);

    for (let confirmedAt = 0; ;) {
      throwIfStopped();
      cancel?.throwIfAborted();
      const now = clock.now();
      const trustedFrom = cache.trustedFrom();
      if (trustedFrom > now) {
        if (now >= deadline && trustedFrom === Infinity) {
          const message = "--timeout passed while there was no contact with the API server";
          throw new Unreachable({ code: "unreachable", message });
        }
        await idle(now < deadline ? Math.min(trustedFrom, deadline) : trustedFrom);
        continue;
      }
      // Time alone may settle a verdict, so make sure first that the silence was real. The round trip also lets news
      // that is on its way arrive before a timeout is declared.
      const isDue = now >= Math.min(deadline, notBefore || Infinity, states.nextRecheck());
      if (isDue && (now - lastNewsAt > QUIET || (now >= deadline && confirmedAt < deadline))) {
        await confirmContact();
        confirmedAt = clock.now();
        continue;
      }

      states.judgeDirty(context);
      const judged = states.version();
      const waiting = awaited.filter(({ health }) => health?.state === "waiting");
      const isOver = states.all().some(hasFailed)
        ? !options.waitForAll || waiting.length === 0
        : waiting.length === 0 && now >= notBefore;
      if (isOver) return verdict();
      const stuckAt =
        untilStuck && !states.all().some(hasFailed) ? allStuckFrom(waiting, context.grace, deadline) : Infinity;
      if (stuckAt <= now && now < deadline) {
        yieldToHooks(waiting, runtime.emit);
        return PASSED;
      }
      if (now >= deadline && waiting.length > 0) {
        for (const state of waiting) states.timeOut(state, `the timeout of ${formatDuration(options.timeout ?? 0)}`);
        return verdict();
      }
      // Judging takes at most a tenth of the time, however many pods there are and however fast they change.
      const cost = clock.now() - now;
      if (cost > 1) await sleep(clock, Math.min(cost * 9, 500), signal);
      const next = Math.min(states.nextRecheck(), ...[deadline, notBefore, stuckAt].filter((time) => time > now));
      if (states.version() === judged && errors.length === 0 && !signal.aborted && !cancel?.aborted) await idle(next);
    }
  }

  async function startWatching(subjects: readonly WatchedObject[]): Promise<void> {
    await cache.startWatching(subjects);
    throwIfStopped();
  }

  return {
    startWatching,
    async track(specs) {
      await startWatching(specs);
      specs.forEach(states.add);
    },
    wait,
    endExcuses(keys) {
      for (const state of keys.flatMap((key) => states.get(key) ?? []).filter(({ hookWait }) => hookWait)) {
        Object.assign(state, { hookWait: undefined, tracker: undefined, excusedUntil: clock.now() });
        states.mark(state);
      }
    },
    healthOf: (key) => states.get(key)?.health,
    newPodsOf(key) {
      const workload = states.get(key)?.object;
      return workload
        ? newPodsOf(
            workload,
            cache.related(key, undefined, () => {}),
          )
        : [];
    },
    async departed(key) {
      for (; cache.trustedFrom() > clock.now(); throwIfStopped()) await idle(cache.trustedFrom());
      return cache.departed(key);
    },
    isLogWhole: context.logs.isWhole,
    close: () => closing.abort(),
  };
}
