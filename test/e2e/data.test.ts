// Nothing that holds data is deleted without --prune-data, and nothing of someone else's with it.
import {
  claim,
  configMap,
  deployment,
  expect,
  IMAGE,
  type Json,
  secret,
  statefulSet,
  test,
  until,
} from "../support/index.ts";
import type { Sandbox } from "../support/sandbox.ts";
import {
  actionsOf,
  ask,
  codesOf,
  ended,
  exits,
  livePods,
  MISSING_IMAGE,
  namesOf,
  passes,
  podUids,
  uidOf,
  versionOf,
  widgets,
} from "../support/verdicts.ts";

const REPLACE = { "tiderun.dev/replace": "true" };
const PINNED = { "tiderun.dev/prune": "never" };
const anchor = configMap({ name: "anchor" });

const template = (storage = "1Mi", more = {}, name = "data") => ({
  metadata: { name },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage } }, ...more },
});
const database = (spec = {}, options = {}) =>
  statefulSet({ ...options, spec: { volumeClaimTemplates: [template()], ...spec } });

const withMetadata = (object: Json, metadata: object) => ({ ...object, metadata: { ...object.metadata, ...metadata } });
const detailOf = ({ resources }: Json, name: string) => resources.find((one: Json) => one.name === name)?.detail;
const remove = (box: Sandbox, ...flags: string[]) => ask(box, ["delete", "app", "--yes", ...flags]);
const exists = async ({ get }: Sandbox, reference: string) => {
  const object = await get(reference);
  return object !== undefined && !object.metadata.deletionTimestamp;
};

async function ownedBy(box: Sandbox, reference: string, object: Json): Promise<Json> {
  const { apiVersion, kind, metadata } = await box.get(reference);
  const owner = { apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true };
  return withMetadata(object, { ownerReferences: [owner] });
}

test("what owns a claim through several steps is data, unless the claim is ephemeral", async ({ sandbox, apply }) => {
  const { crd, kind, widget } = widgets(sandbox);
  await apply(crd);
  await sandbox.list(kind);
  await passes(sandbox.deploy([anchor, widget("db"), widget("cache"), widget("plain")]));
  await apply(await ownedBy(sandbox, `${kind}/db`, widget("shard")));
  await apply(await ownedBy(sandbox, `${kind}/shard`, configMap({ name: "member" })));
  await apply(await ownedBy(sandbox, "ConfigMap/member", claim()));
  const volumes = [{ name: "scratch", ephemeral: { volumeClaimTemplate: { spec: template().spec } } }];
  const { spec } = deployment({ pod: { volumes } }).spec.template;
  await apply(
    await ownedBy(sandbox, `${kind}/cache`, { apiVersion: "v1", kind: "Pod", metadata: { name: "p" }, spec }),
  );
  await until(() => sandbox.get("PersistentVolumeClaim/p-scratch"));

  expect(actionsOf((await passes(sandbox.deploy(anchor))).resources)).toMatchObject({
    "Widget/db": "kept",
    "Widget/cache": "pruned",
    "Widget/plain": "pruned",
  });
  expect(await exists(sandbox, "PersistentVolumeClaim/data")).toBe(true);
  expect(actionsOf((await passes(sandbox.deploy(anchor, "--prune-data"))).resources)["Widget/db"]).toBe("pruned");
});

test("a cluster-wide owner of a claim, a volume or a Namespace is data", async ({ sandbox, apply, namespace }) => {
  const { crd, kind, widget } = widgets(sandbox);
  await apply({ ...crd, spec: { ...crd.spec, scope: "Cluster" } });
  await sandbox.list(kind);
  await passes(sandbox.deploy([anchor, ...["claim", "volume", "tenant"].map((name) => widget(name))]));
  const metadata = { name: `${namespace}-owned` };
  const spec = { ...claim().spec, resources: undefined, capacity: { storage: "1Mi" }, hostPath: { path: "/tmp/none" } };
  await apply([
    await ownedBy(sandbox, `${kind}/claim`, claim()),
    await ownedBy(sandbox, `${kind}/volume`, { apiVersion: "v1", kind: "PersistentVolume", metadata, spec }),
    await ownedBy(sandbox, `${kind}/tenant`, { apiVersion: "v1", kind: "Namespace", metadata }),
  ]);
  const result = await passes(sandbox.deploy(anchor));
  for (const name of ["claim", "volume", "tenant"]) expect(detailOf(result, name)).toMatch(/^it holds data/);
});

test("an account that cannot follow the owners prunes none, and is told what it lacks", async ({ sandbox, apply }) => {
  const { crd, kind, widget } = widgets(sandbox);
  await apply(crd);
  await sandbox.list(kind);
  await passes(sandbox.deploy([anchor, widget()]));
  await apply(deployment({ replicas: 0 }));
  await apply(await ownedBy(sandbox, "Deployment/web", claim()));
  const deployWith = async (...more: string[]) => {
    const resources = ["secrets", "configmaps", "leases", "widgets", ...more];
    const kubeconfig = await sandbox.kubeconfigFor({
      rules: [{ apiGroups: ["", "apps", "coordination.k8s.io", crd.spec.group], resources, verbs: ["*"] }],
    });
    return passes(sandbox.deploy(anchor, "--kubeconfig", kubeconfig));
  };
  expect(detailOf(await deployWith(), "one")).toContain(
    `may not list persistentvolumeclaims in the namespace ${sandbox.namespace}`,
  );
  expect(detailOf(await deployWith("persistentvolumeclaims"), "one")).toContain("may not list deployments.apps");
  expect(await exists(sandbox, `${kind}/one`)).toBe(true);
  await deployWith("persistentvolumeclaims", "deployments");
  expect(await exists(sandbox, `${kind}/one`)).toBe(false);
});

test("a scale-down that deletes claims needs --prune-data", async ({ sandbox, deploy, get }) => {
  const db = (spec: object, options = {}) =>
    database({ persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" }, ...spec }, options);
  await passes(deploy(db({ replicas: 2 })));
  for (const [manifest, lost] of [
    [db({ replicas: 1 }), "data-db-1"],
    [db({ replicas: undefined }), "data-db-1"],
    [db({ replicas: 2, ordinals: { start: 1 } }), "data-db-0"],
    [db({ replicas: 1, podManagementPolicy: "Parallel" }, { annotations: REPLACE }), "data-db-1"],
  ]) {
    const { problems } = await exits(2, deploy(manifest, "--yes"));
    expect(problems).toMatchObject([{ code: "deletes-claims", message: expect.stringContaining(`claim ${lost},`) }]);
  }
  expect((await exits(2, ask(sandbox, ["plan", "app"], db({})))).problems[0].message).toContain("data-db-1");
  const { changes } = await passes(ask(sandbox, ["plan", "app", "--prune-data"], db({})));
  expect(changes).toMatchObject([{ reason: "scaling down deletes the claim data-db-1" }]);
  expect((await get("StatefulSet/db")).spec.replicas).toBe(2);

  await passes(deploy(db({}), "--prune-data"));
  await until(async () => !(await exists(sandbox, "PersistentVolumeClaim/data-db-1")));
  expect(await exists(sandbox, "PersistentVolumeClaim/data-db-0")).toBe(true);
});

test("delete lists a StatefulSet's claims, and keeps its passwords for as long", async ({ sandbox, deploy, get }) => {
  const app = (replicas: number) => ({
    apiVersion: "template.openshift.io/v1",
    kind: "Template",
    metadata: { name: "app" },
    parameters: [{ name: "PASSWORD", generate: "expression", from: "[a-z]{20}" }],
    objects: [{ ...secret({ data: {} }), stringData: { password: "${PASSWORD}" } }, database({ replicas })],
  });
  const password = async () => (await get("Secret/credentials")).data.password;
  await passes(deploy(app(2)));
  await passes(deploy(app(1)));
  await sandbox.apply(claim({ name: "data-db-2024" }));
  const first = await password();

  const kept = { "PersistentVolumeClaim/data-db-0": "kept", "PersistentVolumeClaim/data-db-1": "kept" };
  expect(actionsOf((await passes(remove(sandbox, "--dry-run"))).changes)).toMatchObject(kept);
  expect(actionsOf((await passes(remove(sandbox))).resources)).toMatchObject({ ...kept, "StatefulSet/db": "pruned" });
  await passes(deploy(app(1), "--prune-data"));
  expect(await password()).toBe(first);
  expect(await namesOf(sandbox, "PersistentVolumeClaim")).toEqual(["data-db-0", "data-db-1", "data-db-2024"]);

  await passes(remove(sandbox));
  await passes(remove(sandbox, "--prune-data"));
  expect(await namesOf(sandbox, "PersistentVolumeClaim")).toEqual(["data-db-2024"]);
  expect(await namesOf(sandbox, "Secret")).toEqual([]);
});

test("delete leaves the claims that another release has taken up since", async ({ sandbox, deploy }) => {
  await passes(deploy(database()));
  await passes(remove(sandbox));
  await passes(ask(sandbox, ["deploy", "heir"], database({ replicas: 0 })));
  expect(detailOf(await passes(remove(sandbox, "--prune-data")), "data-db-0")).toBe("it now belongs to StatefulSet/db");
  expect(await exists(sandbox, "PersistentVolumeClaim/data-db-0")).toBe(true);
});

test("a Namespace or a CRD stays while it holds another release or something marked", async ({ sandbox, deploy }) => {
  const [shared, marked, free] = ["shared", "marked", "free"].map((word) => `${sandbox.namespace}-${word}`);
  const spaces = [shared, marked, free].map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } }));
  for (const { metadata } of spaces) sandbox.removeLater(`Namespace/${metadata.name}`);
  const { crd, widget } = widgets(sandbox);
  await passes(deploy([anchor, crd, ...spaces]));
  await passes(ask(sandbox, ["deploy", "other", "-n", shared!], widget()));
  await sandbox.apply(withMetadata(configMap({ annotations: PINNED }), { namespace: marked }));

  const expectKept = (result: Json) => {
    expect(detailOf(result, shared!)).toContain(`the release ${shared}/other`);
    expect(detailOf(result, marked!)).toContain("ConfigMap/settings");
    expect(detailOf(result, crd.metadata.name)).toContain("Widget/one");
  };
  expectKept(await passes(deploy(anchor, "--prune-data")));
  expectKept(await passes(remove(sandbox, "--prune-data")));
  const there = await Promise.all([shared, marked, free].map((name) => exists(sandbox, `Namespace/${name}`)));
  expect(there).toEqual([true, true, false]);
});

test("delete --prune-data removes the namespace that was made for it, once it is empty", async ({ sandbox }) => {
  const name = `${sandbox.namespace}-made`;
  sandbox.removeLater(`Namespace/${name}`);
  const create = () => passes(sandbox.deploy([deployment(), database()], "-n", name, "--create-namespace"));
  await create();
  await sandbox.apply(withMetadata(configMap(), { namespace: name }));
  expect(detailOf(await passes(remove(sandbox, "-n", name)), name)).toContain("--prune-data");
  const result = await passes(remove(sandbox, "-n", name, "--prune-data"));
  expect(detailOf(result, name)).toBe("it still holds ConfigMap/settings");

  await sandbox.api("DELETE", `/api/v1/namespaces/${name}/configmaps/settings`);
  await create();
  await passes(remove(sandbox, "-n", name, "--prune-data"));
  expect(await sandbox.get(`Namespace/${name}`)).toBeUndefined();
});

test("a namespace that was there before stays, and one that was made can go after the record", async ({ sandbox }) => {
  await passes(sandbox.deploy(anchor, "--create-namespace"));
  await passes(remove(sandbox, "--prune-data"));
  expect(await exists(sandbox, `Namespace/${sandbox.namespace}`)).toBe(true);

  const name = `${sandbox.namespace}-made`;
  sandbox.removeLater(`Namespace/${name}`);
  await passes(sandbox.deploy(anchor, "-n", name, "--create-namespace"));
  await passes(remove(sandbox, "-n", name));
  expect(codesOf((await exits(2, remove(sandbox, "-n", name))).problems)).toEqual(["release-not-found"]);
  await passes(remove(sandbox, "-n", name, "--prune-data"));
  expect(await sandbox.get(`Namespace/${name}`)).toBeUndefined();
});

/** Deletes an object and creates it again from a copy, as a restore does. */
async function recreate(box: Sandbox, reference: string): Promise<void> {
  const object = await box.get(reference);
  const { name, labels, annotations } = object.metadata;
  await box.remove(reference);
  await box.apply({ ...object, metadata: { name, labels, annotations } }, "restore");
}

test("after a restore the release owns its objects, and says which were re-created", async ({ sandbox, deploy }) => {
  const maps = (...names: string[]) => [anchor, ...names.map((name) => configMap({ name }))];
  await passes(deploy(maps("gone", "later", "early", "late")));
  for (const kind of ["ConfigMap", "Secret"])
    for (const name of await namesOf(sandbox, kind)) await recreate(sandbox, `${kind}/${name}`);
  await passes(deploy(maps("later", "early", "late"), "--no-prune"));

  await recreate(sandbox, "ConfigMap/early");
  const { changes } = await passes(ask(sandbox, ["plan", "app"], maps("later")));
  expect(changes).toContainEqual(expect.objectContaining({ name: "early", reason: "someone has re-created it" }));
  const running = sandbox.startDeploy([...maps("later"), deployment({ gated: true })]);
  const held = await sandbox.gate.held();
  await recreate(sandbox, "ConfigMap/late");
  await sandbox.gate.open(...held);
  const result = await passes(ended(running));
  for (const name of ["early", "late"]) expect(detailOf(result, name)).toBe("someone has re-created it");
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["anchor", "early", "late", "later"]);

  await passes(remove(sandbox));
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["early", "late"]);
});

test("replacing a StatefulSet keeps its pods and claims, and the refusal names the field", async ({ sandbox }) => {
  const common = { replicas: 2, persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } };
  const parallel = { ...common, podManagementPolicy: "Parallel" };
  await passes(sandbox.deploy(database(common)));
  const kept = async () => [await podUids(sandbox, "db"), await uidOf(sandbox, "PersistentVolumeClaim/data-db-1")];
  const before = await kept();
  expect((await exits(2, sandbox.deploy(database(parallel, { version: "v2" })))).problems).toMatchObject([
    { code: "immutable-field", message: "spec.podManagementPolicy cannot be changed in place" },
  ]);

  const { resources } = await passes(sandbox.deploy(database(parallel, { annotations: REPLACE })));
  expect(resources).toMatchObject([{ action: "replaced", state: "ready" }]);
  expect(await kept()).toEqual(before);
  await passes(ask(sandbox, ["rollback", "app"]));
  expect((await sandbox.get("StatefulSet/db")).spec.podManagementPolicy).toBe("OrderedReady");
  expect(await kept()).toEqual(before);
  expect(await exists(sandbox, "PersistentVolumeClaim/data-db-1")).toBe(true);
});

const ROLLED: Record<string, [(set: Json) => void, (pod: Json) => unknown]> = {
  selector: [
    ({ spec }) => (spec.selector.matchLabels.tier = spec.template.metadata.labels.tier = "data"),
    (pod) => pod.metadata.labels.tier,
  ],
  "service name": [({ spec }) => (spec.serviceName = "other"), (pod) => pod.spec.subdomain === "other"],
  "claim template": [
    ({ spec }) => spec.volumeClaimTemplates.push(template("1Mi", {}, "logs")),
    (pod) => pod.spec.volumes.some(({ name }: Json) => name === "logs"),
  ],
};

test.for(Object.keys(ROLLED))("a StatefulSet with a new %s rolls one pod at a time", async (what, { sandbox }) => {
  const [change, hasIt] = ROLLED[what]!;
  const next = database({ replicas: 2 }, { gated: true, annotations: REPLACE });
  const first = sandbox.startDeploy(next);
  for (let count = 0; count < 2; count++) await sandbox.gate.open(...(await sandbox.gate.held()));
  await passes(ended(first));
  const before = await podUids(sandbox, "db");

  change(next);
  const running = sandbox.startDeploy(next);
  for (const left of [1, 0]) {
    const held = await sandbox.gate.held();
    expect((await podUids(sandbox, "db")).filter((uid) => before.includes(uid))).toHaveLength(left);
    await sandbox.gate.open(...held);
  }
  await passes(ended(running));
  expect((await livePods(sandbox, "db")).map((pod) => Boolean(hasIt(pod)))).toEqual([true, true]);
});

test("a replacement that fails is undone, and the pods that it had not reached never stop", async ({ sandbox }) => {
  await passes(sandbox.deploy(database({ replicas: 2 })));
  const uid = await uidOf(sandbox, "Pod/db-0");
  const next = database({ replicas: 2 }, { image: MISSING_IMAGE, annotations: REPLACE });
  next.spec.selector.matchLabels.app = next.spec.template.metadata.labels.app = "renamed";
  expect((await exits(1, sandbox.deploy(next))).rollback.outcome).toBe("succeeded");
  expect((await livePods(sandbox, "db")).map(({ spec }) => spec.containers[0].image)).toEqual([IMAGE, IMAGE]);
  expect(await uidOf(sandbox, "Pod/db-0")).toBe(uid);
});

test("a replacement keeps a count that the manifest leaves to others", async ({ sandbox, deploy, get }) => {
  await passes(deploy(database({ replicas: undefined })));
  await sandbox.kubectl("scale", "statefulset/db", "--replicas=2");
  for (const version of ["v1", "v2"]) {
    const spec = { replicas: undefined, podManagementPolicy: "Parallel" };
    await passes(deploy(database(spec, { version, annotations: REPLACE })));
    expect((await get("StatefulSet/db")).spec.replicas).toBe(2);
  }
});

test("a replaced StatefulSet keeps to its partition", async ({ sandbox, deploy }) => {
  const spec = { replicas: 2, updateStrategy: { rollingUpdate: { partition: 1 } } };
  await passes(deploy(database(spec)));
  await passes(deploy(database({ ...spec, podManagementPolicy: "Parallel" }, { version: "v2", annotations: REPLACE })));
  expect((await livePods(sandbox, "db")).map(versionOf)).toEqual(["v1", "v2"]);
});

test("a larger claim template grows the claims, or is refused where the class cannot", async ({ sandbox, get }) => {
  const name = sandbox.namespace;
  const { provisioner } = await get("StorageClass/standard");
  sandbox.removeLater(`StorageClass/${name}`);
  await sandbox.apply({ apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata: { name }, provisioner });
  const db = (size: string, annotations = {}) =>
    database({ volumeClaimTemplates: [template(size, { storageClassName: name })] }, { annotations });
  const size = async () => (await get("PersistentVolumeClaim/data-db-0")).spec.resources.requests.storage;
  await passes(sandbox.deploy(db("1Mi")));
  const [uid, pods] = [await uidOf(sandbox, "StatefulSet/db"), await podUids(sandbox, "db")];

  expect((await exits(2, sandbox.deploy(db("2Mi")))).problems[0].message).toBe(
    "spec.volumeClaimTemplates[0].spec.resources.requests.storage cannot be changed in place",
  );
  expect((await exits(2, sandbox.deploy(db("2Mi", REPLACE)))).problems).toMatchObject([
    { code: "claim-cannot-grow", message: expect.stringContaining("data-db-0") },
  ]);
  expect(await uidOf(sandbox, "StatefulSet/db")).toBe(uid);

  await sandbox.patch(`StorageClass/${name}`, { allowVolumeExpansion: true });
  // Admission learns of the class's change through a watch.
  const { changes } = await until(async () => {
    const { code, result } = await ask(sandbox, ["plan", "app"], db("2Mi", REPLACE));
    return code === 0 && result;
  });
  expect([changes[0].reason, await size()]).toEqual([expect.stringContaining("data-db-0 grows to 2Mi"), "1Mi"]);
  await passes(sandbox.deploy(db("2Mi", REPLACE)));
  expect([await size(), await podUids(sandbox, "db")]).toEqual(["2Mi", pods]);
  await passes(ask(sandbox, ["rollback", "app"]));
  expect(await size()).toBe("2Mi");
});
