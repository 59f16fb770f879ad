// Puts a draft in order: rules give slots and edges, strategies add work, and the graph becomes steps.

import type { Key } from "../model/object.ts";
import { type GraphNode, stepsOf, withAncestors } from "./graph.ts";
import { withTaskWaits } from "./running-tasks.ts";
import { accountsFirst, barrierEdges, MAIN, type OrderRule, type Slot, stageSlot, wavesOf } from "./slots.ts";
import { stageOf, STAGES } from "./stages.ts";
import type { StagedWork, Step } from "./steps.ts";
import type { Changes, Strategy } from "./strategy.ts";
import { type ApplyPolicy, byKey, type Change, type Draft, keysOf, type Plan, type Removal } from "./types.ts";
import { repairsBeforeGuarded, serversBeforeWebhooks } from "./webhooks.ts";
import { withStepDeadlines } from "./work.ts";

/** The rules that every deploy follows, in the order in which they may move a change. */
export const STANDARD_ORDER: readonly OrderRule[] = [accountsFirst, serversBeforeWebhooks, repairsBeforeGuarded];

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

function slotsOf(changes: readonly Change[], rules: readonly OrderRule[]): Map<Key, Slot> {
  const slots = new Map(changes.map((change) => [change.key, stageSlot(change)]));
  for (const rule of rules) for (const [key, slot] of rule.place?.(changes, slots) ?? []) slots.set(key, slot);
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
function withoutLastWaits(steps: readonly Step[]): Step[] {
  return withAncestors(steps, ({ type }) => type === "apply" || type === "route");
}

function orderPart(part: Part, { order, strategies, policy }: Ordering): { steps: Step[]; stages: [Key, string][] } {
  const added = strategies.flatMap((strategy) => strategy.work?.(part, policy) ?? []);
  const withheld = new Set(added.flatMap((one) => one.withheld ?? []));
  const changes = part.changes.filter(({ key }) => !withheld.has(key));
  const slots = slotsOf(changes, order);
  const edges = order.flatMap((rule) => rule.edges?.(changes, slots) ?? []);
  const changesByKey = new Map(changes.map((change) => [change.key, change]));
  const nodes: GraphNode[] = wavesOf(slots)
    .flat()
    .map((id) => ({ id, stage: slots.get(id)?.stage ?? "", change: changesByKey.get(id) }));
  const stages = nodes.map(({ id, stage }): [Key, string] => [id, stage]);

  const addNode = (id: string, position: number, weight: number, work: StagedWork | undefined): void => {
    nodes.push({ id, stage: work?.stage ?? "", work });
    slots.set(id, { stage: work?.stage ?? "", position, weight });
  };
  const beforeMain = added.flatMap((one) => one.beforeMain ?? []);
  const afterTasks = added.flatMap((one) => one.afterTasks ?? []);
  added.flatMap((one) => one.first ?? []).forEach((work, index) => addNode(`first ${index}`, -1, index, work));
  beforeMain.forEach((work, index) => addNode(`before main ${index}`, BEFORE_MAIN, index, work));
  afterTasks.forEach((work, index) => addNode(`after tasks ${index}`, AFTER_TASKS, index, work));
  addNode(END, AFTER_TASKS + 1, 0, pruneWork(part, [...beforeMain, ...afterTasks]));

  for (const change of part.changes.filter(({ key }) => withheld.has(key))) {
    const writer = afterTasks.find(
      (work) => (work.type === "apply" || work.type === "route") && work.keys.includes(change.key),
    );
    stages.push([change.key, writer?.stage ?? stageOf(change)]);
  }
  const steps = stepsOf(part.name, nodes, [...barrierEdges(slots), ...edges]);
  return { steps: withTaskWaits(part.name, policy.wait === false ? withoutLastWaits(steps) : steps, part), stages };
}

/** One component may need another's Namespace or CRD, so every component's definitions come before all other steps. */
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
  const ordered = parts.map((part) => orderPart(part, ordering));
  const stages = ordered.flatMap((part) => part.stages);
  const changes = new Map(parts.flatMap((part) => part.changes).map((change) => [change.key, change]));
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
    steps: withStepDeadlines(withDefinitionsFirst(steps), ordering.timeout),
    forgotten: draft.forgotten,
    skipped: draft.skipped,
  };
}
