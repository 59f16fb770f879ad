import { expect, test } from "vitest";
import { checkedJudging } from "./judging-shape.ts";
import type { Judging } from "./judging.ts";

const prometheus = { service: "monitoring/prometheus:9090" };
const named = { name: "errors", target: "Deployment/web" };
const check = (fields: object) => ({ prometheus, checks: [{ ...named, ...fields }] });
const rule = { match: { kind: "Db" }, ready: "true" };

test("valid judging comes back as a copy, without its undefined keys", () => {
  const checks = [
    { ...named, requests: "a", errors: "b" },
    { name: "latency", target: "prod/StatefulSet/db.a", query: "c", min: 0, max: 0 },
    { name: "home", target: "Deployment/web", http: { path: "/?a=b", port: "http", scheme: "https", status: 204 } },
  ] as const;
  const given = { health: [{ ...rule, failed: undefined }], checks, prometheus: { url: "https://example.com/prom" } };
  expect(checkedJudging(given)).toStrictEqual({ ...given, health: [rule] });
});

test.each<[object, string]>([
  [check({}), "checks[0] needs one of the keys requests, query, http"],
  [check({ query: "a", max: 1, http: {} }), "checks[0] has query and http, and can have only one"],
  [check({ requests: "a" }), "checks[0].requests goes only with errors"],
  [check({ http: {}, max: 1 }), "checks[0].max goes only with query"],
  [check({ query: "a" }), "checks[0] needs max or min"],
  [check({ query: "a", min: 2, max: 1 }), "checks[0].min is more than max"],
  [check({ query: "a", max: Number.NaN }), "checks[0].max must be a number"],
  [check({ query: " ", max: 1 }), "checks[0].query must be text that is not blank"],
  [check({ http: { port: 0 } }), "checks[0].http.port must be a port's number or name"],
  [check({ http: { path: "healthz" } }), "checks[0].http.path must be a path that starts with /"],
  [check({ http: {}, target: "web" }), "checks[0].target must be Kind/name"],
  [{ checks: [{ ...named, query: "a", max: 1 }] }, "checks[0] has a query, and there is no Prometheus"],
  [{ checks: [1, 2].map(() => ({ ...named, http: {} })) }, "checks[1].name repeats that of checks[0]"],
  [{ prometheus: { ...prometheus, url: "http://a" } }, "prometheus has service and url"],
  [{ prometheus: { service: "prometheus" } }, "prometheus.service must be NAMESPACE/NAME:PORT"],
  [{ prometheus: { url: "http://[" } }, "prometheus.url is not a valid URL"],
  [{ health: [rule, rule] }, "health[1].match repeats that of health[0]"],
  [{ health: [{ ...rule, match: {} }] }, "health[0].match is empty"],
  [{ health: [{ ...rule, match: { group: "example.com/v1" } }] }, "must be an API group with no version"],
  [{ health: [{ match: rule.match }] }, "health[0] needs the key ready"],
  [{ health: rule }, "health must be a list"],
])("%j is refused", (judging, message) => {
  expect(() => checkedJudging(judging as Judging)).toThrow(message);
});

test.each(["https://me:hunter2@example.com", "https://hunter2@example.com", "https://example.com/?token=hunter2"])(
  "the credentials in %s are refused, and not repeated",
  (url) => {
    expect(() => checkedJudging({ prometheus: { url } })).toThrow(
      /^prometheus.url must have no user, password, query or fragment, since it is recorded$/,
    );
  },
);
