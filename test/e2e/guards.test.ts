import { renameSync, rmSync } from "node:fs";
import { gunzipSync, gzipSync } from "node:zlib";
import {
  configMap,
  containerTest,
  daemonSet,
  deployment,
  expect,
  job,
  type Json,
  openSandbox,
  type Sandbox,
  service,
  statefulSet,
  taskPod,
  test,
  toYaml,
  until,
} from "../support/index.ts";
import {
  actionsOf,
  ask,
  codesOf,
  ended,
  exits,
  historyOf,
  MISSING_IMAGE,
  namesOf,
  passes,
  uidOf,
  versionOf,
} from "../support/verdicts.ts";

const map = (name: string) => configMap({ name });
const idle = (options = {}) => deployment({ replicas: 0, ...options });
const within = (namespace: string, object: Json) => ({ ...object, metadata: { ...object.metadata, namespace } });
const fromChart = (object: Json) => `# Source: cache/templates/all.yaml\n${toYaml(object)}`;
const deployFiles = (box: Sandbox, ...flags: string[]) => ask(box, ["deploy", "app", "-f", "k8s", ...flags]);
const doubtsOf = async (command): Promise<string[]> =>
  (await exits(2, command)).problems.map(({ code, source }) => `${code} ${source}`).toSorted();

/** Takes `file` out of the release's records, which leaves them as 0.1.0 wrote them. */
async function forgetFiles({ list, patch }: Sandbox): Promise<void> {
  for (const { metadata, data } of await list("Secret", "tiderun.dev/record")) {
    const text = gunzipSync(Buffer.from(data.record, "base64")).toString();
    const record = JSON.stringify(JSON.parse(text), (key, value) => (key === "file" ? undefined : value));
    await patch(`Secret/${metadata.name}`, { data: { record: gzipSync(record).toString("base64") } });
  }
}

test.for(["today", "by 0.1.0"])(
  "an empty or unread file prunes nothing, in a release recorded %s",
  async (when, { sandbox, file }) => {
    file("k8s/web.yaml", idle());
    file("k8s/db.yaml", map("db"));
    file("k8s/cache.yaml", fromChart(map("cache")));
    file("k8s/more/queue.yaml", map("queue"));
    await passes(deployFiles(sandbox, "-R"));
    if (when !== "today") await forgetFiles(sandbox);

    expect(await doubtsOf(deployFiles(sandbox))).toEqual(["needs-confirmation k8s/more/queue.yaml"]);
    file("k8s/cache.yaml", "");
    expect(await doubtsOf(deployFiles(sandbox, "-R"))).toEqual(["needs-confirmation k8s/cache.yaml"]);
    file("k8s/cache.yaml", fromChart(map("cache")));
    file("k8s/db.yaml", "\n");
    const elsewhere = ask(sandbox, ["deploy", "app", "-R", "-f", `${sandbox.folder}/k8s/`]);
    expect(await doubtsOf(elsewhere)).toEqual([`needs-confirmation ${sandbox.folder}/k8s/db.yaml`]);
    expect(codesOf((await passes(ask(sandbox, ["plan", "app", "-R", "-f", "k8s"]))).warnings)).toEqual([
      "needs-confirmation",
    ]);
    expect(await namesOf(sandbox, "ConfigMap")).toEqual(["cache", "db", "queue"]);

    await passes(deployFiles(sandbox, "-R", "--no-prune"));
    await exits(2, deployFiles(sandbox, "-R"));
    await passes(deployFiles(sandbox, "--yes"));
    expect(await namesOf(sandbox, "ConfigMap")).toEqual(["cache"]);
  },
);

test("a file is followed when it is renamed or moved, and a deleted one prunes as usual", async ({
  sandbox,
  file,
  folder,
}) => {
  file("k8s/web.yaml", idle());
  file("k8s/placeholder.yaml", "");
  file("k8s/examples/deleted.yaml", map("sample"));
  for (const name of ["renamed", "moved", "deleted", "listed"]) file(`k8s/${name}.yaml`, map(name));
  await passes(deployFiles(sandbox));
  renameSync(`${folder}/k8s/renamed.yaml`, `${folder}/k8s/new.yaml`);
  await passes(deployFiles(sandbox));

  rmSync(`${folder}/k8s/deleted.yaml`);
  file("k8s/listed.yaml", { apiVersion: "v1", kind: "List", items: [] });
  await passes(deployFiles(sandbox));
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["moved", "renamed"]);

  file("k8s/new.yaml", "");
  renameSync(`${folder}/k8s/moved.yaml`, `${folder}/k8s/examples/moved.yaml`);
  expect(await doubtsOf(deployFiles(sandbox))).toEqual([
    "needs-confirmation k8s/examples/moved.yaml",
    "needs-confirmation k8s/new.yaml",
  ]);
});

test.for(["today", "by 0.1.0"])(
  "an add-on's empty file prunes nothing, when recorded %s",
  async (when, { sandbox, file }) => {
    const sync = (...flags: string[]) => ask(sandbox, ["addons", "sync", "addons", ...flags]);
    for (const name of ["one", "dns/two", "dns/three"]) file(`addons/${name}.yaml`, map(name.replace("dns/", "")));
    await passes(sync());
    if (when !== "today") await forgetFiles(sandbox);
    for (const name of ["one", "dns/two"]) file(`addons/${name}.yaml`, "");
    expect(await doubtsOf(sync())).toEqual([
      "needs-confirmation addons/dns/two.yaml",
      "needs-confirmation addons/one.yaml",
    ]);
    await passes(sync("--yes"));
    expect(await namesOf(sandbox, "ConfigMap")).toEqual(["three"]);
    await passes(sync());
  },
);

test("staging's manifests do not prune production", async ({ deploy, onTestFinished }) => {
  const [prod, staging] = await Promise.all([openSandbox(), openSandbox()]);
  for (const { close } of [prod, staging]) onTestFinished(close);
  const overlay = ({ namespace }: Sandbox) => [idle({ name: "shared" }), within(namespace, idle())];
  await passes(deploy(overlay(prod)));
  expect((await exits(2, deploy(overlay(staging)))).problems).toMatchObject([
    { code: "needs-confirmation", message: expect.stringContaining(`leave the namespace ${prod.namespace}`) },
  ]);
  expect([await namesOf(prod, "Deployment"), await namesOf(staging, "Deployment")]).toEqual([["web"], []]);
  await passes(deploy(overlay(staging), "--yes"));
  expect([await namesOf(prod, "Deployment"), await namesOf(staging, "Deployment")]).toEqual([[], ["web"]]);
});

test("with -n, another namespace is neither taken over nor filled by accident", async ({
  deploy,
  get,
  namespace,
  onTestFinished,
}) => {
  const prod = await openSandbox();
  onTestFinished(prod.close);
  await prod.apply(idle(), "kubectl");
  const preview = within(prod.namespace, idle({ version: "v2" }));
  const codes = async (...args: Parameters<typeof deploy>) => codesOf((await exits(2, deploy(...args))).problems);

  expect(await codes([preview, map("own")], "--yes")).toEqual(["other-namespace"]);
  expect(await codes(preview, "--adopt")).toEqual(["needs-confirmation"]);
  expect(await codes(preview, "-n", `${namespace}-new`, "--create-namespace")).toEqual(["other-namespace"]);
  expect(await get(`Namespace/${namespace}-new`)).toBeUndefined();
  expect(versionOf(await prod.get("Deployment/web"))).toBe("v1");

  await passes(deploy(preview, "--adopt", "--yes"));
  await passes(deploy(within(prod.namespace, idle({ version: "v3" }))));
  expect(versionOf(await prod.get("Deployment/web"))).toBe("v3");
});

const BEFORE = { "tiderun.dev/stage": "before" };
const isWaitNote = ({ type, message }: Json) => type === "note" && message.includes("To stop it: kubectl delete");

test.for([
  ["Job", "replaced", job],
  ["Job", "pruned", job],
  ["Pod", "replaced", taskPod],
  ["Pod", "pruned", taskPod],
] as const)(
  "a running %s is %s only once it has ended",
  async ([kind, action, build], { sandbox, deploy, gate, get }) => {
    const task = (options: object) => build({ name: "task", annotations: BEFORE, ...options });
    await passes(deploy(idle()));
    await passes(deploy([idle(), task({ gated: true })], "--no-wait"));
    const [pod] = await gate.held();
    const uid = await uidOf(sandbox, `${kind}/task`);
    const next = [idle({ version: "v2" }), task({ name: action === "pruned" ? "other" : "task" })];

    const late = await exits(70, deploy(next, "--timeout", "1s"));
    expect(late.problems).toMatchObject([
      { code: "task-running", hint: expect.stringContaining(`kubectl delete ${kind.toLowerCase()} task -n`) },
    ]);
    expect([late.rollback, await uidOf(sandbox, `${kind}/task`)]).toEqual([undefined, uid]);

    const waiting = sandbox.startDeploy(next);
    await waiting.event(isWaitNote);
    expect([versionOf(await get("Deployment/web")), await get(`${kind}/other`)]).toEqual(["v1", undefined]);
    await gate.open(pod!);
    expect(actionsOf((await passes(ended(waiting))).resources)[`${kind}/task`]).toBe(action);
  },
);

test("the wait for a task ends when it is stopped by hand", async ({ sandbox, deploy, gate, kubectl }) => {
  await passes(deploy(job({ gated: true }), "--no-wait"));
  await gate.held();
  const waiting = sandbox.startDeploy(job({ version: "v2" }));
  await waiting.event(isWaitNote);
  await kubectl("delete", "job", "migrate");
  await passes(ended(waiting));
  expect(versionOf(await sandbox.get("Job/migrate"))).toBe("v2");
});

containerTest("a task that never started is replaced", async ({ deploy, list }) => {
  await passes(deploy(job({ image: MISSING_IMAGE }), "--no-wait"));
  await until(async () => (await list("Pod"))[0]?.status.containerStatuses);
  expect(actionsOf((await passes(deploy(job()))).resources)).toEqual({ "Job/migrate": "replaced" });
});

const PAUSES: Record<string, (box: Sandbox) => Promise<unknown>> = {
  kubectl: (box) => box.kubectl("rollout", "pause", "deploy/web"),
  "rollout pause": (box) => passes(ask(box, ["rollout", "pause", "deploy/web"])),
  "0.1.0": (box) => box.kubectl("rollout", "pause", "deploy/web", "--field-manager", "tiderun-edit"),
};
const stateOf = async ({ get }: Sandbox): Promise<string> => {
  const live = await get("Deployment/web");
  return versionOf(live) + (live.spec.paused ? " paused" : "");
};

test.for(Object.keys(PAUSES))(
  "a Deployment paused with %s gets no new template, until --resume",
  async (by, { sandbox, deploy }) => {
    await passes(deploy([idle(), map("old")]));
    await PAUSES[by]!(sandbox);
    expect((await exits(2, deploy(idle({ version: "v2" }), "--yes"))).problems).toMatchObject([
      { code: "workload-paused", hint: expect.stringContaining("--resume") },
    ]);
    expect([await stateOf(sandbox), await namesOf(sandbox, "ConfigMap")]).toEqual(["v1 paused", ["old"]]);

    await sandbox.kubectl("set", "env", "deploy/web", "VERSION=held-back");
    await passes(deploy(idle({ version: "v2" }), "--resume"));
    expect(await stateOf(sandbox)).toBe("v2");
    expect((await sandbox.list("ReplicaSet")).map(versionOf).toSorted()).toEqual(["v1", "v2"]);
    await passes(deploy(idle({ version: "v2" })));
    expect(await historyOf(sandbox)).toHaveLength(2);
  },
);

test.for(["kubectl", "rollout pause"])(
  "a pause with %s outlasts other changes, and no rollback",
  async (by, { sandbox, deploy, gate }) => {
    await passes(deploy(idle()));
    await passes(deploy(idle({ version: "v2" })));
    await PAUSES[by]!(sandbox);
    await passes(ask(sandbox, ["rollback", "app"]));
    expect(await stateOf(sandbox)).toBe("v1");

    await PAUSES[by]!(sandbox);
    await passes(deploy(idle({ spec: { minReadySeconds: 1 } })));
    expect(await stateOf(sandbox)).toBe("v1 paused");

    const smoke = job({ gated: true, annotations: { "tiderun.dev/stage": "after" } });
    const failing = sandbox.startDeploy([idle({ version: "v3" }), smoke], "--resume");
    const held = await gate.held();
    await PAUSES[by]!(sandbox);
    await gate.fail(...held);
    expect((await exits(1, ended(failing))).rollback.outcome).toBe("succeeded");
    expect(await stateOf(sandbox)).toBe("v1");
  },
);

test.for([
  { kind: "StatefulSet", build: statefulSet, strategy: undefined },
  { kind: "StatefulSet", build: statefulSet, strategy: { rollingUpdate: { partition: 0 } } },
  { kind: "DaemonSet", build: daemonSet, strategy: undefined },
  { kind: "DaemonSet", build: daemonSet, strategy: { type: "RollingUpdate" } },
])("a $kind with the strategy $strategy stays paused through a deploy", async (row, { sandbox, deploy, get }) => {
  const app = (version: string, spec = {}) =>
    row.build({ name: "app", version, spec: { updateStrategy: row.strategy, ...spec } });
  const rollout = (command: string) => passes(ask(sandbox, ["rollout", command, `${row.kind}/app`]));
  const state = async () => {
    const live = await get(`${row.kind}/app`);
    const { type, rollingUpdate } = live.spec.updateStrategy;
    const isMarked = "tiderun.dev/paused-strategy" in live.metadata.annotations;
    expect(type === "OnDelete" || rollingUpdate?.partition > 0).toBe(isMarked);
    return versionOf(live) + (isMarked ? " paused" : "");
  };
  await passes(deploy(app("v1")));
  await rollout("pause");
  expect(actionsOf((await passes(deploy(app("v1")))).resources)).toEqual({ [`${row.kind}/app`]: "unchanged" });
  expect(await state()).toBe("v1 paused");
  await passes(deploy(app("v1", { revisionHistoryLimit: 5 })));
  expect(codesOf((await exits(2, deploy(app("v2")))).problems)).toEqual(["workload-paused"]);
  expect(await state()).toBe("v1 paused");
  await rollout("resume");
  expect(await state()).toBe("v1");

  await rollout("pause");
  await exits(1, deploy([app("v1", { revisionHistoryLimit: 5 }), deployment({ image: MISSING_IMAGE })]));
  expect(await state()).toBe("v1 paused");
  await passes(deploy(app("v2"), "--resume"));
  expect(await state()).toBe("v2");

  await rollout("pause");
  await passes(ask(sandbox, ["rollback", "app"]));
  expect(await state()).toBe("v1");
});

test("a pause by an interrupted deploy, or in the manifest, refuses nothing", async ({ sandbox, deploy, gate }) => {
  await passes(deploy(idle()));
  const interrupted = sandbox.startDeploy(deployment({ version: "v2", gated: true }));
  await gate.held();
  interrupted.signal("SIGINT");
  await exits(130, ended(interrupted));
  expect(await stateOf(sandbox)).toBe("v2 paused");
  await passes(deploy(idle({ version: "v3" })));
  expect(await stateOf(sandbox)).toBe("v3");

  await passes(deploy(idle({ version: "v4", spec: { paused: true } })));
  expect(await stateOf(sandbox)).toBe("v4 paused");
  await passes(deploy(idle({ version: "v5" })));
  expect(await stateOf(sandbox)).toBe("v5");

  await PAUSES.kubectl!(sandbox);
  await passes(deploy(idle({ version: "v6", spec: { paused: true } })));
  expect(await stateOf(sandbox)).toBe("v6 paused");
});

const blueGreen = (version: string) => [
  deployment({ version, annotations: { "tiderun.dev/strategy": "blue-green", "tiderun.dev/drain": "0s" } }),
  service(),
];

test("a paused blue-green version is not replaced either", async ({ sandbox, deploy }) => {
  await passes(deploy(blueGreen("v1")));
  await PAUSES["rollout pause"]!(sandbox);
  expect(codesOf((await exits(2, deploy(blueGreen("v2")))).problems)).toEqual(["workload-paused"]);
  await passes(deploy(blueGreen("v2"), "--resume"));
});

test("--no-promote needs something that can hold", async ({ sandbox, deploy }) => {
  await passes(deploy([deployment(), service()]));
  for (const version of ["v1", "v2"]) {
    const { problems } = await exits(2, deploy([deployment({ version }), service()], "--no-promote"));
    expect(codesOf(problems)).toEqual(["cannot-hold"]);
  }
  expect(await stateOf(sandbox)).toBe("v1");
  expect((await passes(deploy(blueGreen("v2"), "--no-promote"))).held).toBe(true);
  // These manifests would call the hold off, and roll.
  await exits(2, deploy([deployment({ version: "v3" }), service()], "--no-promote"));
});
