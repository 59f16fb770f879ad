// What the events so far say about each object. Both progress views read it.
import { UNOBSERVED } from "../../health/conditions.ts";
import type { Progress, TiderunEvent } from "../../model/events.ts";
import { keyOf, type ObjectId } from "../../model/object.ts";
import type { Problem } from "../../model/problem.ts";
import type { Action, State } from "../../model/result.ts";
import type { Moment, Observing } from "./traffic.ts";

export type ProgressView = { show: (event: TiderunEvent) => void; stop: () => void };
export type ViewOptions = { subject: string; verbose: boolean };

export type Row = {
  object: ObjectId;
  action?: Action;
  state?: State;
  detail?: string;
  progress?: Progress | undefined;
  /** Its detail when it was ready, while nothing has happened since but a write that its controller has yet to see. */
  wasReady?: string | undefined;
  /** The latest scaling of each of the object's ReplicaSets. */
  scaling: Map<string, { current: boolean; from: number; to: number }>;
};

export type Board = {
  stage?: string | undefined;
  /** How many writes the plan has. */
  writes?: number | undefined;
  rollingBackTo?: number;
  /** The canary step or watch period that is under way, and when its time is up. */
  observing?: { event: Observing; endsAt: number } | undefined;
  rows: Map<string, Row>;
  problems: Problem[];
  warnings: Problem[];
};

export function emptyBoard(): Board {
  return { rows: new Map(), problems: [], warnings: [] };
}

function rowOf({ rows }: Board, object: ObjectId): Row {
  const row = rows.get(keyOf(object)) ?? { object, scaling: new Map() };
  rows.set(keyOf(object), row);
  return row;
}

export function momentOf({ observing, stage }: Board): Moment | undefined {
  return observing && { event: observing.event, remaining: observing.endsAt - Date.now(), stage };
}

export function record(board: Board, event: TiderunEvent): void {
  if (["stage", "rolling-back", "problem"].includes(event.type)) board.observing = undefined;
  if (event.type === "observing") board.observing = { event, endsAt: Date.now() + event.remaining };
  else if (event.type === "planned") board.writes = event.writes;
  else if (event.type === "stage") board.stage = event.name;
  else if (event.type === "problem") board.problems.push(event.problem);
  else if (event.type === "warning") board.warnings.push(event.warning);
  else if (event.type === "applied") {
    const row = rowOf(board, event.object);
    row.action = event.action;
    // A pruned object loses its state. No health event follows for it, so it would look awaited for ever.
    if (event.action === "pruned") delete row.state;
  } else if (event.type === "scaled") rowOf(board, event.object).scaling.set(event.replicaSet, event);
  else if (event.type === "health") {
    const { state, detail, progress } = event;
    const row = rowOf(board, event.object);
    const wasReady = detail === UNOBSERVED.detail ? (row.state === "ready" ? row.detail : row.wasReady) : undefined;
    Object.assign(row, { state, detail, progress, wasReady });
  } else if (event.type === "rolling-back") {
    // The rows start afresh for the rollback. The problems stay, since they are its reason.
    Object.assign(board, { rollingBackTo: event.toRevision, rows: new Map(), stage: undefined, writes: undefined });
  }
}
