// Decides which of the server's errors are worth another try, and how soon.
import { ApiError } from "./api-error.ts";

/**
 * How long to retry. A call is given up once it has been tried `tries` times and has been failing for `milliseconds`.
 */
export type RetryBudget = { tries: number; milliseconds: number };

export const GATEWAY_CODES: readonly number[] = [502, 503, 504];

/** Matches the 500s that the server gives however often it is asked. */
const DETERMINISTIC =
  /failed to (create typed|create manager|convert|merge config|prune fields|allocate)|not declared in schema|denied the request|error decoding|cannot unmarshal/;
const WEBHOOK = /failed calling webhook|conversion webhook/;
const STORAGE = /etcd|rpc error|context deadline exceeded|connection refused/;
const UNEXPLAINED_LIMIT = 15_000;
const MAX_BACKOFF = 1000;
const MAX_RETRY_AFTER = 30_000;

export function retryBudgetFor(error: ApiError, path: string, contactTimeout: number): RetryBudget | undefined {
  const untilContactTimeout = { tries: 6, milliseconds: contactTimeout };
  const bounded = { tries: 6, milliseconds: Math.min(contactTimeout, UNEXPLAINED_LIMIT) };
  if (error.code === 429 || GATEWAY_CODES.includes(error.code)) return untilContactTimeout;
  if (error.code === 409) return isQuotaRace(error, path) ? untilContactTimeout : undefined;
  if (error.code !== 500) return undefined;
  if (WEBHOOK.test(error.message)) return { tries: 3, milliseconds: 0 };
  if (DETERMINISTIC.test(error.message)) return undefined;
  return STORAGE.test(error.message) ? untilContactTimeout : bounded;
}

/** Whether a 409 is about the namespace's quota. Admission charges each write to it, and passes on a conflict there. */
function isQuotaRace({ details: { kind = "" }, reason }: ApiError, path: string): boolean {
  return reason === "Conflict" && kind.endsWith("resourcequotas") && !path.includes(`/${kind}/`);
}

/** Milliseconds to wait after the given number of failures in a row. */
export function backoff(failures: number, retryAfter?: string): number {
  const own = Math.min(MAX_BACKOFF, 30 * 2 ** failures) * (0.5 + Math.random() / 2);
  const asked = /^\d+$/.test(retryAfter ?? "") ? Number(retryAfter) * 1000 : Date.parse(retryAfter ?? "") - Date.now();
  return asked > 0 ? Math.min(asked, MAX_RETRY_AFTER) + own / 4 : own;
}
