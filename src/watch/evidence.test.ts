// What a verdict shows and how long it takes, when the cluster is slow or refuses. The clock is a fake.
import { expect, test } from "vitest";
import { fakeClock } from "../../test/support/fake-clock.ts";
import { secret, taskPod } from "../../test/support/manifests.ts";
import { observed } from "../../test/support/recorded.ts";
import { DEFAULT_HEALTH_OPTIONS } from "../health/defaults.ts";
import { keyOf } from "../model/object.ts";
import { createRedactor, redactEvent } from "../model/redact.ts";
import { TYPES } from "../model/resource-type.ts";
import { sleep } from "../util/clock.ts";
import { createWatcher } from "./watcher.ts";

const never = () => new Promise(() => {});
const terminated = { exitCode: 1, message: "no entry for correct-horse" };
const pod = observed(taskPod({ container: { envFrom: [{ secretRef: { name: "credentials" } }] } }), {
  phase: "Failed",
  containerStatuses: [{ name: "task", restartCount: 0, containerID: "id", state: { terminated } }],
});
const probed = {
  apiVersion: "v1",
  kind: "Event",
  metadata: { name: "probed" },
  reason: "Unhealthy",
  message: "Liveness probe failed: correct-horse",
};

async function verdictWith(answers: (clock: any) => object) {
  const clock = fakeClock();
  const redactor = createRedactor();
  const events: any[] = [];
  const cluster: any = {
    get: async ({ type }) => (type.kind === "Pod" ? pod : secret()),
    list: async () => [probed],
    follow: async ({ type }, { onList }) => onList(type.kind === "Pod" ? [pod] : []),
    tailLog: async () => ["got correct-horse"],
    followLog: async (_log, onLine) => onLine("got correct-horse"),
    ...answers(clock),
  };
  const emit = (event: any) => void events.push(redactEvent(event, redactor.text));
  const runtime = { cluster, clock, emit, redactor, signal: new AbortController().signal };
  const watcher = createWatcher(runtime, { health: DEFAULT_HEALTH_OPTIONS });
  const tracked = watcher.track([{ manifest: pod, type: TYPES.Pod, stored: pod, settings: {}, streamLogs: true }]);
  await clock.run(tracked.then(() => watcher.wait([keyOf(pod)])).finally(watcher.close));
  expect(JSON.stringify(events)).not.toContain("correct-horse");
  return { problem: events.find(({ type }) => type === "problem").problem, seconds: Math.round(clock.now() / 1000) };
}

const secretBy = (read: () => Promise<unknown>) => ({ get: async ({ type }) => (type.kind === "Pod" ? pod : read()) });

test("a verdict waits for a pod's Secrets, and then quotes the pod", async () => {
  const { problem } = await verdictWith((clock) => secretBy(() => sleep(clock, 2000).then(() => secret())));
  expect(problem).toMatchObject({
    message: expect.stringContaining("(no entry for ***)"),
    events: ["Unhealthy: Liveness probe failed: ***"],
    logs: ["got ***"],
  });
});

test.each([
  ["is refused", () => Promise.reject(new Error("forbidden"))],
  ["never ends", never],
])("nothing that a pod wrote is shown when the read of its Secret %s", async (_, read) => {
  const { problem, seconds } = await verdictWith(() => secretBy(read));
  expect(problem).toMatchObject({
    message: expect.stringContaining("exited with code 1 (***)"),
    logs: [expect.stringContaining("the Secret credentials could not be read")],
  });
  expect(seconds).toBeLessThanOrEqual(10);
});

test.each([
  ["logs", { tailLog: never, followLog: never }, { logs: [], events: [expect.any(String)] }],
  ["events", { list: never }, { logs: ["got ***"], events: [] }],
  ["logs and events", { tailLog: never, followLog: never, list: never }, { logs: [], events: [] }],
])("%s that never come share one time limit", async (_, answers, evidence) => {
  expect(await verdictWith(() => answers)).toMatchObject({ problem: evidence, seconds: 10 });
});
