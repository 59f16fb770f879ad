// Helm's hooks, in plain manifests that carry its annotations.
import {
  configMap,
  claim,
  containerTest,
  deployment,
  expect,
  job,
  type Json,
  type Sandbox,
  SERVE,
  secret,
  statefulSet,
  test,
  until,
} from "../support/index.ts";
import { MISSING_IMAGE } from "../support/verdicts.ts";

const hook = (events: string, policy?: string, weight = 0) => ({
  annotations: {
    "helm.sh/hook": events,
    "helm.sh/hook-weight": String(weight),
    ...(policy && { "helm.sh/hook-delete-policy": policy }),
  },
});
const account = (name: string, options: object) => ({
  apiVersion: "v1",
  kind: "ServiceAccount",
  metadata: { name, ...options },
});
const names = async ({ list }: Sandbox, kind: string) => (await list(kind)).map(({ metadata }) => metadata.name);

/** Runs a command to its end, and gives its result with the names of what it wrote or deleted, in order. */
async function ended(running: Json) {
  const { code, stderr } = await running.exited;
  const events = running.events();
  const applied = events.filter(({ type, action }: Json) => type === "applied" && action !== "kept");
  return {
    code,
    stderr,
    result: events.at(-1).result,
    steps: applied.map(({ object }: Json) => object.name).join(" "),
  };
}

test("delete policies clear away hooks but no data, and an unchanged deploy still writes nothing", async ({
  sandbox,
}) => {
  const { startDeploy, tiderun, get } = sandbox;
  const both = hook("Pre-Install, POST-INSTALL, pre-upgrade, post-upgrade", "Hook-Succeeded");
  const chart = (version: string) => [
    deployment({ version, container: { envFrom: [{ secretRef: { name: "credentials" } }] } }),
    secret(hook("pre-install", "hook-succeeded")),
    claim(hook("pre-install", "hook-succeeded")),
    configMap(hook("pre-install", "hook-succeeded")),
    account("hooks", both),
    account("backup", hook("pre-upgrade")),
    job({ name: "check", pod: { serviceAccountName: "hooks" }, ...both }),
    job({
      name: "seed",
      container: { envFrom: [{ configMapRef: { name: "settings" } }] },
      ...hook("pre-install", "hook-failed", 1),
    }),
    job({ name: "backup", ...hook("pre-upgrade", "hook-succeeded", 1) }),
  ];

  const install = await ended(startDeploy(chart("v1")));
  expect(install.steps, install.stderr).toMatch(/ check seed web check-post$/);
  expect(await names(sandbox, "Job")).toEqual(["seed"]);
  expect(await get("ServiceAccount/hooks")).toBeUndefined();
  expect(await get("ConfigMap/settings")).toBeUndefined();
  expect(await get("Secret/credentials")).toBeDefined();
  expect((await get("PersistentVolumeClaim/data")).metadata.deletionTimestamp).toBeUndefined();
  expect(await ended(startDeploy(chart("v1")))).toMatchObject({ code: 0, steps: "", result: { revision: 1 } });
  expect((await tiderun(["status", "app"])).stdout).not.toContain("it is gone");

  const upgrade = await ended(startDeploy(chart("v2")));
  expect(upgrade.steps, upgrade.stderr).toMatch(/^(hooks backup|backup hooks) check backup web check-post$/);
  expect(await ended(startDeploy(chart("v2")))).toMatchObject({ code: 0, steps: "", result: { revision: 2 } });
  expect(await ended(sandbox.start(["rollback", "app", "-o", "ndjson"]))).toMatchObject({ code: 0 });
  expect(await get("ServiceAccount/hooks")).toBeUndefined();
});

test("hook-failed removes a hook that has failed, and never one that still runs", async ({ sandbox }) => {
  const { startDeploy, gate, get } = sandbox;
  const chart = [deployment(), job({ gated: true, ...hook("pre-install", "hook-succeeded,hook-failed") })];
  expect((await ended(startDeploy(chart, "--timeout", "1s"))).code).toBe(70);
  expect((await get("Job/migrate")).metadata.deletionTimestamp).toBeUndefined();

  const again = startDeploy(chart);
  const first = await gate.held();
  await again.printed("waiting for Job/migrate");
  await gate.open(...first);
  await again.event(({ type, object }) => type === "applied" && object.kind === "Job");
  await gate.fail(...(await gate.held()));
  expect((await ended(again)).result.problems).toMatchObject([{ code: "task-failed" }]);
  expect(await get("Job/migrate")).toBeUndefined();
});

test("`rollback` and `delete` run their hooks from the record, and stop if one fails", async ({ sandbox }) => {
  const { startDeploy, start, tiderun, gate, get } = sandbox;
  const run = (...args: string[]) => start([...args, "-o", "ndjson"]);
  const chart = (version: string, image?: string) => [
    deployment({ version, image }),
    configMap(),
    configMap({ data: { greeting: "goodbye" }, ...hook("pre-delete") }),
    job({ name: "migrate", version, ...hook("pre-install,pre-upgrade,pre-rollback") }),
    job({ name: "announce", version, ...hook("Post-Rollback") }),
    job({ name: "drain", gated: true, ...hook("pre-delete", "hook-succeeded") }),
    account("sweep", hook("post-delete", "hook-succeeded")),
    job({ name: "sweep", gated: true, pod: { serviceAccountName: "sweep" }, ...hook("post-delete", "hook-succeeded") }),
  ];
  expect(await ended(startDeploy(chart("v1")))).toMatchObject({
    steps: "settings migrate web",
    result: { warnings: [] },
  });
  expect((await ended(startDeploy(chart("v2", MISSING_IMAGE)))).steps).toBe("migrate web web");
  expect((await ended(startDeploy(chart("v3")))).code).toBe(0);

  expect(await ended(run("rollback", "app"))).toMatchObject({ code: 0, steps: "migrate web announce" });
  expect((await get("Job/announce")).spec.template.spec.containers[0].env[0].value).toBe("v1");

  const plan = await tiderun(["delete", "app", "--dry-run"]);
  expect(plan.stdout, plan.stderr).toMatch(
    /Stage pre-delete.*Job\/drain.*remove Deployment\/web.*Stage post-delete.*Job\/sweep/s,
  );
  const stopped = run("delete", "app", "--yes");
  await gate.fail(...(await gate.held(1, "app=drain")));
  expect(await ended(stopped)).toMatchObject({
    code: 1,
    steps: "drain",
    result: { problems: [{ object: "Job/drain", hint: expect.stringContaining("--no-hooks") }] },
  });
  expect((await get("ConfigMap/settings")).data).toEqual({ greeting: "hello" });

  const halfway = run("delete", "app", "--yes");
  gate.openAll("app=drain");
  await gate.fail(...(await gate.held(1, "app=sweep")));
  expect((await ended(halfway)).code).toBe(1);
  expect(await get("Deployment/web")).toBeUndefined();

  gate.openAll("app=sweep");
  expect(await ended(run("delete", "app", "--yes"))).toMatchObject({ code: 0, steps: "sweep" });
  expect(await names(sandbox, "Job")).toEqual(["announce"]);
  expect(await get("ServiceAccount/sweep")).toBeUndefined();
  expect((await tiderun(["history", "app"])).code).toBe(2);
});

test("a rollback whose post hook fails is tried again, and goes no further back", async ({ sandbox }) => {
  const { deploy, start, gate } = sandbox;
  const rollBack = () => ended(start(["rollback", "app", "-o", "ndjson"]));
  for (const version of ["v1", "v2", "v3"])
    await deploy([configMap({ data: { version } }), job({ gated: true, ...hook("post-rollback") })]);
  const first = rollBack();
  const held = await gate.held();
  // This is what a kill would leave.
  const history = await sandbox.tiderun(["history", "app", "-o", "json"]);
  expect(JSON.parse(history.stdout).at(-1)).toMatchObject({ revision: 4, outcome: "deploying" });
  await gate.fail(...held);
  expect((await first).result).toMatchObject({ outcome: "failed", restored: 2 });
  gate.openAll();
  expect(await rollBack()).toMatchObject({ code: 0, steps: "migrate", result: { restored: 2 } });
  expect(await rollBack()).toMatchObject({ code: 0, result: { restored: 1 } });
});

test("a change to a delete hook alone is a new revision, and one that an approved plan lacks is refused", async ({
  sandbox,
}) => {
  const { deploy, tiderun, file } = sandbox;
  const chart = (version: string) => [configMap(), job({ version, ...hook("pre-delete") })];
  await deploy(chart("v1"));
  const plan = await tiderun(["plan", "app", "-f", file("app.yaml", chart("v2")), "--save", "plan.json"]);
  expect(plan.stdout, plan.stderr).toContain("updated the delete and rollback hooks");
  expect((await deploy(chart("v3"), "--plan", "plan.json")).code).toBe(2);
  expect((await deploy(chart("v2"), "--plan", "plan.json")).result).toMatchObject({
    outcome: "succeeded",
    revision: 2,
  });
});

test("`delete` waits for a running task, and --no-hooks runs none", async ({ sandbox }) => {
  const { deploy, start, tiderun, gate, get } = sandbox;
  await deploy([configMap(), job({ gated: true }), job({ name: "drain", ...hook("pre-delete") })], "--no-wait");
  const held = await gate.held();
  expect((await tiderun(["delete", "app", "--yes", "--no-hooks", "--timeout", "1s"])).code).toBe(70);
  expect(await get("ConfigMap/settings")).toBeDefined();

  const deletion = start(["delete", "app", "--yes", "--no-hooks"]);
  await deletion.printed("waiting for Job/migrate");
  await gate.open(...held);
  expect((await deletion.exited).code).toBe(0);
  expect(await names(sandbox, "Job")).toEqual([]);
});

test("a workload that is not ready until a post hook has run gets its verdict after the hook", async ({ sandbox }) => {
  const { startDeploy, gate, get } = sandbox;
  const smoke = job({ name: "smoke", annotations: { "tiderun.dev/stage": "after" } });
  const web = deployment({ gated: true, spec: { progressDeadlineSeconds: 12 } });
  const running = startDeploy([web, job({ gated: true, ...hook("post-install") }), smoke]);
  const migration = await gate.held(1, "app=migrate");
  // The time that the hook takes does not count against the workload.
  await until(async () => JSON.stringify((await get("Deployment/web")).status).includes("ProgressDeadlineExceeded"));
  await gate.open(...migration);
  await running.event(({ type, object, state }) => type === "health" && object.name === "migrate" && state === "ready");
  expect(await get("Job/smoke")).toBeUndefined();
  await gate.open(...(await gate.held(1, "app=web")));
  expect(await ended(running)).toMatchObject({ code: 0, steps: "web migrate smoke" });
});

containerTest("a workload may crash, or lack a Secret, until a post hook has run", async ({ sandbox }) => {
  const { startDeploy, gate, apply, list } = sandbox;
  const web = deployment({
    script: `test -n "$greeting" || exit 1; ${SERVE}`,
    container: { envFrom: [{ configMapRef: { name: "schema", optional: true } }] },
  });
  const api = deployment({ name: "api", container: { envFrom: [{ secretRef: { name: "credentials" } }] } });
  const chart = [web, api, job({ gated: true, ...hook("post-install,post-upgrade") })];
  const running = startDeploy(chart, "--max-restarts", "1", "--grace", "1s");
  const held = await gate.held();
  await until(async () => (await list("Pod", "app=web"))[0].status.containerStatuses[0].restartCount >= 2);
  await apply([configMap({ name: "schema" }), secret()]);
  await gate.open(...held);
  const { code, stderr } = await ended(running);
  expect(code, stderr).toBe(0);
});

containerTest("no post hook runs for a version that cannot, however the old one is doing", async ({ sandbox }) => {
  const { deploy, get } = sandbox;
  await deploy(deployment({ script: "exit 1" }), "--max-restarts", "0");
  for (const broken of [{ image: MISSING_IMAGE }, { script: "no-such-command" }]) {
    const chart = [deployment(broken), job(hook("post-install,post-upgrade"))];
    expect((await deploy(chart, "--max-restarts", "0")).code).toBe(1);
    expect(await get("Job/migrate")).toBeUndefined();
  }
});

test("what serves a hook stays until its task has ended, even with --no-wait", async ({ sandbox }) => {
  const { deploy, gate, get } = sandbox;
  const spent = hook("post-install", "hook-succeeded");
  const role = { ...account("hooks", spent), apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role" };
  await deploy([configMap(), role, job({ gated: true, ...spent })], "--no-wait");
  await gate.held();
  expect(await get("Role/hooks")).toBeDefined();
});

test("a password that an install hook made lasts as long as the data", async ({ sandbox }) => {
  const { deploy, tiderun, get } = sandbox;
  const goodbye = job(hook("pre-delete"));
  await deploy([claim(), secret(hook("pre-install")), goodbye]);
  expect((await deploy([claim(), goodbye])).code).toBe(0);
  expect((await tiderun(["delete", "app", "--yes"])).code).toBe(0);
  expect(await get("Secret/credentials")).toBeDefined();
  // The pre hook runs even though everything is kept.
  expect(await get("Job/migrate")).toBeDefined();
  expect((await tiderun(["delete", "app", "--yes", "--prune-data"])).code).toBe(0);
  expect(await get("Secret/credentials")).toBeUndefined();
});

test("an install that is tried again keeps the password that its database began with", async ({ sandbox }) => {
  const { deploy, tiderun, get } = sandbox;
  const chart = (password: string, image?: string) => [
    { ...secret(hook("pre-install")), stringData: { password } },
    statefulSet({
      container: { envFrom: [{ secretRef: { name: "credentials" } }] },
      spec: { volumeClaimTemplates: [claim()] },
    }),
    deployment({ image, version: password }),
  ];
  expect((await deploy(chart("first", MISSING_IMAGE))).code).toBe(1);
  expect((await deploy(chart("second"))).code).toBe(0);
  expect((await deploy(chart("third"))).code).toBe(0);
  expect((await tiderun(["rollback", "app"])).code).toBe(0);
  expect((await tiderun(["delete", "app", "--yes"])).code).toBe(0);
  expect((await deploy(chart("fourth"))).code).toBe(0);
  expect(atob((await get("Secret/credentials")).data.password)).toBe("first");
});

test("a hook that Ctrl-C left running does not run a second time", async ({ sandbox }) => {
  const { deploy, startDeploy, gate } = sandbox;
  await deploy(deployment());
  const chart = [deployment({ image: MISSING_IMAGE }), job({ gated: true, ...hook("pre-upgrade", "hook-succeeded") })];
  const first = startDeploy(chart);
  const held = await gate.held();
  first.signal("SIGINT");
  await first.exited;
  await gate.open(...held);
  expect(await ended(startDeploy(chart))).toMatchObject({
    steps: "web web",
    result: { revision: 2, rollback: { toRevision: 1, outcome: "succeeded" } },
  });
});
