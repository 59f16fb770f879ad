import {
  claim,
  configMap,
  containerTest,
  deployment,
  expect,
  IMAGE,
  job,
  type Json,
  secret,
  statefulSet,
  taskPod,
  test,
  toYaml,
  until,
} from "../support/index.ts";
import { ejsonKeys, ejsonWith, encrypted, kraneIn } from "../support/krane.ts";

const K = "krane.shopify.io/";
const withMeta = (object: Json, metadata: object): Json => ({
  ...object,
  metadata: { ...object.metadata, ...metadata },
});
const team = (name: string, object: Json): Json => withMeta(object, { labels: { team: name } });
const clusterRole = (name: string): Json => ({
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind: "ClusterRole",
  metadata: { name },
});
const versionOf = (workload: Json): string => workload.spec.template.spec.containers[0].env[0].value;

test("krane's checks refuse a deploy before any write", async ({ sandbox }) => {
  const { apply, file, get, kubectl, namespace, options, tiderun } = sandbox;
  const krane = kraneIn(sandbox);
  await apply(taskPod());
  const good = configMap();
  const elsewhere = ["krane", "deploy", `${namespace}-x`, options.context, "-f", file("good.yml", good)];
  const cases = [
    [krane.deploy(good, "--protected-namespaces", `other,${namespace}`), "is a protected namespace"],
    [tiderun(elsewhere, { bare: true }), "does not exist"],
    [krane.deploy(good, "-f", file("a.yml.erb", "")), "does not render ERB"],
    [
      krane.deploy([good, clusterRole(namespace), withMeta(secret(), { namespace: "other" })]),
      /cluster-scoped[^]*its namespace is other/,
    ],
    [
      krane.deploy([team("a", good), secret()], "--selector", "team=a"),
      /Secret\/credentials: FAILED\n.*do not include team=a/,
    ],
    [
      krane.deploy([
        good,
        taskPod(),
        deployment({ replicas: -1 }),
        secret({ annotations: { [`${K}deploy-method-override`]: "apply" } }),
      ]),
      /deploy-method-override[^]*exists already[^]*spec.replicas/,
    ],
  ] as const;
  for (const [running, message] of cases) {
    const { code, stderr } = await running;
    expect(code, stderr).toBe(1);
    expect(stderr).toMatch(message);
    expect(stderr).toMatch(/\[FATAL\].*Result: FAILURE/);
  }
  await kubectl("apply", "-f", file("keys.yml", ejsonKeys()));
  expect((await krane.deploy(good)).stderr).toContain("(prunable-keys)");
  expect(await get("ConfigMap/settings")).toBeUndefined();

  const allowed = await krane.deploy(good, "--protected-namespaces", namespace, "--no-prune", "--verbose-log-prefix");
  expect(allowed.code, allowed.stderr).toBe(0);
  expect(allowed.stderr).toContain(`][${options.context}][${namespace}]\t${namespace} is a protected namespace`);
});

test("pruning stays within the selector, and keeps data and Secrets whose file was not given", async ({ sandbox }) => {
  const { apply, file, get, kubectl } = sandbox;
  const krane = kraneIn(sandbox);
  await apply([ejsonKeys(), team("a", configMap({ name: "unmarked" }))]);
  await kubectl("apply", "-f", file("b.yml", team("b", configMap({ name: "theirs" }))));
  const kept = team("a", configMap());
  const filter = ["--selector", "team=a", "--selector-as-filter"];
  const all = [kept, team("a", configMap({ name: "old" })), team("a", claim()), secret()];
  const names = [
    "ConfigMap/unmarked",
    "ConfigMap/theirs",
    "ConfigMap/old",
    "PersistentVolumeClaim/data",
    "Secret/database",
    "Secret/credentials",
  ];
  async function after(manifests: object, ...flags: string[]) {
    const { code, stderr } = await krane.deploy(manifests, ...flags, ...filter);
    expect(code, stderr).toBe(0);
    const found = await Promise.all(names.map((name) => get(name)));
    return {
      stderr,
      there: found.flatMap((one) => (one && !one.metadata.deletionTimestamp ? [one.metadata.name] : [])).join(" "),
    };
  }

  const first = await after(all, "-f", file("a/secrets.ejson", ejsonWith({ a: encrypted("value") })));
  expect(first.there).toBe("unmarked theirs old data database");
  expect((await get("Secret/database")).metadata.labels).toEqual({ name: "database", team: "a" });
  expect((await after(kept, "--no-verify-result")).there).toBe(first.there);
  const pruned = await after(kept);
  expect(pruned.there).toBe("unmarked theirs data database");
  expect(pruned.stderr).toMatch(/Kept:[^]*PersistentVolumeClaim\/data .*--prune-data/);
  expect((await after(kept, "--prune-data", "-f", file("b/secrets.ejson", ejsonWith()))).there).toBe("unmarked theirs");
});

test("deploy methods and generated names", async ({ sandbox }) => {
  const { get, list } = sandbox;
  const by = (method: string, value: string) =>
    configMap({ name: method, data: { value }, annotations: { [`${K}deploy-method-override`]: method } });
  const generated = { ...secret(), metadata: { generateName: "made-" } };
  const methods = ["create", "replace", "replace-force"];
  async function deployed(manifests: object[]) {
    const { code, stderr } = await kraneIn(sandbox).deploy([...manifests, generated]);
    expect(code, stderr).toBe(0);
    return { maps: await Promise.all(methods.map((name) => get(`ConfigMap/${name}`))), made: await list("Secret") };
  }
  const first = await deployed(methods.map((method) => by(method, "1")));
  const second = await deployed([by("create", "2"), by("replace", "2"), by("replace-force", "1")]);
  expect(second.maps.map(({ data }) => data.value)).toEqual(["2", "2", "1"]);
  expect(second.maps.map(({ metadata }, i) => metadata.uid === first.maps[i].metadata.uid)).toEqual([
    true,
    true,
    false,
  ]);
  expect(second.made).toHaveLength(1);
  expect(second.made[0].metadata.name).not.toBe(first.made[0].metadata.name);
  expect((await deployed([])).maps).toEqual(second.maps);
});

test("timeouts exit 70, prune nothing and roll nothing back", async ({ sandbox }) => {
  const krane = kraneIn(sandbox);
  await krane.deploy(configMap());
  const slow = [
    deployment({ gated: true, annotations: { [`${K}timeout-override`]: "1s" } }),
    deployment({ name: "api", gated: true, spec: { progressDeadlineSeconds: 1 } }),
  ];
  const own = await krane.deploy(slow);
  expect(own.code, own.stderr).toBe(70);
  for (const token of ["Result: TIMED OUT", "Deployment/web: TIMED OUT", "Deployment/api: TIMED OUT"])
    expect(own.stderr).toContain(token);
  const global = await krane.deploy(deployment({ gated: true }), "--global-timeout", "0s");
  expect([global.code, global.stderr]).toEqual([70, expect.stringContaining("Deployment/web: GLOBAL WATCH TIMEOUT")]);
  expect(await sandbox.get("ConfigMap/settings")).toBeDefined();
  expect(await sandbox.list("Deployment")).toHaveLength(2);
});

containerTest("a failure is left in place unless a rollback is asked for", async ({ sandbox }) => {
  const { get } = sandbox;
  const krane = kraneIn(sandbox);
  const broken = deployment({ version: "v2", script: "seq 101 105; exit 1" });
  expect((await krane.deploy([deployment(), configMap()])).code).toBe(0);
  const changed = [broken, configMap({ data: { other: "x" } }), configMap({ name: "new" })];
  const back = await krane.deploy(changed, "--max-restarts", "0", "--on-failure", "rollback");
  expect([back.code, back.stderr]).toEqual([1, expect.stringContaining("The rollback passed")]);
  expect(versionOf(await get("Deployment/web"))).toBe("v1");
  expect(await get("ConfigMap/new")).toBeUndefined();
  const { data, metadata } = await get("ConfigMap/settings");
  expect([data, Object.values(metadata.annotations)]).toEqual([
    { greeting: "hello" },
    [expect.stringContaining("hello")],
  ]);

  const env = { KRANE_LOG_LINE_LIMIT: "2", LEVEL: "fatal" };
  const left = await krane.run("deploy", ["-f", "-", "--max-restarts", "0"], { input: toYaml(broken), env });
  expect(left.code).toBe(1);
  expect(left.stderr).toMatch(/Deployment\/web: FAILED\n[^]*log:\n.* 104\n.* 105\n/);
  expect(left.stderr).not.toContain("[INFO]");
  expect(versionOf(await get("Deployment/web"))).toBe("v2");
  expect(await get("ConfigMap/settings")).toBeDefined();
});

test("a Job passes while it runs, and changed config restarts only those who ask", async ({ sandbox }) => {
  const container = { envFrom: [{ configMapRef: { name: "settings" } }] };
  const all = (greeting: string) => [
    configMap({ data: { greeting } }),
    deployment({ container, replicas: 0 }),
    deployment({ name: "asks", container, replicas: 0, annotations: { "tiderun.dev/restart-on-config": "true" } }),
  ];
  const first = await kraneIn(sandbox).deploy([...all("a"), job({ gated: true })]);
  expect(first.code, first.stderr).toBe(0);
  expect((await sandbox.get("Job/migrate")).status.active).toBe(1);
  await sandbox.gate.open(...(await sandbox.gate.held()));
  expect((await kraneIn(sandbox).deploy(all("b"))).code).toBe(0);
  const owners = (await sandbox.list("ReplicaSet")).map(({ metadata }) => metadata.ownerReferences[0].name);
  expect(owners).toEqual(["asks", "asks", "web"]);
});

test("a failed migration stops the deploy, even with --no-verify-result", async ({ sandbox }) => {
  const running = kraneIn(sandbox).deploy([deployment(), taskPod({ gated: true })], "--no-verify-result");
  await sandbox.gate.fail(...(await sandbox.gate.held()));
  const { code, stderr } = await running;
  expect([code, stderr]).toEqual([1, expect.stringContaining("Pod/task: FAILED")]);
  expect(await sandbox.get("Deployment/web")).toBeUndefined();
});

test("deploys take turns, and a signal pauses nothing", async ({ sandbox }) => {
  const krane = kraneIn(sandbox);
  const first = krane.start("deploy", ["-f", "-"], { input: toYaml(deployment({ gated: true })) });
  await first.printed("Deployment/web created");
  const second = krane.start("deploy", ["-f", "-", "--no-prune"], { input: toYaml(configMap()) });
  await second.printed("Waiting for another deploy");
  first.signal("SIGTERM");
  expect([(await first.exited).code, (await second.exited).code]).toEqual([143, 0]);
  expect((await sandbox.get("Deployment/web")).spec.paused).toBeUndefined();
  expect(await sandbox.list("coordination.k8s.io/v1/Lease")).toEqual([]);
});

test("an account with few rights can deploy and prune", async ({ sandbox }) => {
  const KUBECONFIG = await sandbox.kubeconfigFor({
    rules: [
      { apiGroups: [""], resources: ["configmaps"], verbs: ["*"] },
      { apiGroups: [""], resources: ["pods"], verbs: ["list"] },
    ],
  });
  for (const name of ["old", "new"]) {
    const { code, stderr } = await kraneIn(sandbox).run("deploy", ["--stdin"], {
      input: toYaml(configMap({ name })),
      env: { KUBECONFIG },
    });
    expect(code, stderr).toBe(0);
    expect(stderr).toMatch(/may not use Leases[^]*could not be listed/);
  }
  expect(await sandbox.get("ConfigMap/old")).toBeUndefined();
});

test("global-deploy, and the CRD's annotations in a deploy", async ({ sandbox }) => {
  const { get, namespace, patch, removeLater } = sandbox;
  const krane = kraneIn(sandbox);
  const group = `${namespace}.example.com`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const crd = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${group}`, annotations: { [`${K}instance-rollout-conditions`]: "true" } },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Widget", plural: "widgets" },
      versions: [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} } }],
    },
  };
  const [crdName, roleName] = [`CustomResourceDefinition/widgets.${group}`, `ClusterRole/${namespace}`];
  for (const name of [crdName, roleName]) removeLater(name);
  const global = (...objects: Json[]) =>
    krane.run("global-deploy", ["-f", "-", "--selector", `team=${namespace}`], {
      input: toYaml(objects.map((one) => team(namespace, one))),
    });
  expect((await global(configMap())).stderr).toContain("it is namespaced");
  const first = await global(crd, clusterRole(namespace));
  expect(first.code, first.stderr).toBe(0);
  expect((await global()).code).toBe(0);
  expect(await get(roleName)).toBeDefined();
  expect((await global(crd)).code).toBe(0);
  expect(await get(roleName)).toBeUndefined();

  const reference = `${group}/v1/Widget/one`;
  const widget = (size: number) => ({
    apiVersion: `${group}/v1`,
    kind: "Widget",
    metadata: { name: "one" },
    spec: { size },
  });
  const template = {
    apiVersion: "v1",
    kind: "PodTemplate",
    metadata: { name: "late" },
    template: { spec: { containers: [{ name: "a", image: IMAGE }] } },
  };
  async function deployUntil(generation: number, type: string) {
    const running = krane.deploy([template, widget(generation)]);
    await until(async () => (await get(reference)).metadata.generation === generation);
    const conditions = [{ type, status: "True", message: "out of sprockets" }];
    await patch(reference, { status: { observedGeneration: generation, conditions } }, "status");
    return running;
  }
  expect((await deployUntil(1, "Failed")).stderr).toMatch(/Widget\/one: FAILED\n.*out of sprockets/);
  expect(await get("PodTemplate/late")).toBeUndefined();
  expect((await deployUntil(2, "Ready")).code).toBe(0);
  expect(await get("PodTemplate/late")).toBeDefined();
});

test("restart by selector and by name, with required-rollout", async ({ sandbox }) => {
  const { apply, get, list } = sandbox;
  const restart = (...flags: string[]) => kraneIn(sandbox).run("restart", flags);
  const annotations = { "shipit.shopify.io/restart": "true", [`${K}required-rollout`]: "none" };
  await apply([
    team("a", deployment({ gated: true, annotations })),
    team("b", deployment({ name: "other", replicas: 0, annotations })),
    team("a", statefulSet({ spec: { updateStrategy: { type: "OnDelete" } } })),
  ]);
  const restarted = () =>
    Promise.all(
      ["Deployment/web", "Deployment/other", "StatefulSet/db"].map(
        async (name) =>
          (await get(name)).metadata.generation > 1 && Boolean((await get(name)).spec.template.metadata.annotations),
      ),
    );

  const refused = await Promise.all([restart("--deployments", "web", "gone"), restart("--selector", "team=c")]);
  expect(refused.map(({ code }) => code)).toEqual([1, 1]);
  expect(await restarted()).toEqual([false, false, false]);
  const selected = await restart("--selector", "team=a");
  expect(selected.code, selected.stderr).toBe(0);
  expect(await restarted()).toEqual([true, false, false]);

  const before = await until(async () => (await list("Pod", "app=db"))[0]);
  const named = await restart("--statefulsets", "db", "db", "--deployments", "other", "--no-verify-result");
  expect(named.code, named.stderr).toBe(0);
  expect(await restarted()).toEqual([true, true, true]);
  expect((await get("Pod/db-0")).metadata.uid).not.toBe(before.metadata.uid);
});

test("--on-failure pause makes the failed rollout inert", async ({ sandbox }) => {
  const flags = ["--on-failure", "pause", "--global-timeout", "1s"];
  const { code, stderr } = await kraneIn(sandbox).deploy(deployment({ gated: true }), ...flags);
  expect([code, stderr]).toEqual([70, expect.stringContaining("Paused: Deployment/web")]);
  expect((await sandbox.get("Deployment/web")).spec.paused).toBe(true);
  expect((await kraneIn(sandbox).deploy(deployment({ version: "v2" }))).code).toBe(0);
  expect((await sandbox.get("Deployment/web")).spec.paused).toBeUndefined();
});

test("run with --no-verify-result only creates the pod", async ({ sandbox }) => {
  const { template } = job({ name: "task-runner", gated: true, pod: { restartPolicy: "OnFailure" } }).spec;
  await sandbox.apply({ apiVersion: "v1", kind: "PodTemplate", metadata: { name: "console" }, template });
  const { code, stderr } = await kraneIn(sandbox).run("run", [
    "-f",
    "console",
    "--arguments",
    "a  b",
    "--no-verify-result",
  ]);
  expect(code, stderr).toBe(0);
  expect(await sandbox.list("Pod", "app=task-runner")).toMatchObject([
    { spec: { restartPolicy: "OnFailure", containers: [{ args: ["a", "b"] }] } },
  ]);
});
