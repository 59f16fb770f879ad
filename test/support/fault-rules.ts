// The faults that the fault proxy can inject, and the seeded choice of the requests that meet them.
import { createHash } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";

export type Seen = {
  method: string;
  /** Without the query, or the proxy's prefix. */
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: string;
  /** It changes the cluster: it is no read, dry run or review. */
  write: boolean;
  watch: boolean;
  /** Set once it is answered. */
  status?: number;
  /** The server's own answer, which the client may never hear. */
  served?: number;
  /** The fault that it met. */
  fault?: Fault;
};

export type Fault =
  /** Answers in the server's place. With `stored`, the server gets the request all the same. */
  | { status: number; message?: string; reason?: string; details?: object; retryAfter?: number; stored?: boolean }
  /** The server gets the request, and the client gets a reset. */
  | "lose-reply"
  /** The server does not get the request, and the client gets a reset. */
  | "lose-request"
  /** Stops a watch or a followed log after this many milliseconds. */
  | { stop: Stop; after: number };

/** `end` is a normal end, `cut` a reset, and `expire` a watch's 410 event. */
export type Stop = "end" | "cut" | "expire";

export type Match = (request: Seen) => unknown;
/** By default it hits every request. `chance` is from 0 to 1, and `times` ends the rule after that many hits. */
export type Rule = { when?: Match; chance?: number; times?: number; fault: Fault };

/** What a write gets when it loses the race to update its namespace's quota. */
export const QUOTA_CONFLICT: Fault = {
  status: 409,
  reason: "Conflict",
  details: { name: "quota", kind: "resourcequotas" },
  message: 'Operation cannot be fulfilled on resourcequotas "quota": the object has been modified',
};

type Rules = { inject: (rule: Rule) => () => void; faultFor: (request: Seen) => Fault | undefined };

export function faultRules(seed: number): Rules {
  const rules = new Set<Rule>();
  let draws = 0;

  function faultFor(request: Seen): Fault | undefined {
    const draw = (): number => createHash("sha256").update(`${seed}/${draws++}`).digest().readUInt32BE() / 2 ** 32;
    for (const rule of rules) {
      if ((rule.when && !rule.when(request)) || (rule.chance !== undefined && draw() >= rule.chance)) continue;
      if (rule.times !== undefined && --rule.times <= 0) rules.delete(rule);
      return rule.fault;
    }
    return undefined;
  }

  return {
    faultFor,
    inject(given) {
      const rule = { ...given };
      rules.add(rule);
      return () => void rules.delete(rule);
    },
  };
}
