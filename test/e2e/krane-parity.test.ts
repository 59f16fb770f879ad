// What passes with krane passes with `tiderun krane`, and leaves the same objects. krane writes with `kubectl apply`.
import { configMap, containerOf, deployment, expect, type Json, service, test, toYaml } from "../support/index.ts";
import { kraneIn } from "../support/krane.ts";
import { MISSING_IMAGE } from "../support/verdicts.ts";

const K = "krane.shopify.io/";
const envOf = (text: string) => text.split(" ").map((pair) => ({ name: pair[0], value: pair.slice(2) }));
const withEnv = (text: string, more = {}) => deployment({ container: { env: envOf(text) }, ...more });

async function passes(running: Promise<{ code: number | null; stderr: string }>): Promise<string> {
  const { code, stderr } = await running;
  expect(code, stderr).toBe(0);
  return stderr;
}

test("the checks that krane lacks are warnings", async ({ sandbox }) => {
  const { get } = sandbox;
  const krane = kraneIn(sandbox);
  const canary = deployment();
  canary.metadata.name = "canary";
  canary.spec.selector.matchLabels = canary.spec.template.metadata.labels = { app: "web", track: "canary" };
  const stale = (spec: object) =>
    service({
      annotations: { [`${K}skip-endpoint-validation`]: "yes" },
      spec: { ports: [{ port: 80, targetPort: "stale" }], ...spec },
    });
  const twice = ["first", "last"].map((value) => configMap({ data: { value } }));
  const stderr = await passes(krane.deploy([deployment(), canary, stale({ clusterIP: "None" }), ...twice]));
  for (const warning of ["also matches the pods", 'targets "stale"', "is described again", '"yes" is not valid'])
    expect(stderr).toMatch(new RegExp(String.raw`\[WARN\].*${warning}`));
  expect((await get("ConfigMap/settings")).data).toEqual({ value: "last" });

  expect(await passes(krane.deploy([deployment(), stale({})]))).toMatch(/\[WARN\].*clusterIP cannot be dropped/);
  const filtered = krane.deploy(configMap(), "--selector", "team=a", "--selector-as-filter");
  expect(await passes(filtered)).toContain("No object has the labels team=a");
  expect(await get("Deployment/web")).toBeDefined();

  const lost = await krane.deploy(service({ name: "lost", spec: { selector: { app: "none" } } }), "--no-prune");
  expect([lost.code, lost.stderr]).toEqual([1, expect.stringContaining("selects-nothing")]);
});

test("what was set by hand stays, through a rollback too, unless the manifest had it", async ({ sandbox }) => {
  const { get, kubectl, patch } = sandbox;
  const krane = kraneIn(sandbox);
  await passes(krane.deploy(withEnv("A=1 B=1", { spec: { revisionHistoryLimit: 5 } })));
  await kubectl("set", "env", "deployment/web", "H=hot", "A=edited", "B=edited");
  await patch("Deployment/web", { spec: { revisionHistoryLimit: 7, progressDeadlineSeconds: 500 } });
  const state = async () => {
    const web = await get("Deployment/web");
    const env = containerOf(web).env.map(({ name, value }: Json) => `${name}=${value}`);
    return [env.toSorted().join(" "), web.spec.revisionHistoryLimit, web.spec.progressDeadlineSeconds];
  };

  await passes(krane.deploy(withEnv("A=1 C=1")));
  expect(await state()).toEqual(["A=1 C=1 H=hot", 10, 500]);
  const failed = await krane.deploy(withEnv("A=2", { image: MISSING_IMAGE }), "--on-failure", "rollback");
  expect(failed.stderr).toContain("The rollback passed");
  expect(await state()).toEqual(["A=1 C=1 H=hot", 10, 500]);
});

test("the method replace removes what the manifest lacks, whoever wrote it", async ({ sandbox }) => {
  const { file, get, kubectl, patch } = sandbox;
  const annotations = { [`${K}deploy-method-override`]: "replace" };
  await kubectl("create", "-f", file("old.yml", configMap({ annotations, data: { kept: "1", dropped: "1" } })));
  const added = { metadata: { labels: { added: "1" }, finalizers: ["example.com/held"] }, data: { added: "1" } };
  await patch("ConfigMap/settings", added);
  await passes(kraneIn(sandbox).deploy(configMap({ annotations, data: { kept: "2" } })));
  const { data, metadata } = await get("ConfigMap/settings");
  await patch("ConfigMap/settings", { metadata: { finalizers: null } });
  expect([data, metadata.labels, metadata.finalizers]).toEqual([{ kept: "2" }, undefined, ["example.com/held"]]);
});

test("unquoted values are read as Ruby reads them", async ({ sandbox }) => {
  const input = `${toYaml({ ...configMap(), data: undefined })}data: { sha: 1234e56, answer: n, y: 089 }\n`;
  await passes(kraneIn(sandbox).run("deploy", ["-f", "-"], { input }));
  expect((await sandbox.get("ConfigMap/settings")).data).toEqual({ sha: "1234e56", answer: "n", y: "089" });
});

test("a LoadBalancer times out without an address, at limits of less than a second", async ({ sandbox }) => {
  const krane = kraneIn(sandbox);
  const balancer = (annotations = {}) => service({ annotations, spec: { type: "LoadBalancer" } });
  const own = await krane.deploy(balancer({ [`${K}timeout-override`]: "0.1s" }));
  expect([own.code, own.stderr]).toEqual([70, expect.stringMatching(/Service\/web: TIMED OUT\n.*100ms.*address/)]);
  const global = await krane.deploy(balancer(), "--global-timeout", "0.5s");
  expect([global.code, global.stderr]).toEqual([70, expect.stringMatching(/GLOBAL WATCH TIMEOUT\n.*500ms/)]);
  await sandbox.patch("Service/web", { status: { loadBalancer: { ingress: [{ ip: "192.0.2.1" }] } } }, "status");
  await passes(krane.deploy(balancer()));
});

test.for(["kubectl", "tiderun"])("a repeated env name keeps its value from %s and back", async (first, { sandbox }) => {
  const { file, get, kubectl, list } = sandbox;
  const krane = kraneIn(sandbox);
  const theirs = (env: string) => kubectl("apply", "-f", file("web.yml", withEnv(env)));
  const ours = (env: string) => passes(krane.deploy(withEnv(env)));
  const has = async (env: string) => expect(containerOf(await get("Deployment/web")).env).toEqual(envOf(env));

  const env = "A=first B=1 A=last";
  for (const deploy of [first === "kubectl" ? theirs : ours, ours, theirs]) {
    await deploy(env);
    await has(env);
  }
  expect(await list("ReplicaSet")).toHaveLength(1);

  const next = "A=first C=1 A=newer";
  await ours(next);
  const failed = await krane.deploy(withEnv("A=broken", { image: MISSING_IMAGE }), "--on-failure", "rollback");
  expect(failed.stderr).toContain("The rollback passed");
  await theirs(next);
  await has(next);
  await ours("A=only");
  await has("A=only");
});
