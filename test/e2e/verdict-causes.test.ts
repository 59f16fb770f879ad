// Verdicts that need more than an object's own status: what killed a container, what holds a pod, what has not run.
import {
  containerTest,
  daemonSet,
  deployment,
  expect,
  IMAGE,
  job,
  type Sandbox,
  SERVE,
  service,
  statefulSet,
  taskPod,
  test,
  toYaml,
  until,
} from "../support/index.ts";
import { ask, codesOf, ended, exits, passes, podUids, statesOf } from "../support/verdicts.ts";

const STRICT = ["--max-restarts", "0"];

const SYSCTL = { pod: { securityContext: { sysctls: [{ name: "net.core.somaxconn", value: "1024" }] } } };

containerTest.for([
  ["Deployment", deployment(SYSCTL)],
  ["StatefulSet", statefulSet(SYSCTL)],
  ["DaemonSet", daemonSet(SYSCTL)],
] as const)("a %s whose pods the kubelet rejects fails with the cause", async ([, manifest], { deploy }) => {
  const { problems } = await exits(1, deploy(manifest, "--grace", "1h"));
  expect(problems).toMatchObject([
    {
      code: "pod-rejected",
      message: expect.stringContaining("net.core.somaxconn"),
      hint: expect.stringContaining("allowedUnsafeSysctls"),
    },
  ]);
});

const failing = { exec: { command: ["false"] }, periodSeconds: 1, failureThreshold: 2 };

containerTest.for([
  ["liveness probe", { livenessProbe: failing, readinessProbe: failing }],
  ["startup probe", { startupProbe: failing }],
  ["postStart hook", { lifecycle: { postStart: { exec: failing.exec } } }],
] as const)("a container that its %s kills says so", async ([killer, container], { startDeploy }) => {
  // The kubelet's events can be many seconds late, so the deploy is not allowed to end before they come.
  const running = startDeploy(deployment({ container }), "--max-restarts", "100");
  const { detail } = await running.event((event) => event.detail?.includes("was killed"));
  expect(detail).toContain(`container web was killed because its ${killer} failed`);
});

test("a scheduling gate is named, and the rollout goes on once it is removed", async ({ list, patch, startDeploy }) => {
  const running = startDeploy(deployment({ pod: { schedulingGates: [{ name: "example.com/quota" }] } }));
  await running.event(({ detail }) => detail?.includes("scheduling gate example.com/quota"));
  const [{ metadata }] = await list("Pod");
  await patch(`Pod/${metadata.name}`, [{ op: "remove", path: "/spec/schedulingGates" }]);
  await passes(ended(running));
});

test("a template that no pod has run is unverified, and scaling down is not", async ({ deploy }) => {
  const stateAfter = async (options: object) => statesOf(await passes(deploy(deployment(options))))["Deployment/web"];
  expect(await stateAfter({ replicas: 0 })).toBe("unverified");
  expect(await stateAfter({ replicas: 1 })).toBe("ready");
  expect(await stateAfter({ replicas: 0 })).toBe("ready");
  expect(await stateAfter({ replicas: 0, version: "v2" })).toBe("unverified");
});

const token = (account: string) => ({
  apiVersion: "v1",
  kind: "Secret",
  type: "kubernetes.io/service-account-token",
  metadata: { name: account, annotations: { "kubernetes.io/service-account.name": account } },
});

test("a token Secret passes once it is filled in, and fails if it has no account", async ({ deploy, get }) => {
  const robot = [token("robot"), { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "robot" } }];
  const first = await passes(deploy(robot));
  expect(first.resources).toContainEqual(expect.objectContaining({ kind: "Secret", detail: "it holds a token" }));
  expect((await get("Secret/robot")).data.token).toBeDefined();
  const { problems } = await exits(1, deploy([...robot, token("nobody")]));
  expect(problems).toMatchObject([
    { object: "Secret/nobody", code: "missing-reference", message: expect.stringContaining('ServiceAccount "nobody"') },
  ]);
});

test("a stale port beside one that works is a warning", async ({ deploy }) => {
  const ports = ["http", "metrics"].map((name, index) => ({ name, port: 80 + index, targetPort: name }));
  const { warnings } = await passes(deploy([deployment(), service({ spec: { ports } })]));
  expect(warnings).toMatchObject([{ code: "unknown-target-port", message: expect.stringContaining("metrics") }]);
});

test("a DaemonSet with two revisions of one template is ready, with its pod under the higher", async ({ sandbox }) => {
  const { api, apply, list, namespace, patch } = sandbox;
  await apply(daemonSet());
  await passes(ask(sandbox, ["rollout", "status", "ds/agent"]));
  const pods = await podUids(sandbox, "agent");

  // The controller compares a revision's data as text. So one stored in another form, as by an earlier version of
  // Kubernetes, gets a twin.
  const [{ metadata, data }] = await list("ControllerRevision");
  const { template } = data.spec;
  template.metadata.creationTimestamp = "creationTimestamp" in template.metadata ? undefined : null;
  const labels = { ...metadata.labels, "controller-revision-hash": "zz" };
  await api("POST", `/apis/apps/v1/namespaces/${namespace}/controllerrevisions`, {
    metadata: { name: "agent-zz", labels, ownerReferences: metadata.ownerReferences },
    revision: 1,
    data,
  });
  const [pod] = await list("Pod");
  await patch(`Pod/${pod.metadata.name}`, { metadata: { labels } });
  await until(async () => (await sandbox.get(`ControllerRevision/${metadata.name}`)).revision === 2);

  await passes(ask(sandbox, ["rollout", "status", "ds/agent", "--timeout", "30s"]));
  expect(await podUids(sandbox, "agent"), "the controller replaced no pod").toEqual(pods);
  const history = await passes(ask(sandbox, ["rollout", "history", "ds/agent"]));
  expect(history).toMatchObject([
    { revision: 1, current: false, pods: 0 },
    { revision: 2, current: true, readyPods: 1 },
  ]);
});

/** A Job whose one pod also has a proxy. The Job adopts that pod, which comes to the same as an injector adding it. */
async function meshedJob({ apply }: Sandbox, script: string) {
  const manifest = job({ script, spec: { manualSelector: true, selector: { matchLabels: { app: "migrate" } } } });
  const pod = taskPod({ name: "migrate", script });
  pod.spec.containers.push({ name: "proxy", image: IMAGE, command: ["sh", "-c", SERVE] });
  await apply(pod);
  return manifest;
}

containerTest("a Job that an injected proxy outlives passes if its own container did", async ({ sandbox, deploy }) => {
  const result = await passes(deploy(await meshedJob(sandbox, "true")));
  expect(statesOf(result)).toEqual({ "Job/migrate": "ready" });
  expect(result.warnings).toMatchObject([{ code: "injected-container", message: expect.stringContaining("proxy") }]);
});

containerTest("a Job that an injected proxy outlives fails if its own container did", async ({ sandbox, deploy }) => {
  const { problems } = await exits(1, deploy(await meshedJob(sandbox, "echo no table; exit 3"), "--grace", "1s"));
  expect(problems).toMatchObject([
    { code: "task-failed", message: expect.stringMatching(/code 3.*proxy/), logs: ["no table"] },
  ]);
});

containerTest("a probe that passes does not hide an early crash", async ({ start }) => {
  const manifest = deployment({
    script: "httpd -p 8080; sleep 3; exit 1",
    container: { readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 } },
  });
  const args = ["deploy", "app", "-f", "-", "-o", "ndjson", ...STRICT];
  const { problems } = await exits(1, ended(start(args, { input: toYaml(manifest), defaultSettle: true })));
  expect(codesOf(problems)).toEqual(["crash-loop"]);
});

test("a pod that is ready between two crashes is not reported as healthy", async ({ sandbox, apply, list, patch }) => {
  // No node takes the pod, so its status is the test's to write.
  await apply(deployment({ pod: { schedulerName: "none" } }));
  const { metadata } = await until(async () => (await list("Pod"))[0]);
  const ago = (seconds: number) => new Date(Date.now() - seconds * 1000).toISOString();
  const lastState = { terminated: { exitCode: 1, startedAt: ago(600), finishedAt: ago(300) } };
  const state = { running: { startedAt: ago(90) } };
  const containerStatuses = [
    { name: "web", image: IMAGE, imageID: "", ready: true, restartCount: 6, state, lastState },
  ];
  const conditions = [{ type: "Ready", status: "True", lastTransitionTime: ago(80) }];
  await patch(`Pod/${metadata.name}`, { status: { phase: "Running", conditions, containerStatuses } }, "status");
  const result = await passes(ask(sandbox, ["rollout", "status", "deploy/web"]));
  expect(statesOf(result)).toEqual({ "Deployment/web": "unverified" });
  expect(codesOf(result.warnings)).toEqual(["recent-restart"]);
});

test("a Job that a queue suspended is waited for", async ({ gate, patch, startDeploy }) => {
  const running = startDeploy(job({ gated: true }));
  await gate.held();
  await patch("Job/migrate", { spec: { suspend: true } });
  await running.event(({ state, detail }) => state === "waiting" && detail.includes("suspended"));
  await patch("Job/migrate", { spec: { suspend: false } });
  gate.openAll();
  expect(statesOf(await passes(ended(running)))).toEqual({ "Job/migrate": "ready" });
});
