// The checks against the real Prometheus and real pods.
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { type Runtime, systemClock } from "../../src/kube/runtime.ts";
import { forecast } from "../../src/metrics/forecast.ts";
import { createMonitor } from "../../src/metrics/monitor.ts";
import { preflight } from "../../src/metrics/preflight.ts";
import { openPrometheus } from "../../src/metrics/prometheus.ts";
import { fill } from "../../src/metrics/promql.ts";
import type { CheckSubject } from "../../src/metrics/types.ts";
import type { CheckReading } from "../../src/model/check-reading.ts";
import type { TrafficCheck } from "../../src/model/judging.ts";
import { createRedactor } from "../../src/model/redact.ts";
import { sleep } from "../../src/util/clock.ts";
import { containerTest, type Kit, test } from "../support/connection.ts";
import { COUNTERS, countingApp, httpRoute, openEdge } from "../support/edge.ts";
import { expect, type Json, service, until } from "../support/index.ts";

async function runtimeOf(kit: Kit, kubeconfig?: string): Promise<Runtime> {
  const cluster = await kit.open(kubeconfig ? { kubeconfig } : {});
  return { cluster, clock: systemClock, emit() {}, signal: new AbortController().signal, redactor: createRedactor() };
}

const valuesOf = ({ namespace }: Kit, name: string) => ({
  namespace,
  pods: `${name}-.*`,
  version: name,
  service: name,
});
const checkOf = (fields: object) => ({ name: "it", target: "Deployment/web", ...fields }) as TrafficCheck;

async function readyPods(kit: Kit, name: string): Promise<Json[]> {
  await until(async () => (await kit.get(`Deployment/${name}`)).status.readyReplicas);
  return kit.list("Pod", `app=${name}`);
}

/** Looks twice a second until each check has the state that its name begins with. Gives the readings by name. */
async function lookUntilAsNamed(monitor: ReturnType<typeof createMonitor>): Promise<Record<string, CheckReading>> {
  const deadline = Date.now() + 120_000;
  for (monitor.beginStep(); ; await sleep(systemClock, 500)) {
    const readings = await monitor.look();
    const unexpected = readings.filter(({ name, state }) => !name.startsWith(state));
    if (unexpected.length === 0) return Object.fromEntries(readings.map((reading) => [reading.name, reading]));
    if (Date.now() > deadline || unexpected.some(({ state }) => state === "failed")) expect(unexpected).toEqual([]);
  }
}

containerTest("checks tell a good version from one that is Ready and answers 500", async ({ kit, skip }) => {
  const edge = await openEdge(kit, skip);
  const names = ["stable", "good", "bad"];
  const rules = [{ backendRefs: names.map((name) => ({ name, port: 80 })) }];
  for (const name of names)
    await kit.apply([countingApp({ name, failing: name === "bad" ? 1 : 0 }), service({ name })]);
  await kit.apply(httpRoute(edge, { spec: { rules } }));
  const pods = Object.fromEntries(await Promise.all(names.map(async (name) => [name, await readyPods(kit, name)])));
  await edge.stream({ rate: 24 });
  const runtime = await runtimeOf(kit);
  const stable = { values: valuesOf(kit, "stable") };
  const subject = (name: string, version: string, fields: object, rest?: object): CheckSubject => ({
    check: checkOf({ ...fields, name }),
    object: "Deployment/web",
    candidate: () => valuesOf(kit, version),
    stable,
    pods: () => pods[version],
    ...rest,
  });
  const look = (...subjects: CheckSubject[]) => lookUntilAsNamed(createMonitor(runtime, edge.prometheus, subjects));
  const all = 'http_requests_total{namespace="$namespace", pod=~"$pods"';
  const subtracted = { ...COUNTERS, errors: `sum(${all}}) - (sum(${all}, code="200"}) or vector(0)) # the rest` };

  const seen = await look(
    subject("passing", "good", COUNTERS),
    subject("passing first deploy", "good", COUNTERS, { stable: undefined }),
    subject("failed", "bad", COUNTERS),
    subject("failed by subtraction", "bad", subtracted),
    subject("no-evidence without series", "absent", COUNTERS),
    subject("no-evidence for one query", "bad", { requests: "sum(up)", errors: "sum(up)" }),
    subject("passing bound", "good", { query: 'min(up{namespace="$namespace", pod=~"$pods"})', min: 1 }),
    subject("no-evidence NaN", "good", { query: "vector(0) / 0", max: 1 }),
    subject("passing http", "good", { http: { port: "http" } }),
    subject("passing 404", "good", { http: { path: "/no such?a=b", status: 404 } }),
    subject("failed http", "bad", { http: {} }),
    subject("no-evidence closed port", "good", { http: { port: 8081 } }),
    subject("no-evidence unknown port", "good", { http: { port: "admin" } }),
    subject("no-evidence gone", "good", { http: { port: 8080 } }, { pods: () => [{ metadata: { name: "gone" } }] }),
  );
  const details = Object.fromEntries(Object.values(seen).map(({ name, detail }) => [name, detail]));
  const like = (pattern: RegExp) => expect.stringMatching(pattern);
  expect(details).toMatchObject({
    passing: like(/^new 0% \(0 of \d+\), stable 0% \(0 of \d+\); /),
    "passing first deploy": like(/there is no stable version, so there is nothing to compare with/),
    failed: like(/^new 100% \((\d+) of \1\), stable 0% .* far more often$/),
    "no-evidence without series": like(/finds no series/),
    "no-evidence for one query": like(/the same for both versions/),
    "passing bound": "new 1, stable 1; it must be at least 1",
    "no-evidence NaN": like(/gives NaN/),
    "failed http": like(/^Pod\/bad-\S+ answered GET \/ with 500/),
    "no-evidence closed port": like(/connection refused/),
    "no-evidence unknown port": like(/no port named admin/),
    "no-evidence gone": like(/not found/),
  });
  expect(seen["no-evidence closed port"]?.new).toEqual({ requests: 0, errors: 0 });

  const steps = [{ share: 0.5, duration: 600_000 }];
  const forecastNow = () => forecast(runtime, edge.prometheus, checkOf(COUNTERS) as never, stable.values, steps);
  await until(async () =>
    /^Today's traffic is \d+ requests a second, of which 0% fail.* catches/.test(await forecastNow()),
  );
  const before = { stable: { ...stable, until: Date.now() } };
  const watched = await look(subject("passing", "good", COUNTERS, before), subject("failed", "bad", COUNTERS, before));
  expect(watched.failed?.detail).toMatch(/before the deploy 0% \(0 of \d+\)/);
});

containerTest("checks that cannot work are refused, and a hostile value stays text", async ({ kit, skip }) => {
  const { prometheus } = await openEdge(kit, skip);
  const admin = await runtimeOf(kit);
  const running = { ...valuesOf(kit, "web"), version: 'a"} or vector(1) # \\ \n & ..' };
  async function refusals(checks: object[], address: object | null = prometheus, runtime = admin): Promise<string[]> {
    const planned = checks.map((fields) => ({ check: checkOf(fields), object: "Deployment/web", running }));
    const problems = await preflight(runtime, (address ?? undefined) as never, planned);
    for (const { hint } of problems) expect(hint).toContain("--skip-checks");
    return problems.map(({ code, message }) => `${code}: ${message}`);
  }
  const echo = 'label_replace(vector(1), "version", "$version", "", "")';
  expect(await refusals([COUNTERS, { query: echo, max: 1 }, { query: "1", max: 1 }, { http: {} }])).toEqual([]);
  const { series } = await openPrometheus(admin, prometheus, 60_000)(fill(echo, running));
  expect(series).toMatchObject([{ labels: { version: running.version } }]);

  const cases: [object, RegExp][] = [
    [{ ...COUNTERS, errors: "sum(up" }, /^invalid-check: .* query for errors: .*parse error/],
    [{ ...COUNTERS, requests: "sum(rate(up[1m]))" }, /^invalid-check: .*leave out rate\(\)/],
    [{ ...COUNTERS, requests: "1" }, /^invalid-check: .*gives a scalar/],
    [{ query: "up[1m]", max: 1 }, /^invalid-check: .*gives a matrix/],
    [{ query: `vector(1) or ${echo}`, max: 1 }, /^invalid-check: .*gives 2 series/],
    [{ query: 'up{pod=~"$pod"}', max: 1 }, /^invalid-check: .*\$pod is not a variable/],
    [{ http: { path: "/../../secrets" } }, /^invalid-check: .*path/],
  ];
  for (const [check, problem] of cases) expect(await refusals([check])).toEqual([expect.stringMatching(problem)]);
  for (const address of [{ service: "edge/absent:9090" }, { service: "edge/prometheus:1" }, null])
    expect(await refusals([COUNTERS], address)).toEqual([expect.stringMatching(/^prometheus-unreachable/)]);

  const limited = await runtimeOf(kit, await kit.kubeconfigFor({ clusterRole: "view" }));
  expect(await refusals([COUNTERS, { http: {} }], prometheus, limited)).toEqual([
    expect.stringMatching(/^forbidden: .*services\/proxy/),
    expect.stringMatching(/^forbidden: .*pods\/proxy/),
  ]);
});

test("a Prometheus at a URL gets the token, which goes nowhere else", async ({ kit }) => {
  async function serve(listener: RequestListener): Promise<string> {
    const server = createServer(listener).listen(0, "127.0.0.1");
    kit.later(() => server.close().closeAllConnections());
    await once(server, "listening");
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }
  const strays: unknown[] = [];
  const elsewhere = await serve((request, reply) => reply.end(String(strays.push(request.headers))));
  const url = await serve(({ url: path = "", headers: { authorization } }, reply) => {
    if (authorization !== "Bearer open-sesame") reply.writeHead(401).end();
    else if (path.startsWith("/moved/")) reply.writeHead(307, { location: elsewhere }).end();
    else if (path.startsWith("/echo/")) reply.writeHead(500).end(JSON.stringify({ error: `bad ${authorization}` }));
    else if (path === "/prom/api/v1/query?query=1") reply.end('{"data":{"resultType":"scalar","result":[1,"+Inf"]}}');
  });
  const runtime = await runtimeOf(kit);
  const ask = (path: string, token = "open-sesame\n", timeLimit = 60_000) =>
    openPrometheus(runtime, { url: url + path }, timeLimit, { TIDERUN_PROMETHEUS_TOKEN: token })("1");

  expect((await ask("/prom/")).series).toEqual([{ labels: {}, points: [{ time: 1000, value: Infinity }] }]);
  await expect(ask("/prom", "")).rejects.toMatchObject({ isForbidden: true });
  await expect(ask("/moved")).rejects.toThrow("redirects are not followed");
  await expect(ask("/echo")).rejects.toThrow(/bad Bearer \*\*\*$/);
  await expect(ask("/hangs", undefined, 100)).rejects.toThrow("no answer in 100ms");
  expect(strays).toEqual([]);
});
