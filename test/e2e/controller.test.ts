import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loadAll } from "js-yaml";
import { startFaultProxy } from "../support/fault-proxy.ts";
import {
  containerOf,
  containerTest,
  deployment,
  expect,
  type Json,
  openSandbox,
  privateCluster,
  statefulSet,
  test,
  until,
} from "../support/index.ts";
import type { Running } from "../support/process.ts";
import { KINDS } from "../support/rollouts.ts";
import type { Sandbox } from "../support/sandbox.ts";

const DEPLOY = join(import.meta.dirname, "../../deploy");
const AUTO = { "tiderun.dev/auto-rollback": "true" };
const REQUEST = "tiderun.dev/rollback-to";
const STATE = "tiderun.dev/controller-state";
const BAD = "busybox:no-such-tag";

const shipped = (path: string): Json[] => loadAll(readFileSync(join(DEPLOY, path), "utf8"));

/** The kubeconfig of the account in the shipped manifests, with nothing added to it. */
async function shippedAccount(box: Sandbox, folder = "one-namespace") {
  const text = readFileSync(join(DEPLOY, folder, "rbac.yaml"), "utf8");
  const objects: Json[] = loadAll(text.replaceAll(/namespace: tiderun$/gm, `namespace: ${box.namespace}`));
  await box.apply(objects);
  const { name } = objects[0].metadata;
  for (const [verb, group, resource] of [
    ["list", "apps", "deployments"],
    ["create", "coordination.k8s.io", "leases"],
  ]) {
    const resourceAttributes = { namespace: box.namespace, verb, group, resource };
    const spec = { user: `system:serviceaccount:${box.namespace}:${name}`, resourceAttributes };
    await until(
      async () =>
        (await box.api("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec })).status.allowed,
    );
  }
  const { status } = await box.api("POST", `/api/v1/namespaces/${box.namespace}/serviceaccounts/${name}/token`, {
    spec: {},
  });
  const config = JSON.parse(readFileSync(box.options.kubeconfig, "utf8"));
  config.users[0].user = { token: status.token };
  return box.file("controller.kubeconfig", JSON.stringify(config));
}

async function startController(box: Sandbox, kubeconfig: string, ...flags: string[]) {
  const running = box.start(["controller", "--kubeconfig", kubeconfig, "--listen", "127.0.0.1:0", ...flags]);
  await running.event(({ message }) => message === "leading" || message === "standing by");
  return running;
}

async function scrape(running: Running, path: string) {
  const { port } = await running.event((entry) => entry.port);
  return fetch(`http://127.0.0.1:${port}${path}`);
}

const metrics = async (running: Running) => (await scrape(running, "/metrics")).text();
const errorsOf = (running: Running) => running.events().filter(({ level }) => level === "error");

function subject(box: Sandbox, kind: string, name = "app") {
  const reference = `${kind}/${name}`;
  const live = () => box.get(reference);
  const state = async () => JSON.parse((await live()).metadata.annotations?.[STATE] ?? "{}");
  const events = async (reason?: string) =>
    (await box.list("Event"))
      .filter(
        ({ source, involvedObject }) => source?.component === "tiderun-controller" && involvedObject.name === name,
      )
      .filter((event) => !reason || event.reason === reason)
      .toSorted((a, b) => Number(a.metadata.resourceVersion) - Number(b.metadata.resourceVersion));
  return {
    live,
    state,
    reasons: async () => (await events()).map(({ reason }) => reason),
    event: (reason: string, count = 1) =>
      until(async () => (await events(reason))[count - 1], { what: `${reason} ${count}` }),
    good: (not?: string) =>
      until(async () => ((await state()).good === not ? undefined : (await state()).good), { what: "a good revision" }),
    settled: () => until(async () => !(await state()).returning),
    image: async () => containerOf(await live()).image,
    version: async () => containerOf(await live()).env[0].value,
    annotate: (annotations: object) => box.patch(reference, { metadata: { annotations } }),
  };
}

const status = (box: Sandbox, target: string) => box.kubectl("rollout", "status", target);

test.for(KINDS)(
  "$kind: goes back to the last complete revision, and then obeys a request",
  async ({ kind, build }, { sandbox, apply, list }) => {
    await apply(build({ annotations: AUTO }));
    const running = await startController(sandbox, await shippedAccount(sandbox));
    const app = subject(sandbox, kind);
    const first = await app.good();
    await apply(build({ annotations: AUTO, version: "v2" }));
    await app.good(first);

    await apply(build({ annotations: AUTO, version: "v3", image: BAD }));
    const { type, message } = await app.event("AutoRollback");
    expect(type).toBe("Warning");
    expect(message).toMatch(/^Revision 3 failed \(image-not-found: .*no-such-tag.*Rolling back to revision 2\.$/);
    await app.event("RollbackComplete");
    await status(sandbox, `${kind}/app`);
    expect(await app.version()).toBe("v2");

    await app.annotate({ [REQUEST]: "0" });
    expect((await app.event("RolledBack")).message).toMatch(/revision 1, .*Skipped revision 3, which failed/);
    await app.event("RollbackComplete", 2);
    expect(await app.version()).toBe("v1");
    expect((await app.live()).metadata.annotations[REQUEST]).toBeUndefined();
    // Or kubectl's undo would bring the request back.
    for (const set of await list("ReplicaSet")) expect(set.metadata.annotations[REQUEST]).toBeUndefined();
    expect(await app.reasons()).toEqual(["AutoRollback", "RollbackComplete", "RolledBack", "RollbackComplete"]);
    expect(errorsOf(running)).toEqual([]);
  },
);

containerTest(
  "the second of two takes over a rollout when the leader is killed",
  async ({ sandbox, apply, gate, get }) => {
    const kubeconfig = await shippedAccount(sandbox);
    await apply(statefulSet({ name: "app", annotations: AUTO }));
    const leader = await startController(sandbox, kubeconfig, "--max-restarts", "0");
    const second = await startController(sandbox, kubeconfig, "--max-restarts", "0");
    const app = subject(sandbox, "StatefulSet");
    await app.good();
    const script = "until grep -q fail /gate/state; do sleep 0.2; done; echo hunter2 >/dev/termination-log; exit 7";
    await apply(statefulSet({ name: "app", annotations: AUTO, gated: true, script }));
    const [pod = ""] = await gate.held();
    await until(async () => (await metrics(leader)).includes("tiderun_controller_rollouts 1\n"));
    expect(await metrics(second)).toContain("tiderun_controller_leader 0\n");
    expect((await scrape(second, "/healthz")).status).toBe(200);

    leader.signal("SIGKILL");
    await gate.fail(pod);
    const { message } = await app.event("AutoRollback");
    expect(message).toMatch(/crash-loop: .*exited with code 7/);
    expect(message + second.stdout()).not.toContain("hunter2");
    await app.event("RollbackComplete");
    expect(await app.reasons()).toEqual(["AutoRollback", "RollbackComplete"]);
    expect(await metrics(second)).toMatch(/_leader 1\n[^]*_rollouts 0\n[^]*_events_total\{reason="AutoRollback"\} 1\n/);

    second.signal("SIGTERM");
    expect(await second.exited).toMatchObject({ code: 0, stderr: "" });
    expect(second.events().at(-1)).toMatchObject({ level: "info", message: "stopped" });
    expect(await get("Lease/tiderun-controller")).toBeUndefined();
  },
);

containerTest("it quotes nothing that a pod wrote, and nothing of a release's workload", async ({ sandbox, apply }) => {
  const plain = (options = {}) => deployment({ name: "app", annotations: AUTO, ...options });
  await Promise.all([apply(plain()), sandbox.deploy(deployment({ annotations: AUTO }))]);
  const running = await startController(sandbox, await shippedAccount(sandbox), "--max-restarts", "0");
  const [app, web] = [subject(sandbox, "Deployment"), subject(sandbox, "Deployment", "web")];
  await Promise.all([app.good(), web.good()]);

  await apply(plain({ version: "hunter2", container: { command: ["$(VERSION)"] } }));
  await sandbox.kubectl("set", "image", "deploy/web", "*=HUNTER3");
  expect((await app.event("AutoRollback")).message).toContain("could not be started: ***");
  expect((await web.event("AutoRollback")).message).toContain("failed (invalid-image).");
  expect(running.stdout()).not.toMatch(/hunter/i);
});

test("a bad template that keeps coming ends in one Event, across restarts and kubectl replace", async ({
  sandbox,
  apply,
  kubectl,
  file,
}) => {
  const kubeconfig = await shippedAccount(sandbox);
  const build = (options = {}) => deployment({ name: "app", annotations: AUTO, ...options });
  const app = subject(sandbox, "Deployment");
  await apply(build());
  for (const round of [1, 2]) {
    const running = await startController(sandbox, kubeconfig);
    await app.good();
    // It loses to any write of the status between its read and its own write.
    await until(() => kubectl("replace", "-f", file("bad.yaml", build({ image: BAD }))));
    await app.event("RollbackComplete", round);
    await app.settled();
    running.signal("SIGTERM");
    await running.exited;
  }
  await startController(sandbox, kubeconfig);
  await apply(build({ image: BAD }));
  expect((await app.event("RollbackAbandoned")).message).toContain("keeps being applied");
  expect(await app.image()).toBe(BAD);

  await apply(build());
  await apply(build({ image: BAD }));
  const first = await app.good();
  await apply(build({ version: "v2" }));
  await app.good(first);
  const twice = ["AutoRollback", "RollbackComplete", "AutoRollback", "RollbackComplete"];
  expect(await app.reasons()).toEqual([...twice, "RollbackAbandoned"]);
});

containerTest(
  "a rollback that fails, and a first revision that fails, each end in one Event",
  async ({ sandbox, apply, remove }) => {
    const needy = { container: { envFrom: [{ configMapRef: { name: "settings" } }] } };
    await apply([
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "settings" } },
      statefulSet({ name: "app", annotations: AUTO, ...needy }),
      deployment({ name: "new", annotations: AUTO, image: BAD }),
    ]);
    await startController(sandbox, await shippedAccount(sandbox), "--grace", "1s");
    const [app, fresh] = [subject(sandbox, "StatefulSet"), subject(sandbox, "Deployment", "new")];
    await app.good();
    await remove("ConfigMap/settings");
    await apply(statefulSet({ name: "app", annotations: AUTO, image: BAD }));
    expect((await app.event("RollbackFailed")).message).toMatch(/missing-reference.*settings/);
    await app.settled();
    expect(await app.reasons()).toEqual(["AutoRollback", "RollbackFailed"]);
    expect(await app.image()).not.toBe(BAD);
    expect((await fresh.event("RollbackRevisionNotFound")).message).toContain("no revision was seen complete");
    expect(await fresh.reasons()).toHaveLength(1);
  },
);

test("it leaves alone what is paused, locked, not annotated, or had completed", async ({
  sandbox,
  apply,
  patch,
  remove,
  gate,
  list,
  namespace,
}) => {
  const proxy = await startFaultProxy(await shippedAccount(sandbox));
  try {
    const marked = { ...AUTO, "tiderun.dev/release": `${namespace}/shop` };
    const builds: Record<string, (options?: object) => Json> = {
      paused: (options) => deployment({ name: "paused", annotations: AUTO, ...options }),
      locked: (options) => deployment({ name: "locked", annotations: marked, ...options }),
      plain: (options) => deployment({ name: "plain", ...options }),
      unseen: (options) =>
        deployment({ name: "unseen", annotations: { ...AUTO, "tiderun.dev/timeout": "1m" }, ...options }),
    };
    const [paused, locked, plain, unseen] = Object.keys(builds).map((name) => subject(sandbox, "Deployment", name));
    await apply(Object.values(builds).map((build) => build()));
    const first = await startController(sandbox, proxy.kubeconfig);
    await Promise.all([paused!.good(), locked!.good(), unseen!.good()]);
    first.signal("SIGTERM");
    await first.exited;

    const spec = { holderIdentity: "a deploy", leaseDurationSeconds: 3600 };
    await apply({ apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: { name: "tiderun.shop" }, spec });
    await apply(["paused", "locked", "plain"].map((name) => builds[name]!({ image: BAD })));
    await apply(builds["unseen"]!({ gated: true }));
    const [pod = ""] = await gate.held();
    await gate.open(pod);
    await status(sandbox, "deployment/unseen");
    await gate.fail(pod);
    await until(async () => (await unseen!.live()).status.unavailableReplicas);
    await until(async () => (await list("ReplicaSet", "app=paused")).length === 2);
    await patch("Deployment/paused", { spec: { paused: true } });

    proxy.requests.length = 0;
    const running = await startController(sandbox, proxy.kubeconfig);
    await running.printed("its release is locked");
    await until(async () => (await unseen!.state()).left);
    expect(await metrics(running)).toMatch(/_workloads 3\n[^]*_rollouts 0\n/);
    expect(proxy.requests.filter(({ watch, path }) => watch && path.endsWith("/pods"))).toEqual([]);
    expect(await Promise.all([paused!.image(), locked!.image()])).toEqual([BAD, BAD]);

    await remove("Lease/tiderun.shop");
    await patch("Deployment/paused", { spec: { paused: null } });
    await Promise.all([paused!.event("RollbackComplete"), locked!.event("RollbackComplete")]);
    expect([...(await plain!.reasons()), ...(await unseen!.reasons())]).toEqual([]);
    expect(await plain!.image()).toBe(BAD);
    const selectors = proxy.requests
      .filter(({ path }) => path.endsWith("/pods"))
      .map(({ query }) => query.get("labelSelector"));
    expect(new Set(selectors)).toEqual(new Set(["app=paused", "app=locked", "app=unseen"]));
  } finally {
    proxy.close();
  }
});

containerTest(
  "a crash behind no probe is rolled back, though Kubernetes calls it complete",
  async ({ sandbox, apply, gate }) => {
    const kubeconfig = await shippedAccount(sandbox);
    await apply(deployment({ name: "app", annotations: AUTO }));
    const first = await startController(sandbox, kubeconfig);
    const app = subject(sandbox, "Deployment");
    await app.good();
    first.signal("SIGTERM");
    await first.exited;

    // No revision can settle under this one, so the crash comes in time however slow the machine is.
    const running = await startController(sandbox, kubeconfig, "--max-restarts", "0", "--settle", "1h");
    const script = "trap exit TERM; until grep -q fail /gate/state; do sleep 0.2; done; exit 1";
    const container = { readinessProbe: undefined };
    await apply(deployment({ name: "app", annotations: AUTO, version: "v2", gated: true, script, container }));
    await until(async () => (await metrics(running)).includes("tiderun_controller_rollouts 1\n"));
    await status(sandbox, "deployment/app");
    await gate.fail(...(await gate.held()));
    expect((await app.event("AutoRollback")).message).toContain("crash-loop");
    expect(await app.version()).toBe("v1");
  },
);

test("killed after each write, it rolls back once, and the old deadline does not fail the way back", async ({
  sandbox,
  apply,
  patch,
  remove,
  start,
}) => {
  const kubeconfig = await shippedAccount(sandbox);
  const build = (options = {}) =>
    deployment({ name: "app", annotations: AUTO, spec: { strategy: { type: "Recreate" } }, ...options });
  const app = subject(sandbox, "Deployment");
  await apply(build());
  let victim = await startController(sandbox, kubeconfig);
  await app.good();
  await remove("Lease/tiderun-controller");
  await victim.printed("no longer leading");
  victim.signal("SIGKILL");
  await victim.exited;

  await apply(build({ version: "v2", gated: true }));
  await sandbox.gate.held();
  await patch("Deployment/app", { spec: { progressDeadlineSeconds: 1 } });
  await until(async () =>
    (await app.live()).status.conditions.some(({ reason }: Json) => reason === "ProgressDeadlineExceeded"),
  );
  await patch("Deployment/app", { spec: { progressDeadlineSeconds: 600 } });

  const proxy = await startFaultProxy(kubeconfig);
  const seen = new Set<string>();
  proxy.afterWrite(async ({ path, body }) => {
    const write = `${path} ${/"replace"|"reason":"\w+"|returning/.exec(body)?.[0]}`;
    if (path.includes("/leases") || seen.has(write)) return;
    seen.add(write);
    victim.signal("SIGKILL");
    await victim.exited;
  });
  try {
    while (!(await app.reasons()).some((reason) => reason.startsWith("Rollback"))) {
      await remove("Lease/tiderun-controller");
      victim = start(["controller", "--kubeconfig", proxy.kubeconfig]);
      expect(await victim.exited).toMatchObject({ code: null });
    }
  } finally {
    proxy.close();
  }
  await remove("Lease/tiderun-controller");
  await startController(sandbox, kubeconfig);
  await app.settled();
  expect(await app.reasons()).toEqual(["AutoRollback", "RollbackComplete"]);
  expect((await app.event("AutoRollback")).message).toContain("progress-deadline");
  expect(await app.version()).toBe("v1");
  expect((await app.state()).undone).toHaveLength(1);
});

test("a request is answered once, whatever the answer, and leaves nothing behind", async ({ sandbox, apply }) => {
  const build = (options = {}) => deployment({ name: "app", replicas: 0, ...options });
  for (const version of ["v1", "v2"]) {
    await apply(build({ version }));
    await status(sandbox, "deployment/app");
  }
  const running = await startController(sandbox, await shippedAccount(sandbox));
  const app = subject(sandbox, "Deployment");
  const answers = [
    ["9", "RollbackRevisionNotFound"],
    ["2", "RollbackTemplateUnchanged"],
    ["last", "RollbackRequestInvalid"],
    ["1", "RollbackComplete"],
  ];
  for (const [value, reason = ""] of answers) {
    await app.annotate({ [REQUEST]: value });
    await app.event(reason);
    await until(async () =>
      Object.keys((await app.live()).metadata.annotations).every((key) => !key.startsWith("tiderun.dev/")),
    );
  }
  expect(await app.version()).toBe("v1");

  // A tool that enforces a manifest would send its request for ever.
  const enforced = build({ version: "v3", annotations: { [REQUEST]: "0" } });
  await apply(enforced);
  await app.event("RollbackComplete", 2);
  await apply(enforced);
  await app.event("RollbackAbandoned");
  expect(await app.version()).toBe("v3");
  expect((await app.reasons()).filter((reason) => reason === "RolledBack")).toHaveLength(2);
  expect(errorsOf(running)).toEqual([]);
});

test("a deploy keeps the controller's state, and does not take it for a manual edit", async ({ sandbox, deploy }) => {
  await startController(sandbox, await shippedAccount(sandbox));
  const app = subject(sandbox, "Deployment");
  await deploy(deployment({ name: "app", annotations: AUTO }));
  const good = await app.good();
  const { result } = await deploy(deployment({ name: "app", annotations: AUTO }));
  expect(result).toMatchObject({ revision: 1, warnings: [], resources: [{ action: "unchanged" }] });
  expect((await app.state()).good).toBe(good);
});

test("it refuses to start without its rights or its address, and the shipped Deployment is valid", async ({
  sandbox,
  tiderun,
  kubectl,
  kubeconfigFor,
}) => {
  const weak = await tiderun(["controller", "--kubeconfig", await kubeconfigFor({ clusterRole: "view" })]);
  expect(weak.code).toBe(2);
  expect(weak.stdout).toMatch(/"level":"error".*may not patch deployments/);
  const wide = await tiderun(["controller", "-A", "--kubeconfig", await shippedAccount(sandbox)]);
  expect(wide).toMatchObject({ code: 2, stdout: expect.stringContaining("in the cluster") });
  expect(await tiderun(["controller", "--listen", "80"])).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("HOST:PORT"),
  });
  await kubectl("apply", "--dry-run=server", "-f", join(DEPLOY, "one-namespace"));
});

// In a cluster of its own, since it would act on the other tests' workloads.
test("it looks after all namespaces under the shipped account, and outlives the API server", async () => {
  const cluster = await privateCluster();
  const [home, other] = await Promise.all([openSandbox(cluster), openSandbox(cluster)]);
  try {
    const { args } = containerOf(shipped("all-namespaces/controller.yaml")[0]);
    expect(args).toEqual(["controller", "--all-namespaces", "--listen", ":8080"]);
    await other.apply(deployment({ name: "app", annotations: AUTO }));
    await startController(home, await shippedAccount(home, "all-namespaces"), "--all-namespaces");
    const app = subject(other, "Deployment");
    await app.good();
    await cluster.stopApiServer();
    await cluster.startApiServer();
    await other.apply(deployment({ name: "app", annotations: { ...AUTO, "tiderun.dev/timeout": "1s" }, gated: true }));
    expect((await app.event("AutoRollback")).message).toContain("timeout");
  } finally {
    await Promise.all([home.close(), other.close()]);
    await cluster.stop();
  }
});
