// How long a look takes, and what a failing server counts as. test/e2e/checks.test.ts has the real servers.
import { expect, test } from "vitest";
import { fakeClock } from "../../test/support/fake-clock.ts";
import { untilAborted } from "../kube/abort.ts";
import type { Runtime } from "../kube/runtime.ts";
import type { ProxyReply, ProxyRequest } from "../kube/types.ts";
import { createRedactor } from "../model/redact.ts";
import { sleep } from "../util/clock.ts";
import { createMonitor } from "./monitor.ts";

const ONE: ProxyReply = { from: "target", status: 200, body: '{"data":{"resultType":"scalar","result":[0,"1"]}}' };
const valuesOf = (pods: string) => ({ namespace: "shop", pods, version: "1", service: "web" });

function monitorOf(checks: object[], podCount = 1) {
  const clock = fakeClock();
  const stop = new AbortController();
  const server = { hangs: false, asked: [] as string[] };
  async function proxy({ name, signal }: ProxyRequest): Promise<ProxyReply> {
    server.asked.push(name);
    return server.hangs ? untilAborted(new Promise(() => {}), signal) : ONE;
  }
  const runtime = { cluster: { proxy }, clock, signal: stop.signal, redactor: createRedactor() } as unknown as Runtime;
  const subjects = checks.map((check) => ({
    check: { name: "it", target: "Deployment/web", ...check } as never,
    object: "Deployment/web",
    candidate: () => valuesOf("new"),
    stable: { values: valuesOf("old") },
    pods: () =>
      Array.from({ length: podCount }, (_, i) => ({ apiVersion: "v1", kind: "Pod", metadata: { name: `p${i}` } })),
  }));
  const monitor = createMonitor(runtime, { service: "monitoring/prometheus:9090" }, subjects);
  const states = async () => (await clock.run(monitor.look())).map(({ state }) => state);
  return { clock, stop, server, monitor, states };
}

const HTTP = { http: { port: 80 } };
const BOUND = { query: "1", max: 1 };

test("a look at servers that hang ends after four seconds, with no evidence", async () => {
  const { clock, server, monitor } = monitorOf([HTTP, BOUND, { requests: 'a{pod="$pods"}', errors: 'b{pod="$pods"}' }]);
  server.hangs = true;
  const reading = { state: "no-evidence", detail: expect.stringContaining("no answer in 4s") };
  expect(await clock.run(monitor.look())).toMatchObject([reading, reading, reading]);
  expect(clock.now()).toBe(4000);
});

test("one lost answer changes nothing, but a server that stays down takes a pass away", async () => {
  const { clock, server, states } = monitorOf([BOUND]);
  expect(await states()).toEqual(["passing"]);
  server.hangs = true;
  expect(await states()).toEqual(["passing"]);
  await clock.run(sleep(clock, 1000));
  expect(await states()).toEqual(["no-evidence"]);
});

test("many pods take turns, and all must have answered", async () => {
  const { server, states } = monitorOf([HTTP], 30);
  expect([await states(), server.asked.length]).toEqual([["no-evidence"], 20]);
  expect([await states(), new Set(server.asked).size]).toEqual([["passing"], 30]);
});

test.each([HTTP, BOUND])("an abort ends a look at %j", async (check) => {
  const { server, monitor, stop } = monitorOf([check]);
  server.hangs = true;
  const look = monitor.look();
  stop.abort(new Error("interrupted"));
  await expect(look).rejects.toThrow("interrupted");
});
