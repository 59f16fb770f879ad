// Moving a release from Helm, and back, with the real Helm.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { actionsOf, helm, KEPT_PASSWORD, runJson, toolsEnv, writeChart } from "../support/charts.ts";
import {
  claim,
  configMap,
  deployment,
  expect,
  job,
  type Json,
  type Sandbox,
  service,
  succeeds,
  test,
  until,
} from "../support/index.ts";
import { MISSING_IMAGE } from "../support/verdicts.ts";

const DEPLOY = ["deploy", "shop", "--chart", "shop"];
const hook = (name: string, event: string) => job({ name, annotations: { "helm.sh/hook": event } });

/** Helm installs a chart, which then drops a ConfigMap and a claim. */
async function installedByHelm(sandbox: Sandbox, templates: Record<string, object | string> = {}) {
  const web = deployment({ image: '{{ .Values.image | default "busybox:1.36" }}' });
  writeChart(sandbox, { admin: KEPT_PASSWORD, web, old: [configMap({ name: "old" }), claim()], ...templates });
  await helm(sandbox, "install", "shop", "shop", "--no-hooks");
  await until(async () => (await sandbox.get("Deployment/web")).status.readyReplicas);
  rmSync(join(sandbox.folder, "shop/templates/old.yaml"));
}

const statusInHelm = async (sandbox: Sandbox) =>
  JSON.parse(await helm(sandbox, "history", "shop", "-o", "json")).at(-1).status;

test("a takeover is an upgrade, prunes what was dropped, and leaves helm uninstall harmless", async ({ sandbox }) => {
  const { get } = sandbox;
  await installedByHelm(sandbox, { hooks: [hook("seed", "post-install"), hook("backup", "pre-upgrade")] });
  const [password, web] = [(await get("Secret/admin")).data, await get("Deployment/web")];

  // A takeover that fails gives everything back.
  const failed = await runJson(sandbox, [...DEPLOY, "--set", `image=${MISSING_IMAGE}`]);
  expect(failed.result.rollback?.outcome, failed.all).toBe("succeeded");
  expect([await statusInHelm(sandbox), (await get("ConfigMap/old")).kind]).toEqual(["deployed", "ConfigMap"]);

  const { result, all } = await runJson(sandbox, DEPLOY);
  expect(result.outcome, all).toBe("succeeded");
  expect(actionsOf(result)).toEqual(
    expect.arrayContaining(["pruned ConfigMap/old", "kept PersistentVolumeClaim/data"]),
  );
  expect(result.warnings).toMatchObject([{ code: "helm-release", message: expect.stringContaining("uninstalled") }]);
  expect((await sandbox.list("Job")).map(({ metadata }) => metadata.name)).toEqual(["backup"]);
  expect((await get("Deployment/web")).spec.template).toEqual(web.spec.template);
  expect(await statusInHelm(sandbox)).toBe("uninstalled");
  await expect(helm(sandbox, "upgrade", "--install", "shop", "shop", "--no-hooks")).rejects.toThrow("ownership");

  await helm(sandbox, "uninstall", "shop");
  expect([(await get("Secret/admin")).data, (await get("Deployment/web")).metadata.uid]).toEqual([
    password,
    web.metadata.uid,
  ]);
  const later = await runJson(sandbox, [...DEPLOY, "--prune-data"]);
  expect(actionsOf(later.result)).toContain("pruned PersistentVolumeClaim/data");
  expect(later.result.warnings).toEqual([]);
  await runJson(sandbox, ["rollback", "shop", "--to-revision", "1"]);
  expect(await get("ConfigMap/old")).toBeDefined();
});

test("a takeover through a pipe changes no password without --yes, and is finished after a crash", async ({
  sandbox,
}) => {
  const { get, gate } = sandbox;
  await installedByHelm(sandbox, { seed: hook("seed", "pre-install") });
  const { data } = await get("Secret/admin");
  const args = ["deploy", "shop", "-f", "-"];
  const blind = await helm(sandbox, "template", "shop", "shop");
  const refused = await runJson(sandbox, args, { input: blind });
  expect(refused.result.problems).toMatchObject([{ code: "needs-confirmation", object: "Secret/admin" }]);
  expect((await runJson(sandbox, ["plan", ...args.slice(1), "--yes"], { input: blind })).result.warnings).toHaveLength(
    1,
  );

  writeChart(sandbox, { web: deployment({ gated: true }) });
  const isHelm3 = (await helm(sandbox, "version", "--short")).startsWith("v3");
  const flags = ["--dry-run=server", "--take-ownership", ...(isHelm3 ? ["--validate"] : [])];
  const input = await helm(sandbox, "template", "shop", "shop", ...flags);
  const first = sandbox.start([...args, "-o", "ndjson"], { input });
  await first.event(({ type, object }: Json) => type === "applied" && object.name === "web");
  first.signal("SIGKILL");
  await first.exited;
  await sandbox.remove("Lease/tiderun.shop");
  gate.openAll();

  const { result, all } = await runJson(sandbox, args, { input });
  expect(actionsOf(result), all).toContain("pruned ConfigMap/old");
  expect([await statusInHelm(sandbox), (await get("Secret/admin")).data]).toEqual(["uninstalled", data]);
  expect(await get("Job/seed")).toBeUndefined();
});

test("a takeover that is held is finished by promote", async ({ sandbox }) => {
  await installedByHelm(sandbox, { service: service() });
  writeChart(sandbox, {
    web: deployment({ annotations: { "tiderun.dev/strategy": "blue-green", "tiderun.dev/drain": "0s" } }),
  });
  const held = await runJson(sandbox, [...DEPLOY, "--no-promote"]);
  expect([held.result.held, await statusInHelm(sandbox)], held.all).toEqual([true, "deployed"]);
  const { result, all } = await runJson(sandbox, ["promote", "shop"]);
  expect(actionsOf(result), all).toEqual(expect.arrayContaining(["pruned ConfigMap/old", "pruned Deployment/web"]));
  expect(await statusInHelm(sandbox)).toBe("uninstalled");
});

test("objects that are moved out of a chart outlive helm upgrade and helm uninstall", async ({ sandbox }) => {
  const { get } = sandbox;
  await installedByHelm(sandbox, { other: configMap({ name: "other" }) });
  const mine = configMap({ name: "old", data: { greeting: "mine" } });
  await sandbox.deploy([mine, deployment({ name: "broken", image: MISSING_IMAGE })]);
  expect(await helm(sandbox, "get", "manifest", "shop")).toMatch(/name"?: "?old/);

  const { result } = await sandbox.deploy(mine);
  expect(actionsOf(result)).toEqual(["updated ConfigMap/old"]);
  expect(result.warnings).toMatchObject([{ message: expect.stringContaining("no longer lists them") }]);
  expect(await statusInHelm(sandbox)).toBe("deployed");
  await helm(sandbox, "upgrade", "shop", "shop");
  expect(await get("ConfigMap/old")).toBeDefined();

  await sandbox.deploy([mine, configMap({ name: "other" })]);
  await helm(sandbox, "uninstall", "shop");
  expect([await get("ConfigMap/other"), await get("Secret/admin")]).toEqual([expect.anything(), undefined]);
});

test("a second install of a chart that shares an object with Helm's prunes nothing of it", async ({ sandbox }) => {
  const own = `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: "{{ .Release.Name }}"}`;
  writeChart(sandbox, { own, shared: configMap({ name: "shared" }) });
  await helm(sandbox, "install", "shop", "shop");
  const args = ["deploy", "second", "--chart", "shop"];
  expect((await runJson(sandbox, args)).result.problems).toMatchObject([
    { code: "needs-confirmation", message: expect.stringContaining("take ConfigMap/shared from") },
  ]);
  const { result } = await runJson(sandbox, [...args, "--yes"]);
  expect(actionsOf(result)).toEqual(["created ConfigMap/second", "updated ConfigMap/shared"]);
  expect(await statusInHelm(sandbox)).toBe("deployed");
});

test("a takeover ends the revision that Helm has added while it ran", async ({ sandbox }) => {
  writeChart(sandbox, { settings: configMap() });
  await helm(sandbox, "install", "shop", "shop");
  sandbox.file("web.yaml", deployment({ gated: true }));
  const running = sandbox.start([...DEPLOY, "-f", "web.yaml", "-o", "ndjson"], { env: toolsEnv(sandbox) });
  await running.event(({ type, object }: Json) => type === "applied" && object.name === "web");
  await helm(sandbox, "upgrade", "shop", "shop");
  sandbox.gate.openAll();
  expect([(await running.exited).code, await statusInHelm(sandbox)]).toEqual([0, "uninstalled"]);
});

test("the manual's way back to Helm works", async ({ sandbox }) => {
  const { get, namespace, options } = sandbox;
  await installedByHelm(sandbox, { settings: configMap({ data: { a: "1", b: "2" } }) });
  expect((await runJson(sandbox, [...DEPLOY, "--set", "image=busybox:1.37"])).code).toBe(0);
  const [{ data }, { metadata }] = [await get("Secret/admin"), await get("Deployment/web")];

  const page = readFileSync(new URL("../../docs/helm.md", import.meta.url), "utf8");
  let script = /## Going back to Helm[^]*?```sh\n([^]*?)```/.exec(page)![1]!;
  if ((await helm(sandbox, "version", "--short")).startsWith("v3")) script = script.replace(" --server-side=false", "");
  sandbox.file("prod.yaml", { image: "busybox:1.36" });
  script = script.replaceAll("-n prod", `-n ${namespace}`).replace("./chart", "./shop");
  const env = { ...toolsEnv(sandbox), HELM_KUBECONTEXT: options.context };
  await succeeds(
    sandbox.spawn("sh", ["-ec", script.replace("kubectl", `kubectl --context ${options.context}`)], { env }),
  );

  const web = await get("Deployment/web");
  expect([web.metadata.uid, web.spec.template.spec.containers[0].image]).toEqual([metadata.uid, "busybox:1.36"]);
  expect([await statusInHelm(sandbox), (await get("Secret/admin")).data]).toEqual(["deployed", data]);
  expect((await runJson(sandbox, ["history", "shop"])).code).toBe(2);
  writeChart(sandbox, { settings: configMap({ data: { a: "3" } }) });
  await helm(sandbox, "upgrade", "shop", "shop", "--set", "image=busybox:1.37");
  expect((await get("ConfigMap/settings")).data).toEqual({ a: "3" });
  // What Helm has back can be taken over again, with what the chart has dropped since.
  rmSync(join(sandbox.folder, "shop/templates/admin.yaml"));
  expect(actionsOf((await runJson(sandbox, ["plan", ...DEPLOY.slice(1)])).result)).toContain("pruned Secret/admin");
  await helm(sandbox, "uninstall", "shop");
  expect(await get("Secret/admin")).toBeUndefined();
});
