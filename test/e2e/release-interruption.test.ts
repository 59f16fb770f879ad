import { startFaultProxy } from "../support/fault-proxy.ts";
import {
  configMap,
  daemonSet,
  deployment,
  expect,
  type Json,
  type Sandbox,
  statefulSet,
  test,
  until,
} from "../support/index.ts";
import { ask, codesOf, ended, exits, historyOf, livePods, namesOf, passes, versionOf } from "../support/verdicts.ts";

const LOCK = "Lease/tiderun.app";

test("of two deploys at once, the second names the holder and waits", async ({ sandbox, gate, get, startDeploy }) => {
  const web = deployment({ gated: true });
  const first = startDeploy(web);
  const held = await gate.held();
  const second = startDeploy([web, configMap()]);
  expect((await second.event("lock-waiting")).holder).toBe((await get(LOCK)).spec.holderIdentity);

  await passes(ask(sandbox, ["plan", "app"], web));
  expect(codesOf((await exits(75, sandbox.deploy(web, "--timeout", "1s"))).problems)).toEqual(["lock-held"]);
  expect(await get("ConfigMap/settings")).toBeUndefined();
  await gate.open(...held);
  expect(await passes(ended(first))).toMatchObject({ revision: 1 });
  expect(await passes(ended(second))).toMatchObject({ revision: 2 });
  expect(await get(LOCK)).toBeUndefined();
});

test("after SIGKILL the lock lapses, and the next deploy prunes what was created", async ({ sandbox, gate }) => {
  const killed = sandbox.startDeploy([configMap(), configMap({ name: "stray" }), deployment({ gated: true })]);
  await gate.held();
  killed.signal("SIGKILL");
  await passes(sandbox.deploy([configMap(), deployment({ replicas: 0 })]));
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["settings"]);
  expect((await historyOf(sandbox)).map(({ outcome }) => outcome)).toEqual(["interrupted", "succeeded"]);
});

test("after SIGKILL at any write, the next deploy needs no repair", async ({ sandbox, get, onTestFinished }) => {
  const good = [configMap(), configMap({ name: "dropped" }), deployment({ replicas: 0 })];
  const next = [
    configMap({ data: { greeting: "bye" } }),
    configMap({ name: "added" }),
    deployment({ version: "v2", replicas: 0 }),
  ];
  await passes(sandbox.deploy(good));

  let kills = 0;
  for (; ; kills++) {
    const proxy = await startFaultProxy(sandbox.options.kubeconfig);
    onTestFinished(proxy.close);
    const running = sandbox.startDeploy(next, "--kubeconfig", proxy.kubeconfig);
    proxy.afterWrite(async (_, count) => {
      if (count <= kills) return;
      running.signal("SIGKILL");
      await running.exited;
    });
    if ((await running.exited).code === 0) break;
    // The full lapse is tested above.
    if (await get(LOCK)) await sandbox.patch(LOCK, { spec: { leaseDurationSeconds: 1 } });

    await passes(sandbox.deploy(good));
    expect(await namesOf(sandbox, "ConfigMap"), `killed at write ${kills + 1}`).toEqual(["dropped", "settings"]);
    expect((await get("ConfigMap/settings")).data).toEqual({ greeting: "hello" });
    expect(versionOf(await get("Deployment/web"))).toBe("v1");
  }
  expect(kills).toBeGreaterThanOrEqual(8);
});

test("a deploy that has lost its lock writes nothing more", async ({ sandbox, gate, get }) => {
  await passes(sandbox.deploy([configMap({ name: "dropped" }), deployment({ replicas: 0 })]));
  const later = configMap({ name: "later", annotations: { "tiderun.dev/stage": "after" } });
  const running = sandbox.startDeploy([deployment({ gated: true }), later]);
  const held = await gate.held();

  // Stopped, it sleeps through the loss of its lock and wakes to a rollout that has passed.
  running.signal("SIGSTOP");
  await sandbox.patch(LOCK, { spec: { leaseDurationSeconds: 2 } });
  await passes(sandbox.deploy([configMap({ name: "dropped" }), deployment({ gated: true })], "--no-wait"));
  const record = (await get("Secret/tiderun.app")).metadata.resourceVersion;
  await gate.open(...held);
  await until(async () => (await get("Deployment/web")).status.availableReplicas);
  running.signal("SIGCONT");

  const result = await exits(75, ended(running));
  expect(result).toMatchObject({ outcome: "unknown", problems: [{ code: "lock-lost" }] });
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["dropped"]);
  expect((await get("Secret/tiderun.app")).metadata.resourceVersion).toBe(record);
  expect(await get(LOCK)).toBeUndefined();
});

const strategyOf = ({ spec }: Json) => [spec.paused, spec.strategy, spec.updateStrategy];
const KINDS = [
  { kind: "Deployment", build: deployment, signal: "SIGINT", code: 130, inert: { paused: true } },
  {
    kind: "StatefulSet",
    build: (options: object) => statefulSet({ ...options, replicas: 2 }),
    signal: "SIGTERM",
    code: 143,
    inert: { updateStrategy: { rollingUpdate: { partition: 1 } } },
  },
  { kind: "DaemonSet", build: daemonSet, signal: "SIGINT", code: 130, inert: { updateStrategy: { type: "OnDelete" } } },
] as const;

test.for(KINDS)("$signal pauses a $kind, and deploying again resumes it", async (row, { sandbox, gate, get }) => {
  const reference = `${row.kind}/web`;
  await passes(sandbox.deploy(row.build({ name: "web" })));
  const strategy = strategyOf(await get(reference));
  const next = row.build({ name: "web", version: "v2", gated: true });

  const running = sandbox.start(["deploy", "app", "-f", sandbox.file("next.yaml", next)]);
  await gate.held();
  running.signal(row.signal);
  const { code, stderr } = await running.exited;
  expect(code, stderr).toBe(row.code);
  expect(stderr).toMatch(/To go on[^]*deploy app[^]*To go back[^]*rollback app/);
  expect((await get(reference)).spec).toMatchObject(row.inert);
  expect(await get(LOCK)).toBeUndefined();

  gate.openAll();
  const resumed = await passes(sandbox.deploy(next));
  expect(resumed).toMatchObject({ resources: [{ state: "ready" }], warnings: [] });
  expect(strategyOf(await get(reference))).toEqual(strategy);
  expect(new Set((await livePods(sandbox, "web")).map(versionOf))).toEqual(new Set(["v2"]));
  expect((await historyOf(sandbox)).at(-1)).toMatchObject({ outcome: "succeeded", good: true });
});

test("neither a Recreate rollout nor a rollback is ever paused", async ({ sandbox, gate, get }) => {
  const release = (version: string, replicas: number) => [
    deployment({ version, replicas, gated: true }),
    deployment({ name: "single", version, replicas, gated: true, spec: { strategy: { type: "Recreate" } } }),
  ];
  const interrupt = async (running: ReturnType<Sandbox["start"]>, version: string) => {
    await until(async () => (await sandbox.list("Pod")).filter((pod) => versionOf(pod) === version).length === 2);
    running.signal("SIGINT");
    await exits(130, ended(running));
    return [(await get("Deployment/web")).spec.paused === true, (await get("Deployment/single")).spec.paused === true];
  };
  const stop = gate.openAll();
  await passes(sandbox.deploy(release("v1", 1)));
  await stop();
  await passes(sandbox.deploy(release("v2", 0)));
  expect(await interrupt(sandbox.startDeploy(release("v3", 1)), "v3")).toEqual([true, false]);
  await until(async () => !(await sandbox.list("Pod")).some((pod) => versionOf(pod) === "v1"));
  const back = sandbox.start(["rollback", "app", "--to-revision", "1", "-o", "ndjson"]);
  expect(await interrupt(back, "v1")).toEqual([false, false]);
});

test("a second signal exits at once", async ({ sandbox, gate, get, onTestFinished }) => {
  const proxy = await startFaultProxy(sandbox.options.kubeconfig);
  onTestFinished(proxy.close);
  const running = sandbox.startDeploy(deployment({ gated: true }), "--kubeconfig", proxy.kubeconfig);
  await gate.held();
  const pause = proxy.hold(({ write, path }) => write && path.includes("/deployments/"));
  running.signal("SIGINT");
  await pause.arrived;
  running.signal("SIGINT");
  expect((await running.exited).code).toBe(130);
  expect(await get(LOCK), "it did not stay to tidy up").toBeDefined();
});
