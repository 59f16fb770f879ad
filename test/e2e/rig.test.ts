// The other tests are only as good as these helpers, so each is shown to work without tiderun.
import {
  claim,
  containerTest,
  deployment,
  expect,
  job,
  openSandbox,
  privateCluster,
  service,
  test,
  until,
} from "../support/index.ts";

test("a gate holds a server's pods, one by one or all", async ({ apply, gate, get }) => {
  const ready = async () => (await get("Deployment/web")).status.readyReplicas ?? 0;
  await apply(deployment({ replicas: 2, gated: true }));
  const [first] = await gate.held(2);
  expect(await ready()).toBe(0);

  await gate.open(first!);
  await until(async () => (await ready()) === 1);
  expect(await gate.held()).toHaveLength(1);

  gate.openAll();
  await until(async () => (await ready()) === 2);
});

test("a gate lets a task succeed or fail", async ({ apply, gate, get }) => {
  await apply([job({ name: "good", gated: true }), job({ name: "bad", gated: true })]);
  await gate.open(...(await gate.held(1, "app=good")));
  await gate.fail(...(await gate.held(1, "app=bad")));
  expect(await until(async () => (await get("Job/good")).status.succeeded)).toBe(1);
  expect(await until(async () => (await get("Job/bad")).status.failed)).toBe(1);
});

test("a claim gets a volume on first use", async ({ apply, get }) => {
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data" } }];
  await apply([
    claim(),
    job({ pod: { volumes }, container: { volumeMounts: [{ name: "data", mountPath: "/data" }] } }),
  ]);
  await until(async () => (await get("Job/migrate")).status.succeeded);
  expect((await get("PersistentVolumeClaim/data")).status.phase).toBe("Bound");
});

test("an account may do what it was granted and no more", async ({ kubeconfigFor, kubectl }) => {
  const kubeconfig = await kubeconfigFor({ rules: [{ apiGroups: [""], resources: ["configmaps"], verbs: ["list"] }] });
  expect(await kubectl("--kubeconfig", kubeconfig, "get", "configmaps")).toContain("kube-root-ca.crt");
  await expect(kubectl("--kubeconfig", kubeconfig, "get", "secrets")).rejects.toThrow("Forbidden");
});

containerTest(
  "traffic through a Service sees versions and failures",
  async ({ apply, list, logs, remove, traffic }) => {
    await apply([deployment(), service()]);
    const stream = await traffic.stream("web");
    expect(await logs((await list("Pod", "app=web"))[0].metadata.name)).toBe("serving v1\n");
    await apply(deployment({ version: "v2" }));
    await stream.saw("v2");
    await remove("Deployment/web");
    await stream.saw("FAILED");
    const { answers, counts, failed } = await stream.stop();
    expect(answers[0]).toBe("v1");
    expect(counts.v2).toBeGreaterThan(0);
    expect(failed).toBeGreaterThan(0);
  },
);

test("a private cluster keeps its data and its node across a restart of the API server", async ({ onTestFinished }) => {
  const cluster = await privateCluster();
  onTestFinished(cluster.stop);
  const { apply, close, get } = await openSandbox(cluster);
  await apply(service());

  await cluster.stopApiServer();
  await expect(get("Service/web")).rejects.toThrow(/ECONN|socket hang up|EPIPE/);
  await cluster.startApiServer();

  expect(await get("Service/web")).toBeDefined();
  await apply(deployment());
  await until(async () => (await get("Deployment/web")).status.readyReplicas);
  await close();
});
