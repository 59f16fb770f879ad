// tiderun.yaml and its health rules, from the command line. The test plays the operator, by writing status.
import { history, plan, readConfig, deploy as deployWith } from "../../src/index.ts";
import { shop } from "../support/blue-green.ts";
import {
  configMap,
  containerOf,
  deployment,
  expect,
  type Json,
  OTHER_IMAGE,
  statefulSet,
  test,
  until,
} from "../support/index.ts";
import { MISSING_IMAGE } from "../support/verdicts.ts";

const jsonOf = ({ stdout }): Json => JSON.parse(stdout);

test("one file gives every command its release, and flags win over it", async ({ sandbox }) => {
  const { file, namespace, options, get, list } = sandbox;
  const run = (...args: string[]) => sandbox.tiderun([...args, "--context", options.context], { bare: true });
  file("web.yaml", deployment());
  file("base/kustomization.yaml", { resources: ["map.yaml"] });
  file("base/map.yaml", configMap({ name: "built" }));
  file("tiderun.yaml", {
    release: "shop",
    namespace,
    sources: [{ files: ["."] }, { kustomize: "base" }],
    images: { web: OTHER_IMAGE },
    overrides: [{ match: { name: "built" }, annotations: { "tiderun.dev/prune": "never" } }],
  });
  const image = async () => containerOf(await get("Deployment/web")).image;

  expect(jsonOf(await run("plan", "-o", "json")).changes).toHaveLength(2);
  expect((await sandbox.tiderun(["render"], { bare: true })).stdout).toContain("tiderun.dev/prune: never");
  expect(jsonOf(await run("deploy", "-o", "json"))).toMatchObject({
    release: "shop",
    namespace,
    revision: 1,
    warnings: [],
  });
  expect(await image()).toBe(OTHER_IMAGE);
  expect(jsonOf(await run("deploy", "-o", "json"))).toMatchObject({ revision: 1, reused: true });
  expect(await run("deploy", "--image", "web=busybox:1.35")).toMatchObject({ code: 0 });
  expect(await image()).toBe("busybox:1.35");
  expect(jsonOf(await run("rollback", "-o", "json"))).toMatchObject({ outcome: "succeeded", restored: 1 });
  expect(jsonOf(await run("history", "-o", "json"))).toHaveLength(3);
  expect(jsonOf(await run("history", "-n", "default", "-o", "json"))).toMatchObject({ namespace: "default" });
  expect(jsonOf(await run("status", "--config", "tiderun.yaml", "-o", "json"))).toMatchObject({
    release: "shop",
    namespace,
  });

  // What worked before there was a file means what it did.
  expect(jsonOf(await sandbox.tiderun(["status", "-o", "json"])).release).toBeUndefined();
  const named = jsonOf(await sandbox.tiderun(["plan", "shop", "-f", ".", "-o", "json"]));
  expect(named.changes).toMatchObject([
    { name: "web", action: "updated" },
    { name: "built", action: "kept" },
  ]);

  file("envs/two.yaml", {
    release: "shop",
    namespace,
    sources: [{ files: ["../web.yaml"] }],
    environments: { eu: {} },
  });
  for (const command of [["deploy"], ["rollback"], ["delete", "--yes"]]) {
    const refused = await run(...command, "--config", "envs/two.yaml");
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("there are environments (eu)") });
  }
  const withEnvironments = await readConfig(`${sandbox.folder}/envs/two.yaml`);
  expect(await deployWith({ ...withEnvironments, ...options })).toMatchObject({ outcome: "refused" });
  expect(jsonOf(await run("history", "--config", "envs/two.yaml", "-o", "json"))).toHaveLength(3);

  expect(await run("delete", "--yes", "--prune-data")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("needs the release's name"),
  });
  expect(await run("delete", "--yes")).toMatchObject({ code: 0 });
  expect(await list("Deployment")).toEqual([]);
  expect(await get("ConfigMap/built")).toBeDefined();
});

function database({ namespace, removeLater, patch, get }) {
  const group = `${namespace}.example.com`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const definition = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `dbs.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Db", plural: "dbs" },
      versions: [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} } }],
    },
  };
  removeLater(`CustomResourceDefinition/dbs.${group}`);
  const reference = `${group}/v1/Db/main`;
  return {
    manifests: (size: number) => [
      definition,
      { apiVersion: `${group}/v1`, kind: "Db", metadata: { name: "main" }, spec: { size } },
    ],
    rule: (ready: string) => ({
      match: { group, kind: "Db" },
      ready,
      failed: 'status.mode == "broken"',
      message: "status.why",
    }),
    /** Our own rules would fail any of these statuses for its phase. */
    report: async (size: number, status: object) => {
      const { metadata } = await until(async () => {
        const live = await get(reference);
        return live?.spec.size === size && live;
      });
      const value = { ...status, phase: "Failed", observedGeneration: metadata.generation };
      await patch(reference, [{ op: "add", path: "/status", value }], "status");
    },
  };
}

test("a health rule judges the deploy, and from the record both rollbacks and status", async ({ sandbox }) => {
  const { file, start, tiderun } = sandbox;
  const { manifests, rule, report } = database(sandbox);
  const deploy = (size: number, ready: string, ...flags: string[]) => {
    file("app/db.yaml", manifests(size));
    file("app/tiderun.yaml", { release: "shop", sources: [{ files: ["."] }], health: [rule(ready)] });
    return start(["deploy", "--config", "app/tiderun.yaml", "-o", "ndjson", ...flags]);
  };
  const resultOf = async (running) => (await running.event("finished")).result;
  const status = async () => jsonOf(await tiderun(["status", "shop", "-o", "json"]));
  const SERVING = 'status.mode == "serving"';

  expect(await resultOf(deploy(1, "status.mode ="))).toMatchObject({
    outcome: "refused",
    problems: [{ code: "invalid-config", source: expect.stringMatching(/^app\/tiderun.yaml:\d+$/) }],
  });
  expect(await sandbox.list("Secret")).toEqual([]);

  const first = deploy(1, SERVING);
  await first.event(({ detail }) => detail === "waiting for status, which is missing");
  await report(1, { mode: "serving" });
  expect(await resultOf(first)).toMatchObject({ outcome: "succeeded", revision: 1, warnings: [] });
  expect((await status()).findings).toEqual([]);

  // The new rule could never pass, so the rollback succeeds only by the rule of the revision that it returns to.
  const second = deploy(2, "status.mode == 'never'");
  await second.event(({ detail }) => detail === "waiting for its controller");
  await report(2, { mode: "broken", why: "the disk is full" });
  await report(1, { mode: "serving" });
  expect(await resultOf(second)).toMatchObject({
    problems: [{ code: "resource-failed", object: "Db/main", message: "the disk is full" }],
    rollback: { toRevision: 1, outcome: "succeeded" },
  });
  expect((await status()).findings).toEqual([]);

  // Nobody waits for this one, and it is good only once its own rule holds.
  await resultOf(deploy(3, "status.members == spec.size", "--no-wait"));
  const latest = async () => (await history({ ...sandbox.options, release: "shop" })).revisions.at(-1);
  await report(3, { members: 2 });
  expect(await latest()).toMatchObject({ revision: 3, good: false });
  await report(3, { members: 3 });
  expect(await latest()).toMatchObject({ revision: 3, good: true });

  const back = start(["rollback", "shop", "-o", "ndjson"]);
  await report(1, { mode: "serving" });
  expect(await resultOf(back)).toMatchObject({ outcome: "succeeded", restored: 1 });
  await report(1, { mode: "broken", why: "it split" });
  expect((await status()).findings).toMatchObject([{ severity: "error", object: "Db/main", message: "it split" }]);
});

test("a change to the judging alone is a revision, and promote and abort go by the record", async ({ sandbox }) => {
  const { options, tiderun, patch, start, get } = sandbox;
  const release = { ...options, release: "shop", settle: 0 };
  const objects = (version: string, state: string) => [
    ...shop({ version, annotations: { "tiderun.dev/drain": "0s" } }),
    configMap({ name: "approval", data: { state }, annotations: { "tiderun.dev/stage": "main" } }),
  ];
  const ruleFor = (ready: string) => [{ match: { kind: "ConfigMap" }, ready }];
  const prometheus = { service: "monitoring/prometheus:9090" };

  await deployWith({ ...release, objects: objects("v1", "old") });
  const judged = { ...release, objects: objects("v1", "old"), prometheus, health: ruleFor("data.state == 'old'") };
  const added = ["added the health rules", "added the Prometheus address"];
  expect(await plan(judged)).toMatchObject({ changes: [], recorded: added });
  expect(await deployWith(judged)).toMatchObject({ outcome: "succeeded", revision: 2, warnings: [] });
  expect(await deployWith(judged)).toMatchObject({ revision: 2, reused: true });
  const { revisions } = await history(release);
  expect(revisions[1]?.changes).toEqual(added);
  expect(revisions[1]).not.toHaveProperty("judging");
  const dropping = await plan({ ...release, objects: judged.objects });
  expect(dropping.warnings).toMatchObject([{ code: "judging-dropped" }]);

  const health = [...ruleFor("data.state == 'new' && !has(data.veto)"), { match: { kind: "Dbb" }, ready: "true" }];
  const hold = () => deployWith({ ...release, objects: objects("v2", "new"), health, promote: false });
  expect(await hold()).toMatchObject({ held: true, warnings: [{ code: "unmatched-rule" }] });
  const aborted = jsonOf(await tiderun(["abort", "shop", "-o", "json"]));
  expect(aborted.resources).toContainEqual(
    expect.objectContaining({ name: "approval", detail: "its health rule holds" }),
  );
  expect((await get("ConfigMap/approval")).data.state).toBe("old");

  await hold();
  await sandbox.apply(configMap({ name: "approval", data: { veto: "yes" } }), "reviewer");
  const promoting = start(["promote", "shop", "-o", "ndjson"]);
  await promoting.event(({ detail }) => detail?.startsWith("waiting until data.state == 'new'"));
  await patch("ConfigMap/approval", [{ op: "remove", path: "/data/veto" }]);
  expect((await promoting.event("finished")).result).toMatchObject({ outcome: "succeeded" });
});

test("a rule judges a dependency outside the release", async ({ file, start, apply, get }) => {
  await apply(configMap({ name: "schema", data: { version: "1" } }));
  file("app.yaml", deployment({ annotations: { "tiderun.dev/depends-on": "ConfigMap/schema" } }));
  const health = [{ match: { group: "", kind: "ConfigMap" }, ready: "int(data.version) >= 2" }];
  file("tiderun.yaml", { release: "shop", sources: [{ files: ["."] }], health });
  const running = start(["deploy", "-o", "ndjson"]);
  await running.event(({ detail }) => detail?.includes("waiting until int(data.version) >= 2"));
  expect(await get("Deployment/web")).toBeUndefined();
  await apply(configMap({ name: "schema", data: { version: "2" } }));
  expect((await running.event("finished")).result).toMatchObject({ outcome: "succeeded", warnings: [] });
});

test("the workload commands judge by the rule of the workload's release", async ({ sandbox }) => {
  const { options, tiderun, patch, get, kubeconfigFor } = sandbox;
  const image = "spec.template.spec.containers[0].image";
  const ready = "status.updatedReplicas == 1 && status.replicas == 1 && status.readyReplicas == 1";
  const failed = `${image} == "busybox:1.35" || has(metadata.labels.vetoed)`;
  const health = [{ match: { kind: "Deployment" }, ready, failed, message: "'by the rule'" }];
  await deployWith({ ...options, release: "shop", settle: 0, objects: [deployment()], health });
  const run = async (...words: string[]) => jsonOf(await tiderun([...words, "-o", "json"]));
  const passed = { outcome: "succeeded", resources: [{ state: "ready", detail: "by the rule" }] };
  const vetoed = { outcome: "failed", problems: [{ code: "resource-failed", message: "by the rule" }] };

  expect(await run("set", "image", "deploy/web", `web=${OTHER_IMAGE}`)).toMatchObject(passed);
  expect(await run("set", "image", "deploy/web", "web=busybox:1.35")).toMatchObject({ ...vetoed, rollback: passed });
  expect(containerOf(await get("Deployment/web")).image).toBe(OTHER_IMAGE);
  for (const verb of ["undo", "restart", "resume"])
    expect(await run("rollout", verb, "deploy/web")).toMatchObject(passed);

  await patch("Deployment/web", { metadata: { labels: { vetoed: "yes" } } });
  for (const flags of [[], ["-w=false"], ["--revision", "6"]])
    expect(await run("rollout", "status", "deploy/web", ...flags)).toMatchObject(vetoed);
  expect(await run("rollout", "retry", "deploy/web", "--dry-run")).toMatchObject({ outcome: "succeeded" });

  const resources = ["deployments", "replicasets", "pods", "pods/log", "events"];
  const viewer = await kubeconfigFor({
    rules: [{ apiGroups: ["", "apps"], resources, verbs: ["get", "list", "watch"] }],
  });
  expect(await run("rollout", "status", "deploy/web", "--kubeconfig", viewer)).toMatchObject({ outcome: "succeeded" });

  const krane = await tiderun(["krane", "restart", sandbox.namespace, options.context, "--deployments", "web"], {
    bare: true,
  });
  expect(krane).toMatchObject({ code: 1, stderr: expect.stringContaining("by the rule") });
});

test("a StatefulSet under a rule is rolled back past its stuck pod", async ({ options, start, get, list }) => {
  const ready = "status.currentRevision == status.updateRevision && status.?readyReplicas.orValue(0) == 1";
  const health = [{ match: { kind: "StatefulSet" }, ready }];
  const release = { ...options, release: "shop", settle: 0, health };
  const good = statefulSet();
  await deployWith({ ...release, objects: [good] });
  await deployWith({ ...release, objects: [statefulSet({ image: MISSING_IMAGE })], wait: false });
  await until(async () => (await list("Pod")).some(({ spec }) => spec.containers[0].image === MISSING_IMAGE));

  const back = start(["rollback", "shop", "--to-revision", "1", "-o", "ndjson"]);
  expect((await back.event("finished")).result).toMatchObject({ outcome: "succeeded" });
  expect((await get("Pod/db-0")).spec.containers[0].image).toBe(containerOf(good).image);
});

test("a rule that always holds does not hurry a restart under OnDelete", async ({ options, start, gate, list }) => {
  const set = statefulSet({ replicas: 2, gated: true });
  set.spec = { ...set.spec, podManagementPolicy: "Parallel", updateStrategy: { type: "OnDelete" } };
  const health = [{ match: { kind: "StatefulSet" }, ready: "true" }];
  await deployWith({ ...options, release: "shop", settle: 0, objects: [set], health });
  await gate.open(...(await gate.held(2)));
  const isReady = ({ status }) => status.conditions.some((one) => one.type === "Ready" && one.status === "True");
  await until(async () => (await list("Pod")).every(isReady));

  const restart = start(["rollout", "restart", "sts/db", "-o", "ndjson"]);
  expect(await gate.held()).toEqual(["db-1"]);
  await restart.event(({ type, state }) => type === "health" && state === "waiting");
  expect((await list("Pod")).map(isReady)).toEqual([true, false]);
  gate.openAll();
  expect((await restart.event("finished")).result).toMatchObject({
    outcome: "succeeded",
    resources: [{ detail: "its health rule holds" }],
  });
});
