// A rollback undoes the failed deploy, all that it can, and nothing else.
import { failingJob } from "../support/fault-trial.ts";
import {
  configMap,
  containerTest,
  deployment,
  expect,
  job,
  type Json,
  secret,
  statefulSet,
  test,
  until,
} from "../support/index.ts";
import { guard, untilRefused } from "../support/guard.ts";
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
  usesConfig,
  usesSecret,
  versionOf,
  widgets,
} from "../support/verdicts.ts";

const broken = (options = {}) => deployment({ image: MISSING_IMAGE, ...options });
const level = (value: string, options = {}) => configMap({ data: { level: value }, ...options });
const detailOf = ({ resources }: Json, name: string) => resources.find((one: Json) => one.name === name)?.detail;

function database({ spec, ...options }: Json = {}): Json {
  const claim = {
    metadata: { name: "data" },
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } },
  };
  return statefulSet({ spec: { volumeClaimTemplates: [claim], ...spec }, ...options });
}

test("what the deploy never reached keeps its hotfix", async ({ deploy, get, kubectl }) => {
  await passes(deploy(deployment()));
  await kubectl("set", "env", "deployment/web", "VERSION=hotfix");
  const migration = job({ image: MISSING_IMAGE, annotations: { "tiderun.dev/stage": "before" } });
  await exits(1, deploy([deployment({ version: "v2" }), migration]));
  expect(versionOf(await get("Deployment/web"))).toBe("hotfix");
});

test("a workload that never finishes does not drag the release further back", async ({ sandbox, deploy, get }) => {
  const manual = (version: string) => statefulSet({ version, spec: { updateStrategy: { type: "OnDelete" } } });
  await passes(deploy([manual("v1"), deployment(), level("1")]));
  const second = [manual("v2"), deployment({ name: "api" }), level("2")];
  await passes(deploy([...second, deployment({ version: "v2" })]));
  expect((await exits(1, deploy([...second, broken()]))).rollback).toMatchObject({
    toRevision: 2,
    outcome: "succeeded",
  });
  expect([versionOf(await get("Deployment/web")), await namesOf(sandbox, "Deployment")]).toEqual([
    "v2",
    ["api", "web"],
  ]);

  const refused = await exits(2, ask(sandbox, ["rollback", "app"]));
  expect(refused.problems).toMatchObject([
    { code: "already-rolled-back", hint: expect.stringContaining("--to-revision 1") },
  ]);
  await passes(deploy([...second, deployment({ version: "v4" })]));
  expect((await passes(ask(sandbox, ["rollback", "app"]))).restored).toBe(2);
});

test("an object that cannot go back stops no other, by itself or by hand", async ({ sandbox, deploy, get }) => {
  await passes(deploy([level("1"), deployment()]));
  const frozen = { ...level("2"), immutable: true };
  const { rollback, previous } = await exits(3, deploy([frozen, broken()]));
  expect([rollback.problems, previous]).toMatchObject([[{ object: "ConfigMap/settings" }], 1]);
  expect(actionsOf(rollback.resources)).toEqual({ "ConfigMap/settings": "kept", "Deployment/web": "updated" });

  await passes(deploy([frozen, deployment({ version: "v3" })]));
  const byHand = await exits(3, ask(sandbox, ["rollback", "app"]));
  expect([codesOf(byHand.problems), versionOf(await get("Deployment/web"))]).toEqual([["immutable-field"], "v1"]);
});

test("a kind that is gone stops no other object", async ({ sandbox, apply, deploy, get, remove }) => {
  const { crd, widget } = widgets(sandbox);
  await apply(crd);
  await until(() => sandbox.list(`${crd.spec.group}/v1/Widget`));
  await passes(deploy([level("1"), widget("one", { size: 1 }, { annotations: { "tiderun.dev/wait": "false" } })]));
  await passes(deploy(level("2")));
  await remove(`CustomResourceDefinition/${crd.metadata.name}`);
  await until(async () => !(await sandbox.kubectl("api-versions")).includes(crd.spec.group));
  expect(codesOf((await exits(3, ask(sandbox, ["rollback", "app"]))).problems)).toEqual(["unknown-kind"]);
  expect((await get("ConfigMap/settings")).data.level).toBe("1");
});

test("a field that the deploy added is gone", async ({ deploy, get }) => {
  await passes(deploy(deployment()));
  await exits(
    1,
    deploy([
      { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "strong" } },
      broken({ pod: { serviceAccountName: "strong" } }),
    ]),
  );
  expect((await get("Deployment/web")).spec.template.spec).not.toHaveProperty("serviceAccountName");
});

test("a database that passed stays, with its Secret and its claims, as does what is marked", async ({
  sandbox,
  deploy,
  get,
}) => {
  const release = (version: string, replicas: number) => [
    database({
      version,
      replicas,
      container: usesSecret(),
      spec: { persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" } },
    }),
    secret({ data: { password: version } }),
    level(version, { annotations: { "tiderun.dev/rollback": "never" } }),
    deployment({ version }),
    job({ version, annotations: { "tiderun.dev/stage": "before" } }),
  ];
  await passes(deploy(release("v1", 1)));
  const { rollback } = await exits(1, deploy([...release("v2", 2), failingJob()]));
  expect(actionsOf(rollback.resources)).toEqual({
    "StatefulSet/db": "kept",
    "Secret/credentials": "kept",
    "ConfigMap/settings": "kept",
    "Deployment/web": "updated",
    "Job/migrate": "kept",
    "Job/smoke": "kept",
  });
  expect(detailOf(rollback, "migrate")).toBe("it had succeeded, and cannot be undone");
  expect([versionOf(await get("StatefulSet/db")), versionOf(await get("Deployment/web"))]).toEqual(["v2", "v1"]);

  await passes(ask(sandbox, ["rollback", "app", "--to-revision", "1"]));
  const db = await get("StatefulSet/db");
  expect([versionOf(db), db.spec.replicas, await namesOf(sandbox, "PersistentVolumeClaim")]).toEqual([
    "v1",
    2,
    ["data-db-0", "data-db-1"],
  ]);
});

test("a database with no verdict yet gets one, and goes back if it fails", async ({
  deploy,
  get,
  gate,
  startDeploy,
}) => {
  await passes(deploy([database(), deployment()]));
  const running = startDeploy([
    database({ version: "v2", gated: true, annotations: { "tiderun.dev/timeout": "15s" } }),
    broken(),
  ]);
  await gate.held();
  expect((await exits(1, ended(running))).rollback.outcome).toBe("succeeded");
  expect(versionOf(await get("StatefulSet/db"))).toBe("v1");
});

containerTest(
  "a workload that going back breaks goes forward again, with its config",
  async ({ apply, deploy, get, gate, remove, startDeploy }) => {
    // The old version needs a ConfigMap outside the release, which is gone by the time of the rollback.
    const reading = (...names: string[]) => ({ envFrom: names.map((name) => ({ configMapRef: { name } })) });
    await apply(configMap({ name: "outside" }));
    await passes(
      deploy([level("1"), deployment({ container: reading("settings", "outside") }), deployment({ name: "worker" })]),
    );
    const smoke = job({ name: "smoke", gated: true, annotations: { "tiderun.dev/stage": "after" } });
    const running = startDeploy(
      [
        level("2"),
        deployment({ version: "v2", container: usesConfig() }),
        deployment({ name: "worker", version: "v2" }),
        smoke,
      ],
      "--grace",
      "1s",
    );
    const [pod] = await gate.held();
    await remove("ConfigMap/outside");
    await gate.fail(pod);

    const { rollback } = await exits(1, ended(running));
    expect(actionsOf(rollback.resources)).toMatchObject({
      "Deployment/web": "kept",
      "ConfigMap/settings": "kept",
      "Deployment/worker": "updated",
    });
    const versions = await Promise.all(
      ["web", "worker"].map(async (name) => versionOf(await get(`Deployment/${name}`))),
    );
    expect([...versions, (await get("ConfigMap/settings")).data.level]).toEqual(["v2", "v1", "2"]);
  },
);

test("the release's own broken webhook is mended before what it guards", async ({
  sandbox,
  deploy,
  get,
  namespace,
  removeLater,
}) => {
  const hook = (failurePolicy: string, annotations = {}) => ({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: namespace, annotations },
    webhooks: [
      {
        name: "guard.example.com",
        failurePolicy,
        sideEffects: "None",
        admissionReviewVersions: ["v1"],
        clientConfig: { service: { namespace, name: "nobody" } },
        namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
        rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["UPDATE"], resources: ["configmaps"] }],
      },
    ],
  });
  removeLater(`ValidatingWebhookConfiguration/${namespace}`);
  const isBlocking = () => untilRefused(sandbox, "guard.example.com", "annotate", "ConfigMap/settings", "tried=yes");
  await passes(deploy([level("1"), hook("Ignore")]));
  await exits(1, deploy([level("2"), hook("Fail"), failingJob()], "--on-failure", "keep"));
  await isBlocking();
  await passes(ask(sandbox, ["rollback", "app"]));
  expect((await get("ConfigMap/settings")).data.level).toBe("1");

  await passes(deploy([level("3"), hook("Fail")]));
  await isBlocking();
  await passes(deploy([level("4"), hook("Ignore")]));
  expect((await get("ConfigMap/settings")).data.level).toBe("4");
});

test("a full quota of Secrets refuses a deploy, and blocks no rollback", async ({ sandbox, apply, deploy, get }) => {
  for (const value of ["1", "2"]) await passes(deploy(level(value)));
  await apply({
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { name: "secrets" },
    spec: { hard: { "count/secrets": "3" } },
  });
  await untilRefused(sandbox, "exceeded quota", "create", "secret", "generic", "another");
  expect(codesOf((await exits(2, deploy(level("3")))).problems)).toEqual(["not-recorded"]);
  expect([(await historyOf(sandbox)).length, (await get("ConfigMap/settings")).data.level]).toEqual([2, "2"]);
  await passes(ask(sandbox, ["rollback", "app"]));
  expect((await get("ConfigMap/settings")).data.level).toBe("1");
});

test("a record that can no longer be written does not stop the rollback", async ({
  sandbox,
  deploy,
  get,
  gate,
  startDeploy,
}) => {
  await passes(deploy(level("1")));
  const running = startDeploy([level("2"), job({ gated: true })]);
  const [pod] = await gate.held();
  await sandbox.patch("Secret/tiderun.app", { immutable: true });
  await gate.fail(pod);
  const { rollback, warnings } = await exits(1, ended(running));
  expect([rollback.outcome, codesOf(warnings), (await get("ConfigMap/settings")).data.level]).toEqual([
    "succeeded",
    ["not-recorded"],
    "1",
  ]);
});

test("a policy that guards a stuck pod is a warning", async ({ sandbox, deploy }) => {
  await exits(1, deploy(statefulSet({ image: MISSING_IMAGE })));
  await guard(sandbox, "Pod/db-0", "DELETE");
  const { code, result } = await deploy(statefulSet(), "--timeout", "5s");
  expect(code).not.toBe(75);
  expect(result.warnings).toContainEqual(
    expect.objectContaining({ message: expect.stringContaining("Pod/db-0 blocks the rollout") }),
  );
  await sandbox.patch("Pod/db-0", { metadata: { labels: { guard: null } } });
});

test("an abort that fails can be run again", async ({ sandbox, deploy, get }) => {
  const web = (version: string) => deployment({ version, annotations: { "tiderun.dev/strategy": "blue-green" } });
  await passes(deploy([web("v1"), level("1")]));
  await passes(deploy([web("v2"), level("2")], "--no-promote"));
  const lift = await guard(sandbox, "ConfigMap/settings", "UPDATE");
  await exits(3, ask(sandbox, ["abort", "app"]));
  expect((await historyOf(sandbox)).at(-1).outcome).toBe("held");

  await lift();
  await passes(ask(sandbox, ["abort", "app"]));
  expect([(await historyOf(sandbox)).at(-1).outcome, (await get("ConfigMap/settings")).data.level]).toEqual([
    "aborted",
    "1",
  ]);
});

test("what stands in for an object that cannot go back is not removed", async ({ sandbox, apply, deploy }) => {
  await passes(deploy([deployment({ name: "old" }), level("1")]));
  await passes(deploy([deployment({ name: "new" }), level("1")]));
  const quota = (count: string) =>
    apply({
      apiVersion: "v1",
      kind: "ResourceQuota",
      metadata: { name: "few" },
      spec: { hard: { "count/deployments.apps": count } },
    });
  const another = ["create", "deployment", "another", "--image", "busybox:1.36"];
  await quota("1");
  await untilRefused(sandbox, "exceeded quota", ...another);
  await exits(3, ask(sandbox, ["rollback", "app"]));
  expect(await namesOf(sandbox, "Deployment")).toEqual(["new"]);

  await quota("2");
  await until(() => sandbox.kubectl(...another, "--dry-run=server").catch(() => false));
  expect((await passes(ask(sandbox, ["rollback", "app"]))).restored, "the same rollback again").toBe(1);
  expect(await namesOf(sandbox, "Deployment")).toEqual(["old"]);
});

test("a repeat that fails leaves a revision that exited 0 to be rolled back from", async ({
  sandbox,
  deploy,
  get,
  remove,
}) => {
  const manual = (options = {}) => statefulSet({ spec: { updateStrategy: { type: "OnDelete" } }, ...options });
  const bad = manual({ version: "v2", image: MISSING_IMAGE });
  for (const manifest of [manual(), bad]) await passes(deploy(manifest));
  await remove("Pod/db-0");
  await until(async () => (await get("Pod/db-0"))?.status.containerStatuses?.[0].state.waiting);
  await exits(1, deploy(bad));
  await ask(sandbox, ["rollback", "app"]);
  expect(versionOf(await get("StatefulSet/db"))).toBe("v1");
});

test("a rollback that failed is judged again when it is tried again", async ({ sandbox, deploy, kubectl, remove }) => {
  await passes(deploy(deployment()));
  await kubectl("set", "image", "deployment/web", `web=${MISSING_IMAGE}`);
  await exits(3, deploy(broken({ version: "v2" })));
  for (const _ of [1, 2])
    expect(codesOf((await exits(3, ask(sandbox, ["rollback", "app"]))).problems)).toEqual(["image-not-found"]);
  await remove("Deployment/web");
});

test("a count that no manifest set comes back, and stays", async ({ deploy, get, kubectl }) => {
  const unsized = (version: string) => deployment({ version, spec: { replicas: undefined } });
  const count = async () => (await get("Deployment/web")).spec.replicas;
  await passes(deploy(unsized("v1")));
  await kubectl("scale", "deployment/web", "--replicas", "3");
  await exits(1, deploy(broken({ replicas: 2 })));
  expect(await count()).toBe(3);
  await passes(deploy(unsized("v3")));
  expect(await count()).toBe(3);
});

test("a pause that the manifest asks for comes back", async ({ deploy, get }) => {
  const release = (replicas: number, worker: object) => [
    deployment({ replicas, spec: { paused: true } }),
    deployment({ name: "worker", ...worker }),
  ];
  await passes(deploy(release(1, {})));
  await exits(1, deploy(release(2, { image: MISSING_IMAGE })));
  expect((await get("Deployment/web")).spec).toMatchObject({ paused: true, replicas: 1 });
});

test("a deploy that was killed before it stored its undo revives none that is spent", async ({
  sandbox,
  deploy,
  gate,
  get,
  patch,
  startDeploy,
}) => {
  const migration = job({ gated: true, annotations: { "tiderun.dev/stage": "before" } });
  await passes(deploy(database()));
  await exits(1, deploy([database({ version: "v2" }), failingJob()]));
  const running = startDeploy([database({ version: "v3" }), migration]);
  const [pod] = await gate.held();
  running.signal("SIGKILL");
  await gate.open(pod);
  await Promise.all([
    sandbox.remove("Secret/tiderun.app.v3.1"),
    patch("Lease/tiderun.app", { spec: { holderIdentity: "" } }),
  ]);
  await exits(1, deploy(database({ version: "v4", image: MISSING_IMAGE })));
  expect(versionOf(await get("StatefulSet/db"))).toBe("v2");
});
