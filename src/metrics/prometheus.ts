// Asks Prometheus, through the API server or by URL, and reads its answers.
import { withTimeLimit } from "../kube/abort.ts";
import { withQuery } from "../kube/paths.ts";
import type { Runtime } from "../kube/runtime.ts";
import type { PrometheusAddress } from "../model/judging.ts";
import { at, fieldsAt, type Fields, itemsAt, textAt } from "../util/data.ts";
import { formatDuration } from "../util/duration.ts";
import { BadQuery } from "./promql.ts";

export const TOKEN_VARIABLE = "TIDERUN_PROMETHEUS_TOKEN";

/** Prometheus gave no answer to a query, through no fault of the query. */
export class NoAnswer extends Error {
  readonly isForbidden: boolean;

  constructor(message: string, isForbidden = false) {
    super(message);
    this.isForbidden = isForbidden;
  }
}

/** Times are in milliseconds. A value may be NaN or infinite. */
export type Series = { labels: Fields; points: { time: number; value: number }[] };
/** `type` is Prometheus' own word: vector, scalar, matrix or string. */
export type QueryResult = { type: string; series: Series[] };
export type Range = { start: number; end: number; step: number };

/** Runs a query, now or over a range. It rejects with `BadQuery`, with `NoAnswer`, or when the command is aborted. */
export type Prometheus = (query: string, range?: Range) => Promise<QueryResult>;

type HttpAnswer = { status: number; body: string };

const MAX_BYTES = 32 * 2 ** 20;

function nameOf(address: PrometheusAddress): string {
  if ("service" in address) return `Prometheus at ${address.service}`;
  return URL.canParse(address.url) ? `Prometheus at ${new URL(address.url).origin}` : "Prometheus";
}

async function askService(
  { cluster }: Runtime,
  service: string,
  path: string,
  signal: AbortSignal,
): Promise<HttpAnswer> {
  const [, namespace, name, port] = /^([^/:]+)\/([^/:]+):([^/:]+)$/.exec(service) ?? [];
  if (!namespace || !name || !port) throw new Error("its address is not NAMESPACE/NAME:PORT");
  const reply = await cluster.proxy({ kind: "Service", namespace, name, port, path, maxBytes: MAX_BYTES, signal });
  if (reply.from === "target") return reply;
  throw new NoAnswer(reply.message, reply.status === 403);
}

function seriesIn(data: unknown): Series[] {
  const pointOf = (pair: unknown): Series["points"] =>
    Array.isArray(pair)
      ? [{ time: Number(pair[0]) * 1000, value: Number(String(pair[1]).replace("Inf", "Infinity")) }]
      : [];
  if (at(data, "resultType") === "scalar") return [{ labels: {}, points: pointOf(at(data, "result")) }];
  return itemsAt(data, "result").map((item) => ({
    labels: fieldsAt(item, "metric"),
    points: (Array.isArray(item.values) ? item.values : [item.value]).flatMap(pointOf),
  }));
}

function readAnswer({ status, body }: HttpAnswer): QueryResult {
  let answer: unknown;
  try {
    answer = JSON.parse(body);
  } catch {
    // The body is not quoted. It may be a page of any length, or repeat the request's token.
  }
  const type = textAt(answer, "data", "resultType");
  if (status === 200 && type) return { type, series: seriesIn(at(answer, "data")) };
  if (status === 401 || status === 403) throw new NoAnswer(`it answered ${status}, so it needs a valid token`, true);
  if (status >= 300 && status < 400) throw new NoAnswer(`it answered ${status}, and redirects are not followed`);
  const error = textAt(answer, "error");
  if (error && (status === 400 || status === 422))
    throw new BadQuery(error.replace(/^invalid parameter "query": /, ""));
  throw new NoAnswer(error ?? `it answered ${status}, and not with the result of a query`);
}

/** `timeLimit` is how many milliseconds each query may take. */
export function openPrometheus(
  runtime: Runtime,
  address: PrometheusAddress | undefined,
  timeLimit: number,
  env = process.env,
): Prometheus {
  const token = env[TOKEN_VARIABLE]?.trim();
  const printable = (text: string): string =>
    (token ? text.replaceAll(token, "***") : text).replaceAll(/\p{Cc}+/gu, " ").slice(0, 500);

  return async (query, range) => {
    if (!address) throw new NoAnswer("no Prometheus is named: add `prometheus` to tiderun.yaml");
    const seconds = range && { start: range.start / 1000, end: range.end / 1000, step: range.step / 1000 };
    const path = withQuery(`/api/v1/${range ? "query_range" : "query"}`, { query, ...seconds });
    const ask = async (signal: AbortSignal): Promise<HttpAnswer> =>
      "service" in address
        ? askService(runtime, address.service, path, signal)
        : (await import("./direct.ts")).askUrl(address.url, path, { token, maxBytes: MAX_BYTES, signal });
    try {
      return readAnswer(await withTimeLimit(runtime, timeLimit, ask));
    } catch (error) {
      runtime.signal.throwIfAborted();
      if (error instanceof BadQuery) throw new BadQuery(printable(error.message));
      const isForbidden = error instanceof NoAnswer && error.isForbidden;
      throw new NoAnswer(`${nameOf(address)} cannot be asked: ${printable(reasonFor(error, timeLimit))}`, isForbidden);
    }
  };
}

/** Why a request that had a time limit failed. */
export function reasonFor(error: unknown, timeLimit: number): string {
  if (!(error instanceof Error)) return String(error);
  if (error.name === "TimeoutError") return `no answer in ${formatDuration(timeLimit)}`;
  return error.message || (textAt(error, "code") ?? error.name);
}
