import { chmodSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { inEnvironments, readConfig } from "../../src/index.ts";
import { blueGreen } from "../support/blue-green.ts";
import { encrypter, toolsEnv, writeChart } from "../support/charts.ts";
import { openProject, statesOf } from "../support/environments.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import {
  configMap,
  containerOf,
  deployment,
  expect,
  IMAGE,
  OTHER_IMAGE,
  privateCluster,
  secret,
  service,
  test,
  until,
} from "../support/index.ts";
import { MISSING_IMAGE } from "../support/verdicts.ts";

const WAVES = { staging: {}, eu: { after: ["staging"] }, us: { after: ["staging"] } };
const CHAIN = { staging: {}, eu: { after: ["staging"] }, us: { after: ["eu"] } };
const BROKEN = { images: { web: MISSING_IMAGE } };

async function exits(code, running) {
  const finished = await running;
  expect(finished.code, finished.stderr).toBe(code);
  return finished;
}

const codesOf = ({ problems }) =>
  problems.map(({ environment, code }) => [environment, code].filter(Boolean).join(" "));
const moves = (events, state) =>
  events.filter((one) => one.type === "environment" && one.state === state).map((one) => one.environment);

test("a release goes from staging to two regions, as it was when the command began", async ({ sandbox, file }) => {
  const project = await openProject(sandbox, WAVES);
  const { run, json, versions } = project;
  expect((await exits(2, run("deploy"))).stderr).toContain("Give --env NAME or --all-envs");
  expect((await exits(2, run("deploy", "--all-envs", "--no-wait"))).stderr).toContain(
    "eu may start only once staging has passed",
  );

  const alone = await exits(0, json("deploy", "--env", "eu"));
  expect(alone.result).toMatchObject({ environment: "eu", release: "shop", revision: 1, resources: [{ name: "web" }] });
  expect(alone.result.environments).toBeUndefined();
  await exits(0, run("deploy", "--all-envs"));

  file("k8s/web.yaml", deployment({ version: "v2", gated: true }));
  const running = project.start(["deploy", "--all-envs", "--image", `web=${OTHER_IMAGE}`, "-o", "ndjson"]);
  await project.in.staging.gate.held();
  expect(await versions()).toEqual(["v2", "v1", "v1"]);
  file("k8s/web.yaml", deployment({ version: "v3" }));
  project.in.staging.gate.openAll();
  // Both are at their gates at once, so they run together.
  await Promise.all([project.in.eu.gate.held(), project.in.us.gate.held()]);
  for (const box of [project.in.eu, project.in.us]) box.gate.openAll();
  await exits(0, running.exited);
  expect(await versions()).toEqual(["v2", "v2", "v2"]);
  expect(running.events().filter(({ environment }) => !environment)).toMatchObject([{ type: "finished" }]);

  file("k8s/web.yaml", deployment({ version: "v2", gated: true }));
  const again = await exits(0, run("deploy", "--all-envs", "--image", `web=${OTHER_IMAGE}`));
  expect(again.stderr.match(/succeeded +revision 2, no changes/g)).toHaveLength(3);

  await project.in.us.patch("Deployment/web", {
    spec: { template: { spec: { containers: [{ ...containerOf(deployment({ version: "v2", gated: true })) }] } } },
  });
  const { stdout: status } = await exits(0, run("status", "--all-envs"));
  expect(status).toMatch(new RegExp(`staging +2 +succeeded +healthy +${OTHER_IMAGE}\neu +2 .*\nus +2 .* ${IMAGE}\n`));
  expect((await exits(1, run("drift", "--all-envs"))).stdout).toMatch(
    /── staging, eu\n✔ Nothing differs[^]*── us\n~ changed Deployment\/web/,
  );
  expect(
    (await exits(0, json("list", "--all-envs"))).result.environments.map(({ result }) => result.list[0].drifted),
  ).toEqual([false, false, true]);
  expect((await exits(0, json("history", "--env", "eu", "--env", "us"))).result.environments).toMatchObject([
    { environment: "eu", result: { revisions: [{}, {}] } },
    { environment: "us", result: { revisions: [{}, {}] } },
  ]);

  project.configure({ eu: { images: { web: "shop:eu" } } });
  expect((await exits(0, run("render", "--env", "eu"))).stdout).toContain("image: shop:eu");
  expect((await exits(2, run("delete", "--env", "eu", "--env", "us", "--yes"))).stderr).toContain(
    "one environment at a time",
  );
  await exits(0, run("delete", "--env", "eu", "--yes"));
  expect(await versions()).toEqual(["v2", "-", "v2"]);
});

test("a freeze, a missing permission or a second name for one place refuses the whole command", async ({
  sandbox,
  file,
}) => {
  const project = await openProject(sandbox, CHAIN);
  const { run, json, versions } = project;
  const twin = { us: { namespace: project.in.eu.namespace } };
  const proxy = await startFaultProxy(project.in.us.options.kubeconfig);
  sandbox.later(proxy.close);
  project.connect("us", proxy.kubeconfig);
  project.configure(twin);
  expect(codesOf((await exits(2, json("deploy", "--all-envs"))).result)).toEqual(["same-place"]);
  expect(await versions()).toEqual(["-", "-", "-"]);
  project.configure();
  await exits(0, run("deploy", "--all-envs"));
  project.configure(twin);
  for (const command of ["plan", "deploy"])
    expect(codesOf((await exits(2, json(command, "--all-envs"))).result)).toEqual(["same-place"]);
  project.configure();

  // The last environment has nothing to write, and still needs its lock.
  project.connect(
    "us",
    await project.in.us.kubeconfigFor({
      rules: [{ apiGroups: ["*"], resources: ["*"], verbs: ["get", "list", "watch"] }],
    }),
  );
  project.configure({ staging: { images: { web: OTHER_IMAGE } } });
  expect(new Set(codesOf((await exits(2, json("deploy", "--all-envs"))).result))).toEqual(new Set(["us forbidden"]));
  project.connect("us", proxy.kubeconfig);
  project.configure();

  file("k8s/web.yaml", deployment({ version: "v2", gated: true }));
  await exits(0, run("freeze", "--env", "us", "-m", "Black Friday"));
  const frozen = await exits(2, run("deploy", "--all-envs"));
  expect(frozen.stderr).toMatch(/tiderun unfreeze shop --env us[^]*Nothing was changed/);
  expect(await versions()).toEqual(["v1", "v1", "v1"]);
  await exits(0, run("unfreeze", "--all-envs"));

  // A freeze that comes later is met under the lock, and by then something has been written.
  const running = project.start(["deploy", "--all-envs", "-o", "json"]);
  await project.in.staging.gate.held();
  await exits(0, run("freeze", "--env", "eu"));
  project.in.staging.gate.openAll();
  const late = JSON.parse((await exits(1, running.exited)).stdout);
  expect([late.outcome, codesOf(late), statesOf(late)]).toEqual([
    "failed",
    ["eu frozen"],
    { staging: "succeeded", eu: "failed", us: "not-started" },
  ]);
});

test("after a failed wave, rollback takes back only the environments that got the new version", async ({
  sandbox,
  file,
}) => {
  const project = await openProject(sandbox, { ...WAVES, asia: { after: ["us"] } });
  const { run, json, versions } = project;
  for (const version of ["v0", "v1"]) {
    file("k8s/web.yaml", deployment({ version }));
    await exits(0, run("deploy", "--all-envs"));
  }
  file("k8s/web.yaml", deployment({ version: "v2", gated: true }));
  project.configure({ eu: BROKEN });
  project.in.staging.gate.openAll();
  const running = project.start(["deploy", "--all-envs", "-o", "ndjson"]);
  await running.event(
    ({ type, environment, state }) => type === "environment" && environment === "eu" && state === "failed",
  );
  project.in.us.gate.openAll();
  const { stderr } = await exits(1, running.exited);
  expect(statesOf(running.events().at(-1).result)).toEqual({
    staging: "succeeded",
    eu: "failed",
    us: "succeeded",
    asia: "not-started",
  });
  expect(await versions()).toEqual(["v2", "v1", "v2", "v1"]);
  expect(stderr).toContain("To take this deploy back:\n  tiderun rollback --kubeconfig");

  expect((await exits(0, json("rollback", "--all-envs", "--dry-run"))).states).toEqual({
    staging: "succeeded",
    eu: "skipped",
    us: "succeeded",
    asia: "skipped",
  });
  const back = await exits(0, json("rollback", "--all-envs", "--freeze"));
  expect(back.result.environments.map(({ result }) => Boolean(result.freeze))).toEqual([true, true, true, true]);
  expect(await versions()).toEqual(["v1", "v1", "v1", "v1"]);
  expect(codesOf((await exits(2, json("rollback", "--all-envs"))).result)).toEqual(["already-rolled-back"]);
  expect(await versions()).toEqual(["v1", "v1", "v1", "v1"]);
});

test("a typed release and -f win over the file, and a suggested command keeps the release", async ({
  sandbox,
  file,
}) => {
  const project = await openProject(sandbox, { staging: {}, eu: { after: ["staging"] } });
  const { run, json } = project;
  const beside = { context: "staging", namespace: project.in.staging.namespace, release: "admin" };
  project.configure({ eu: beside }, { sources: [{ files: ["k8s"], recursive: true }] });
  file("k8s/more/settings.yaml", configMap());
  const { result } = await exits(0, json("deploy", "shop", "--env", "staging", "-f", "k8s"));
  expect(result.resources).toMatchObject([{ kind: "Deployment" }]);
  file("plain.yaml", { release: "shop", sources: [{ files: ["k8s"], recursive: true }] });
  const rendered = await exits(0, run("render", "--config", "plain.yaml", "-f", "k8s"));
  expect(rendered.stdout.match(/^kind: .*/gm)).toEqual(["kind: Deployment"]);

  project.configure({ eu: { images: { preview: MISSING_IMAGE } } });
  file("preview.yaml", deployment({ name: "preview" }));
  const failed = await exits(1, json("deploy", "preview", "--all-envs", "-f", "preview.yaml"));
  expect(failed.result.environments.map((one) => one.result.release)).toEqual(["preview", "preview"]);
  expect(failed.stderr).toContain("tiderun rollback preview ");
});

test("a rollback that comes as a deploy begins undoes that deploy, and not the one before it", async ({
  sandbox,
  file,
}) => {
  const project = await openProject(sandbox, { staging: {}, eu: { after: ["staging"] } });
  for (const version of ["v1", "v2"]) {
    file("k8s/web.yaml", deployment({ version }));
    await exits(0, project.run("deploy", "--all-envs"));
  }
  const proxy = await startFaultProxy(project.in.staging.options.kubeconfig);
  sandbox.later(proxy.close);
  project.connect("staging", proxy.kubeconfig);
  const looksAtLock = () =>
    proxy.requests.filter(({ method, path }) => method === "GET" && path.includes("/leases/")).length;
  const recording = proxy.hold(({ write, path }) => write && path.includes("/secrets/"));

  file("k8s/web.yaml", deployment({ version: "v3", gated: true }));
  const deploying = project.start(["deploy", "--env", "staging"]);
  await recording.arrived;
  const before = looksAtLock();
  const rollingBack = project.run("rollback", "--all-envs");
  await until(() => looksAtLock() >= before + 2);
  recording.release();
  await exits(0, rollingBack);
  await exits(1, deploying.exited);
  expect(await project.versions()).toEqual(["v2", "v2"]);
});

test("a rollback does not pass over an environment that answers late", async ({ sandbox, file }) => {
  const project = await openProject(sandbox, { staging: {}, eu: { after: ["staging"] } });
  const { run } = project;
  await exits(0, run("deploy", "--all-envs"));
  file("k8s/web.yaml", deployment({ version: "v2" }));
  await exits(0, run("deploy", "--env", "staging"));

  const config = await readConfig(join(sandbox.folder, "tiderun.yaml"));
  const { kubeconfig } = project;
  const denied = await project.in.staging.kubeconfigFor({ rules: [] });
  project.connect("staging", denied);
  const late = await inEnvironments("rollback", config, {
    kubeconfig,
    onEvent(event) {
      if (event.type === "environment" && event.state === "running")
        project.connect("staging", project.in.staging.options.kubeconfig);
    },
  });
  expect(late.environments[0]).toMatchObject({
    state: "failed",
    result: { problems: [{ message: expect.stringContaining("answered too late") }] },
  });
});

test("--rollback-envs takes back what the command changed, last first, and leaves the rest", async ({
  sandbox,
  file,
}) => {
  const names = ["current", "first", "second", "overtaken", "fresh", "last"] as const;
  const project = await openProject(
    sandbox,
    Object.fromEntries(names.map((name, index) => [name, { after: names.slice(0, index) }])),
  );
  const { run, versions } = project;
  const app = (version: string) => [
    deployment({ version }),
    configMap({ data: { version }, annotations: { "tiderun.dev/rollback": "never" } }),
  ];
  file("k8s/web.yaml", configMap({ name: "leftover" }));
  await exits(0, run("deploy", "--env", "second"));
  file("k8s/web.yaml", app("v1"));
  await exits(0, run("deploy", "--no-prune", ...names.flatMap((name) => (name === "fresh" ? [] : ["--env", name]))));
  file("k8s/web.yaml", app("v2"));
  await exits(0, run("deploy", "--env", "current"));
  file("gated.yaml", deployment({ name: "zone", gated: true, version: "v2" }));
  file("other.yaml", app("v9"));
  project.configure({ fresh: { sources: [{ files: ["gated.yaml"] }] }, last: BROKEN });

  const running = project.start(["deploy", "--all-envs", "--rollback-envs", "--no-prune", "-o", "ndjson"]);
  await project.in.fresh!.gate.held();
  await exits(0, run("deploy", "--env", "overtaken", "-f", "other.yaml"));
  project.in.fresh!.gate.openAll();
  await exits(1, running.exited);

  expect(await versions()).toEqual(["v2", "v1", "v1", "v9", "v2+v2", "v1"]);
  expect(moves(running.events(), "taking-back")).toEqual(["fresh", "overtaken", "second", "first"]);
  const { environments } = running.events().at(-1).result;
  expect(environments.map(({ takenBack, reason }) => takenBack?.restored ?? reason)).toEqual([
    undefined,
    1,
    2,
    "not taken back: another command has changed it since",
    "not taken back: it has no earlier revision to return to",
    undefined,
  ]);
  expect(environments[1].takenBack.resources).toMatchObject([
    { kind: "ConfigMap", action: "kept" },
    { kind: "Deployment", state: "ready" },
  ]);
  expect(await project.in.second!.get("ConfigMap/leftover")).toBeDefined();
  expect((await project.in.first!.get("ConfigMap/settings")).data).toEqual({ version: "v2" });
});

test("a hold stops its followers, until it is promoted and the deploy is run again", async ({ sandbox, file }) => {
  const project = await openProject(sandbox, { staging: {}, eu: { after: ["staging"] } });
  const { run, json, versions } = project;
  const write = (version: string) =>
    file("k8s/web.yaml", [blueGreen({ version, annotations: { "tiderun.dev/drain": "0s" } }), service()]);
  const deploy = ["deploy", "--all-envs", "--image", `web=${OTHER_IMAGE}`];
  write("v1");
  await exits(0, run("deploy", "--all-envs"));
  await exits(2, run("promote", "--all-envs"));

  write("v2");
  const held = await exits(0, json(...deploy, "--no-promote"));
  expect([held.result.held, held.states]).toEqual([true, { staging: "held", eu: "not-started" }]);
  expect(held.stderr).toMatch(/tiderun promote .*--all-envs\n.*\n {2}tiderun abort .*--env staging\n/);
  const promoted = await exits(0, json("promote", "--all-envs"));
  expect([promoted.states, await versions()]).toEqual([{ staging: "succeeded", eu: "skipped" }, ["v2", "v1"]]);
  expect(promoted.stderr).toMatch(
    new RegExp(`To go on to eu, .*\n {2}tiderun deploy --image web=${OTHER_IMAGE} .*--all-envs`),
  );

  expect((await exits(0, json(...deploy, "--no-promote"))).states).toEqual({ staging: "succeeded", eu: "held" });
  expect((await exits(0, json("abort", "--all-envs"))).states).toEqual({ staging: "skipped", eu: "succeeded" });
  expect(await versions()).toEqual(["v2", "v1"]);

  // One that is held is taken back like any other.
  write("v3");
  project.configure({ eu: { ...BROKEN, after: [] } });
  const failed = await exits(1, json("deploy", "--all-envs", "--no-promote", "--rollback-envs"));
  expect([failed.result.environments[0].takenBack.outcome, failed.result.held, await versions()]).toEqual([
    "succeeded",
    undefined,
    ["v2", "v1"],
  ]);
});

test("promote takes no environment to an image that the one before it has not run", async ({ sandbox, file }) => {
  const { run, json } = await openProject(sandbox, { staging: {}, eu: { after: ["staging"] } });
  file("k8s/web.yaml", [blueGreen({ annotations: { "tiderun.dev/drain": "0s" } }), service()]);
  const hold = (name: string) =>
    exits(0, run("deploy", "--env", name, "--image", `web=${OTHER_IMAGE}`, "--no-promote"));
  await exits(0, run("deploy", "--all-envs"));
  await hold("eu");
  expect((await exits(2, json("promote", "--all-envs"))).result.problems).toMatchObject([
    { code: "not-promoted", environment: "eu", message: expect.stringContaining(OTHER_IMAGE) },
  ]);
  await hold("staging");
  expect((await exits(0, json("promote", "--all-envs"))).states).toEqual({ staging: "succeeded", eu: "succeeded" });
});

test("a watch period with no evidence lets no follower start, however often the command is run", async ({
  sandbox,
  file,
}) => {
  // A simulated pod answers no request.
  const checks = [{ name: "home", target: "Deployment/web", http: { path: "/", port: "http" } }];
  const { json, versions } = await openProject(sandbox, { ...WAVES, staging: { checks } });
  file(
    "k8s/web.yaml",
    deployment({
      annotations: { "tiderun.dev/observe": "1s" },
      container: { ports: [{ name: "http", containerPort: 9 }] },
    }),
  );
  const stopped = { staging: "unproven", eu: "not-started", us: "not-started" };
  const first = await exits(1, json("deploy", "--all-envs", "--rollback-envs"));
  expect([first.states, codesOf(first.result)]).toEqual([stopped, ["staging no-evidence"]]);
  expect(first.stderr).toMatch(/To go on without that evidence:\n {2}tiderun deploy .*--env eu --env us\n/);
  expect((await exits(1, json("deploy", "--all-envs"))).states).toEqual(stopped);
  file("k8s/settings.yaml", configMap());
  expect((await exits(1, json("deploy", "--all-envs"))).states).toEqual(stopped);
  expect(await versions()).toEqual(["v1", "-", "-"]);
  expect((await exits(0, json("deploy", "--env", "eu"))).result.unproven).toBeUndefined();
  expect((await exits(0, json("deploy", "--env", "us", "--no-wait"))).result.unproven).toMatchObject([{ name: "web" }]);
});

test("one plan shows each diff once, masks every environment's Secrets, and is all that the deploy may do", async ({
  sandbox,
  file,
}) => {
  const own = (name: string) => ({ sources: [{ files: [`${name}.yaml`] }] });
  const project = await openProject(sandbox, { staging: own("staging"), eu: { ...own("eu"), after: ["staging"] } });
  const { run, versions } = project;
  file("staging.yaml", configMap());
  file("eu.yaml", secret({ data: { password: "only-known-in-europe" } }));
  await exits(0, run("deploy", "--all-envs"));
  file("k8s/web.yaml", deployment({ version: "v2" }));
  file("staging.yaml", configMap({ data: { greeting: "only-known-in-europe" } }));

  for (const format of ["text", "markdown", "json"]) {
    const { stdout, stderr } = await exits(
      1,
      run("plan", "--all-envs", "--exit-code", "--save", "k8s/plan.json", "-o", format),
    );
    expect(stdout + stderr).not.toContain("only-known-in-europe");
    expect(stdout).toContain("greeting: ***");
    if (format === "json") continue;
    expect(stdout.match(/\+ +value: v2/g)).toHaveLength(1);
    expect(stdout).toMatch(/Deployment\/web (\[|&#91;)staging, eu/);
  }
  expect(JSON.parse(readFileSync(join(sandbox.folder, "k8s/plan.json"), "utf8")).plans).toMatchObject([
    { environment: "staging" },
    { environment: "eu" },
  ]);

  project.configure({ eu: { images: { web: OTHER_IMAGE } } });
  expect((await exits(2, run("deploy", "--all-envs", "--plan", "k8s/plan.json"))).stderr).toContain("plan-stale");
  expect(await versions()).toEqual(["v1", "v1"]);
  project.configure();
  await exits(0, run("deploy", "--all-envs", "--plan", "k8s/plan.json"));
  expect(await versions()).toEqual(["v2", "v2"]);
});

test("Ctrl-C starts no more, and after it or a kill the same command goes on", async ({ sandbox, file }) => {
  const project = await openProject(sandbox, CHAIN);
  await exits(0, project.run("deploy", "--all-envs"));
  file("k8s/web.yaml", deployment({ version: "v2", gated: true }));
  const args = ["deploy", "--all-envs", "--rollback-envs", "-o", "ndjson"];
  project.in.staging.gate.openAll();
  const first = project.start(args);
  await project.in.eu.gate.held();
  first.signal("SIGINT");
  await exits(130, first.exited);
  expect(statesOf(first.events().at(-1).result)).toEqual({ staging: "succeeded", eu: "failed", us: "not-started" });
  expect(await project.versions()).toEqual(["v2", "v2", "v1"]);

  project.in.eu.gate.openAll();
  const second = project.start(args);
  await project.in.us.gate.held();
  second.signal("SIGKILL");
  await second.exited;
  project.in.us.gate.openAll();
  await exits(0, project.start(args).exited);

  // The three commands made one change, which goes back as one.
  await exits(0, project.run("rollback", "--all-envs"));
  expect(await project.versions()).toEqual(["v1", "v1", "v1"]);
});

test("a chart looks up its cluster at its turn, and one login and one decryption serve every environment", async ({
  sandbox,
  file,
}) => {
  const project = await openProject(sandbox, WAVES);
  const lookup = `{{ (lookup "v1" "ConfigMap" .Release.Namespace "region").data | default dict | dig "name" "none" }}`;
  const seen = (text: string) =>
    `{apiVersion: v1, kind: ConfigMap, metadata: {name: seen}, data: {region: '${lookup}', text: ${text}}}`;
  writeChart(sandbox, { seen: seen("checked") });
  file("k8s/web.yaml", deployment({ gated: true }));
  await (
    await encrypter(sandbox)
  )("k8s/secret.yaml", secret());
  project.configure({}, { sources: [{ files: ["k8s"] }, { chart: "./shop" }] });

  const counting = (name: string, script: string) => {
    const path = file(`bin/${name}`, `#!/bin/sh\necho ${name} >>"${sandbox.folder}/runs"\n${script}\n`);
    chmodSync(path, 0o755);
    return path;
  };
  const admin = JSON.parse(
    readFileSync(
      await sandbox.kubeconfigFor({ clusterRules: [{ apiGroups: ["*"], resources: ["*"], verbs: ["*"] }] }),
      "utf8",
    ),
  );
  const apiVersion = "client.authentication.k8s.io/v1";
  const answer = JSON.stringify({ apiVersion, kind: "ExecCredential", status: admin.users[0].user });
  admin.users[0].user = {
    exec: { apiVersion, command: counting("login", `echo '${answer}'`), interactiveMode: "IfAvailable" },
  };
  for (const name of ["staging", "eu", "us"] as const)
    project.connect(name, file(".kube/login", JSON.stringify(admin)));
  counting("sops", `PATH="\${PATH#*:}" exec sops "$@"`);

  const env = { ...toolsEnv(sandbox), PATH: `${sandbox.folder}/bin:${process.env.PATH}` };
  const running = project.start(["deploy", "--all-envs"], { env });
  await project.in.staging.gate.held();
  await project.in.eu.apply(configMap({ name: "region", data: { name: "europe" } }));
  writeChart(sandbox, { seen: seen("edited") });
  rmSync(join(sandbox.folder, "k8s"), { recursive: true });
  for (const box of Object.values(project.in)) box.gate.openAll();
  await exits(0, running.exited);
  expect((await project.in.eu.get("ConfigMap/seen")).data).toEqual({ region: "europe", text: "checked" });
  expect(await project.in.us.get("Secret/credentials")).toBeDefined();
  expect(readFileSync(join(sandbox.folder, "runs"), "utf8").trim().split("\n").toSorted()).toEqual(["login", "sops"]);
});

test("an API server that is lost during a wave stops the deploy, and blocks no recovery elsewhere", async ({
  sandbox,
  file,
}) => {
  const cluster = await privateCluster();
  sandbox.later(cluster.stop);
  const project = await openProject(sandbox, {
    ...WAVES,
    eu: { after: ["staging"], target: cluster },
    asia: { after: ["us"] },
  });
  const { run, json, versions } = project;
  await exits(0, run("deploy", "--all-envs"));

  file("k8s/web.yaml", deployment({ version: "v2", gated: true }));
  project.in.staging.gate.openAll();
  const config = await readConfig(join(sandbox.folder, "tiderun.yaml"));
  const ended: string[] = [];
  const deploying = inEnvironments("deploy", config, {
    kubeconfig: project.kubeconfig,
    settle: 0,
    contactTimeout: 5000,
    onEvent(event) {
      if (event.type !== "environment" || event.state !== "failed") return;
      ended.push(event.environment);
      project.in.us.gate.openAll();
    },
  });
  await Promise.all([project.in.eu.gate.held(), project.in.us.gate.held()]);
  await cluster.stopApiServer();
  try {
    const lost = await deploying;
    expect([lost.outcome, ended, statesOf(lost)]).toEqual([
      "unknown",
      ["eu"],
      { staging: "succeeded", eu: "failed", us: "succeeded", asia: "not-started" },
    ]);

    const refused = await exits(75, json("deploy", "--all-envs"));
    expect(refused.states).toEqual({ staging: "not-started", eu: "failed", us: "not-started", asia: "not-started" });
    expect(refused.stderr).toContain("Nothing was changed");
    const others = { staging: "succeeded", eu: "failed", us: "succeeded" };
    expect((await exits(75, json("freeze", "--all-envs"))).states).toEqual({ ...others, asia: "succeeded" });
    expect((await exits(75, json("rollback", "--all-envs"))).states).toEqual({ ...others, asia: "skipped" });
  } finally {
    await cluster.startApiServer();
  }
  await project.in.eu.gate.held();
  expect(await versions()).toEqual(["v1", "v2", "v1", "v1"]);
  expect((await exits(0, json("rollback", "--all-envs"))).states).toEqual({
    staging: "skipped",
    eu: "succeeded",
    us: "skipped",
    asia: "skipped",
  });
  expect(await versions()).toEqual(["v1", "v1", "v1", "v1"]);
});
