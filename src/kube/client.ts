// Makes one call to the API server: queues it, sends it, and retries it.
import { setTimeout as sleep } from "node:timers/promises";
import type { Emit } from "../model/events.ts";
import { Unreachable } from "../model/problem.ts";
import type { Fields } from "../util/data.ts";
import { toJson } from "../util/json.ts";
import { untilAborted, withSignals } from "./abort.ts";
import { ApiError } from "./api-error.ts";
import { trackReachability } from "./reachability.ts";
import type { Credential, Credentials } from "./credentials.ts";
import { createLimiter, type Permit } from "./limiter.ts";
import { ConnectionError, type Reply, IDLE_LIMIT } from "./connection.ts";
import type { ResolvedContext } from "./resolve-context.ts";
import { withRequestTimeout } from "./request-timeout.ts";
import { readObject, readApiError, warningsOf, withoutCredential } from "./reply.ts";
import { retryBudgetFor, backoff, GATEWAY_CODES } from "./retry.ts";
import type { Transport } from "./transport.ts";

/** A request to the API server. It must be safe to repeat. */
export type Call = {
  method?: string;
  path: string;
  accept?: string;
  gzip?: boolean;
  body?: unknown;
  contentType?: string;
  /** The queue to wait in. Reads wait behind reads, and writes behind writes. */
  queue?: "reads" | "writes" | "none";
  /**
   * Give up on server errors after a few tries. It is for what lies behind the API server and may be down by itself.
   */
  bestEffort?: boolean;
  /** How long the reply may be quiet, in milliseconds. */
  idleTimeout?: number;
  /** The reply is a watch or a followed log, which the request timeout must not end. */
  stream?: boolean;
  /** The object's `Kind/name`, for a warning. */
  about?: string;
  signal?: AbortSignal;
  beforeSend?: (uncertain: boolean) => Promise<void>;
  onRetry?: () => void;
};

export type Client = {
  /**
   * Makes a call, and gives each successful reply to `read`. When that throws a `ConnectionError`, the call is retried.
   */
  call: <T>(call: Call, read: (reply: Reply) => Promise<T>) => Promise<T>;
  json: (call: Call) => Promise<Fields>;
  /** Sends a call once. Whatever comes back, or does not, says nothing about our contact with the API server. */
  sendOnce: (call: Call, signal: AbortSignal) => Promise<Reply>;
  hasPings: () => boolean;
  closed: AbortSignal;
};

export type ClientParts = {
  resolved: ResolvedContext;
  credentials: Credentials;
  transport: Transport;
  concurrency: number;
  contactTimeout: number;
  /** The limit on one try of a call. 0 is none. */
  requestTimeout: number;
  emit: Emit;
  closed: AbortSignal;
};

/** What has gone wrong with one call so far. */
type RetryHistory = Streak & {
  /**
   * The failures for each HTTP status. Each has its own budget, so that an outage does not use up the tries of a later
   * 500.
   */
  byStatus: Map<number, Streak>;
  rejections: number;
  silences: number;
  uncertain: boolean;
};
type Streak = { failures: number; since: number };

const READS_IN_FLIGHT = 48;
const BEST_EFFORT = { tries: 6, milliseconds: 0 };
/** The longest idle timeout. The server gives up on a request after a minute. */
const MAX_IDLE_TIMEOUT = 70_000;

export function openClient(parts: ClientParts): Client {
  const { resolved, credentials, transport, contactTimeout, emit, closed } = parts;
  const prefix = resolved.server.pathname.replace(/\/+$/, "");
  const limiters = { reads: createLimiter(READS_IN_FLIGHT), writes: createLimiter(parts.concurrency), none: undefined };
  const reachability = trackReachability(resolved, contactTimeout, emit);
  const warned = new Set<string>();
  let everAccepted = false;

  async function send(call: Call, credential: Credential, idleTimeout: number, signal: AbortSignal): Promise<Reply> {
    const { method = "GET", path } = call;
    const body = call.body === undefined ? undefined : toJson(call.body);
    const headers = {
      ...resolved.impersonation,
      accept: call.accept ?? "application/json",
      "user-agent": "tiderun",
      ...(credential.authorization ? { authorization: credential.authorization } : {}),
      ...(call.gzip && !resolved.cluster["disable-compression"] ? { "accept-encoding": "gzip" } : {}),
      ...(body === undefined ? {} : { "content-type": call.contentType ?? "application/json" }),
    };
    const started = performance.now();
    let reply: Reply | undefined;
    try {
      const request = { method, path: prefix + path, headers, body, idleTimeout, signal };
      return (reply = await untilAborted(transport.send(request, credential.certificate), signal));
    } finally {
      const milliseconds = Math.round(performance.now() - started);
      emit({ type: "request", method, path, ...(reply ? { status: reply.status } : {}), milliseconds });
      for (const message of reply ? warningsOf(reply) : [])
        warnOnce(withoutCredential(message, credential.authorization), call.about);
    }
  }

  function warnOnce(message: string, object: string | undefined): void {
    if (warned.has(message)) return;
    warned.add(message);
    emit({ type: "warning", warning: { code: "server-warning", ...(object ? { object } : {}), message } });
  }

  /** The idle timeout of a try. Without PINGs a slow answer looks like a dead connection, so each try waits longer. */
  function idleTimeoutFor(call: Call, { silences }: RetryHistory): number {
    const unpinged = Math.min(MAX_IDLE_TIMEOUT, IDLE_LIMIT * 2 ** silences);
    return call.idleTimeout ?? (transport.hasPings() ? MAX_IDLE_TIMEOUT : unpinged);
  }

  function renewOrGiveUp(rejected: Credential, history: RetryHistory): void {
    const rejections = ++history.rejections;
    // A plugin is run again only once, since it may ask the user to log in. A token file is read again each time.
    if (rejections === 1 || !credentials.fromPlugin) credentials.discard(rejected);
    // A credential that has worked gets more tries. The error may be the server's, or a new token may be about to
    // arrive.
    if (rejections < (everAccepted ? 6 : 2) || reachability.isWarmingUp()) return;
    throw new Unreachable({
      code: "credentials",
      message: `the API server at ${resolved.server.origin} did not accept the credentials of ${resolved.credentialSource}`,
      hint: "They may have expired. Log in again, or fetch a new kubeconfig.",
    });
  }

  /** Throws unless the call should be tried again. */
  function throwUnlessRetryable(error: ApiError | ConnectionError, call: Call, history: RetryHistory): void {
    const now = performance.now();
    history.uncertain ||= error instanceof ConnectionError ? error.progress === "sent" : error.code >= 500;
    if (error instanceof ConnectionError || isGatewayError(error, call))
      return reachability.failed(error, { failures: history.failures, failingFor: now - history.since });
    if (error.code === 403 && reachability.isWarmingUp()) return;
    const usual = retryBudgetFor(error, call.path, contactTimeout);
    const budget = usual && call.bestEffort && error.code >= 500 ? BEST_EFFORT : usual;
    const streak = history.byStatus.get(error.code) ?? { failures: 0, since: now };
    history.byStatus.set(error.code, streak);
    streak.failures++;
    if (!budget || (streak.failures >= budget.tries && now - streak.since >= budget.milliseconds)) throw error;
  }

  async function sendWithRetries<T>(
    call: Call,
    read: (reply: Reply) => Promise<T>,
    signal: AbortSignal,
    permit?: Permit,
  ): Promise<T> {
    const history: RetryHistory = {
      failures: 0,
      since: 0,
      byStatus: new Map(),
      rejections: 0,
      silences: 0,
      uncertain: false,
    };
    for (;;) {
      const credential = await untilAborted(credentials.current(), signal);
      await call.beforeSend?.(history.uncertain);
      const started = performance.now();
      let retryAfter: string | undefined;
      try {
        return await withRequestTimeout(call.stream ? 0 : parts.requestTimeout, signal, async (limit) => {
          const reply = await send(call, credential, idleTimeoutFor(call, history), limit);
          retryAfter = reply.headers["retry-after"];
          const apiError = reply.status < 300 ? undefined : await readApiError(reply, credential.authorization);
          // A first success counts only after its body is read, because until then this could be any web server.
          if (apiError ? !isGatewayError(apiError, call) : everAccepted) reachability.answered();
          if (apiError) throw apiError;
          const result = await read(reply);
          if (!everAccepted) reachability.answered();
          everAccepted = true;
          return result;
        });
      } catch (error) {
        if (signal.aborted || !(error instanceof ApiError || error instanceof ConnectionError)) throw error;
        const now = performance.now();
        if (history.failures++ === 0) history.since = error instanceof ConnectionError && !everAccepted ? started : now;
        if (now - started >= IDLE_LIMIT) history.silences++;
        if (error.code === 429) permit?.throttled();
        if (error.code === 401) {
          renewOrGiveUp(credential, history);
        } else {
          history.rejections = 0;
          throwUnlessRetryable(error, call, history);
        }
      }
      call.onRetry?.();
      await sleep(backoff(history.failures, retryAfter), undefined, { signal });
    }
  }

  function perform<T>(call: Call, read: (reply: Reply) => Promise<T>): Promise<T> {
    return withSignals([call.signal, closed], async (signal) => {
      // The permit is held between tries, so that a struggling server gets fewer requests and not more.
      const permit = await limiters[call.queue ?? "reads"]?.acquire(signal);
      let succeeded = false;
      try {
        const result = await sendWithRetries(call, read, signal, permit);
        succeeded = true;
        return result;
      } finally {
        permit?.release(succeeded);
      }
    });
  }

  async function sendOnce(call: Call, signal: AbortSignal): Promise<Reply> {
    return send(call, await untilAborted(credentials.current(), signal), MAX_IDLE_TIMEOUT, signal);
  }

  return { call: perform, json: (call) => perform(call, readObject), sendOnce, hasPings: transport.hasPings, closed };
}

function isGatewayError({ code }: ApiError, call: Call): boolean {
  return GATEWAY_CODES.includes(code) && !call.bestEffort;
}
