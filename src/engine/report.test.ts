import { expect, test } from "vitest";
import { unjudgedWarnings } from "./report.ts";

function unchangedPod(envFrom) {
  const terminated = { exitCode: 1, reason: "Error", message: "bad password hunter2" };
  const live = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "web" },
    spec: { restartPolicy: "Never", containers: [{ name: "web", envFrom }] },
    status: { phase: "Failed", containerStatuses: [{ name: "web", restartCount: 0, state: { terminated } }] },
  };
  return { object: live, live, action: "unchanged", settings: {} };
}

test.for<[string, object[], string]>([
  ["nothing", [], "bad password hunter2"],
  ["a Secret", [{ secretRef: { name: "credentials" } }], "***"],
  ["a ConfigMap", [{ configMapRef: { name: "settings" } }], "***"],
])("the last words of an unwatched pod that reads %s", ([, envFrom, shown]) => {
  const [{ code, message }] = unjudgedWarnings([unchangedPod(envFrom)]);
  expect(code).toBe("already-unhealthy");
  expect(message.split(": ").at(-1)).toBe(`container web exited with code 1 (${shown})`);
});
