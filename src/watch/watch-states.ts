// The set of objects that a watcher judges, and which of them must be judged again.
import { isDeepStrictEqual } from "node:util";
import { timedOut } from "../health/deadlines.ts";
import { needsWatching } from "../health/inputs.ts";
import type { Health } from "../health/types.ts";
import type { ReadOnlyRuntime } from "../kube/runtime.ts";
import { isTask } from "../model/kinds.ts";
import { idOf } from "../model/object.ts";
import { hasFailed } from "./verdict.ts";
import { createWatchState, judge, type WatchContext, type WatchSpec, type WatchState } from "./watch-state.ts";

export type WatchStates = {
  add: (spec: WatchSpec) => void;
  get: (key: string) => WatchState | undefined;
  all: () => WatchState[];
  /** Notes that a state's verdict read the object with this UID. */
  noteRead: (uid: string, state: WatchState) => void;
  mark: (state: WatchState) => void;
  /** Marks the states whose verdicts read this UID, or with none all of them. */
  markReadersOf: (uid?: string) => void;
  /** Judges those that are marked, or whose time has come. */
  judgeDirty: (context: WatchContext) => void;
  timeOut: (state: WatchState, limit: string) => void;
  /** The soonest that time alone may change a verdict. */
  nextRecheck: () => number;
  /** A number that grows whenever a state is marked or its health changes. */
  version: () => number;
};

/** Whether its verdict is final. A workload that passed can still fail, but a finished task cannot. */
function isSettled(state: WatchState): boolean {
  return hasFailed(state) || (isTask(state.object) && state.health?.state === "ready");
}

export function createWatchStates({ clock, emit }: ReadOnlyRuntime): WatchStates {
  const states = new Map<string, WatchState>();
  const readers = new Map<string, Set<WatchState>>();
  const dirty = new Set<WatchState>();
  let version = 0;

  const mark = (state: WatchState): void => {
    dirty.add(state);
    version++;
  };
  const recheckOf = (state: WatchState): number =>
    isSettled(state) ? Infinity : (state.health?.recheckAt ?? Infinity);

  function setHealth(watched: WatchState, health: Health): void {
    const previous = watched.health;
    watched.health = health;
    const { state, detail, progress } = health;
    const isNews =
      previous?.state !== state || previous.detail !== detail || !isDeepStrictEqual(previous.progress, progress);
    if (!isNews) return;
    version++;
    if (previous || state !== "ready" || needsWatching(watched.manifest, watched.settings))
      emit({ type: "health", object: idOf(watched.stored), state, detail, progress });
  }

  return {
    add(spec) {
      const state = createWatchState(spec, clock.now());
      states.set(state.key, state);
      mark(state);
    },
    get: (key) => states.get(key),
    all: () => [...states.values()],
    noteRead: (uid, state) => readers.set(uid, (readers.get(uid) ?? new Set<WatchState>()).add(state)),
    mark,
    markReadersOf(uid) {
      for (const state of uid === undefined ? states.values() : (readers.get(uid) ?? [])) mark(state);
    },
    judgeDirty(context) {
      const now = clock.now();
      for (const state of states.values())
        if (!isSettled(state) && (dirty.has(state) || recheckOf(state) <= now)) setHealth(state, judge(state, context));
      dirty.clear();
    },
    timeOut(state, limit) {
      if (state.health) setHealth(state, timedOut(state.health, limit));
    },
    nextRecheck: () => [...states.values()].reduce((soonest, state) => Math.min(soonest, recheckOf(state)), Infinity),
    version: () => version,
  };
}
