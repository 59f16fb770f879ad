// What the controller knows of one workload. It is kept in an annotation, and names templates by their digests.
import * as v from "valibot";
import { jsonAnnotation } from "../model/json-annotation.ts";
import { CONTROLLER_STATE } from "../model/marks.ts";
import type { KubeObject } from "../model/object.ts";
import { REASONS } from "./notices.ts";

const NOTICE = v.object({ id: v.string(), reason: v.picklist(REASONS), message: v.string() });

/** `from` and `request` are counted, and then dropped, once the template is known to have been written. */
const RETURNING = v.object({
  to: v.string(),
  notice: NOTICE,
  from: v.optional(v.string()),
  request: v.optional(v.string()),
});

const STATE = v.object({
  /** The last template that was seen complete. */
  good: v.optional(v.string()),
  /** A template that is left in place whatever its trouble. It may still become the good one. */
  left: v.optional(v.string()),
  /** The templates that were rolled back since the good one changed, once for each time. */
  undone: v.optional(v.array(v.string())),
  /** Written before a rollback, so that a successor can report it and see it through. */
  returning: v.optional(RETURNING),
  /** The last request that came in a manifest, and whether its coming again has been reported. */
  request: v.optional(v.object({ key: v.string(), repeated: v.optional(v.boolean()) })),
});

export type State = v.InferOutput<typeof STATE>;
export type Returning = v.InferOutput<typeof RETURNING>;

/** A copy that came along in a saved manifest is about another object. */
export function stateOf(workload: KubeObject): State {
  const stored = jsonAnnotation(workload, CONTROLLER_STATE);
  const parsed = v.safeParse(STATE, stored);
  const isOwn = v.is(v.object({ uid: v.literal(workload.metadata.uid ?? "") }), stored);
  return parsed.success && isOwn ? parsed.output : {};
}

/** Undefined when there is nothing to keep. */
export function stateText(workload: KubeObject, { good, left, undone, returning, request }: State): string | undefined {
  const kept = { good, left, undone, returning, request };
  const isEmpty = Object.values(kept).every((value) => value === undefined);
  return isEmpty ? undefined : JSON.stringify({ uid: workload.metadata.uid, ...kept });
}

/** A template that comes back once may be a pipeline's retry. One that keeps coming is being enforced. */
export const MOST_ROLLBACKS = 2;
const MOST_REMEMBERED = 20;

export function timesUndone({ undone = [] }: State, template: string): number {
  return undone.filter((other) => other === template).length;
}

export function withUndone(state: State, template: string): State {
  return { ...state, undone: [...(state.undone ?? []), template].slice(-MOST_REMEMBERED) };
}

export function withReturnCounted(state: State, { from, request, ...returning }: Returning): State {
  const counted = from === undefined ? state : withUndone(state, from);
  return { ...counted, returning, request: request === undefined ? state.request : { key: request } };
}

/** Finding the good template complete again is what a rollback does, so only another one wipes the slate. */
export function withGood(state: State, template: string): State {
  if (state.good === template) return state;
  const isRecovery = state.good === undefined && state.left === template;
  const undone = isRecovery ? state.undone?.filter((other) => other !== template) : undefined;
  return { ...state, good: template, left: undefined, undone };
}
