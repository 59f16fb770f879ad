// The small edits that the workload commands make, as plain data.

import type { Fields } from "../util/data.ts";
import type { Pod } from "./kinds.ts";
import type { KubeObject } from "./object.ts";

/** A pod template. Without a `changeCause` that annotation goes, or history would give the last change's cause. */
export type TemplateChange = { template: Fields; changeCause?: string };

/**
 * How to make a new attempt at the current revision.
 * - `pods`: delete those that are not ready. Their successors give a Deployment a new deadline.
 * - `replica-set`: delete one that could create no pod. It comes back under the same number, with a new deadline.
 * - `wake`: make the controller that cannot create the missing pods try again now.
 */
export type Retry = { by: "pods"; pods: Pod[] } | { by: "replica-set" | "wake"; owner: KubeObject };

export type WorkloadPatch =
  /** The image for each container of a given name. `*` stands for all the others. */
  | { type: "images"; images: Record<string, string>; changeCause?: string; manager?: string }
  | { type: "restart"; stamp: string; manager?: string }
  /**
   * Replaces the template that was seen when the patch was planned, and is refused if someone has written another.
   * `fields` are set in the same write, or removed where they have no value. `resume` also ends a pause.
   */
  | ({ type: "template"; resume?: boolean; fields?: { path: string[]; value?: unknown }[] } & TemplateChange)
  | { type: "pause" }
  | { type: "resume" }
  | { type: "retry"; retry: Retry };
