// What a team has said about how its release is judged. It is recorded with each revision, so later commands need no checkout.

/** Says in CEL when the objects of a kind are ready, in place of our own rule for it. */
export type HealthRule = { match: { group?: string; kind?: string }; ready: string; failed?: string; message?: string };

/** `target` is a workload of the release, as `Kind/name` or `NAMESPACE/Kind/name`. */
type NamedCheck = { name: string; target: string };

/** Two counters in PromQL. The new version's share of errors is compared with the stable one's. */
export type CounterCheck = NamedCheck & { requests: string; errors: string };

/** One number in PromQL, which must stay within its bounds. */
export type BoundCheck = NamedCheck & { query: string; max?: number; min?: number };

/** Requests of our own to each new pod. Without `status`, any from 200 to 399 passes. */
export type HttpCheck = NamedCheck & {
  http: { path?: string; port?: number | string; scheme?: "http" | "https"; status?: number };
};

export type TrafficCheck = CounterCheck | BoundCheck | HttpCheck;

/** `service` is `NAMESPACE/NAME:PORT`, and is reached through the API server. */
export type PrometheusAddress = { service: string } | { url: string };

export type Judging = {
  health?: readonly HealthRule[];
  checks?: readonly TrafficCheck[];
  prometheus?: PrometheusAddress;
};

/** One version of a workload, as the values of a query's variables. `pods` is a regular expression. */
export type QueryValues = { namespace: string; pods: string; version: string; service: string };

/** The stable version: over the same time as the new one or, with `until`, over the minutes before that time. */
export type Baseline = { values: QueryValues; until?: number };
