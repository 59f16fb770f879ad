// Canaries that move by the count of pods, and the watch period. Their checks and routes are in canary-traffic.test.ts.
import { atStep, AUTOSCALER, canary, selectedBy, sharesIn, sizesIn } from "../support/canary.ts";
import { configMap, daemonSet, deployment, expect, service, statefulSet, test, until } from "../support/index.ts";
import { ask, codesOf, ended, exits, historyOf, namesOf, passes, podUids } from "../support/verdicts.ts";

const shop = (steps: string, version: string, options = {}) => [
  canary(steps, { version, replicas: 4, ...options }),
  service(),
];

test("a canary takes its steps, holds, and becomes the stable version with the pods that it has", async ({
  sandbox,
  deploy,
  startDeploy,
  start,
  tiderun,
}) => {
  const steps = "5%:1s, hold, 50%:1s, hold";
  const first = startDeploy(shop(steps, "v1"));
  await passes(ended(first));
  expect(sharesIn(first)).toEqual([]);

  const plan = await passes(ask(sandbox, ["plan", "app"], shop(steps, "v2")));
  expect(plan.traffic).toMatchObject([
    {
      routes: [],
      steps: [{ wanted: 5, share: 20, pods: 1 }, { type: "hold" }, { share: 50, pods: 4 }, { type: "hold" }],
    },
  ]);

  const held = await passes(deploy(shop(steps, "v2")));
  expect(held).toMatchObject({ held: true, canaries: [{ step: 2, steps: 4, share: 20 }] });
  expect(codesOf(held.warnings)).toEqual(["traffic-not-judged"]);
  expect([await sizesIn(sandbox), await selectedBy(sandbox)]).toEqual([{ v1: 4, v2: 1 }, ["v1", "v2"]]);
  expect((await tiderun(["status"])).stdout).toContain("is a canary at step 2 of 4, with 20% of the traffic");
  expect((await passes(ask(sandbox, ["drift", "app"]))).drift).toEqual([]);

  // A retry of the CI job is no approval.
  expect(await passes(deploy(shop(steps, "v2")))).toMatchObject({ held: true, revision: 2, canaries: [{ step: 2 }] });
  expect(await selectedBy(sandbox)).toEqual(["v1", "v2"]);

  const promoting = start(["promote", "app", "-o", "ndjson"]);
  expect(await passes(ended(promoting))).toMatchObject({ held: true, canaries: [{ step: 4, share: 50 }] });
  expect([sharesIn(promoting), await sizesIn(sandbox)]).toEqual([[50], { v1: 4, v2: 4 }]);

  const pods = await podUids(sandbox);
  const done = await passes(ask(sandbox, ["promote", "app"]));
  expect([done.held, codesOf(done.warnings)]).toEqual([undefined, ["traffic-not-judged"]]);
  expect([await sizesIn(sandbox), await selectedBy(sandbox)]).toEqual([{ v2: 4 }, ["v2"]]);
  await until(async () => (await podUids(sandbox)).length === 4);
  expect(pods).toEqual(expect.arrayContaining(await podUids(sandbox)));
  expect(await namesOf(sandbox, "Service")).toHaveLength(3);
  expect((await passes(ask(sandbox, ["plan", "app"], shop(steps, "v2")))).changes).toEqual([]);

  const back = start(["rollback", "app", "-o", "ndjson"]);
  await passes(ended(back));
  expect([sharesIn(back), await sizesIn(sandbox), await selectedBy(sandbox)]).toEqual([[], { v1: 4 }, ["v1"]]);
});

test("the stable version stays whole: its autoscaler gets a floor, and an abort restores its size first", async ({
  sandbox,
  deploy,
  get,
  list,
  patch,
}) => {
  const app = (version: string) => [...shop("20%:1s, hold", version, { spec: { replicas: undefined } }), AUTOSCALER];
  await passes(deploy(app("v1")));
  const [{ metadata: stable }] = await list("Deployment");
  await patch(`Deployment/${stable.name}`, { spec: { replicas: 4 } });
  const floor = async () => (await get("HorizontalPodAutoscaler/web")).spec.minReplicas;

  await passes(deploy(app("v2")));
  expect([await floor(), await sizesIn(sandbox)]).toEqual([4, { v1: 4, v2: 1 }]);

  await patch("HorizontalPodAutoscaler/web", { spec: { minReplicas: 2 } });
  await patch(`Deployment/${stable.name}`, { spec: { replicas: 2 } });
  await passes(ask(sandbox, ["abort", "app"]));
  expect([await sizesIn(sandbox), await selectedBy(sandbox)]).toEqual([{ v1: 4 }, ["v1"]]);

  await patch("HorizontalPodAutoscaler/web", { spec: { minReplicas: 1 } });
  await passes(deploy(app("v3")));
  await passes(ask(sandbox, ["promote", "app", "--full"]));
  expect([await floor(), await sizesIn(sandbox)]).toEqual([1, { v3: 4 }]);
  await passes(deploy(app("v3")));
  expect(await sizesIn(sandbox)).toEqual({ v3: 4 });
});

test("an abort gives an autoscaler its own floor back", async ({ sandbox, deploy, get }) => {
  const app = (version: string) => [...shop("20%:1s, hold", version), AUTOSCALER];
  await passes(deploy(app("v1")));
  await passes(deploy(app("v2")));
  const { warnings } = await passes(ask(sandbox, ["abort", "app"]));
  // The cluster has no metrics server, which the autoscaler may or may not have noticed yet.
  expect(codesOf(warnings).filter((code) => code !== "autoscaler-inactive")).toEqual([]);
  expect((await get("HorizontalPodAutoscaler/web")).spec.minReplicas).toBe(1);
});

test("a version keeps the count that it took over, where the manifest has none", async ({
  sandbox,
  deploy,
  list,
  patch,
}) => {
  const app = (version: string, annotations = {}) =>
    shop("50%:1s", version, { annotations, spec: { replicas: undefined } });
  await passes(deploy(app("v1")));
  await patch(`Deployment/${(await list("Deployment"))[0].metadata.name}`, { spec: { replicas: 3 } });
  for (const manifests of [app("v2"), app("v2"), app("v2", { team: "shop" })]) {
    await passes(deploy(manifests));
    expect(await sizesIn(sandbox)).toEqual({ v2: 3 });
  }
});

test("Ctrl-C sends traffic back, and after a kill the next command goes on from the same step", async ({
  sandbox,
  deploy,
  startDeploy,
  start,
}) => {
  const steps = "20%:1s, 50%:1h";
  await passes(deploy(shop(steps, "v1")));

  const stopped = startDeploy(shop(steps, "v2"));
  await atStep(stopped, 2);
  stopped.signal("SIGINT");
  await exits(130, ended(stopped));
  expect(await selectedBy(sandbox)).toEqual(["v1"]);

  const killed = startDeploy(shop(steps, "v2"));
  await atStep(killed, 2);
  killed.signal("SIGKILL");
  await killed.exited;
  expect([sharesIn(killed), await selectedBy(sandbox)]).toEqual([
    [20, 50],
    ["v1", "v2"],
  ]);

  await sandbox.remove("Lease/tiderun.app");
  const resumed = start(["promote", "app", "-o", "ndjson"]);
  await atStep(resumed, 2);
  expect([sharesIn(resumed), await selectedBy(sandbox)]).toEqual([[50], ["v1", "v2"]]);
  resumed.signal("SIGKILL");
  await resumed.exited;

  await sandbox.remove("Lease/tiderun.app");
  await passes(ask(sandbox, ["rollback", "app"]));
  expect([await sizesIn(sandbox), await selectedBy(sandbox)]).toEqual([{ v1: 4 }, ["v1"]]);
});

test("a newer deploy replaces a canary in flight, also one that began beside a plain Deployment", async ({
  sandbox,
  deploy,
  get,
}) => {
  const plain = [deployment({ replicas: 4 }), service()];
  await passes(deploy(plain));
  await passes(deploy(shop("20%:1s, hold", "v2")));
  expect(await selectedBy(sandbox)).toEqual(["v1", "v2"]);

  await passes(deploy(shop("20%:1s, hold", "v3")));
  expect([await sizesIn(sandbox), await selectedBy(sandbox)]).toEqual([{ v1: 4, v3: 1 }, ["v1", "v3"]]);

  await passes(ask(sandbox, ["abort", "app"]));
  expect([await sizesIn(sandbox), (await get("Service/web")).spec.selector]).toEqual([{ v1: 4 }, { app: "web" }]);
  expect(await namesOf(sandbox, "Service")).toEqual(["web"]);
  expect((await historyOf(sandbox)).map(({ outcome }) => outcome)).toEqual(["succeeded", "aborted", "aborted"]);
});

test.for(["rollback", "keep"])(
  "two canaries go back together when one loses its pods, with --on-failure %s",
  async (onFailure, { sandbox, deploy, startDeploy, gate }) => {
    const both = (version: string, gated = false) => [
      ...shop("20%:1s, 50%:1h", version),
      canary("50%:1s", { name: "api", version, gated }),
      service({ name: "api" }),
    ];
    await passes(deploy(both("v1")));
    const running = startDeploy(both("v2", true), "--on-failure", onFailure);
    const [pod] = await gate.held();
    await gate.open(pod);
    expect((await atStep(running, 2)).canaries.map(({ share }) => share)).toEqual([50, 50]);

    await gate.fail(pod);
    expect(codesOf((await exits(1, ended(running))).problems)).toEqual(["switch-failed"]);
    expect([await selectedBy(sandbox), await selectedBy(sandbox, "api")]).toEqual([["v1"], ["v1"]]);
    expect(Object.keys(await sizesIn(sandbox)).toSorted()).toEqual(onFailure === "keep" ? ["v1", "v2"] : ["v1"]);
  },
);

test("a fix takes no steps while the stable version is down, and a change of ports is refused", async ({
  sandbox,
  deploy,
  gate,
  list,
}) => {
  const stop = gate.openAll();
  await passes(deploy(shop("20%:1h", "v1", { gated: true, replicas: 1 })));
  await stop();
  const moved = [canary("20%:1h", { version: "v2" }), service({ spec: { ports: [{ port: 80, targetPort: 9090 }] } })];
  expect(codesOf((await exits(2, deploy(moved))).problems)).toContain("early-traffic");

  await gate.fail((await list("Pod"))[0].metadata.name);
  await until(async () => !(await list("Deployment"))[0].status.readyReplicas);
  await passes(deploy(shop("20%:1h", "v2")));
  expect(await sizesIn(sandbox)).toEqual({ v2: 4 });
});

test.for([deployment, statefulSet, daemonSet])(
  "a watch period prunes nothing before its end, and its failure rolls back (%#)",
  async (workload, { sandbox, deploy, startDeploy, gate, get }) => {
    const app = (version: string, observe: string, gated = false) =>
      workload({ name: "app", version, gated, annotations: { "tiderun.dev/observe": observe } });
    await passes(deploy([app("v1", "1s"), configMap()]));

    const running = startDeploy([app("v2", "1h", true)]);
    const [pod] = await gate.held();
    await gate.open(pod);
    await running.event("observing");
    expect(await get("ConfigMap/settings")).toBeDefined();
    await gate.fail(pod);
    expect(await exits(1, ended(running))).toMatchObject({ rollback: { outcome: "succeeded" } });

    // A change that replaces no pod has nothing to watch.
    await passes(deploy([app("v1", "1h")]));
    expect(await namesOf(sandbox, "ConfigMap")).toEqual([]);
  },
);

test("a deploy that was stopped in its watch period watches again", async ({ deploy, startDeploy }) => {
  await passes(deploy(deployment()));
  for (let round = 0; round < 2; round++) {
    const running = startDeploy(deployment({ version: "v2", annotations: { "tiderun.dev/observe": "1h" } }));
    expect(await running.event("observing")).toMatchObject({ duration: 3_600_000 });
    running.signal("SIGINT");
    await exits(130, ended(running));
  }
});

test("--no-prune holds through a hold, and lets the old version's own Service go", async ({ sandbox, deploy }) => {
  await passes(deploy([...shop("20%:1s, hold", "v1"), configMap()]));
  await passes(deploy(shop("20%:1s, hold", "v2"), "--no-prune"));
  await passes(ask(sandbox, ["promote", "app"]));
  expect([await sizesIn(sandbox), await namesOf(sandbox, "ConfigMap")]).toEqual([{ v2: 4 }, ["settings"]]);
  expect(await namesOf(sandbox, "Service")).toHaveLength(3);
});

test("an abort leaves the traffic with a canary while the stable version is down, and a fix takes it over", async ({
  sandbox,
  deploy,
  gate,
  list,
}) => {
  const stop = gate.openAll();
  await passes(deploy(shop("50%:1s, hold", "v1", { gated: true, replicas: 1 })));
  await stop();
  const [{ metadata }] = await list("Pod");
  await passes(deploy(shop("50%:1s, hold", "v2", { replicas: 1 })));
  await gate.fail(metadata.name);
  await until(async () => (await list("Deployment")).some(({ status }) => !status.readyReplicas));

  expect(codesOf((await exits(3, ask(sandbox, ["abort", "app"]))).problems)).toEqual(["switch-failed"]);
  expect(await selectedBy(sandbox)).toEqual(["v1", "v2"]);
  await passes(deploy(shop("50%:1s, hold", "v3", { replicas: 1 })));
  expect([await sizesIn(sandbox), await selectedBy(sandbox)]).toEqual([{ v3: 1 }, ["v3"]]);
});

test("after a kill in the watch period, Ctrl-C still sends traffic back", async ({ sandbox, deploy, startDeploy }) => {
  await passes(deploy(shop("20%:1s", "v1")));
  for (const signal of ["SIGKILL", "SIGINT"] as const) {
    const running = startDeploy(shop("20%:1s", "v2", { annotations: { "tiderun.dev/observe": "1h" } }));
    await running.event(({ type, duration }) => type === "observing" && duration === 3_600_000);
    expect(await selectedBy(sandbox)).toEqual(["v2"]);
    running.signal(signal);
    await running.exited;
    await sandbox.remove("Lease/tiderun.app");
  }
  expect(await selectedBy(sandbox)).toEqual(["v1"]);
});

test("an abort does not bring back a version that an earlier deploy left draining", async ({ sandbox, deploy }) => {
  for (const [version, ...flags] of [["v1"], ["v2", "--no-wait"]] as const)
    await passes(deploy(shop("20%:1s", version), ...flags));
  await passes(deploy(shop("20%:1s, hold", "v3")));
  await passes(ask(sandbox, ["abort", "app"]));
  expect([await sizesIn(sandbox), await selectedBy(sandbox)]).toEqual([{ v2: 4 }, ["v2"]]);
});

test("a rolling workload is watched before a canary's hold, and an autoscaler that is dropped still gets its floor", async ({
  deploy,
  startDeploy,
  get,
}) => {
  const api = (version: string) => deployment({ name: "api", version, annotations: { "tiderun.dev/observe": "1s" } });
  await passes(deploy([...shop("20%:1s, hold", "v1"), api("v1"), AUTOSCALER]));
  for (const [version, stages] of [
    ["v2", ["main", "observe", "canary"]],
    ["v3", ["main", "observe"]],
  ] as const) {
    const running = startDeploy([...shop("20%:1s, hold", "v2"), api(version)]);
    await passes(ended(running));
    expect(running.events().flatMap(({ type, name }) => (type === "stage" ? name : []))).toEqual(stages);
  }
  expect((await get("HorizontalPodAutoscaler/web")).spec.minReplicas).toBe(4);
});

test("an Ingress that moves to a new Service is written with that Service, and a canary refuses the move", async ({
  deploy,
  get,
}) => {
  const app = (strategy: string, version: string, name: string) => [
    deployment({ version, annotations: { "tiderun.dev/strategy": strategy, "tiderun.dev/drain": "0s" } }),
    service({ name, spec: { selector: { app: "web" } } }),
    {
      apiVersion: "networking.k8s.io/v1",
      kind: "Ingress",
      metadata: { name: "web" },
      spec: { defaultBackend: { service: { name, port: { number: 80 } } } },
    },
  ];
  const backend = async () => (await get("networking.k8s.io/v1/Ingress/web")).spec.defaultBackend.service.name;
  await passes(deploy(app("blue-green", "v1", "web")));
  expect(codesOf((await exits(2, deploy(app("canary", "v2", "shop")))).problems)).toEqual(["early-traffic"]);
  await passes(deploy(app("blue-green", "v2", "shop"), "--no-promote"));
  expect([await backend(), await get("Service/shop")]).toEqual(["web", undefined]);
  await passes(deploy(app("blue-green", "v2", "shop")));
  expect(await backend()).toBe("shop");
});
