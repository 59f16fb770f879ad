// A canary's steps as users write them, and the mark that says how far one has got.

import { at, numberAt, textAt } from "../util/data.ts";
import { parseDuration } from "../util/duration.ts";
import { jsonAnnotation } from "./json-annotation.ts";
import { CANARY_MARK } from "./marks.ts";
import { idOf, type KubeObject } from "./object.ts";
import type { CanaryProgress } from "./result.ts";

/** A share of the traffic, in percent, for some milliseconds. Or a hold, which waits for `promote`. */
export type CanaryStep = { share: number; for: number } | "hold";

export const DEFAULT_CANARY_STEPS: readonly CanaryStep[] = [
  { share: 10, for: 120_000 },
  { share: 50, for: 120_000 },
];

const LONGEST_STEP = 24 * 3_600_000;

function parseStep(text: string): CanaryStep | { mistake: string } {
  if (text === "hold") return text;
  const [, percent, time] = /^(\d{1,3}(?:\.\d{1,2})?)\s*%\s*:\s*(\S+)$/.exec(text) ?? [];
  const [share, duration] = [Number(percent), parseDuration(time ?? "")];
  if (duration === undefined) return { mistake: `${JSON.stringify(text)} is not a step` };
  if (share === 0 || share > 100) return { mistake: `the share in ${text} is not above 0% and at most 100%` };
  if (duration < 1000 || duration > LONGEST_STEP) return { mistake: `the time in ${text} is not from 1s to 24h` };
  return { share, for: duration };
}

/** Reads a list such as `5%:2m, hold, 50%:5m`. */
export function parseCanarySteps(text: string): { steps?: CanaryStep[]; mistake?: string } {
  const steps: CanaryStep[] = [];
  let reached = 0;
  for (const part of text.split(",")) {
    const step = parseStep(part.trim());
    if (step !== "hold") {
      if ("mistake" in step) return step;
      if (step.share < reached) return { mistake: `the share falls from ${reached}% to ${step.share}%` };
      reached = step.share;
    }
    steps.push(step);
  }
  return { steps };
}

/** A share in percent, with no more digits than it needs. */
export function formatShare(share: number): string {
  return `${Number(share.toFixed(share < 10 ? 2 : 1))}%`;
}

/** How far a canary has got. It is stored on the new version's Deployment, so fields may be added but never changed. */
export type CanaryMark = {
  /** From 1. It is past `steps` once the canary is taking all the traffic. */
  step: number;
  steps: number;
  /** In percent. */
  share: number;
  /** The stable version's size, which it must have again before traffic returns to it. */
  stableReplicas: number;
  /** A digest of the steps, since a place in one list of them means nothing in another. */
  of?: string;
  /** The step is a hold, and `promote` goes on with the next. */
  held?: boolean;
};

export function canaryMarkOf(deployment: KubeObject | undefined): CanaryMark | undefined {
  const mark = deployment && jsonAnnotation(deployment, CANARY_MARK);
  const [step, steps, share, stableReplicas] = ["step", "steps", "share", "stableReplicas"].map((field) =>
    numberAt(mark, field),
  );
  if (step === undefined || steps === undefined || share === undefined || stableReplicas === undefined)
    return undefined;
  return { step, steps, share, stableReplicas, of: textAt(mark, "of"), held: at(mark, "held") === true };
}

/** Such as `step 2 of 4, with 25% of the traffic`. */
export function canaryText({ step, steps, share }: Pick<CanaryMark, "step" | "steps" | "share">): string {
  const place = step > steps ? "the end of its steps" : `step ${step} of ${steps}`;
  return `${place}, with ${share > 0 ? `${formatShare(share)} of the` : "no"} traffic`;
}

export function canaryProgressOf(deployment: KubeObject): CanaryProgress[] {
  const mark = canaryMarkOf(deployment);
  return mark ? [{ object: idOf(deployment), step: mark.step, steps: mark.steps, share: mark.share }] : [];
}
