import {
  claim,
  configMap,
  deployment,
  expect,
  type Json,
  type Sandbox,
  serverPod,
  service,
  test,
  until,
} from "../support/index.ts";
import {
  actionsOf,
  ask,
  codesOf,
  ended,
  exits,
  namesOf,
  passes,
  podUids,
  uidOf,
  usesConfig,
} from "../support/verdicts.ts";

const maps = (...names: string[]) => names.map((name) => configMap({ name }));

test("two releases and hand-made objects share a namespace", async ({ sandbox, apply, deploy, get }) => {
  const other = (manifests: object[], ...flags: string[]) => ask(sandbox, ["deploy", "other", ...flags], manifests);
  await passes(deploy(maps("a", "gone", "moved")));
  await passes(other(maps("b")));
  // It has the release's labels, as a copy of one of its objects would, and is not in its record.
  const { labels, annotations } = (await get("ConfigMap/a")).metadata;
  await apply([...maps("hand-made"), { ...configMap(), metadata: { name: "copy", labels, annotations } }]);

  const { problems } = await exits(2, other(maps("b", "moved", "new")));
  expect(problems).toMatchObject([{ code: "owned-elsewhere", object: "ConfigMap/moved" }]);
  expect(problems[0].message).toContain("app");
  expect(await get("ConfigMap/new")).toBeUndefined();

  const uid = await uidOf(sandbox, "ConfigMap/moved");
  await passes(other([...maps("b"), configMap({ name: "moved", data: { owner: "other" } })], "--adopt"));
  await exits(2, deploy(maps("a", "moved")));
  await passes(deploy(maps("a")));
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["a", "b", "copy", "hand-made", "moved"]);

  await passes(ask(sandbox, ["rollback", "app"]));
  await passes(ask(sandbox, ["delete", "app", "--yes"]));
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["b", "copy", "hand-made", "moved"]);
  const moved = await get("ConfigMap/moved");
  expect([moved.metadata.uid, moved.data]).toEqual([uid, { owner: "other" }]);
});

test("pruning waits for health, spares what a pod uses, and keeps data", async ({ sandbox, deploy, gate, get }) => {
  const pinned = configMap({ name: "pinned", annotations: { "tiderun.dev/prune": "never" } });
  await passes(deploy([deployment({ replicas: 0 }), ...maps("old", "used"), pinned, claim()]));
  await sandbox.apply(serverPod({ name: "visitor", container: usesConfig("used") }));

  const web = deployment({ gated: true });
  const running = sandbox.startDeploy(web);
  const held = await gate.held();
  expect(await get("ConfigMap/old")).toBeDefined();
  await gate.open(...held);
  expect(actionsOf((await passes(ended(running))).resources)).toEqual({
    "Deployment/web": "updated",
    "ConfigMap/old": "pruned",
    "ConfigMap/used": "kept",
    "ConfigMap/pinned": "kept",
    "PersistentVolumeClaim/data": "kept",
  });
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["pinned", "used"]);
  expect((await get("PersistentVolumeClaim/data")).metadata.deletionTimestamp).toBeUndefined();

  await sandbox.remove("Pod/visitor");
  await until(async () => !(await get("Pod/visitor")));
  await passes(deploy(web, "--prune-data"));
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["pinned"]);
  await until(async () => !(await get("PersistentVolumeClaim/data")));
});

test("the predecessor of a workload that passed early is left for a later deploy", async ({ sandbox, gate, get }) => {
  await passes(sandbox.deploy(deployment({ name: "web-v1", replicas: 0 })));
  const next = deployment({ name: "web-v2", gated: true, annotations: { "tiderun.dev/required-rollout": "none" } });
  for (let run = 0; run < 2; run++)
    expect(actionsOf((await passes(sandbox.deploy(next))).resources)["Deployment/web-v1"]).toBe("kept");
  await gate.open(...(await gate.held()));
  await until(async () => (await get("Deployment/web-v2")).status.availableReplicas);
  await passes(sandbox.deploy(next));
  expect(await namesOf(sandbox, "Deployment")).toEqual(["web-v2"]);
});

test("a wrong -f is refused, until --yes", async ({ sandbox, deploy }) => {
  const [web, all] = [deployment({ replicas: 0 }), maps(..."abcdefgh".split(""))];
  await passes(deploy([web, ...all]));
  const wrong = {
    "no workload": all,
    "keep none": [deployment({ name: "billing", replicas: 0 })],
    shrink: [web, all[0]],
  };
  for (const [why, manifests] of Object.entries(wrong)) {
    const { problems } = await exits(2, deploy(manifests));
    expect(problems).toMatchObject([{ code: "needs-confirmation", message: expect.stringContaining(why) }]);
  }
  expect(await namesOf(sandbox, "ConfigMap")).toHaveLength(8);
  expect(await namesOf(sandbox, "Deployment")).toEqual(["web"]);
  await passes(deploy(wrong.shrink, "--yes"));
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["a"]);
});

test("an object that someone deleted and created again is not pruned", async ({ sandbox, apply, deploy, get }) => {
  await passes(deploy(maps("a", "early", "late")));
  const recreate = async (name: string) => {
    const { labels, annotations } = (await get(`ConfigMap/${name}`)).metadata;
    await sandbox.remove(`ConfigMap/${name}`);
    await apply({ ...configMap(), metadata: { name, labels, annotations } });
  };
  await recreate("early");
  const running = sandbox.startDeploy([...maps("a"), deployment({ gated: true })]);
  const held = await sandbox.gate.held();
  await recreate("late");
  await sandbox.gate.open(...held);
  await passes(ended(running));
  await passes(ask(sandbox, ["delete", "app", "--yes"]));
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["early", "late"]);
});

const byHelm = (manifest: Json, namespace: string) => ({
  ...manifest,
  metadata: {
    ...manifest.metadata,
    labels: { "app.kubernetes.io/managed-by": "Helm" },
    annotations: { "meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": namespace },
  },
});
const EARLIER_TOOLS: Record<string, (box: Sandbox, manifests: Json[]) => Promise<unknown>> = {
  "kubectl apply": (box, manifests) => box.kubectl("apply", "-f", box.file("old.yaml", manifests)),
  "Helm 3": (box, manifests) => {
    const labelled = manifests.map((one) => byHelm(one, box.namespace));
    return box.kubectl("create", "--field-manager=helm", "-f", box.file("old.yaml", labelled));
  },
  "Helm 4": (box, manifests) =>
    box.apply(
      manifests.map((one) => byHelm(one, box.namespace)),
      "helm",
    ),
};

test.for(Object.keys(EARLIER_TOOLS))(
  "a first deploy takes over from %s, and can be undone",
  async (tool, { sandbox }) => {
    const { deploy, get } = sandbox;
    const web = (spec = {}) => deployment({ container: usesConfig(), spec });
    const old = [web({ revisionHistoryLimit: 3 }), configMap(), configMap({ name: "extra", data: { a: "1", b: "2" } })];
    await EARLIER_TOOLS[tool]!(sandbox, old);
    await until(async () => (await get("Deployment/web")).status.availableReplicas);
    const pods = await podUids(sandbox);

    const result = await passes(deploy([web(), configMap(), configMap({ name: "extra", data: { a: "new" } })]));
    expect(codesOf(result.warnings)).toEqual(tool.startsWith("Helm") ? ["helm-release"] : []);
    expect((await get("ConfigMap/extra")).data).toEqual({ a: "new" });
    expect((await get("Deployment/web")).spec.revisionHistoryLimit).toBe(10);
    expect(await podUids(sandbox)).toEqual(pods);

    await passes(ask(sandbox, ["rollback", "app"]));
    expect((await get("ConfigMap/extra")).data).toEqual({ a: "1", b: "2" });
    expect((await get("Deployment/web")).spec.revisionHistoryLimit).toBe(3);
    expect(await podUids(sandbox)).toEqual(pods);
    expect(await sandbox.list("ReplicaSet")).toHaveLength(1);
  },
);

test("a failed deploy gives back, and does not delete, what it took over", async ({ sandbox, deploy, get }) => {
  await passes(deploy(maps("a")));
  await sandbox.kubectl("apply", "-f", sandbox.file("old.yaml", configMap({ name: "theirs", data: { v: "1" } })));
  const uid = await uidOf(sandbox, "ConfigMap/theirs");
  await exits(1, deploy([...maps("a"), configMap({ name: "theirs", data: { v: "2" } }), service()]));
  await passes(deploy(maps("a")));
  expect(await get("ConfigMap/theirs")).toMatchObject({ metadata: { uid }, data: { v: "1" } });
});

test("another server-side applier's field is taken only with --force-conflicts", async ({ apply, deploy, get }) => {
  await apply(configMap({ data: { greeting: "theirs", other: "stays" } }), "some-operator");
  const { problems } = await exits(2, deploy(configMap()));
  expect(problems).toMatchObject([{ code: "field-conflict", message: expect.stringContaining("some-operator") }]);
  await passes(deploy(configMap(), "--force-conflicts"));
  expect((await get("ConfigMap/settings")).data).toEqual({ greeting: "hello", other: "stays" });
});
