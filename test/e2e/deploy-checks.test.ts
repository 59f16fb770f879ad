import { startFaultProxy } from "../support/fault-proxy.ts";
import {
  claim,
  configMap,
  daemonSet,
  deployment,
  expect,
  job,
  type Json,
  openSandbox,
  service,
  taskPod,
  test,
  until,
} from "../support/index.ts";
import { ask, codesOf, ended, exits, namesOf, passes, statesOf, widgets } from "../support/verdicts.ts";

test("all errors are reported together, and nothing is written", async ({ sandbox, file }) => {
  const annotated = (name: string, annotations: Record<string, string>, spec = {}) =>
    deployment({ name, annotations, spec });
  const files = {
    good: configMap(),
    "unknown-field": deployment({ spec: { replica: 2 } }),
    "bad-value": service({ spec: { ports: [{ port: 70_000 }] } }),
    "unknown-key": annotated("a", { "tiderun.dev/timeuot": "5m" }),
    "bad-annotation": annotated("b", { "kubernetes-deploy.shopify.io/required-rollout": "most" }),
    recreate: annotated(
      "c",
      { "krane.shopify.io/required-rollout": "maxUnavailable" },
      { strategy: { type: "Recreate" } },
    ),
    unserved: { ...job(), apiVersion: "batch/v9" },
  };
  for (const [name, manifest] of Object.entries(files)) file(`k8s/${name}.yaml`, manifest);
  const { problems } = await exits(2, ask(sandbox, ["deploy", "app", "-f", "k8s"]));
  expect(Object.fromEntries(problems.map(({ source, message }: Json) => [source, message]))).toEqual({
    "k8s/unknown-field.yaml:1": expect.stringContaining("spec.replica"),
    "k8s/bad-value.yaml:1": expect.stringContaining("70000"),
    "k8s/unknown-key.yaml:1": expect.stringContaining("tiderun.dev/timeuot"),
    "k8s/bad-annotation.yaml:1": expect.stringMatching(/kubernetes-deploy\.shopify\.io\/required-rollout.*full, none/),
    "k8s/recreate.yaml:1": expect.stringContaining("Recreate"),
    "k8s/unserved.yaml:1": expect.stringContaining("batch/v1"),
  });
  for (const kind of ["ConfigMap", "Deployment", "Service", "Secret", "Lease"])
    expect(await namesOf(sandbox, kind)).toEqual([]);
});

test.for([
  [{ apiVersion: "batch/v9" }, "Change apiVersion"],
  [{ kind: "job" }, "letter case"],
  [{ kind: "Jbo" }, "spelling"],
])("a Job with %j is an unknown kind", async ([mistake, hint], { deploy }) => {
  const { problems } = await exits(2, deploy({ ...job(), ...mistake }));
  expect(problems).toMatchObject([{ code: "unknown-kind", hint: expect.stringContaining(hint) }]);
});

test("--create-namespace creates it, but not for a deploy that is refused", async ({ sandbox, deploy, get }) => {
  const name = `${sandbox.namespace}-new`;
  sandbox.removeLater(`Namespace/${name}`);
  expect(codesOf((await exits(2, deploy(configMap(), "-n", name))).problems)).toEqual(["namespace-missing"]);
  await exits(2, deploy(deployment({ spec: { replica: 2 } }), "-n", name, "--create-namespace"));
  expect(await get(`Namespace/${name}`)).toBeUndefined();

  const result = await passes(deploy([configMap(), taskPod()], "-n", name, "--create-namespace"));
  expect(result.resources).toMatchObject([{ namespace: name }, { namespace: name, state: "ready" }]);
});

test("--no-wait and wait: false apply, and call nothing ready", async ({ deploy, get }) => {
  const unwatched = deployment({ name: "worker", gated: true, annotations: { "tiderun.dev/wait": "false" } });
  expect(statesOf(await passes(deploy(unwatched)))).toEqual({ "Deployment/worker": "unverified" });
  const result = await passes(deploy([unwatched, deployment({ gated: true })], "--no-wait"));
  expect(statesOf(result)).toEqual({ "Deployment/worker": "unverified", "Deployment/web": "unverified" });
  expect(await get("Deployment/web")).toBeDefined();
});

test("the admin role of one namespace is enough", async ({ sandbox, deploy, kubeconfigFor }) => {
  const as = ["--kubeconfig", await kubeconfigFor({ clusterRole: "admin" })];
  const rbac = "rbac.authorization.k8s.io";
  const named = (apiVersion: string, kind: string, rest = {}) => ({
    apiVersion,
    kind,
    metadata: { name: "reader" },
    ...rest,
  });
  const manifests = [
    named(`${rbac}/v1`, "RoleBinding", {
      roleRef: { apiGroup: rbac, kind: "Role", name: "reader" },
      subjects: [{ kind: "ServiceAccount", name: "reader" }],
    }),
    named(`${rbac}/v1`, "Role", { rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }] }),
    taskPod({ pod: { serviceAccountName: "reader" } }),
    named("v1", "ServiceAccount"),
    daemonSet(),
    claim(),
  ];
  expect((await passes(deploy(manifests, ...as))).warnings).toEqual([]);
  expect((await exits(1, deploy([...manifests, service()], ...as))).rollback.outcome).toBe("succeeded");
  await passes(ask(sandbox, ["delete", "app", "--yes", "--prune-data", ...as]));
});

test("a missing permission, for watching too, is named before any write", async ({ sandbox, deploy, namespace }) => {
  const all = (apiGroups: string[], resources: string[], verbs = ["*"]) => ({ apiGroups, resources, verbs });
  const rules = [
    all(
      [""],
      ["secrets", "configmaps", "events", "pods/log"],
      ["get", "list", "watch", "create", "update", "patch", "delete"],
    ),
    all(["apps", "coordination.k8s.io"], ["*"]),
    all([""], ["pods", "services"], ["get", "list"]),
  ];
  const as = ["--kubeconfig", await sandbox.kubeconfigFor({ rules })];
  const { problems } = await exits(2, deploy([configMap(), deployment(), service()], ...as));
  expect(new Set(codesOf(problems))).toEqual(new Set(["forbidden"]));
  const text = problems.map(({ message }: Json) => message).join("\n");
  expect(text).toMatch(new RegExp(`watch.* pods.*${namespace}`));
  expect(text).toMatch(new RegExp(`patch.* services.*${namespace}`));
  for (const kind of ["ConfigMap", "Deployment", "Secret"]) expect(await namesOf(sandbox, kind)).toEqual([]);
});

test("a webhook goes in after its server is ready, and what it refuses at first is tried again", async ({
  sandbox,
  gate,
  get,
  namespace,
  onTestFinished,
}) => {
  const { crd, kind, widget } = widgets(sandbox);
  const name = `check.${crd.spec.group}`;
  const reference = `ValidatingWebhookConfiguration/${name}`;
  sandbox.removeLater(reference);
  const rules = [{ apiGroups: [crd.spec.group], apiVersions: ["v1"], resources: ["widgets"], operations: ["CREATE"] }];
  const clientConfig = { service: { namespace, name: "web", port: 80 } };
  const hook = {
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name },
    webhooks: [{ name, rules, clientConfig, admissionReviewVersions: ["v1"], sideEffects: "None", timeoutSeconds: 1 }],
  };
  const proxy = await startFaultProxy(sandbox.options.kubeconfig);
  onTestFinished(proxy.close);
  // The server speaks no TLS, so the API server's calls to it really fail. It learns of a webhook a moment late.
  const isCalled = () =>
    sandbox.api("POST", `/apis/${crd.spec.group}/v1/namespaces/${namespace}/widgets?dryRun=All`, widget("probe")).then(
      () => false,
      (error) => String(error).includes("failed calling webhook"),
    );
  proxy.afterWrite(({ path }) => path.endsWith(`/validatingwebhookconfigurations/${name}`) && until(isCalled));

  const manifests = [widget(), hook, crd, service(), deployment({ gated: true })];
  const running = sandbox.startDeploy(manifests, "--settle", "0s", "--kubeconfig", proxy.kubeconfig);
  const held = await gate.held();
  expect([await get(reference), await get(`${kind}/one`)]).toEqual([undefined, undefined]);
  await gate.open(...held);

  await until(
    () => proxy.requests.filter(({ path, status }) => path.endsWith("/widgets/one") && status === 500).length >= 2,
  );
  await sandbox.patch(reference, [{ op: "replace", path: "/webhooks/0/failurePolicy", value: "Ignore" }]);
  await passes(ended(running));
  expect(await get(`${kind}/one`)).toBeDefined();
});

test("instances of a predeployed CRD are ready before any task starts", async ({ sandbox, get }) => {
  const { crd, kind, widget } = widgets(sandbox, { "krane.shopify.io/predeployed": "true" });
  // First the CRD comes with them, and then it is only in the cluster.
  for (const [name, definitions] of [
    ["one", [crd]],
    ["two", []],
  ] as const) {
    const running = sandbox.startDeploy(
      [taskPod({ name }), widget(name), ...definitions],
      "--settle",
      "1h",
      "--no-prune",
    );
    await running.event(({ object, state }) => object?.kind === "Widget" && state === "waiting");
    expect(await get(`Pod/${name}`)).toBeUndefined();
    await sandbox.patch(`${kind}/${name}`, { status: { conditions: [{ type: "Ready", status: "True" }] } }, "status");
    await passes(ended(running));
    expect((await get(`Pod/${name}`)).status.phase).toBe("Succeeded");
  }
});

test("a manifest's own namespace wins over -n, with a warning", async ({ deploy, get, onTestFinished }) => {
  const other = await openSandbox();
  onTestFinished(other.close);
  const away = { ...configMap(), metadata: { name: "away", namespace: other.namespace } };
  const { warnings } = await passes(deploy([configMap(), away]));
  expect(warnings).toMatchObject([{ code: "other-namespace", message: expect.stringContaining(other.namespace) }]);
  expect(await get("ConfigMap/away")).toBeUndefined();
  expect(await other.get("ConfigMap/away")).toBeDefined();

  expect((await passes(deploy(configMap()))).warnings).toEqual([]);
  expect(await other.get("ConfigMap/away")).toBeUndefined();
});
