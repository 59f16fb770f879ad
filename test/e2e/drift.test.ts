import { installGatewayApi } from "../../rig/gateway-api.ts";
import { deploy as deployRelease, drift, list } from "../../src/index.ts";
import { failingJob, stagedJob, trialIn } from "../support/fault-trial.ts";
import { configMap, deployment, expect, type Json, OTHER_IMAGE, secret, service, test } from "../support/index.ts";
import { MISSING_IMAGE } from "../support/verdicts.ts";

const READER = { rules: [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list"] }] };

const linesOf = ({ drift: objects }: Json): string[] =>
  objects
    .flatMap(({ kind, change, fields }: Json) =>
      change === "deleted"
        ? `${kind} deleted`
        : fields.map((one: Json) => [kind, one.path, one.change, one.manager].join(" ").trim()),
    )
    .toSorted();

test.concurrent("drift, status and list show hand edits to an account that only reads", async ({ sandbox }) => {
  const { deploy, kubectl, tiderun, kubeconfigFor, options, api, namespace } = sandbox;
  const container = { resources: { limits: { cpu: 0.5 } } };
  const role = { apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role", metadata: { name: "web" }, rules: [] };
  const app = (web = {}) => [
    configMap(),
    secret(),
    role,
    service(),
    deployment({ container, ...web }),
    deployment({ name: "worker", replicas: 0 }),
    stagedJob("before", {}),
  ];
  expect((await deploy(app())).code).toBe(0);
  const reader = ["--kubeconfig", await kubeconfigFor(READER)];
  const read = async (...args: string[]) => {
    const { code, stdout } = await tiderun([...args, "-o", "json", ...reader]);
    return { code, ...JSON.parse(stdout) };
  };

  await kubectl("rollout", "restart", "deployment/worker");
  await kubectl("delete", "job/migrate");
  const scale = `/apis/apps/v1/namespaces/${namespace}/deployments/worker/scale?fieldManager=keda-operator`;
  await api("PATCH", scale, { spec: { replicas: 1 } }, "application/merge-patch+json");
  expect(await read("drift", "app")).toMatchObject({ code: 0, revision: 1, drift: [] });
  expect((await read("list")).list).toMatchObject([{ name: "app", drifted: false }]);

  await kubectl("set", "image", "deployment/web", `web=${OTHER_IMAGE}`);
  await kubectl("set", "env", "deployment/web", "VERSION-", "DB=correct-horse");
  await kubectl("patch", "configmap/settings", "-p", '{"data":{"debug":"on"}}');
  await kubectl("patch", "secret/credentials", "-p", '{"stringData":{"password":"hotfix-password","pin":"123"}}');
  await kubectl("patch", "service/web", "-p", '{"spec":{"selector":{"track":"x"}}}');
  await kubectl("delete", "role/web");
  const web = "Deployment spec.template.spec.containers[name=web]";
  const found = await read("drift", "app");
  expect(found.code).toBe(1);
  expect(linesOf(found)).toEqual([
    "ConfigMap data.debug added kubectl-patch",
    `${web}.env[name=DB] added kubectl-set`,
    `${web}.env[name=VERSION] removed`,
    `${web}.image changed kubectl-set`,
    "Role deleted",
    "Secret data.password changed kubectl-patch",
    "Secret data.pin added kubectl-patch",
    "Service spec.selector changed kubectl-patch",
  ]);
  const { stdout } = await tiderun(["drift", "app", ...reader]);
  expect(stdout).toMatch(/- +image: busybox:1.36\n.*\+ +image: busybox:1.37/s);
  expect(stdout + JSON.stringify(found)).not.toMatch(
    new RegExp(`correct-horse|hotfix-pass|${btoa("123")}|${btoa("hotfix")}`),
  );
  const findings = (await read("status", "app")).findings.filter(({ code }: Json) =>
    /drifted|object-missing/.test(code),
  );
  expect(findings.map(({ object }: Json) => object).toSorted()).toEqual(
    found.drift.map(({ kind, name }: Json) => `${kind}/${name}`).toSorted(),
  );
  expect((await read("list")).list).toMatchObject([{ name: "app", drifted: true }]);

  // A rollback puts the hotfix back, and a deploy ends all but the added keys.
  await kubectl("patch", "service/web", "-p", '{"spec":{"selector":{"track":null}}}');
  const failed = await deploy(app({ image: MISSING_IMAGE }));
  expect(failed.result.rollback?.outcome, failed.stderr).toBe("succeeded");
  expect(linesOf(await drift({ ...options, release: "app" }))).toContain(`${web}.image changed tiderun`);
  expect((await deploy(app())).code).toBe(0);
  expect(linesOf(await drift({ ...options, release: "app" }))).toEqual([
    "ConfigMap data.debug added kubectl-patch",
    "Secret data.pin added kubectl-patch",
  ]);
});

test.concurrent("a hold is no drift, and a migration that was rolled back is no error", async ({ sandbox }) => {
  const { deploy, tiderun, options } = sandbox;
  const stateOf = async () => (await list(options)).list[0];
  expect((await deploy([deployment(), service(), stagedJob("before", { name: "smoke" })])).code).toBe(0);
  const migration = failingJob();
  migration.metadata.annotations["tiderun.dev/stage"] = "before";
  const failed = await deploy([configMap(), deployment({ version: "v2" }), service(), migration]);
  expect(failed.result).toMatchObject({ outcome: "failed", rollback: { outcome: "succeeded" } });
  const status = await tiderun(["status", "app", "--exit-code", "-o", "json"]);
  expect(JSON.parse(status.stdout).findings).toMatchObject([{ severity: "warning", code: "task-failed" }]);
  expect(status.code).toBe(0);
  expect(await stateOf()).toMatchObject({
    health: "healthy",
    drifted: false,
    latest: { revision: 2, outcome: "failed" },
  });

  const annotations = { "tiderun.dev/strategy": "blue-green" };
  expect((await deploy([deployment({ version: "v3", annotations }), service()], "--no-promote")).result.held).toBe(
    true,
  );
  expect(await drift({ ...options, release: "app" })).toMatchObject({ outcome: "succeeded", drift: [] });
  expect((await tiderun(["freeze", "app", "-m", "an incident"])).code).toBe(0);
  expect((await tiderun(["list"])).stdout).toMatch(/^app +3 +held +\w+ +\S+ +healthy, held, frozen$/m);
});

test.concurrent(
  "edits to the Service of a held canary are drift, and what it has yet to get is not",
  async ({ sandbox }) => {
    const { deploy, kubectl, options } = sandbox;
    const annotations = { "tiderun.dev/strategy": "canary", "tiderun.dev/canary-steps": "50%:1s, hold" };
    const found = async () => linesOf(await drift({ ...options, release: "app" }));
    expect((await deploy([deployment({ annotations }), service()])).code).toBe(0);
    const next = [deployment({ version: "v2", annotations }), service({ annotations: { team: "shop" } })];
    expect((await deploy(next)).result.held).toBe(true);
    expect(await found()).toEqual([]);
    await kubectl("label", "service/web", "exposed=yes");
    expect(await found()).toEqual(["Service metadata.labels.exposed added kubectl-label"]);
    await kubectl("delete", "service/web");
    expect(await found()).toEqual(["Service deleted"]);
  },
);

test.concurrent("list makes as many requests for twelve releases as for one", async ({ sandbox, onTestFinished }) => {
  const { proxy, via, tiderun, options, patch, remove, apply, namespace } = await trialIn(sandbox, { onTestFinished });
  const add = async (release: string) => {
    const objects = [configMap({ name: release }), deployment({ name: release, replicas: 0 })];
    expect((await deployRelease({ ...options, release, objects, settle: 0 })).outcome).toBe("succeeded");
    await patch(`ConfigMap/${release}`, { data: { greeting: "edited" } });
  };
  const listed = async () => {
    const before = proxy.requests.length;
    const { stdout } = await tiderun(["list", "-o", "json", ...via]);
    // Another test may install the Gateway API meanwhile.
    const requests = proxy.requests.slice(before).filter(({ path, query }) => !/gateway/.test(path + query.toString()));
    return { rows: JSON.parse(stdout).list, requests: requests.length };
  };
  await add("app-a");
  const one = await listed();
  await Promise.all("bcdefghijkl".split("").map((letter) => add(`app-${letter}`)));
  await remove("Deployment/app-b");
  const spec = { holderIdentity: "someone", renewTime: "2999-01-01T00:00:00.000000Z" };
  await apply({ apiVersion: "coordination.k8s.io/v1", kind: "Lease", metadata: { name: "tiderun.app-c" }, spec });
  const twelve = await listed();

  expect(twelve.requests).toBe(one.requests);
  expect(twelve.rows.map(({ drifted }: Json) => drifted)).toEqual(Array(12).fill(true));
  expect(twelve.rows.slice(0, 3)).toMatchObject([
    { health: "healthy" },
    { health: "unhealthy" },
    { lock: { holder: "someone" } },
  ]);
  const everywhere = await list({ ...options, namespace: "default", allNamespaces: true });
  expect(everywhere.list.filter((row) => row.namespace === namespace)).toHaveLength(12);
});

test.concurrent("list says what a damaged record keeps it from knowing", async ({ sandbox }) => {
  const { tiderun, options, patch, remove } = sandbox;
  for (const release of ["cut", "garbled"])
    await deployRelease({ ...options, release, objects: [configMap({ name: release })] });
  await tiderun(["freeze", "garbled"]);
  await patch("Secret/tiderun.garbled", { data: { record: "AAAA" } });
  await remove("Secret/tiderun.cut.v1.1");
  await patch("ConfigMap/cut", { data: { greeting: "edited" } });
  const { stdout, stderr } = await tiderun(["list"]);
  expect(stdout).toMatch(/^cut .* healthy, drift unknown\ngarbled .* unhealthy, frozen$/m);
  expect(stderr).toMatch(/Secret\/tiderun.garbled.*record-damaged/);
});

test.concurrent("status draws Gateway API routes above their Services", async ({ apply, tiderun, api }) => {
  await installGatewayApi(api);
  const route = (kind: string, backend: string) => ({
    apiVersion: "gateway.networking.k8s.io/v1",
    kind,
    metadata: { name: "public" },
    spec: { hostnames: ["shop.example.com"], rules: [{ backendRefs: [{ name: backend, port: 80 }] }] },
  });
  await apply([deployment({ replicas: 0 }), service(), route("HTTPRoute", "web"), route("GRPCRoute", "gone")]);
  const { stdout } = await tiderun(["status"]);
  expect(stdout).toMatch(
    /HTTPRoute\/public {2}shop.example.com\/ → web:80.*\n└─ . Service\/web.*\n {3}└─ . Deployment\/web/,
  );
  expect(stdout).toMatch(/GRPCRoute\/public .*\n└─ ✖ Service\/gone {2}it does not exist/);
});

test("an object that another release has taken over has drifted", async ({ deploy, tiderun, file, options }) => {
  expect((await deploy([configMap(), deployment({ replicas: 0 })])).code).toBe(0);
  const taken = file("other.yaml", [configMap({ data: { greeting: "bye" } }), deployment({ replicas: 0 })]);
  expect((await tiderun(["deploy", "other", "--adopt", "-f", taken])).code).toBe(0);

  const label = "metadata.labels.applyset.kubernetes.io/part-of changed tiderun";
  expect(linesOf(await drift({ ...options, release: "app" }))).toEqual([
    "ConfigMap data.greeting changed tiderun",
    `ConfigMap ${label}`,
    `Deployment ${label}`,
  ]);
  expect((await list(options)).list).toMatchObject([
    { name: "app", drifted: true },
    { name: "other", drifted: false },
  ]);
});
