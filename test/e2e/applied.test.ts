// After a deploy, the cluster holds what the manifests say, and pods run on the config that it leaves.
import type { Json } from "../../rig/api.ts";
import { configMap, containerOf, deployment, expect, job, secret, service, test, until } from "../support/index.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { ask, codesOf, exits, passes, podUids, uidOf, usesConfig, widgets } from "../support/verdicts.ts";

const idle = (options = {}) => deployment({ replicas: 0, ...options });
const failing = job({ annotations: { "tiderun.dev/stage": "after" }, gated: true, spec: { activeDeadlineSeconds: 1 } });
const applyAs = ({ kubectl, file }: Sandbox, manager: string, manifests: Json, ...flags: string[]) =>
  kubectl("apply", "--field-manager", manager, "-f", file("earlier.yaml", manifests), ...flags);
const editAs = ({ kubectl }: Sandbox, manager: string, reference: string, patch: object) =>
  kubectl("patch", reference, "--field-manager", manager, "--type", "merge", "-p", JSON.stringify(patch));

test.for([
  ["clusterIP", "None"],
  ["ipFamilyPolicy", "PreferDualStack"],
])(
  "dropping %s, which the server puts back, is refused until replace allows it",
  async ([field, value], { deploy, get }) => {
    await passes(deploy([idle(), service({ spec: { [field!]: value } })]));
    const { problems } = await exits(2, deploy([idle(), service()]));
    expect(problems).toMatchObject([{ code: "field-stays", message: expect.stringContaining(`spec.${field}`) }]);
    await passes(deploy([idle(), service({ annotations: { "tiderun.dev/replace": "true" } })]));
    expect((await get("Service/web")).spec[field!]).not.toBe(value);
  },
);

test("a default or an allocated value that comes back is no fault", async ({ sandbox, deploy, get }) => {
  const plain = service({ spec: { type: "NodePort" } });
  await passes(
    deploy([idle({ spec: { revisionHistoryLimit: 10 }, container: { imagePullPolicy: "IfNotPresent" } }), plain]),
  );
  const { spec } = await get("Service/web");
  const uid = await uidOf(sandbox, "Service/web");
  await passes(deploy([idle(), service({ spec })]));
  const { warnings } = await passes(deploy([idle(), plain]));
  expect(codesOf(warnings)).not.toContain("field-stays");
  expect(await get("Service/web")).toMatchObject({ metadata: { uid }, spec });
});

test("a rollback puts back the rest of an object whose field cannot go", async ({ deploy, get }) => {
  await passes(deploy([idle(), service()]));
  const changed = service({ spec: { ipFamilyPolicy: "PreferDualStack", sessionAffinity: "ClientIP" } });
  const { result } = await deploy([idle(), changed, failing]);
  expect(result.rollback).toMatchObject({ outcome: "failed", problems: [{ code: "field-stays" }] });
  expect((await get("Service/web")).spec.sessionAffinity).toBe("None");
});

test("a Secret's key goes in the deploy that takes it over, and comes back with a rollback", async ({ sandbox }) => {
  const { deploy, get } = sandbox;
  const stringData = { password: "correct-horse", old: "battery" };
  await applyAs(sandbox, "helm", { ...secret(), data: undefined, stringData }, "--server-side");
  await exits(1, deploy([secret(), failing]));
  expect((await get("Secret/credentials")).data.old).toBe(btoa("battery"));
  await applyAs(sandbox, "helm", { ...secret({ name: "other" }), data: undefined, stringData }, "--server-side");
  await passes(deploy([secret(), secret({ name: "other" })], "--yes"));
  for (const name of ["credentials", "other"]) expect((await get(`Secret/${name}`)).data).toEqual(secret().data);
});

test("a dropped key goes though kubectl created it, and stays with a warning if a controller shares it", async ({
  sandbox,
}) => {
  const { deploy, get, kubectl, file, apply } = sandbox;
  await kubectl("create", "-f", file("made.yaml", configMap({ data: { a: "1", b: "2", c: "3", byHand: "4" } })));
  await apply(configMap({ data: { c: "3" } }), "some-operator");
  await passes(deploy(configMap({ data: { a: "1", b: "2", c: "3" } })));
  const { warnings } = await passes(deploy(configMap({ data: { a: "1" } })));
  expect((await get("ConfigMap/settings")).data).toEqual({ a: "1", c: "3", byHand: "4" });
  expect(warnings).toMatchObject([{ code: "field-stays", message: expect.stringMatching(/data\.c.*some-operator/) }]);
});

const EXEC = { exec: { command: ["true"] } };
const earlier = idle({ container: { env: [{ name: "OLD", value: "1" }], readinessProbe: EXEC } });
async function expectOnlyOurs({ get }: Sandbox) {
  const { env, readinessProbe } = containerOf(await get("Deployment/web"));
  expect([env, readinessProbe.exec]).toEqual([containerOf(idle()).env, undefined]);
}

test.for(["argocd-controller", "kapp", "HashiCorp"])("the fields of %s are taken over", async (tool, { sandbox }) => {
  await applyAs(sandbox, tool, earlier);
  const { warnings } = await passes(sandbox.deploy(idle()));
  expect(codesOf(warnings)).not.toContain("manual-edit");
  await expectOnlyOurs(sandbox);
});

test.for(["kustomize-controller", "pulumi-kubernetes-1a2b3c4d"])(
  "the server-side applier %s needs --force-conflicts once",
  async (tool, { sandbox, deploy }) => {
    await applyAs(sandbox, tool, earlier, "--server-side");
    await passes(deploy(earlier));
    const { problems } = await exits(2, deploy(idle()));
    expect(problems).toMatchObject([{ code: "field-conflict", message: expect.stringContaining("env[name=OLD]") }]);
    await passes(deploy(idle(), "--force-conflicts"));
    await expectOnlyOurs(sandbox);
    await passes(deploy(idle({ image: "busybox:1.37" })));
  },
);

test("a placeholder does not wipe what was filled in, but an emptied value does", async ({ sandbox, deploy, get }) => {
  const name = sandbox.namespace;
  const reference = `ValidatingWebhookConfiguration/${name}`;
  sandbox.removeLater(reference);
  // It has no rules, so it is never called.
  const hook = (timeoutSeconds: number, caBundle = "Cg==") => ({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name },
    webhooks: [
      {
        name: "check.example.com",
        clientConfig: { url: "https://127.0.0.1:1/", caBundle },
        sideEffects: "None",
        admissionReviewVersions: ["v1"],
        timeoutSeconds,
      },
    ],
  });
  await passes(deploy([hook(1), secret({ data: { certificate: "", note: "ours" } })]));
  await editAs(sandbox, "cert-rotator", "secret/credentials", { stringData: { certificate: "made" } });
  await sandbox.apply(hook(1, btoa("authority")), "injector");
  await passes(deploy([hook(1), secret({ data: { certificate: "", note: "" } })]));
  expect((await get("Secret/credentials")).data).toEqual({ certificate: btoa("made"), note: "" });
  expect((await get(reference)).webhooks[0].clientConfig.caBundle).toBe(btoa("authority"));
});

test("a custom resource moves to a version that adds a default, and back", async ({ sandbox, deploy, get }) => {
  const { crd, kind, widget } = widgets(sandbox);
  const version = (name: string, more: object) => {
    const spec = { type: "object", properties: { size: { type: "integer" }, old: { type: "string" }, ...more } };
    const schema = { openAPIV3Schema: { type: "object", properties: { spec } } };
    return { name, served: true, storage: name === "v1", schema };
  };
  crd.spec.versions = [version("v1beta1", {}), version("v1", { policy: { type: "string", default: "deny" } })];
  const beta = (spec: object, metadata = {}) => ({
    ...widget("one", spec, metadata),
    apiVersion: `${crd.spec.group}/v1beta1`,
  });
  await passes(deploy([crd, beta({ size: 1, old: "x" })]));
  await sandbox.apply(beta({}, { labels: { team: "a" } }), "some-operator");
  await passes(deploy([crd, widget("one", { size: 2 })]));
  const moved = await get(`${kind}/one`);
  expect([moved.spec, moved.metadata.labels.team]).toEqual([{ size: 2, policy: "deny" }, "a"]);
  await passes(ask(sandbox, ["rollback", "app"]));
  expect((await get(`${kind}/one`)).spec).toMatchObject({ size: 1, old: "x" });
});

test("repeated list keys have the effect that they have with kubectl", async ({ sandbox, deploy, get }) => {
  const ports = (...names: string[]) => names.map((name) => ({ name, containerPort: 8080 }));
  const pod = {
    hostAliases: ["a", "b"].map((name) => ({ ip: "127.0.0.2", hostnames: [name] })),
    imagePullSecrets: [{ name: "pull" }, { name: "pull" }],
  };
  const web = (...names: string[]) => idle({ container: { ports: ports(...names) }, pod });
  const portNames = async () => containerOf(await get("Deployment/web")).ports.map(({ name }) => name);
  await applyAs(sandbox, "kubectl-client-side-apply", web("http", "metrics"));
  await passes(deploy(web("http", "metrics", "admin")));
  expect(await portNames()).toEqual(["http", "metrics", "admin"]);
  expect((await get("Deployment/web")).spec.template.spec).toMatchObject({
    hostAliases: [{ ip: "127.0.0.2", hostnames: ["a", "b"] }],
    imagePullSecrets: [{ name: "pull" }],
  });
  await exits(1, deploy([web("http"), failing]));
  expect(await portNames()).toEqual(["http", "metrics", "admin"]);
  await passes(deploy(web("metrics")));
  expect(await portNames()).toEqual(["metrics"]);
});

const release = (mode: string, options = {}) => [
  configMap({ data: { mode } }),
  deployment({ container: usesConfig(), ...options }),
];

/** Deploys until the config has been written, and stops before the workload is. */
async function interruptAfterConfig({ startDeploy, get, remove }: Sandbox, manifests: Json[]) {
  const running = startDeploy([...manifests, job({ annotations: { "tiderun.dev/stage": "before" }, gated: true })]);
  await until(() => get("Job/migrate"));
  running.signal("SIGTERM");
  await running.exited;
  // The next deploy would wait for it.
  await remove("Job/migrate");
}

async function expectOneRoll(sandbox: Sandbox, manifests: Json[]) {
  const before = await podUids(sandbox);
  await passes(sandbox.deploy(manifests));
  const after = await podUids(sandbox);
  expect(after).not.toEqual(before);
  expect((await passes(ask(sandbox, ["plan", "app"], manifests))).changes).toEqual([]);
}

test("pods roll onto new config after an interrupted takeover", async ({ sandbox, kubectl }) => {
  await applyAs(sandbox, "kubectl-client-side-apply", release("old"));
  await kubectl("rollout", "status", "deployment/web");
  await interruptAfterConfig(sandbox, release("new"));
  await expectOneRoll(sandbox, release("new"));
});

test("pods roll each time that a deploy reverts an edit, but not for a key that it keeps", async ({ sandbox }) => {
  const edit = (data: object) => editAs(sandbox, "kubectl-edit", "configmap/settings", { data });
  await passes(sandbox.deploy(release("ours")));
  const first = await podUids(sandbox);
  await edit({ extra: "kept" });
  await passes(sandbox.deploy(release("ours")));
  expect(await podUids(sandbox)).toEqual(first);

  await edit({ mode: "edited" });
  await expectOneRoll(sandbox, release("ours"));
  await edit({ mode: "edited" });
  await interruptAfterConfig(sandbox, release("ours"));
  await expectOneRoll(sandbox, release("ours"));
});

test("a version's copy has the keys that the live config keeps", async ({ sandbox, deploy, get, list }) => {
  await applyAs(sandbox, "kubectl-client-side-apply", configMap({ data: { mode: "old", dropped: "1" } }));
  await editAs(sandbox, "kubectl-edit", "configmap/settings", { data: { extra: "kept" } });
  const manifests = release("new", { annotations: { "tiderun.dev/strategy": "blue-green" } });
  await passes(deploy(manifests));
  const [version] = await list("Deployment");
  const copy = await get(`ConfigMap/${containerOf(version).envFrom[0].configMapRef.name}`);
  expect(copy.data).toEqual({ mode: "new", extra: "kept" });
  expect((await get("ConfigMap/settings")).data).toEqual(copy.data);
  expect((await passes(ask(sandbox, ["plan", "app"], manifests))).changes).toEqual([]);
});

test("a rollback returns to an object in which kubectl repeated a variable", async ({ sandbox, deploy, get }) => {
  const env = ["first", "last"].map((value) => ({ name: "VERSION", value }));
  await applyAs(sandbox, "kubectl-client-side-apply", idle({ container: { env } }));
  const { rollback } = await exits(1, deploy([idle(), failing]));
  expect(rollback.outcome).toBe("succeeded");
  expect(containerOf(await get("Deployment/web")).env).toEqual(env);
});
