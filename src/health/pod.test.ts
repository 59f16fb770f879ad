import { expect, test } from "vitest";
import { condition, contextOf, NOW, pod, waiting } from "../../test/support/recorded.ts";
import { healthOf } from "./assess.ts";

/** `stalled` is waiting that fails after the grace period. */
function verdictOf(subject: any, around = {}) {
  const { state, stalled, cause } = healthOf(subject, contextOf(subject, {}, around));
  return [stalled ? "stalled" : state, cause?.code].filter(Boolean).join(" ");
}

test.each([
  [
    'rpc error: code = NotFound desc = failed to resolve reference "docker.io/library/web:9": docker.io/library/web:9: not found',
    "failed image-not-found",
  ],
  ["reading manifest 9 in quay.io/shop/web: manifest unknown", "failed image-not-found"],
  ["no match for platform in manifest: not found", "failed image-not-found"],
  ["no matching manifest for linux/arm64 in the manifest list entries", "failed image-not-found"],
  [
    'failed to resolve reference "example.com/access-denied-page:9": example.com/access-denied-page:9: not found',
    "failed image-not-found",
  ],
  [
    "pull access denied, repository does not exist or may require authorization: insufficient_scope",
    "stalled image-pull-denied",
  ],
  [
    "failed to authorize: failed to fetch anonymous token: unexpected status: 401 Unauthorized",
    "stalled image-pull-denied",
  ],
  ["unexpected status from HEAD request: 403 Forbidden", "stalled image-pull-denied"],
  ["no basic auth credentials", "stalled image-pull-denied"],
  ["dial tcp: lookup example.com: no such host", "waiting image-pull-failing"],
  [
    'failed to do request: Head "https://example.com/v2/unauthorized-page/manifests/9": i/o timeout',
    "waiting image-pull-failing",
  ],
  ["429 Too Many Requests - toomanyrequests", "waiting image-pull-failing"],
  ["unexpected status: 503 Service Unavailable", "waiting image-pull-failing"],
])("a pull that ends in %s", (message, verdict) => {
  expect(verdictOf(pod(waiting("ErrImagePull", message)))).toBe(verdict);
  const eventsOf = () => [{ message: `Failed to pull image "busybox:1.36": ${message}` }];
  expect(verdictOf(pod(waiting("ImagePullBackOff", "Back-off pulling image")), { eventsOf })).toBe(verdict);
});

const crashed = (restartCount: number, terminated = {}) => ({
  ...waiting("CrashLoopBackOff"),
  restartCount,
  lastState: { terminated: { exitCode: 1, ...terminated } },
});
const unscheduled = (message: string) =>
  pod(
    {},
    {
      status: {
        phase: "Pending",
        containerStatuses: [],
        conditions: [condition("PodScheduled", "False", { message })],
      },
    },
  );
const configError = (message: string) => pod(waiting("CreateContainerConfigError", message));
const task = (container: object, status = {}) => pod(container, { spec: { restartPolicy: "Never" }, status });

test.each([
  ["is ready", pod(), "ready"],
  ["is starting", pod(waiting("ContainerCreating")), "waiting"],
  ["has an invalid image name", pod(waiting("InvalidImageName")), "failed invalid-image"],
  ["may never pull", pod(waiting("ErrImageNeverPull")), "failed image-never-pull"],
  ["would run as root", configError("container has runAsNonRoot and image will run as root"), "failed runs-as-root"],
  ["lacks a Secret", configError('secret "db" not found'), "stalled missing-reference"],
  ["lacks a key", configError("couldn't find key url in ConfigMap shop/db"), "stalled missing-reference"],
  [
    "waits for the kubelet's cache",
    configError("failed to sync secret cache: timed out"),
    "waiting container-not-created",
  ],
  ["has ended twice", pod(crashed(1)), "waiting container-restarted"],
  ["has ended three times", pod(crashed(2)), "failed crash-loop"],
  [
    "still says Ready, though its container has ended",
    pod({ state: { terminated: { exitCode: 1 } } }, { status: { conditions: [condition("Ready")] } }),
    "waiting container-restarted",
  ],
  ["fits no node", unscheduled("0/3 nodes are available: 3 Insufficient cpu."), "waiting unschedulable"],
  [
    "is held by a gate",
    { ...unscheduled("blocked"), spec: { containers: [], schedulingGates: [{ name: "example.com/quota" }] } },
    "waiting scheduling-gated",
  ],
  [
    "lacks a claim",
    unscheduled('0/3 nodes are available: persistentvolumeclaim "data" not found.'),
    "stalled missing-reference",
  ],
  [
    "should keep running, and was shut down with its node",
    pod({}, { status: { phase: "Succeeded", reason: "Terminated" } }),
    expect.stringMatching(/^failed/),
  ],
  ["is a task that still runs", task({ ready: true }, { conditions: [condition("Ready")] }), "waiting"],
  ["is a task that succeeded", task({ state: { terminated: { exitCode: 0 } } }, { phase: "Succeeded" }), "ready"],
  ["is a task that was evicted", task({}, { phase: "Failed", reason: "Evicted" }), "failed task-failed"],
  ["is being deleted", pod(undefined, { metadata: { deletionTimestamp: "2026-01-01T00:00:00Z" } }), "failed deleted"],
])("a pod that %s", (_, subject, verdict) => {
  expect(verdictOf(subject)).toEqual(verdict);
});

test("running out of memory is named, and points to the log of the run that ended", () => {
  const subject = pod(crashed(2, { exitCode: 137, reason: "OOMKilled" }));
  expect(healthOf(subject, contextOf(subject)).cause).toMatchObject({
    message: expect.stringContaining("OOMKilled"),
    hint: expect.stringContaining("memory limit"),
    container: "web",
    previous: true,
  });
});

test("only ends since the write count", () => {
  const historyOf = () => ({ crashesBefore: 40, upSince: 0 });
  expect(verdictOf(pod(crashed(41)), { historyOf })).toBe("waiting container-restarted");
  expect(verdictOf(pod(crashed(42)), { historyOf })).toBe("failed crash-loop");
});

test.each([
  [4999, "waiting"],
  [5000, "ready"],
])("with no probe, a pod that has been up for %i ms is %s", (age, verdict) => {
  const subject = pod(undefined, { spec: { containers: [{ name: "web" }] } });
  expect(verdictOf(subject, { historyOf: () => ({ crashesBefore: 0, upSince: NOW - age }) })).toBe(verdict);
});
