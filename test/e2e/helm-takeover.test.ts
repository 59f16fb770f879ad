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

test("one object that is moved out of a chart prunes nothing of Helm's", async ({ sandbox }) => {
  await installedByHelm(sandbox);
  const { result } = await sandbox.deploy(configMap({ name: "old", data: { greeting: "mine" } }));
  expect(actionsOf(result)).toEqual(["updated ConfigMap/old"]);
  expect(result.warnings).toMatchObject([{ message: expect.stringContaining("helm uninstall would still delete") }]);
  expect(await statusInHelm(sandbox)).toBe("deployed");
});

test("the manual's way back to Helm works", async ({ sandbox }) => {
  const { get, namespace, options } = sandbox;
  await installedByHelm(sandbox);
  expect((await runJson(sandbox, [...DEPLOY, "--set", "image=busybox:1.37"])).code).toBe(0);
  const [{ data }, { metadata }] = [await get("Secret/admin"), await get("Deployment/web")];

  const page = readFileSync(new URL("../../docs/helm.md", import.meta.url), "utf8");
  let script = /## Going back to Helm[^]*?```sh\n([^]*?)```/.exec(page)![1]!;
  if ((await helm(sandbox, "version", "--short")).startsWith("v3")) script = script.replace(" --force-conflicts", "");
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
  await helm(sandbox, "upgrade", "shop", "shop", "--set", "image=busybox:1.37");
  await helm(sandbox, "uninstall", "shop");
  expect(await get("Secret/admin")).toBeUndefined();
});
