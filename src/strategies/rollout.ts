// How a deploy's new versions take over: canary steps, the switch of traffic, the drain and the watch period, in order.

import { TYPES } from "../model/resource-type.ts";
import { isChanging } from "../plan/changes.ts";
import { needs } from "../plan/permissions.ts";
import type { StagedWork } from "../plan/steps.ts";
import type { Changes, Strategy, StrategyWork } from "../plan/strategy.ts";
import { type ApplyPolicy, type Change, keysOf } from "../plan/types.ts";
import { awaitWork, writeWork } from "../plan/work.ts";
import {
  byState,
  deleteWork,
  drainOf,
  drainWork,
  holdWork,
  pinWork,
  switchBack,
  switchWork,
  withheldFor,
} from "./blue-green/steps.ts";
import { isVersioned, prepareSwitches, switchesOf, type TrafficSwitch } from "./blue-green/switches.ts";
import { abandonWork } from "./canary/abandoned.ts";
import { canariesOf, type Canary } from "./canary/canaries.ts";
import { prepareCanaries } from "./canary/prepare.ts";
import { canaryWork, plainRoutes, resumeWork, routesOf, wayBack } from "./canary/steps.ts";
import { patienceFor, plannedChecks, trialWork } from "./planned-checks.ts";
import { watchPeriodOf } from "./watch-period.ts";

/** The drain and the watch period are one step, so that a failure in either still finds the old versions running. */
function observeWork(
  switches: readonly TrafficSwitch[],
  canaries: readonly Canary[],
  changes: readonly Change[],
  policy: ApplyPolicy,
): StagedWork[] {
  const drain = drainOf(switches);
  const drained = switches.filter(({ from }) => from).map(({ to }) => to);
  const periodOf = (change: Change): number => watchPeriodOf(change, policy, drained.includes(change));
  const watched = changes.filter((change) => periodOf(change) > 0);
  if (drain === undefined && watched.length === 0) return [];

  const judged = [...new Set([...drained, ...watched])];
  const canaryOf = (change: Change): Canary | undefined => canaries.find(({ to }) => to === change);
  const checks = judged.flatMap((change) =>
    plannedChecks(change, {
      service: canaryOf(change)?.backends[0]?.canary,
      isAsked: change.settings.observe !== undefined,
    }),
  );
  const duration = Math.max(drain ?? 0, ...watched.map(periodOf));
  // A canary's steps have given their evidence, and a drain is too short to be asked for more.
  const isProven = judged.every((change) => !change.checks || (canaryOf(change) && !watched.includes(change)));
  return [
    {
      type: "observe",
      stage: watched.length > 0 ? "observe" : "drain",
      keys: keysOf(judged),
      for: duration,
      checks,
      evidence: isProven ? "optional" : "wanted",
      patience: isProven ? 0 : patienceFor(checks, duration),
    },
  ];
}

/** The Services of routes were switched while they had no weight, and get it back only now that the drain has passed. */
function restoreWork(canaries: readonly Canary[]): StagedWork[] {
  const routes = plainRoutes(canaries, []);
  return routes.length > 0
    ? [{ type: "route", stage: "switch", keys: keysOf(routesOf(canaries)), routes, isPartial: true }]
    : [];
}

/** A Service that selects a canary and its stable version would select any other version too, so those go first. */
function clearingWork(canaries: readonly Canary[]): StagedWork[] {
  const cleared = canaries.map((one) => ({
    ...one,
    serving: [],
    others: one.others.filter((other) => !one.serving.includes(other)),
  }));
  return [...drainWork(cleared), ...deleteWork(cleared)];
}

/** Once the last of these has passed, a failure no longer moves traffic back. */
function committing(works: readonly StagedWork[]): StagedWork[] {
  return works.map((work, index) => (index === works.length - 1 ? { ...work, commits: true } : work));
}

function rolloutWork(planned: Changes, policy: ApplyPolicy): StrategyWork {
  const { changes, removals } = planned;
  const all = switchesOf(changes, removals);
  const { calledOff, moving, moved } = byState(all);
  const switches = [...moving, ...moved];
  const isHeld = policy.promote === false && moving.length > 0;
  const { switched, late, inTheWay } = withheldFor(moving, switches, changes, isHeld);

  const canaries = policy.judgesTraffic === false ? [] : canariesOf(moving, changes);
  const resumed = canaries.filter(({ mark }) => mark && mark.share > 0);
  const isAmong = (list: readonly Canary[], { to }: TrafficSwitch): boolean => list.some((canary) => canary.to === to);
  const fallback = {
    routes: [...switchBack(moving.filter((one) => !isAmong(canaries, one))), ...wayBack(canaries, true)],
    onInterrupt: canaries.length > 0,
  };
  // A route that is divided already stays so. One that does not change has nothing to be written early.
  const routes = routesOf(canaries).filter((route) => routesOf(resumed).includes(route) || !isChanging(route));

  return {
    withheld: keysOf([...switched, ...late, ...routes]),
    first: [...abandonWork(all, planned), ...resumeWork(resumed)],
    beforeMain: [
      ...drainWork(calledOff),
      ...deleteWork(calledOff),
      ...pinWork(moving.filter((one) => !isAmong(resumed, one))),
      ...clearingWork(canaries),
    ],
    afterTasks: [
      ...trialWork(moving.filter((one) => !isAmong(resumed, one)).map(({ to }) => to)),
      ...(isHeld ? holdWork(switches) : []),
      ...canaryWork(canaries, policy),
      ...committing([
        ...switchWork(moving, switched, fallback),
        ...observeWork(switches, canaries, changes, policy),
        ...restoreWork(canaries),
      ]),
      ...deleteWork(inTheWay),
      ...writeWork("switch", late),
      ...awaitWork([...switched, ...late, ...routes]),
    ],
  };
}

export const rollout: Strategy = {
  adjust(planned, state, policy) {
    const switched = prepareSwitches(planned, state);
    const { problems, ...prepared } = prepareCanaries(switched, policy);
    return { ...prepared, problems: [...switched.problems, ...problems] };
  },
  work: rolloutWork,
  canHold: ({ changes, removals }) =>
    changes.some(({ toApply }) => isVersioned(toApply)) || byState(switchesOf(changes, removals)).moving.length > 0,
  permissions: ({ changes, removals }) =>
    switchesOf(changes, removals).flatMap(({ to, from }) =>
      from ? needs(["list"], TYPES.EndpointSlice, to.object.metadata.namespace) : [],
    ),
};
