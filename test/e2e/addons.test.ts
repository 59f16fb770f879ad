import { mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import {
  claim,
  configMap,
  daemonSet,
  deployment,
  expect,
  openSandbox,
  replicationController,
  service,
  test,
  until,
} from "../support/index.ts";
import type { Sandbox } from "../support/sandbox.ts";

const MISSING = "busybox:no-such-tag";
const MODE = "addonmanager.kubernetes.io/mode";

/** A workload whose selector and pods have the label `app: heapster`, whatever its name. */
function addon(name: string, options = {}, build = deployment) {
  const object = build({ name: "heapster", ...options });
  object.metadata.name = name;
  return object;
}

const labelled = (object, labels) => ({ ...object, metadata: { ...object.metadata, labels } });

function addonsIn({ file, folder, tiderun, list }: Sandbox) {
  return {
    write: (path: string, content) => {
      mkdirSync(dirname(join(folder, "addons", path)), { recursive: true });
      file(join("addons", path), content);
    },
    drop: (path: string) => rmSync(join(folder, "addons", path), { recursive: true }),
    sync: async (...flags: string[]) => {
      const run = await tiderun(["addons", "sync", "addons", "-o", "json", ...flags]);
      return { ...run, result: JSON.parse(run.stdout) };
    },
    names: async (kind: string) => (await list(kind)).map(({ metadata }) => metadata.name),
  };
}

test("a version is verified before the old one goes, up or down, and a controller can be succeeded", async ({
  sandbox,
  start,
  gate,
  get,
  list,
}) => {
  const { write, sync, names } = addonsIn(sandbox);
  write("heapster.yaml", [addon("heapster-v10", {}, replicationController), service({ name: "heapster" })]);
  const first = await sync();
  expect(first.code, first.stderr).toBe(0);
  expect(first.result.warnings).toMatchObject([{ code: "addon-version" }]);

  write("heapster.yaml", [addon("heapster-v1.1.0-beta1", { gated: true }), service({ name: "heapster" })]);
  const running = start(["addons", "sync", "addons"]);
  const [pod] = await gate.held();
  expect(await names("ReplicationController")).toEqual(["heapster-v10"]);
  await gate.open(pod);
  expect((await running.exited).code, running.stderr()).toBe(0);
  expect(await names("ReplicationController")).toEqual([]);
  await until(async () => (await list("Pod")).length === 1);
  expect((await get("Deployment/heapster-v1.1.0-beta1")).spec.selector.matchLabels).toEqual({
    app: "heapster",
    version: "v1.1.0-beta1",
  });

  write("heapster.yaml", labelled(addon("heapster-old"), { version: "old" }));
  expect((await sync()).code).toBe(0);
  expect(await names("Deployment")).toEqual(["heapster-old"]);
  const { uid } = (await get("Deployment/heapster-old")).metadata;

  write("heapster.yaml", labelled(addon("heapster-old", { version: "patched" }), { version: "old" }));
  expect((await sync()).result.resources).toMatchObject([{ name: "heapster-old", action: "updated", state: "ready" }]);
  expect((await get("Deployment/heapster-old")).metadata.uid).toBe(uid);
});

test("each add-on has its own verdict and rollback", async ({ sandbox, get, gate, start }) => {
  const { write, sync, names } = addonsIn(sandbox);
  write("monitoring/deep/heapster.yaml", addon("heapster-v1"));
  write("monitoring/settings.yaml", configMap({ data: { level: "one" } }));
  write("dns.yaml", deployment({ name: "kube-dns" }));
  write("slow.yaml", deployment({ name: "slow" }));
  expect((await sync()).code).toBe(0);
  const { uid } = (await get("Deployment/heapster-v1")).metadata;

  write("monitoring/deep/heapster.yaml", addon("heapster-v2", { image: MISSING }));
  write("monitoring/settings.yaml", configMap({ data: { level: "two" } }));
  write("dns.yaml", deployment({ name: "kube-dns", image: MISSING }));
  write("slow.yaml", deployment({ name: "slow", gated: true }));
  const running = start(["addons", "sync", "addons", "-o", "json"]);
  await running.printed("the add-on monitoring is back as it was");
  await running.printed("the add-on dns.yaml is back as it was");
  await gate.open(...(await gate.held()));
  const { code, stdout } = await running.exited;
  expect(code).toBe(1);
  expect(JSON.parse(stdout).addons).toMatchObject([
    { name: "dns.yaml", outcome: "failed", rollback: "succeeded" },
    { name: "monitoring", outcome: "failed", rollback: "succeeded" },
    { name: "slow.yaml", outcome: "succeeded" },
  ]);
  expect(await names("Deployment")).toEqual(["heapster-v1", "kube-dns", "slow"]);
  expect((await get("Deployment/heapster-v1")).metadata.uid).toBe(uid);
  expect((await get("ConfigMap/settings")).data).toEqual({ level: "one" });
  expect((await get("Deployment/kube-dns")).spec.template.spec.containers[0].image).not.toBe(MISSING);
});

test("versions that cannot run together take turns, and the old one is restored", async ({ sandbox, get }) => {
  const { write, sync, names } = addonsIn(sandbox);
  const pod = { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] };
  const container = { ports: [{ containerPort: 8080, hostPort: 28471 }] };
  write("agent.yaml", addon("agent-v1", { name: "agent", container }, daemonSet));
  write("store.yaml", [claim(), addon("store-v1", { name: "store", pod })]);
  expect((await sync()).code).toBe(0);

  write("agent.yaml", addon("agent-v2", { name: "agent", container, image: MISSING }, daemonSet));
  write("store.yaml", [claim(), addon("store-v2", { name: "store", pod })]);
  expect((await sync("--dry-run")).result.changes).toMatchObject([
    { name: "agent-v1", action: "pruned" },
    { name: "agent-v2", action: "created", reason: expect.stringContaining("host port 28471") },
    { name: "store-v1", action: "pruned" },
    { name: "store-v2", action: "created", reason: expect.stringContaining("single-writer claim data") },
  ]);
  expect(await names("DaemonSet")).toEqual(["agent-v1"]);

  const { code, result, stderr } = await sync();
  expect(code, stderr).toBe(1);
  expect(result.problems).toMatchObject([{ code: "image-not-found" }]);
  expect(await names("DaemonSet")).toEqual(["agent-v1"]);
  expect((await get("DaemonSet/agent-v1")).status.numberReady).toBe(1);
  expect(await names("Deployment")).toEqual(["store-v2"]);
});

test("an old version that was stopped by an interrupted pass is still restored", async ({ sandbox, start, gate }) => {
  const { write, sync, names } = addonsIn(sandbox);
  const container = { ports: [{ containerPort: 8080, hostPort: 28472 }] };
  write("agent.yaml", addon("agent-v1", { container }));
  expect((await sync()).code).toBe(0);

  write("agent.yaml", addon("agent-v2", { container, gated: true }));
  const running = start(["addons", "sync", "addons"]);
  await gate.held();
  running.signal("SIGINT");
  expect((await running.exited).code, running.stderr()).toBe(130);
  expect(await names("Deployment")).toEqual(["agent-v2"]);

  write("agent.yaml", addon("agent-v2", { container, gated: true, annotations: { "tiderun.dev/timeout": "1s" } }));
  const { result, stderr } = await sync();
  expect(result.addons, stderr).toMatchObject([{ outcome: "timed-out", rollback: "succeeded" }]);
  expect(await names("Deployment")).toEqual(["agent-v1"]);
});

test("one add-on may use another's CRD, and a CRD that fails is its own add-on's failure", async ({
  sandbox,
  namespace,
  removeLater,
  get,
}) => {
  const { write, sync } = addonsIn(sandbox);
  const group = `${namespace}.example.com`;
  const definition = (plural: string) => {
    removeLater(`CustomResourceDefinition/${plural}.${group}`);
    const version = { name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } };
    return {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `${plural}.${group}` },
      spec: { group, scope: "Namespaced", names: { plural, kind: "Widget" }, versions: [version] },
    };
  };
  write("a.yaml", { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "one" } });
  write("b.yaml", definition("widgets"));
  const first = await sync();
  expect(first.code, first.stderr).toBe(0);
  expect(await get(`${group}/v1/Widget/one`)).toBeDefined();

  // Its kind is taken, so it is never established.
  write("a.yaml", configMap({ name: "a" }));
  write("c.yaml", [definition("gadgets"), configMap({ name: "c" })]);
  const { code, result } = await sync();
  expect(code).toBe(1);
  expect(result.addons.map(({ outcome }) => outcome)).toEqual(["succeeded", "succeeded", "failed"]);
  expect(await get("ConfigMap/c")).toBeUndefined();
});

test("only what was recorded is pruned, and EnsureExists is only ever created", async ({
  sandbox,
  apply,
  get,
  patch,
  remove,
}) => {
  const { write, drop, sync, names } = addonsIn(sandbox);
  const provider = { "kubernetes.io/cluster-service": "true", [MODE]: "Reconcile" };
  await apply([
    labelled(configMap({ name: "providers" }), provider),
    labelled(addon("heapster-v0", { replicas: 0 }), { [MODE]: "EnsureExists" }),
    labelled(addon("heapster-v1", { replicas: 0 }), provider),
  ]);
  write("heapster.yaml", labelled(addon("heapster-v2"), provider));
  write("defaults.yaml", labelled(configMap({ name: "defaults", data: { level: "one" } }), { [MODE]: "EnsureExists" }));
  const first = await sync();
  expect(first.code, first.stderr).toBe(0);
  expect(first.result.warnings).toContainEqual(
    expect.objectContaining({ code: "unrecorded-addon", message: expect.stringContaining("heapster-v1") }),
  );
  expect(await names("Deployment")).toEqual(["heapster-v0", "heapster-v1", "heapster-v2"]);

  await patch("ConfigMap/defaults", { data: { level: "edited" } });
  expect((await sync("--adopt")).code).toBe(0);
  expect(await names("Deployment")).toEqual(["heapster-v0", "heapster-v2"]);
  expect((await get("ConfigMap/defaults")).data.level).toBe("edited");

  await remove("ConfigMap/defaults");
  expect((await sync()).code).toBe(0);
  drop("defaults.yaml");
  expect((await sync()).code).toBe(0);
  expect((await get("ConfigMap/defaults")).data.level).toBe("one");
  expect(await get("ConfigMap/providers")).toBeDefined();
});

test("an unreadable file stops everything, a move deletes nothing, and an add-on may span namespaces", async ({
  sandbox,
  get,
  tiderun,
  deploy,
}) => {
  const other = await openSandbox();
  try {
    const { write, drop, sync } = addonsIn(sandbox);
    write("README.md", "Not a manifest.");
    expect((await sync()).result).toMatchObject({ outcome: "refused", problems: [{ code: "no-objects" }] });

    const elsewhere = configMap({ name: "far" });
    elsewhere.metadata.namespace = other.namespace;
    write("a.yaml", [configMap({ name: "moved" }), elsewhere]);
    write("b.yaml", configMap({ name: "b" }));
    expect((await sync()).code).toBe(0);
    expect(await other.get("ConfigMap/far")).toBeDefined();
    const { uid } = (await get("ConfigMap/moved")).metadata;

    write("a.yaml", "kind: [unclosed");
    write("b.yaml", [configMap({ name: "b" }), configMap({ name: "new" })]);
    const broken = await sync();
    expect(broken.code).toBe(2);
    expect(broken.result.problems).toMatchObject([{ code: "syntax-error", source: expect.stringContaining("a.yaml") }]);
    expect(await get("ConfigMap/new")).toBeUndefined();

    drop("a.yaml");
    write("b.yaml", [configMap({ name: "b" }), configMap({ name: "moved" })]);
    expect((await sync()).code).toBe(0);
    expect((await get("ConfigMap/moved")).metadata.uid).toBe(uid);
    expect(await other.get("ConfigMap/far")).toBeUndefined();
    expect((await sync()).result.revision).toBe(2);

    expect((await tiderun(["rollback", "addons"])).stderr).toContain("the record of tiderun addons sync");
    expect((await deploy(configMap({ name: "apps" }))).code).toBe(0);
    expect((await sync("--release", "app")).stderr).toContain("an ordinary release");
  } finally {
    await other.close();
  }
});

test("--every repairs drift, outlasts an unreadable file, and backs off", async ({ sandbox, start, get, patch }) => {
  const { write, names } = addonsIn(sandbox);
  write("settings.yaml", configMap({ data: { level: "one" } }));
  write("heapster.yaml", addon("heapster-v1"));
  const running = start(["addons", "sync", "addons", "--every", "1s", "-o", "ndjson"]);
  const warned = (code: string, text = "") =>
    running.event(({ warning }) => warning?.code === code && warning.message.includes(text));
  await running.event(({ type, state }) => type === "health" && state === "ready");

  write("broken.yaml", "kind: [unclosed");
  await warned("syntax-error");
  await patch("ConfigMap/settings", { data: { level: "edited" } });
  write("broken.yaml", configMap({ name: "mended" }));
  await until(async () => (await get("ConfigMap/settings")).data.level === "one");

  write("heapster.yaml", addon("heapster-v2", { image: MISSING }));
  await warned("backing-off", "once, and is left alone for 2s");
  await warned("backing-off", "2 times, and is left alone for 4s");
  write("heapster.yaml", addon("heapster-v3"));
  await until(async () => (await names("Deployment")).join() === "heapster-v3");
  running.signal("SIGTERM");
  expect((await running.exited).code).toBe(143);
  expect(await get("Lease/tiderun.addons")).toBeUndefined();
});
