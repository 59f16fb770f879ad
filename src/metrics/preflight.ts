// Tries each check before any write, so that one that cannot work refuses the deploy and does not strand it half way.
import { proxiedPath } from "../kube/proxied.ts";
import type { Runtime } from "../kube/runtime.ts";
import type { CounterCheck, HttpCheck, PrometheusAddress, TrafficCheck } from "../model/judging.ts";
import type { Problem } from "../model/problem.ts";
import { uniqueBy } from "../util/data.ts";
import { NoAnswer, openPrometheus, type Prometheus, TOKEN_VARIABLE } from "./prometheus.ts";
import { BadQuery, fill, rateFunctionIn } from "./promql.ts";
import { numberIn } from "./query-checks.ts";
import type { QueryValues } from "../model/judging.ts";

/** A check, its workload as `Deployment/web`, and the version of that which is running now. */
export type Trial = { check: TrafficCheck; object: string; running: QueryValues };

export const PATIENT_TIME_LIMIT = 10_000;

const orSkip = (fix: string): string => `${fix}, or pass --skip-checks to go on with no checks of traffic.`;

function invalid({ check, object, running }: Trial, field: string, reason: string): Problem {
  const message = `check "${check.name}" cannot use its ${field}: ${reason}`;
  return { code: "invalid-check", object, namespace: running.namespace, message, hint: orSkip("Correct the check") };
}

function unanswered({ message, isForbidden }: NoAnswer, address: PrometheusAddress | undefined): Problem {
  if (!isForbidden)
    return { code: "prometheus-unreachable", message, hint: orSkip("Check `prometheus` in tiderun.yaml") };
  const fix =
    address && "service" in address
      ? `The account needs get on services/proxy there, and a Prometheus that asks for a token needs \`url\`. Arrange that`
      : `Set ${TOKEN_VARIABLE}`;
  return { code: "forbidden", message, hint: orSkip(fix) };
}

async function tryCounter(prometheus: Prometheus, query: string): Promise<void> {
  const rate = rateFunctionIn(query);
  if (rate) throw new BadQuery(`it must give the counter itself, so leave out ${rate}() and its range`);
  const { type } = await prometheus(query);
  if (type !== "vector") throw new BadQuery(`it gives a ${type}, and must give the series of a counter`);
}

async function tryHttp({ cluster, signal }: Runtime, planned: Trial, { http }: HttpCheck): Promise<Problem[]> {
  const { namespace } = planned.running;
  if (proxiedPath(http.path ?? "/") === undefined) return [invalid(planned, "path", 'it cannot have ".." in it')];
  const permission = { verb: "get", group: "", resource: "pods", subresource: "proxy", namespace };
  if ((await cluster.denied([permission], { signal })).length === 0) return [];
  const message = `HTTP checks need get on pods/proxy in namespace ${namespace}, which the account lacks`;
  return [{ code: "forbidden", message, hint: orSkip("Grant it") }];
}

/** The problems that keep checks from working. A query that finds no series has none: the new version may bring them. */
export async function preflight(
  runtime: Runtime,
  address: PrometheusAddress | undefined,
  checks: readonly Trial[],
): Promise<Problem[]> {
  const prometheus = openPrometheus(runtime, address, PATIENT_TIME_LIMIT);

  async function tryQuery(planned: Trial, field: keyof CounterCheck | "query", query: string): Promise<Problem[]> {
    try {
      const filled = fill(query, planned.running);
      if (field === "query") numberIn(await prometheus(filled));
      else await tryCounter(prometheus, filled);
      return [];
    } catch (error) {
      if (error instanceof NoAnswer) return [unanswered(error, address)];
      if (!(error instanceof BadQuery)) throw error;
      return [invalid(planned, field === "query" ? field : `query for ${field}`, error.message)];
    }
  }

  const tries = checks.flatMap((planned) => {
    const { check } = planned;
    if ("http" in check) return [tryHttp(runtime, planned, check)];
    if ("query" in check) return [tryQuery(planned, "query", check.query)];
    return [tryQuery(planned, "requests", check.requests), tryQuery(planned, "errors", check.errors)];
  });
  const problems = (await Promise.all(tries)).flat();
  return uniqueBy(problems, ({ code, object, message }) =>
    code === "prometheus-unreachable" ? code : `${object} ${message}`,
  );
}
