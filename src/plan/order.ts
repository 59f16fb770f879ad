// Puts a draft in order: rules give slots and edges, strategies add work, and the graph becomes steps.

import { isKind, isTask } from "../model/kinds.ts";
import type { Key } from "../model/object.ts";
import { groupBy } from "../util/data.ts";
import { backendsBeforeRoutes } from "./backend-order.ts";
import { dependenciesFirst, wavesInOrder } from "./dependency-order.ts";
import { awaitedBy, withWaitsAcrossComponents } from "./dependency-waits.ts";
import { type Edge, type GraphNode, stepsOf, withAncestors, withoutConflicts } from "./graph.ts";
import { withVerdictAfterHooks } from "./post-hooks.ts";
import { withTaskWaits } from "./running-tasks.ts";
import {
  accountsFirst,
  barrierEdges,
  MAIN,
  type OrderContext,
  type OrderRule,
  type Slot,
  type Slots,
  stageSlot,
  wavesOf,
} from "./slots.ts";
import { stageOf, STAGES } from "./stages.ts";
import type { StagedWork, Step } from "./steps.ts";
import type { Changes, Strategy } from "./strategy.ts";
import { type ApplyPolicy, byKey, type Change, type Draft, keysOf, type Plan, type Removal } from "./types.ts";
import { repairsBeforeGuarded, serversBeforeWebhooks } from "./webhooks.ts";
import { dependencyWork, withStepDeadlines } from "./work.ts";

/** The rules that every deploy follows, in the order in which they may move a change. */
export const STANDARD_ORDER: readonly OrderRule[] = [
  accountsFirst,
  serversBeforeWebhooks,
  repairsBeforeGuarded,
  backendsBeforeRoutes,
  wavesInOrder,
  dependenciesFirst,
];

export type Ordering = {
  order: readonly OrderRule[];
  strategies: readonly Strategy[];
  policy: ApplyPolicy;
  timeout?: number;
};

/** One component's share of a draft. */
export type Part = Changes & { name: string };

const BEFORE_MAIN = MAIN.position - 0.5;
const AFTER_TASKS = STAGES.length;
const END = "end";

function slotsOf(changes: readonly Change[], rules: readonly OrderRule[], context: OrderContext): Map<Key, Slot> {
  const slots = new Map(changes.map((change) => [change.key, stageSlot(change)]));
  for (const rule of rules) for (const [key, slot] of rule.place?.(changes, slots, context) ?? []) slots.set(key, slot);
  return slots;
}

/** The prune of whatever no other work deletes. */
function pruneWork({ changes, removals }: Changes, works: readonly StagedWork[]): StagedWork | undefined {
  const deleted = new Set([
    ...changes.flatMap(({ write, predecessors = [] }) => (write ? predecessors : [])),
    ...works.flatMap((work) => (work.type === "delete" ? work.keys : [])),
  ]);
  const keys = keysOf(removals.filter(({ key, keep }) => !keep && !deleted.has(key)));
  return keys.length > 0 ? { type: "prune", stage: "prune", keys } : undefined;
}

/** With `--no-wait`, later stages still depend on earlier ones. So only the steps that no write follows are left out. */
function withoutLastWaits(steps: readonly Step[], slots: Slots): Step[] {
  const isKept = (step: Step): boolean =>
    step.type === "await" && step.keys.some((key) => slots.get(key)?.alwaysAwaited);
  return withAncestors(steps, (step) => step.type === "apply" || step.type === "route" || isKept(step));
}

/** Where the work goes that must precede any new pods of a Deployment: before `main`, or before the one that moved furthest ahead. */
function beforeDeployments(changes: readonly Change[], slots: Slots): number {
  return changes.reduce((first, { key, object }) => {
    const slot = isKind(object, "Deployment.apps") ? slots.get(key) : undefined;
    return slot?.movedAhead && slot.position < MAIN.position ? Math.min(first, slot.position - 0.1) : first;
  }, BEFORE_MAIN);
}

/** The tasks that something waits for, other than the stages that follow theirs. */
function prerequisitesIn(changes: readonly Change[], slots: Slots, edges: readonly Edge[]): Key[] {
  const awaited = new Set(edges.flatMap(({ ready }) => ready));
  const lastOfMain = [...slots.values()]
    .filter(({ position }) => position === MAIN.position)
    .reduce((last, { wave = 0 }) => Math.max(last, wave), -Infinity);
  return keysOf(changes.filter(({ object }) => isTask(object))).filter(
    (key) => awaited.has(key) || (slots.get(key)?.wave ?? 0) < lastOfMain,
  );
}

/** The keys of the changes in the order of their slots, and within a slot each after those that it waits for. */
function inOrder(slots: Slots, edges: readonly Edge[]): Key[] {
  const incoming = groupBy(
    edges.flatMap((edge) => edge.to.map((id) => ({ id, edge }))),
    ({ id }) => id,
  );
  const [sorted, followed] = [new Set<Key>(), new Set<Edge>()];
  const add = (key: Key): void => {
    for (const { edge } of incoming.get(key) ?? []) {
      if (followed.has(edge)) continue;
      followed.add(edge);
      edge.from.forEach(add);
    }
    sorted.add(key);
  };
  wavesOf(slots).flat().forEach(add);
  return [...sorted].filter((key) => slots.has(key));
}

type Ordered = { steps: Step[]; stages: [Key, string][]; prerequisites: Key[] };

function orderPart(part: Part, all: ReadonlyMap<Key, Change>, { order, strategies, policy }: Ordering): Ordered {
  const added = strategies.flatMap((strategy) => strategy.work?.(part, policy) ?? []);
  const withheld = new Set(added.flatMap((one) => one.withheld ?? []));
  const changes = part.changes.filter(({ key }) => !withheld.has(key));
  const late = part.changes.filter(({ key }) => withheld.has(key));
  const context = { policy, withheld: late };
  const slots = slotsOf(changes, order, context);
  const ruled = order.flatMap((rule) => rule.edges?.(changes, slots, context) ?? []);
  const edges = withoutConflicts(ruled, barrierEdges(slots));
  const prerequisites = prerequisitesIn(changes, slots, edges);
  const own = new Set(keysOf(part.changes));
  const nodes = inOrder(slots, edges).map((id): GraphNode => {
    const change = all.get(id);
    return { id, stage: slots.get(id)?.stage ?? "", change, awaits: change && awaitedBy(change, own, all) };
  });
  const stages = nodes.map(({ id, stage }): [Key, string] => [id, stage]);

  const addNode = (id: string, position: number, weight: number, work: StagedWork | undefined): void => {
    nodes.push({ id, stage: work?.stage ?? "", work });
    slots.set(id, { stage: work?.stage ?? "", position, weight });
  };
  const beforeMain = added.flatMap((one) => one.beforeMain ?? []);
  const afterTasks = [
    ...late.flatMap((change) => dependencyWork("", [change], awaitedBy(change, own, all))),
    ...added.flatMap((one) => one.afterTasks ?? []),
  ];
  const early = beforeDeployments(changes, slots);
  added.flatMap((one) => one.first ?? []).forEach((work, index) => addNode(`first ${index}`, -1, index, work));
  beforeMain.forEach((work, index) => addNode(`before main ${index}`, early, index, work));
  afterTasks.forEach((work, index) => addNode(`after tasks ${index}`, AFTER_TASKS, index, work));
  addNode(END, AFTER_TASKS + 1, 0, pruneWork(part, [...beforeMain, ...afterTasks]));

  for (const change of late) {
    const writer = afterTasks.find(
      (work) => (work.type === "apply" || work.type === "route") && work.keys.includes(change.key),
    );
    stages.push([change.key, writer?.stage ?? stageOf(change)]);
  }
  const steps = withVerdictAfterHooks(stepsOf(part.name, nodes, [...barrierEdges(slots), ...edges]), changes);
  return {
    steps: withTaskWaits(part.name, policy.wait === false ? withoutLastWaits(steps, slots) : steps, part),
    stages,
    prerequisites,
  };
}

/** Puts every component's definitions before all other steps, since one may need another's Namespace or CRD. */
function withDefinitionsFirst(steps: readonly Step[]): Step[] {
  const definitions = withAncestors(steps, ({ stage }) => stage === "definitions");
  const rest = steps.filter((step) => !definitions.includes(step));
  return [
    ...definitions,
    ...rest.map((step) => {
      const foreign = definitions.filter(({ component }) => component !== step.component).map(({ id }) => id);
      return { ...step, after: [...step.after, ...foreign] };
    }),
  ];
}

export function orderPlan(draft: Draft, parts: readonly Part[], ordering: Ordering): Plan {
  const changes = new Map(parts.flatMap((part) => part.changes).map((change) => [change.key, change]));
  const ordered = parts.map((part) => orderPart(part, changes, ordering));
  const stages = ordered.flatMap((part) => part.stages);
  for (const change of ordered.flatMap((part) => part.prerequisites).flatMap((key) => changes.get(key) ?? []))
    changes.set(change.key, { ...change, isPrerequisite: true });
  const steps = ordered.flatMap((part) => part.steps);
  const deleted = new Set(steps.flatMap((step) => (step.type === "delete" ? step.keys : [])));
  const unverified = (removal: Removal): Removal =>
    ordering.policy.wait === false && !deleted.has(removal.key)
      ? { ...removal, keep: removal.keep ?? "nothing is pruned with --no-wait" }
      : removal;
  return {
    changes: byKey(stages.flatMap(([key]) => changes.get(key) ?? [])),
    removals: byKey(parts.flatMap(({ removals }) => removals).map(unverified)),
    stages: Object.fromEntries(stages),
    components: parts.map(({ name, removals }, index) => ({
      name,
      changes: ordered[index]?.stages.map(([key]) => key) ?? [],
      removals: keysOf(removals),
    })),
    steps: withStepDeadlines(withWaitsAcrossComponents(withDefinitionsFirst(steps)), ordering.timeout),
    forgotten: draft.forgotten,
    skipped: draft.skipped,
  };
}
