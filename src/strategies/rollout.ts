// How a deploy's new versions take over: canary steps, the switch of traffic, the drain and the watch period, in order.

import type { KubeObject } from "../model/object.ts";
import { TYPES } from "../model/resource-type.ts";
import { isChanging } from "../plan/changes.ts";
import { needs } from "../plan/permissions.ts";
import type { Fallback, StagedWork } from "../plan/steps.ts";
import type { Changes, Strategy, StrategyWork } from "../plan/strategy.ts";
import { type ApplyPolicy, type Change, keysOf, type Removal } from "../plan/types.ts";
import { awaitWork, writeWork } from "../plan/work.ts";
import {
  byState,
  deleteWork,
  drainWork,
  holdWork,
  pinWork,
  routesBackToPrevious,
  switchWork,
  withheldFor,
} from "./versions/steps.ts";
import {
  hasReadyPod,
  isOwnServiceOf,
  isVersioned,
  prepareSwitches,
  switchesOf,
  type TrafficSwitch,
} from "./versions/switches.ts";
import { canariesOf, type Canary } from "./canary/canaries.ts";
import { editsOf, standInsOf } from "./canary/edits.ts";
import { prepareCanaries } from "./canary/prepare.ts";
import { isStranded, retreatsOf, retreatWork, splitRoutesOf } from "./canary/retreats.ts";
import { canaryWork, plainRoutes, routesOf, routesBackToStable } from "./canary/steps.ts";
import { observeWork } from "./observing.ts";
import { trialWork } from "./planned-checks.ts";

/** The Services of routes were switched while they had no weight, and get it back only now that the drain has passed. */
function restoreWork(canaries: readonly Canary[]): StagedWork[] {
  const routes = plainRoutes(canaries, []);
  return routes.length > 0
    ? [{ type: "route", stage: "switch", keys: keysOf(routesOf(canaries)), routes, isPartial: true }]
    : [];
}

/** A Service that selects a canary and its stable version would select any other version too, so those go first. */
function clearingWork(canaries: readonly Canary[], removals: readonly Removal[]): StagedWork[] {
  const cleared = canaries.map((one) => ({
    ...one,
    serving: [],
    others: one.others.filter((other) => !one.serving.includes(other)),
  }));
  const versions = cleared.flatMap(({ others }) => others).filter(({ keep }) => !keep);
  const services = removals.filter(({ live, keep }) => !keep && versions.some((one) => isOwnServiceOf(live, one.live)));
  const keys = keysOf([...versions, ...services]);
  return [...drainWork(cleared), ...(keys.length > 0 ? [{ type: "delete" as const, keys }] : [])];
}

/** Once the last of these has passed, a failure no longer moves traffic back. */
function committing(works: readonly StagedWork[]): StagedWork[] {
  return works.map((work, index) => (index === works.length - 1 ? { ...work, commits: true } : work));
}

/** Moves nothing. It says where traffic goes if anything fails, for versions that have some from the start. */
function armWork(fallback: Fallback): StagedWork[] {
  return [{ type: "route", keys: [], routes: [], fallback, isPartial: true }];
}

/** The versions that a killed command had switched to can still go back, while the one before them stands whole. */
function rearmWork(moved: readonly TrafficSwitch[], { judgesTraffic }: ApplyPolicy): StagedWork[] {
  // An idle version that is the younger of the two is one that was given up.
  const bornAt = (deployment: KubeObject | undefined): string => deployment?.metadata.creationTimestamp ?? "";
  const uncommitted = moved.filter(
    ({ to, others: [other, ...more] }) =>
      to.wasOnTrial &&
      to.differsFromLastGood &&
      other &&
      more.length === 0 &&
      hasReadyPod(other.live) &&
      bornAt(other.live) <= bornAt(to.live),
  );
  const routes =
    judgesTraffic === false ? [] : routesBackToPrevious(uncommitted.map((one) => ({ ...one, from: one.others[0] })));
  const onInterrupt = uncommitted.some(({ to }) => to.settings.strategy === "canary");
  return routes.length > 0 ? armWork({ routes, onInterrupt }) : [];
}

function rolloutWork(planned: Changes, policy: ApplyPolicy): StrategyWork {
  const { changes, removals } = planned;
  const all = switchesOf(changes, removals);
  const { calledOff, moving, moved } = byState(all);
  const switches = [...moving, ...moved];
  const isHeld = policy.promote === false && moving.length > 0;
  const { switched, leading, late, inTheWay } = withheldFor(moving, switches, changes, isHeld);

  const canaries = policy.judgesTraffic === false ? [] : canariesOf(moving, changes);
  const resumed = canaries.filter(({ mark }) => mark && mark.share > 0);
  const retreats = retreatsOf(all, canaries);
  const stranded = retreats.filter(isStranded);
  const without = (others: readonly TrafficSwitch[]): TrafficSwitch[] =>
    moving.filter(({ to }) => !others.some((other) => other.to === to));
  const fallback = {
    routes: [...routesBackToPrevious(without([...canaries, ...stranded])), ...routesBackToStable(canaries, true)],
    onInterrupt: canaries.length > 0,
  };

  // What a canary in flight has edited stays so. A route that does not change has nothing to be written early.
  const routes = routesOf(canaries).filter((route) => routesOf(resumed).includes(route) || !isChanging(route));
  const ownServices = (list: readonly Canary[]): Change[] =>
    list.flatMap((canary) => standInsOf(canary, changes).map(({ own }) => own));
  const afterSwitch = [...new Set([...leading, ...splitRoutesOf(stranded, planned)])];
  // Other workloads have all of their traffic already, so they are not left unjudged through steps and holds. A command
  // that goes on from a step cannot know that their watch was finished, and so repeats it at its end.
  const isSlow = isHeld || canaries.length > 0;
  const switching = changes.filter((change) => switches.some(({ to }) => to === change));
  const isResumed = resumed.length > 0;
  const watchedEarly = changes.filter((change) => !switching.includes(change) && (!isResumed || isChanging(change)));

  return {
    withheld: keysOf([...switched, ...afterSwitch, ...late, ...routes, ...ownServices(resumed)]),
    first: [
      ...retreatWork(
        retreats.filter((retreat) => !isStranded(retreat)),
        planned,
      ),
      ...(isResumed ? armWork({ routes: routesBackToStable(resumed), onInterrupt: true }) : rearmWork(moved, policy)),
    ],
    beforeMain: [
      ...drainWork(calledOff),
      ...deleteWork(calledOff),
      ...pinWork(without([...resumed, ...stranded])),
      ...clearingWork(canaries, removals),
    ],
    afterTasks: [
      ...trialWork(without(resumed).map(({ to }) => to)),
      ...(isSlow ? observeWork([], [], watchedEarly, policy) : []),
      ...(isHeld ? holdWork(switches) : []),
      ...canaryWork(canaries, editsOf(canaries, planned), policy),
      ...committing([
        ...switchWork(moving, switched, fallback),
        ...writeWork("switch", [...afterSwitch, ...ownServices(canaries).filter(({ steered }) => steered)]),
        ...observeWork(switches, canaries, isSlow && !isResumed ? switching : changes, policy),
        ...restoreWork(canaries),
      ]),
      ...deleteWork(inTheWay),
      ...writeWork("switch", late),
      // A mark gives a version a new generation, and the prune spares the old one until that has been observed.
      ...awaitWork([...switching, ...switched, ...afterSwitch, ...late, ...routes]),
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
