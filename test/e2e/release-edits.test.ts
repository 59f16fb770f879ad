import { startFaultProxy } from "../support/fault-proxy.ts";
import {
  claim,
  configMap,
  containerOf,
  deployment,
  expect,
  type Json,
  secret,
  service,
  test,
  until,
} from "../support/index.ts";
import { actionsOf, ask, exits, namesOf, passes, podUids, uidOf, usesConfig, usesSecret } from "../support/verdicts.ts";

const REPLACE = { "tiderun.dev/replace": "true" };

test("an autoscaler's count outlasts a deploy, a rollback and dropping replicas", async ({ sandbox, deploy, get }) => {
  const autoscaler = {
    apiVersion: "autoscaling/v2",
    kind: "HorizontalPodAutoscaler",
    metadata: { name: "web" },
    spec: {
      scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
      minReplicas: 2,
      maxReplicas: 3,
    },
  };
  const web = (replicas: number | undefined, note: string) => deployment({ annotations: { note }, spec: { replicas } });
  await passes(deploy([web(1, "one"), autoscaler]));
  await until(async () => (await get("Deployment/web")).status.availableReplicas === 2);
  const pods = await podUids(sandbox);

  for (const [note, command] of [
    ["two", () => deploy([web(1, "two"), autoscaler])],
    ["one", () => ask(sandbox, ["rollback", "app"])],
    ["three", () => deploy([web(undefined, "three"), autoscaler])],
  ] as const) {
    await passes(command());
    expect(await get("Deployment/web")).toMatchObject({ metadata: { annotations: { note } }, spec: { replicas: 2 } });
    expect(await podUids(sandbox)).toEqual(pods);
  }
});

test("handing replicas to a new autoscaler keeps the count", async ({ sandbox, deploy, get }) => {
  const scaleTargetRef = { apiVersion: "apps/v1", kind: "Deployment", name: "web" };
  const autoscaler = {
    apiVersion: "autoscaling/v2",
    kind: "HorizontalPodAutoscaler",
    metadata: { name: "web" },
    spec: { scaleTargetRef, maxReplicas: 5 },
  };
  // Paused, it starts no pods.
  await passes(deploy(deployment({ replicas: 4, spec: { paused: true } })));
  await passes(deploy([deployment({ spec: { paused: true, replicas: undefined } }), autoscaler]));
  expect((await get("Deployment/web")).spec.replicas).toBe(4);
  expect(await sandbox.list("Pod")).toEqual([]);
});

test("edits that plain server-side apply trips over", async ({ deploy, get }) => {
  const plain = (stringData: object) => ({ ...secret(), data: undefined, stringData });
  const dns = (targetPort: number) => {
    const ports = ["TCP", "UDP"].map((protocol) => ({ name: protocol.toLowerCase(), port: 53, protocol, targetPort }));
    return service({ spec: { ports } });
  };
  await passes(deploy([plain({ kept: "first-value", dropped: "second-value" }), deployment({ replicas: 0 }), dns(53)]));
  const recreated = deployment({ replicas: 0, spec: { strategy: { type: "Recreate" } } });
  await passes(deploy([plain({ kept: "first-value" }), recreated, dns(5353)]));

  expect(Object.keys((await get("Secret/credentials")).data)).toEqual(["kept"]);
  expect((await get("Deployment/web")).spec.strategy).toEqual({ type: "Recreate" });
  expect((await get("Service/web")).spec.ports).toMatchObject([
    { protocol: "TCP", port: 53, targetPort: 5353 },
    { protocol: "UDP", port: 53, targetPort: 5353 },
  ]);
});

test("manual edits and deletions show in plan, and deploy repairs them", async ({ sandbox, deploy, get, patch }) => {
  const manifests = [deployment({ replicas: 0 }), service(), configMap(), configMap({ name: "lost" }), secret()];
  await passes(deploy(manifests));
  const before = [(await get("Deployment/web")).spec, (await get("Service/web")).spec.ports];

  const container = "/spec/template/spec/containers/0";
  await patch("Deployment/web", [{ op: "replace", path: `${container}/ports/0/containerPort`, value: 9090 }]);
  await patch("Service/web", [{ op: "replace", path: "/spec/ports/0/port", value: 81 }]);
  await patch("ConfigMap/settings", { data: { greeting: "edited" } });
  await patch("Secret/credentials", { data: { password: null } });
  await sandbox.remove("ConfigMap/lost");

  const { changes } = await exits(1, ask(sandbox, ["plan", "app", "--exit-code"], manifests));
  expect(actionsOf(changes)).toEqual({
    "Deployment/web": "updated",
    "Service/web": "updated",
    "ConfigMap/settings": "updated",
    "Secret/credentials": "updated",
    "ConfigMap/lost": "created",
  });
  expect(changes.find(({ kind }: Json) => kind === "Service").diff).toMatch(/^-.*port: 81$[^]*^\+.*port: 80$/m);

  const { warnings } = await passes(deploy(manifests));
  expect(warnings).toContainEqual(expect.objectContaining({ code: "manual-edit", object: "ConfigMap/settings" }));
  expect([(await get("Deployment/web")).spec, (await get("Service/web")).spec.ports]).toEqual(before);
  expect((await get("ConfigMap/settings")).data).toEqual({ greeting: "hello" });
  expect((await get("Secret/credentials")).data).toEqual(secret().data);
  expect(await get("ConfigMap/lost")).toBeDefined();
  await passes(ask(sandbox, ["plan", "app", "--exit-code"], manifests));
});

test("an edit is seen though it comes before the deploy has heard of its own write", async ({
  sandbox,
  onTestFinished,
}) => {
  const proxy = await startFaultProxy(sandbox.options.kubeconfig);
  onTestFinished(proxy.close);
  const edit = () => sandbox.patch("ConfigMap/settings", { data: { greeting: "edited" } });
  proxy.afterWrite(({ path }) => path.endsWith("/configmaps/settings") && edit());
  // The second time, the same manager makes the same edit to a repaired object.
  for (let run = 0; run < 2; run++) {
    await passes(sandbox.deploy(configMap(), "--kubeconfig", proxy.kubeconfig));
    const { changes } = await passes(ask(sandbox, ["plan", "app"], configMap()));
    expect(actionsOf(changes)).toEqual({ "ConfigMap/settings": "updated" });
  }
  await passes(sandbox.deploy(configMap()));
  expect((await sandbox.get("ConfigMap/settings")).data).toEqual({ greeting: "hello" });
});

test("pods roll when config that they use changes, and only then", async ({ sandbox, deploy, get }) => {
  const annotations = { "tiderun.dev/restart-on-config": "false" };
  const workloads = [
    deployment({ container: usesConfig() }),
    deployment({ name: "api", replicas: 0, container: usesSecret() }),
    deployment({ name: "steady", replicas: 0, container: usesConfig(), annotations }),
  ];
  const templates = () =>
    Promise.all(workloads.map(async ({ metadata }) => JSON.stringify((await get(`Deployment/${metadata.name}`)).spec)));
  const rolledBy = async (...config: object[]) => {
    const before = await templates();
    await passes(deploy([...workloads, ...config]));
    return (await templates()).flatMap((now, index) => (now === before[index] ? [] : workloads[index].metadata.name));
  };
  await passes(deploy([...workloads, configMap(), secret()]));
  const pods = await podUids(sandbox);

  const [newMap, newSecret] = [configMap({ data: { greeting: "bye" } }), secret({ data: { password: "staple" } })];
  expect(await rolledBy(configMap({ annotations: { note: "x" } }), secret(), configMap({ name: "unused" }))).toEqual(
    [],
  );
  expect(await rolledBy(configMap(), newSecret)).toEqual(["api"]);
  expect(await podUids(sandbox)).toEqual(pods);
  expect(await rolledBy(newMap, newSecret)).toEqual(["web"]);
  expect(await podUids(sandbox)).not.toContain(pods[0]);
  expect(await rolledBy(newMap, newSecret)).toEqual([]);
});

test("an immutable change is refused, until replace allows it", async ({ sandbox, deploy, get }) => {
  const web = (app: string, annotations = {}) => {
    const manifest = deployment({ name: app, replicas: 0, annotations });
    return { ...manifest, metadata: { ...manifest.metadata, name: "web" } };
  };
  await passes(deploy([web("one"), configMap()]));
  const uid = await uidOf(sandbox, "Deployment/web");

  const { problems } = await exits(2, deploy([web("two"), configMap({ data: { greeting: "bye" } })]));
  expect(problems).toMatchObject([{ code: "immutable-field", message: expect.stringContaining("spec.selector") }]);
  expect(problems[0].hint).toContain("tiderun.dev/replace");
  expect((await get("ConfigMap/settings")).data).toEqual({ greeting: "hello" });

  const invalid = web("two", REPLACE);
  containerOf(invalid).name = "Not Valid";
  await exits(2, deploy([invalid, configMap()]));
  expect(await uidOf(sandbox, "Deployment/web")).toBe(uid);

  const { resources } = await passes(deploy([web("two", REPLACE), configMap()]));
  expect(actionsOf(resources)["Deployment/web"]).toBe("replaced");
  expect(await uidOf(sandbox, "Deployment/web")).not.toBe(uid);
  await passes(ask(sandbox, ["rollback", "app"]));
  expect((await get("Deployment/web")).spec.selector.matchLabels).toEqual({ app: "one" });
});

test("replacing a claim needs --prune-data too", async ({ sandbox, deploy }) => {
  await passes(deploy(claim()));
  const uid = await uidOf(sandbox, "PersistentVolumeClaim/data");
  const changed = claim({ annotations: REPLACE, spec: { accessModes: ["ReadWriteOncePod"] } });
  expect((await exits(2, deploy(changed))).problems[0].hint).toContain("--prune-data");
  expect(await uidOf(sandbox, "PersistentVolumeClaim/data")).toBe(uid);
  await passes(deploy(changed, "--prune-data"));
  expect(await uidOf(sandbox, "PersistentVolumeClaim/data")).not.toBe(uid);
});

test("a renamed Service that needs its predecessor's node port", async ({ sandbox, deploy, get }) => {
  const web = deployment({ replicas: 0 });
  const front = (name: string, nodePort?: number, annotations = {}) =>
    service({
      name,
      annotations,
      spec: { type: "NodePort", selector: { app: "web" }, ports: [{ port: 80, nodePort }] },
    });
  await passes(deploy([web, front("old")]));
  const { nodePort } = (await get("Service/old")).spec.ports[0];

  const { problems } = await exits(2, deploy([web, front("new", nodePort)]));
  expect(problems).toMatchObject([{ code: "predecessor-clash", message: expect.stringContaining("Service/old") }]);
  expect(await namesOf(sandbox, "Service")).toEqual(["old"]);
  await passes(deploy([web, front("new", nodePort, REPLACE)]));
  expect(await sandbox.list("Service")).toMatchObject([{ metadata: { name: "new" }, spec: { ports: [{ nodePort }] } }]);
});

test("overlapping selectors are refused, but not with a predecessor that goes", async ({ sandbox, deploy }) => {
  const named = (name: string) => ({ ...deployment({ replicas: 0 }), metadata: { name } });
  await passes(deploy([named("web"), configMap()]));
  for (const refused of [
    () => deploy([named("web"), named("canary"), configMap()]),
    () => ask(sandbox, ["deploy", "other"], named("canary")),
  ]) {
    const { problems } = await exits(2, refused());
    expect(problems).toMatchObject([{ code: "overlapping-selectors", hint: expect.stringMatching(/add a label/i) }]);
  }
  await passes(deploy([named("shop"), configMap()]));
  expect(await namesOf(sandbox, "Deployment")).toEqual(["shop"]);
});
