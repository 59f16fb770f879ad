// Turns nodes and the edges between them into steps. Nodes that wait for the same things share a step.

import { keyOf, nameOf } from "../model/object.ts";
import { Refusal } from "../model/problem.ts";
import { groupBy } from "../util/data.ts";
import type { Dependency, StagedWork, Step } from "./steps.ts";
import type { Change } from "./types.ts";
import { awaitWork, dependencyWork, writeWork } from "./work.ts";

/**
 * A change to make, work that a strategy asks for, or with neither a point that others can be ordered against.
 * `awaits` are the change's dependencies that no edge covers.
 */
export type GraphNode = { id: string; stage: string; change?: Change; awaits?: Dependency[]; work?: StagedWork };

/** Every node of `to` waits until every node of `from` is written, and those of `ready` have passed too. */
export type Edge = {
  from: string[];
  to: string[];
  ready: string[];
  /** It is only a default, and gives way wherever other edges ask for the opposite. */
  yields?: boolean;
};

/** The edges, with each one that yields cut down to the nodes that do not already wait for its own, by these edges or by `barriers`. */
export function withoutConflicts(edges: readonly Edge[], barriers: readonly Edge[]): Edge[] {
  const leaving = new Map<string, Edge[]>();
  const accept = (edge: Edge): Edge => {
    for (const id of edge.from) leaving.set(id, [...(leaving.get(id) ?? []), edge]);
    return edge;
  };
  const cutDown = (edge: Edge): Edge => {
    const [later, followed] = [new Set(edge.to), new Set<Edge>()];
    for (const id of later)
      for (const next of leaving.get(id) ?? []) {
        if (!followed.has(next)) for (const waiting of next.to) later.add(waiting);
        followed.add(next);
      }
    const earlier = (ids: string[]): string[] => ids.filter((id) => !later.has(id));
    return { ...edge, from: earlier(edge.from), ready: earlier(edge.ready) };
  };
  const yielding = edges.filter(({ yields }) => yields);
  if (yielding.length === 0) return [...edges];
  barriers.forEach(accept);
  return [...edges.filter(({ yields }) => !yields).map(accept), ...yielding.map((edge) => accept(cutDown(edge)))];
}

type Batch = { nodes: GraphNode[]; edges: Edge[] };

function batchesOf(nodes: readonly GraphNode[], edges: readonly Edge[]): Map<string, Batch> {
  const incoming = new Map<string, number[]>();
  for (const [index, { to }] of edges.entries())
    for (const id of to) incoming.set(id, [...(incoming.get(id) ?? []), index]);
  const alike = groupBy(nodes, ({ id, stage, change, awaits = [] }) =>
    change ? [stage, incoming.get(id), awaits.map((one) => keyOf(one.id))].join(" ") : id,
  );
  const batches = new Map<string, Batch>();
  for (const members of alike.values()) {
    const indexes = incoming.get(members[0]?.id ?? "") ?? [];
    const batch = { nodes: members, edges: indexes.flatMap((index) => edges[index] ?? []) };
    for (const { id } of members) batches.set(id, batch);
  }
  return batches;
}

function cycleRefusal(path: readonly GraphNode[]): Refusal {
  const names = path.map(({ id, change }) => (change ? nameOf(change.object) : id));
  return new Refusal({
    code: "invalid-manifest",
    message: `these objects wait for each other: ${names.join(" waits for ")}`,
    hint: "Change the stage of one of them.",
  });
}

/** The steps of one component, each after those that it waits for. A cycle is refused with its path. */
export function stepsOf(component: string, nodes: readonly GraphNode[], edges: readonly Edge[]): Step[] {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const batches = batchesOf(nodes, edges);
  const steps: Step[] = [];
  /** For each batch and edge: the ids of the steps after which it is done. */
  const ends = new Map<Batch | Edge, string[]>();
  const path: GraphNode[] = [];

  function chain(after: string[], works: readonly StagedWork[]): string[] {
    return works.reduce((before, work) => {
      const id = [component, steps.length + 1].filter(Boolean).join("/");
      steps.push({ ...work, id, component, after: before });
      return [id];
    }, after);
  }

  function endsOfEdge(edge: Edge): string[] {
    const known = ends.get(edge);
    if (known) return known;
    const written = [...new Set(edge.from.flatMap(endsOfNode))];
    const awaited = edge.ready.flatMap((id) => byId.get(id) ?? []);
    const works = awaitWork(awaited.flatMap(({ change }) => change ?? []));
    const done = chain(
      written,
      works.map((work) => ({ ...work, stage: awaited.at(-1)?.stage })),
    );
    ends.set(edge, done);
    return done;
  }

  function endsOfNode(id: string): string[] {
    const [node, batch] = [byId.get(id), batches.get(id)];
    if (!node || !batch) return [];
    const known = ends.get(batch);
    if (known) return known;
    if (path.includes(node)) throw cycleRefusal([...path.slice(path.indexOf(node)), node]);
    path.push(node);
    const after = [...new Set(batch.edges.flatMap(endsOfEdge))];
    path.pop();
    const changes = batch.nodes.flatMap(({ change }) => change ?? []);
    const done = chain(
      after,
      node.work
        ? [node.work]
        : [...dependencyWork(node.stage, changes, node.awaits), ...writeWork(node.stage, changes)],
    );
    ends.set(batch, done);
    return done;
  }

  for (const { id } of nodes) endsOfNode(id);
  return steps;
}

/** These steps, and all that they wait for. */
export function withAncestors(steps: readonly Step[], isNeeded: (step: Step) => boolean): Step[] {
  const needed = new Set<string>();
  for (const step of steps.toReversed())
    if (needed.has(step.id) || isNeeded(step)) for (const id of [step.id, ...step.after]) needed.add(id);
  return steps.filter(({ id }) => needed.has(id));
}
