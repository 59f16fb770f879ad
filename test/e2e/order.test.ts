// Dependencies and sync waves.
import {
  configMap,
  deployment,
  expect,
  job,
  type Json,
  secret,
  service,
  statefulSet,
  test,
  until,
} from "../support/index.ts";
import { MISSING_IMAGE } from "../support/verdicts.ts";

const after = (names: string, more = {}) => ({ annotations: { "tiderun.dev/depends-on": names, ...more } });
const BEFORE = { "tiderun.dev/stage": "before" };
const nameOf = ({ kind, name }: Json) => `${kind}/${name}`;
const written = (events: Json[]) => events.filter(({ type }) => type === "applied").map(({ object }) => nameOf(object));
const says = (running: Json, text: string) =>
  until(async () => running.events().some(({ detail }: Json) => detail?.includes(text)), { what: text });

test("a first install waits for its database, as planned, and is deleted in reverse", async ({ sandbox }) => {
  const { deploy, startDeploy, tiderun, file, gate, get } = sandbox;
  const stack = (annotations: object) => [
    deployment({ annotations: { "tiderun.dev/strategy": "blue-green" } }),
    service(),
    job({ script: "echo postgres://db/shop", gated: true, ...annotations }),
    job({ name: "seed", ...after("Service/db", BEFORE) }),
    job({ name: "warm", ...after("Deployment/web") }),
    statefulSet({ gated: true }),
    service({ name: "db" }),
  ];

  const unordered = startDeploy(stack({ annotations: BEFORE }).filter(({ metadata }) => metadata.name !== "seed"));
  await gate.fail(...(await gate.held(1, "app=migrate")));
  await unordered.exited;
  expect(unordered.events().at(-1).result.problems).toMatchObject([
    { code: "task-failed", hint: expect.stringContaining("tiderun.dev/depends-on: StatefulSet/db") },
  ]);

  const manifests = stack(after("StatefulSet/db", BEFORE));
  const plan = await tiderun(["plan", "app", "-f", file("app.yaml", manifests)]);
  expect(plan.stdout).toMatch(/Stage before.*StatefulSet\/db.*Job\/migrate[^\n]*\(after StatefulSet\/db.*Stage main/s);

  const install = startDeploy(manifests);
  const held = await gate.held(1, "app=db");
  expect(written(install.events())).toEqual(["Service/db", "StatefulSet/db"]);
  await gate.open(...held);
  gate.openAll("app=migrate");
  expect((await install.exited).code).toBe(0);
  expect(written(install.events()).at(-1)).toBe("Job/warm");
  expect((await deploy(manifests)).result).toMatchObject({ outcome: "succeeded", reused: true });

  const deletion = sandbox.start(["delete", "app", "--yes", "-o", "ndjson"]);
  expect((await deletion.exited).code).toBe(0);
  const gone = written(deletion.events());
  expect(gone.indexOf("Job/migrate")).toBeLessThan(gone.indexOf("StatefulSet/db"));
  expect(await get("StatefulSet/db")).toBeUndefined();
});

test("a dependency outside the release is named while it is missing or not ready", async ({ sandbox }) => {
  const { deploy, startDeploy, apply, gate, get } = sandbox;
  const manifests = [deployment(after("Secret/credentials, Service/db")), configMap()];

  const late = await deploy(manifests, "--timeout", "1s");
  expect(late.code).toBe(70);
  expect(late.result.problems[0]).toMatchObject({
    code: "dependency-not-ready",
    object: "Deployment/web",
    message: expect.stringContaining("Secret/credentials, which does not exist"),
  });

  const running = startDeploy(manifests);
  await says(running, "Secret/credentials, which does not exist");
  await apply([secret(), statefulSet({ gated: true }), service({ name: "db" })]);
  await says(running, "Service/db, which has no ready endpoint");
  expect(await get("Deployment/web")).toBeUndefined();
  await gate.open(...(await gate.held()));
  expect((await running.exited).code).toBe(0);

  await apply(job({ gated: true }));
  await gate.fail(...(await gate.held(1, "app=migrate")));
  const failed = await deploy([deployment(after("Job/migrate")), configMap()]);
  expect(failed.code).toBe(1);
  expect(failed.result.problems).toMatchObject([{ message: expect.stringContaining("Job/migrate, which has failed") }]);
});

test("an unchanged dependency that is down holds a deploy, and never a rollback", async ({ sandbox }) => {
  const { deploy, startDeploy, tiderun, gate, get, list } = sandbox;
  const stack = (options: object) => [
    deployment({ ...after("StatefulSet/db"), ...options }),
    statefulSet({ gated: true }),
  ];
  const stop = gate.openAll();
  expect((await deploy(stack({}))).code).toBe(0);
  expect((await deploy(stack({ image: MISSING_IMAGE }))).result.rollback).toMatchObject({ outcome: "succeeded" });
  expect((await deploy(stack({ version: "v2" }))).code).toBe(0);
  await stop();
  await gate.fail(...(await list("Pod", "app=db")).map(({ metadata }) => metadata.name));
  await until(async () => !(await get("StatefulSet/db")).status.readyReplicas);

  const running = startDeploy(stack({ version: "v3" }));
  await says(running, "StatefulSet/db, which is not ready");
  running.signal("SIGINT");
  await running.exited;
  expect(written(running.events())).toEqual([]);

  const rollback = await tiderun(["rollback", "app", "--to-revision", "1"]);
  expect(rollback.code, rollback.stderr).toBe(0);
  expect((await get("Deployment/web")).spec.template.spec.containers[0].env[0].value).toBe("v1");
});

test("what can never be met is refused, unless another tool's annotation asks for it", async ({ sandbox }) => {
  const { deploy, list, kubeconfigFor } = sandbox;
  const limited = ["--kubeconfig", await kubeconfigFor({ clusterRole: "admin" })];
  const refused = await deploy(
    [
      configMap({ name: "a", ...after("ConfigMap/b") }),
      configMap({ name: "b", ...after("ConfigMap/a") }),
      configMap({ name: "c", ...after("Deploymnt/web, sts/db") }),
      configMap({ name: "d", ...after("kube-system/Secret/key") }),
    ],
    ...limited,
  );
  expect(refused.code).toBe(2);
  expect(refused.result.problems).toMatchObject([
    { code: "dependency-cycle", message: expect.stringContaining("ConfigMap/a → ConfigMap/b → ConfigMap/a") },
    { object: "ConfigMap/c", message: expect.stringContaining("no such kind") },
    { object: "ConfigMap/c", hint: "Write StatefulSet/db." },
    { object: "ConfigMap/d", code: "forbidden" },
  ]);
  expect((await list("ConfigMap")).filter(({ metadata }) => metadata.name.length === 1)).toEqual([]);

  const annotations = { "config.kubernetes.io/depends-on": "/namespaces/kube-system/Secret/key" };
  const kept = [configMap({ annotations }), configMap({ name: "a", ...after("ConfigMap/b") })];
  const passed = await deploy([...kept, configMap({ name: "b" })], ...limited);
  expect(passed.result).toMatchObject({ outcome: "succeeded", warnings: [{ code: "ignored-annotation" }] });
  expect((await deploy(kept)).result.problems).toMatchObject([{ code: "missing-dependency", object: "ConfigMap/a" }]);
});

test("under krane a Job in an earlier sync wave must finish, and add-ons wait for each other", async ({ sandbox }) => {
  const { start, file, folder, gate, get, namespace, options } = sandbox;
  file("addons/api.yaml", deployment({ name: "api", ...after("StatefulSet/db") }));
  file("addons/db.yaml", statefulSet({ gated: true }));
  const addons = start(["addons", "sync", `${folder}/addons`]);
  const held = await gate.held(1, "app=db");
  expect(await get("Deployment/api")).toBeUndefined();
  await gate.open(...held);
  expect((await addons.exited).code).toBe(0);

  const path = file("krane/app.yaml", [
    deployment(),
    job({ gated: true, annotations: { "argocd.argoproj.io/sync-wave": "-1" } }),
  ]);
  const krane = start(["krane", "deploy", namespace, options.context, "-f", path, "--no-prune"], { bare: true });
  await gate.fail(...(await gate.held(1, "app=migrate")));
  expect((await krane.exited).code).toBe(1);
  expect(await get("Deployment/web")).toBeUndefined();
});
