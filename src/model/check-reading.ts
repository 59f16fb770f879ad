export type Tally = { requests: number; errors: number };

/** What one check has seen of a workload's traffic. */
export type CheckReading = {
  name: string;
  /** The workload, as `Deployment/web`. */
  object: string;
  namespace?: string;
  /** `passing` means that there is evidence from this step or watch period, and that no rule has fired. */
  state: "passing" | "failed" | "no-evidence";
  /** What it saw and what that proves, or why there is no evidence. */
  detail: string;
  /** With `no-evidence`: the version looks bad, and a little more time will tell. */
  suspect?: boolean;
  /** The requests that were counted for each version. */
  new?: Tally;
  stable?: Tally;
  /** The latest value of a check against a bound. */
  value?: number;
  /** Each version's recent error rates or values, oldest first, with null where there was none. */
  recent?: { new: (number | null)[]; stable?: (number | null)[] };
};

/** What a rule makes of a check: a reading, less the names. */
export type Judgement = Omit<CheckReading, "name" | "object" | "namespace">;
