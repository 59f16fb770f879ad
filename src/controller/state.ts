// The controller's state for one workload. It is kept in an annotation, so its keys are a stored format. Templates are
// named by their digests.
import * as v from "valibot";
import { jsonAnnotation } from "../model/json-annotation.ts";
import { CONTROLLER_STATE } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { REASONS } from "./notices.ts";

const NOTICE = v.object({ id: v.string(), reason: v.picklist(REASONS), message: v.string() });

/** A rollback under way. `from` and `request` move into the state's own fields once the template is written. */
const PENDING_ROLLBACK = v.object({
  to: v.string(),
  notice: NOTICE,
  from: v.optional(v.string()),
  request: v.optional(v.string()),
});

const STATE = v.object({
  /** The last template that was seen complete. */
  good: v.optional(v.string()),
  /** A template that is left in place even if it is failing. It may still become the good one. */
  left: v.optional(v.string()),
  /** The templates that were rolled back since the good one changed, once for each time. */
  undone: v.optional(v.array(v.string())),
  /** The rollback under way. It is saved first, so that the next leader can report it and finish it. */
  returning: v.optional(PENDING_ROLLBACK),
  /** The last request that came in a manifest, and whether a repeat of it has been reported. */
  request: v.optional(v.object({ key: v.string(), repeated: v.optional(v.boolean()) })),
});

export type ControllerState = v.InferOutput<typeof STATE>;
export type PendingRollback = v.InferOutput<typeof PENDING_ROLLBACK>;

/** Reads the state annotation. One with another UID came along in a saved manifest, and is ignored. */
export function controllerStateOf(workload: KubeObject): ControllerState {
  const stored = jsonAnnotation(workload, CONTROLLER_STATE);
  const parsed = v.safeParse(STATE, stored);
  const isOwn = v.is(v.object({ uid: v.literal(workload.metadata.uid ?? "") }), stored);
  return parsed.success && isOwn ? parsed.output : {};
}

/** The state as the annotation's value, or undefined when there is nothing to keep. */
export function stateText(
  workload: KubeObject,
  { good, left, undone, returning, request }: ControllerState,
): string | undefined {
  const kept = { good, left, undone, returning, request };
  const isEmpty = Object.values(kept).every((value) => value === undefined);
  return isEmpty ? undefined : JSON.stringify({ uid: workload.metadata.uid, ...kept });
}

/** How often one template is rolled back. One repeat may be a pipeline's retry; more means that a tool enforces it. */
export const MAX_ROLLBACKS = 2;
const MAX_REMEMBERED = 20;

export function timesRolledBack({ undone = [] }: ControllerState, template: string): number {
  return undone.filter((other) => other === template).length;
}

export function withRolledBack(state: ControllerState, template: string): ControllerState {
  return { ...state, undone: [...(state.undone ?? []), template].slice(-MAX_REMEMBERED) };
}

export function withRollbackCounted(
  state: ControllerState,
  { from, request, ...returning }: PendingRollback,
): ControllerState {
  const counted = from === undefined ? state : withRolledBack(state, from);
  return { ...counted, returning, request: request === undefined ? state.request : { key: request } };
}

/**
 * Records a template as good. Only a new good template clears the rollback counts, since each rollback completes the
 * old one again.
 */
export function withGood(state: ControllerState, template: string): ControllerState {
  if (state.good === template) return state;
  const isRecovery = state.good === undefined && state.left === template;
  const undone = isRecovery ? state.undone?.filter((other) => other !== template) : undefined;
  return { ...state, good: template, left: undefined, undone };
}
