import { misuse } from "../model/problem.ts";
import { DURATION_FORMS, formatDuration, parseDuration } from "../util/duration.ts";
import { withSignals } from "./abort.ts";
import { ConnectionError } from "./connection.ts";
import type { ConnectionOptions } from "./types.ts";

export const REQUEST_TIMEOUT = "REQUEST_TIMEOUT";

/** The longest delay that a timer can have. Node fires a longer one at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** The option in milliseconds. */
export function requestTimeoutOf({ requestTimeout: given = 0 }: ConnectionOptions): number {
  const milliseconds = typeof given === "string" ? parseDuration(given) : given;
  if (milliseconds !== undefined && milliseconds >= 0) return milliseconds;
  throw misuse(`requestTimeout must be milliseconds, or ${DURATION_FORMS}, not ${given}`);
}

/** Limits one try of a request, unless `milliseconds` is 0. A late reply counts as a lost one, which may have had effect. */
export function withRequestTimeout<T>(
  milliseconds: number,
  signal: AbortSignal,
  attempt: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  if (milliseconds === 0) return attempt(signal);
  const limit = new AbortController();
  const reason = `no reply within the request timeout of ${formatDuration(milliseconds)}`;
  const expire = (): void => limit.abort(new ConnectionError("sent", { code: REQUEST_TIMEOUT, reason }));
  const timer = setTimeout(expire, Math.min(milliseconds, LONGEST_TIMER));
  return withSignals([signal, limit.signal], attempt).finally(() => clearTimeout(timer));
}
