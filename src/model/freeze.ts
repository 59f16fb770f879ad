// A freeze stops a release's deploys until someone ends it.
import { textAt } from "../util/data.ts";
import { whoText } from "./author.ts";
import { jsonAnnotation } from "./json-annotation.ts";
import { FREEZE } from "./marks.ts";
import type { KubeObject } from "./object.ts";

export type Freeze = {
  /** The cluster account that set it. */
  user: string;
  /** Who started the CI run that set it. */
  actor?: string;
  time: string;
  /** Why. */
  message: string;
};

/**
 * The freeze on a release's head Secret, whose metadata is enough. An annotation that was edited into something else
 * still freezes, with its text as the reason.
 */
export function freezeOf(head: KubeObject | undefined): Freeze | undefined {
  const text = head?.metadata.annotations?.[FREEZE];
  if (!head || text === undefined) return undefined;
  const fields = jsonAnnotation(head, FREEZE);
  const actor = textAt(fields, "actor");
  return {
    user: textAt(fields, "user") ?? "",
    ...(actor && { actor }),
    time: textAt(fields, "time") ?? "",
    message: textAt(fields, "message") ?? text,
  };
}

/** Who, when and why, as in `by ana at 2026-01-02T03:04:05Z: checkout is down`. */
export function freezeText(freeze: Freeze): string {
  const { time, message } = freeze;
  return `by ${whoText(freeze) || "someone"}${time && ` at ${time.replace(/\.\d+Z$/, "Z")}`}: ${message}`;
}
