import {
  claim,
  containerTest,
  deployment,
  expect,
  job,
  type Json,
  replicaSet,
  service,
  statefulSet,
  test,
  until,
} from "../support/index.ts";
import {
  codesOf,
  ended,
  exits,
  historyOf,
  livePods,
  namesOf,
  passes,
  statesOf,
  versionOf,
  widgets,
  withShortestLimit,
} from "../support/verdicts.ts";

const object = (apiVersion: string, kind: string, spec: object) => ({
  apiVersion,
  kind,
  metadata: { name: "web" },
  spec,
});

test("what waits on someone else is unverified, with the reason", async ({ deploy }) => {
  const backend = { service: { name: "web", port: { number: 80 } } };
  const onDelete = (version: string) => statefulSet({ version, spec: { updateStrategy: { type: "OnDelete" } } });
  await passes(deploy(onDelete("v1")));
  const { resources, warnings } = await passes(
    deploy([
      onDelete("v2"),
      deployment({ spec: { paused: true } }),
      job({ spec: { suspend: true } }),
      claim(),
      object("networking.k8s.io/v1", "Ingress", { defaultBackend: backend }),
      service({ spec: { type: "LoadBalancer" }, annotations: { "tiderun.dev/timeout": "1s" } }),
    ]),
  );
  expect(Object.fromEntries(resources.map(({ kind, state, detail }: Json) => [kind, `${state}: ${detail}`]))).toEqual({
    StatefulSet: expect.stringMatching(/^unverified: .*OnDelete/),
    Deployment: expect.stringMatching(/^unverified: .*paused/),
    Job: expect.stringMatching(/^unverified: .*suspended/),
    PersistentVolumeClaim: expect.stringMatching(/^unverified: .*first uses/),
    Ingress: expect.stringMatching(/^unverified: .*address/),
    Service: expect.stringMatching(/^unverified: .*address/),
  });
  expect(codesOf(warnings)).toContain("no-address");
});

test("a ReplicaSet whose pods keep the old template is not called ready", async ({ deploy }) => {
  expect(statesOf(await passes(deploy(replicaSet())))).toEqual({ "ReplicaSet/web": "ready" });
  expect(statesOf(await passes(deploy(replicaSet({ version: "v2" }))))).toEqual({ "ReplicaSet/web": "unverified" });
});

test("an eviction, a budget that allows nothing and a slow old pod give no verdict", async ({ sandbox, gate }) => {
  const { api, namespace, patch } = sandbox;
  await passes(sandbox.deploy(deployment()));
  const old = `Pod/${(await livePods(sandbox, "web"))[0].metadata.name}`;
  await patch(old, { metadata: { finalizers: ["example.com/slow"] } });
  try {
    const running = sandbox.startDeploy(deployment({ gated: true }), "--max-restarts", "0", "--grace", "0s");
    const [name] = await gate.held();
    const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name } };
    await api("POST", `/api/v1/namespaces/${namespace}/pods/${name}/eviction`, eviction);
    await gate.open(...(await gate.held()));
    expect((await passes(ended(running))).warnings).toEqual([]);
    expect((await sandbox.get(old)).metadata.deletionTimestamp).toBeDefined();
  } finally {
    await patch(old, [{ op: "remove", path: "/metadata/finalizers" }]);
  }
  const budget = object("policy/v1", "PodDisruptionBudget", {
    maxUnavailable: 0,
    selector: { matchLabels: { app: "web" } },
  });
  const result = await passes(sandbox.deploy([deployment({ gated: true }), budget]));
  expect(statesOf(result)["PodDisruptionBudget/web"]).toBe("ready");
});

test.for([
  { key: "tiderun.dev/required-rollout", value: "50%", build: deployment, replicas: 3, needed: 2 },
  { key: "krane.shopify.io/required-rollout", value: "maxUnavailable", build: deployment, replicas: 5, needed: 4 },
  { key: "kubernetes-deploy.shopify.io/required-rollout", value: "1", build: statefulSet, replicas: 2, needed: 1 },
])("$key: $value needs $needed of $replicas", async ({ key, value, build, replicas, needed }, { sandbox, gate }) => {
  const running = sandbox.startDeploy(build({ replicas, gated: true, annotations: { [key]: value } }));
  const [last, ...others] = (await gate.held(needed)).slice(0, needed);
  await gate.open(...others);
  const short = await running.event(({ progress }) => progress?.ready === needed - 1);
  expect(short).toMatchObject({ state: "waiting", progress: { required: needed, desired: replicas } });
  await gate.open(last!);
  expect((await passes(ended(running))).resources).toMatchObject([{ state: "ready" }]);
  expect(await historyOf(sandbox)).toMatchObject([{ outcome: "succeeded", good: false }]);
});

test("a partition needs only the pods that it lets through", async ({ sandbox, deploy }) => {
  const spec = { podManagementPolicy: "Parallel", updateStrategy: { rollingUpdate: { partition: 1 } } };
  await passes(deploy(statefulSet({ replicas: 2, spec })));
  await passes(deploy(statefulSet({ replicas: 2, spec, version: "v2" })));
  expect((await livePods(sandbox, "db")).map(versionOf)).toEqual(["v1", "v2"]);
});

test.for([
  ["tiderun.dev/timeout", "1s"],
  ["krane.shopify.io/timeout-override", "PT1S"],
  ["kubernetes-deploy.shopify.io/timeout-override", "1S"],
] as const)("%s: %s ends the wait as timed-out", async ([key, value], { deploy }) => {
  const result = await exits(70, deploy(deployment({ gated: true, annotations: { [key]: value } })));
  expect(result).toMatchObject({ outcome: "timed-out", problems: [{ code: "timeout", object: "Deployment/web" }] });
});

const NO_SUCH_FOLDER = { volumes: [{ name: "host", hostPath: { path: "/no/such/folder", type: "Directory" } }] };

containerTest.for([
  [
    "a probe that fails",
    { container: { readinessProbe: { tcpSocket: { port: 1 }, periodSeconds: 1 } } },
    "Readiness probe failed",
  ],
  [
    "a volume that does not mount",
    { pod: NO_SUCH_FOLDER, container: { volumeMounts: [{ name: "host", mountPath: "/host" }] } },
    "hostPath type check failed",
  ],
] as const)("%s is named while the deploy waits, and is no verdict", async ([, fault, cause], { startDeploy }) => {
  const running = startDeploy(deployment(fault), "--grace", "0s");
  await running.printed(cause);
  running.signal("SIGINT");
  expect(await exits(130, ended(running))).toMatchObject({
    resources: [{ state: "waiting", detail: expect.stringContaining(cause) }],
  });
});

test("a timeout rolls back a rollout that stands still, but not past a running task", async ({ sandbox, gate }) => {
  const stuck = await withShortestLimit(sandbox, async ({ deploy }, limit) => {
    await passes(deploy(deployment({ replicas: 0 })));
    const answer = await deploy(deployment({ gated: true }), "--timeout", limit);
    // The limit is on the rollback too.
    return answer.result.rollback?.outcome === "timed-out" ? undefined : answer;
  });
  expect(stuck).toMatchObject({ code: 70, result: { rollback: { outcome: "succeeded" } } });

  await passes(sandbox.deploy(deployment({ replicas: 0 })));
  await sandbox.apply(job({ gated: true }), "kubectl");
  await gate.held(1, "app=migrate");
  const busy = await exits(70, sandbox.deploy([deployment({ replicas: 0 }), job({ gated: true })], "--timeout", "3s"));
  expect(busy.rollback).toBeUndefined();
  expect(codesOf(busy.warnings)).toContain("not-rolled-back");
});

test("a rollout that someone else supersedes fails, and their change is left", async ({ sandbox, gate, get }) => {
  await passes(sandbox.deploy(deployment({ replicas: 0 })));
  const running = sandbox.startDeploy(deployment({ version: "v2", gated: true }));
  await gate.held();
  const env = [{ name: "VERSION", value: "theirs" }];
  await sandbox.patch("Deployment/web", { spec: { template: { spec: { containers: [{ name: "web", env }] } } } });
  expect(codesOf((await exits(1, ended(running))).problems)).toEqual(["superseded"]);
  expect(versionOf(await get("Deployment/web"))).toBe("theirs");
});

test("a workload that is deleted mid-rollout fails, though a healthy one takes its name", async ({ sandbox, gate }) => {
  const running = sandbox.startDeploy(deployment({ gated: true }));
  await gate.held();
  await sandbox.remove("Deployment/web");
  await sandbox.apply(deployment({ replicas: 0 }));
  expect(codesOf((await exits(1, ended(running))).problems)).toEqual(["deleted"]);
});

test("a CRD and its instances go out together, and only status of our write counts", async ({ sandbox, get }) => {
  const { crd, kind, widget } = widgets(sandbox);
  const report = (name: string, observedGeneration: number, type: string, message = "") =>
    sandbox.patch(
      `${kind}/${name}`,
      { status: { observedGeneration, conditions: [{ type, status: "True", message }] } },
      "status",
    );

  const first = sandbox.startDeploy([widget(), service(), crd], "--settle", "1h");
  await until(() => get(`${kind}/one`));
  await report("one", 1, "Ready");
  const passed = await passes(ended(first));
  expect(statesOf(passed)["Widget/one"]).toBe("ready");
  expect(passed.warnings, "its operator may yet create the pods").toMatchObject([{ code: "selects-nothing" }]);

  const second = sandbox.startDeploy([widget("one", { size: 2 }), widget("added"), service(), crd], "--settle", "1h");
  await second.event(({ object, state }) => object?.name === "one" && state === "waiting");
  await report("one", 2, "Stalled", "size 2 is sold out");
  await second.event("rolling-back");
  await until(async () => (await get(`${kind}/one`)).spec.size === 1);
  await report("one", 3, "Ready");
  const failed = await exits(1, ended(second));
  expect(failed.problems).toMatchObject([{ object: "Widget/one", message: expect.stringContaining("sold out") }]);
  expect(await namesOf(sandbox, kind), "a rollback deletes no custom resource").toEqual(["added", "one"]);

  const silent = await passes(sandbox.deploy([widget(), widget("added"), service(), crd], "--settle", "1s"));
  expect(statesOf(silent)["Widget/added"]).toBe("unverified");
});
