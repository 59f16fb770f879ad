import type { CheckReading, Judgement } from "../model/check-reading.ts";
import type { Baseline, QueryValues, TrafficCheck } from "../model/judging.ts";
import type { KubeObject } from "../model/object.ts";

/** A check with the versions that it looks at. */
export type CheckSubject = {
  check: TrafficCheck;
  /** The workload, as `Deployment/web`. */
  object: string;
  /** It is asked at each look, since pods come and go. `pods` is a regular expression, not yet escaped for PromQL. */
  candidate: () => QueryValues;
  /** The stable version: over the same time or, with `until`, over the minutes before that time. A first deploy has none. */
  stable?: Baseline;
  /** The new version's ready pods. */
  pods: () => readonly KubeObject[];
};

/** One check, while its rollout goes on. */
export type RunningCheck = { beginStep: () => void; look: () => Promise<Judgement> };

/** Judges checks over the steps of one rollout. */
export type Monitor = {
  /** Begins a step. No interval spans two steps, and each needs evidence of its own. What speaks against the version carries over. */
  beginStep: () => void;
  /** Takes one look at every check. It is called about once a second, and a server that fails is no error. */
  look: () => Promise<CheckReading[]>;
};
