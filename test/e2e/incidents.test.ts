// Stopping a deploy, freezing a release, and the trail that both leave.
import { abort, deploy as deployRelease, freeze, unfreeze } from "../../src/index.ts";
import { hastenLapse, isRenewal, stagedJob, trialIn, writesTo } from "../support/fault-trial.ts";
import {
  configMap,
  deployment,
  expect,
  IMAGE,
  job,
  OTHER_IMAGE,
  type Sandbox,
  secret,
  service,
  statefulSet,
  test,
  until,
} from "../support/index.ts";
import { toYaml } from "../support/sandbox.ts";
import {
  actionsOf,
  ask,
  codesOf,
  ended,
  exits,
  historyOf,
  MISSING_IMAGE,
  namesOf,
  passes,
  versionOf,
} from "../support/verdicts.ts";

const CI = {
  GITHUB_ACTOR: "ana",
  GITHUB_TRIGGERING_ACTOR: "",
  GITHUB_SHA: "0123456789abcdef",
  GITHUB_SERVER_URL: "https://github.example",
  GITHUB_REPOSITORY: "acme/shop",
  GITHUB_RUN_ID: "7",
};
const RUN = "https://github.example/acme/shop/actions/runs/7";

const app = (version: string, web = {}) => [configMap({ data: { version } }), deployment({ version, ...web })];
const idle = (version: string, web = {}) => app(version, { replicas: 0, ...web });
const startJson = (box: Sandbox, ...args: string[]) => box.start([...args, "-o", "ndjson"]);
const isReadOfRecord = ({ write, path, served }) => !write && path.endsWith("/secrets/tiderun.app") && served === 200;
const outcomesOf = async (box: Sandbox) => (await historyOf(box)).map(({ outcome }) => outcome);
const liveVersions = async ({ get }: Sandbox) => [
  (await get("ConfigMap/settings")).data.version,
  versionOf(await get("Deployment/web")),
];

async function eventsOf(box: Sandbox) {
  const { items } = await box.api("GET", `/api/v1/namespaces/${box.namespace}/events`);
  return items
    .filter(({ source }) => source.component === "tiderun")
    .toSorted((a, b) => a.metadata.resourceVersion - b.metadata.resourceVersion);
}

test("rollback --freeze stops a stuck deploy, undoes it, and keeps out the one that was queued", async ({
  sandbox,
  gate,
  get,
}) => {
  await passes(sandbox.deploy(app("v1")));
  const bad = [...app("v2", { gated: true, image: OTHER_IMAGE }), configMap({ name: "extra" })];
  const stuck = sandbox.start(["deploy", "app", "-f", "-", "-o", "ndjson"], { input: toYaml(bad), env: CI });
  await gate.held();
  const queued = sandbox.startDeploy(app("v3"));
  const waiting = await queued.event(({ type, user }) => type === "lock-waiting" && user);
  expect(waiting).toMatchObject({ actor: "ana", commit: CI.GITHUB_SHA, pipeline: RUN });
  await queued.printed(`(ana), commit 01234567, ${RUN}`);

  const holder = (await get("Lease/tiderun.app")).spec.holderIdentity;
  const rules = [
    { apiGroups: ["", "apps", "autoscaling"], resources: ["*"], verbs: ["get", "list", "watch"] },
    { apiGroups: ["", "coordination.k8s.io"], resources: ["secrets", "leases"], verbs: ["*"] },
  ];
  const limited = ["--kubeconfig", await sandbox.kubeconfigFor({ rules })];
  await passes(ask(sandbox, ["rollback", "app", "--dry-run", "--freeze"]));
  await exits(2, ask(sandbox, ["rollback", "app", "--to-revision", "9", "--freeze"]));
  expect(codesOf((await exits(2, ask(sandbox, ["rollback", "app", ...limited]))).problems)).toContain("forbidden");
  expect((await get("Lease/tiderun.app")).spec.holderIdentity).toBe(holder);
  expect((await get("Secret/tiderun.app")).metadata.annotations).not.toHaveProperty(["tiderun.dev/freeze"]);

  const rolledBack = await passes(ask(sandbox, ["rollback", "app", "--freeze", "-m", "cart is down"]));
  expect(rolledBack).toMatchObject({ revision: 3, restored: 1, freeze: { message: "cart is down" } });
  const stopped = await exits(1, ended(stuck));
  const message = `it was stopped by tiderun rollback, run by ${waiting.user}`;
  expect(stopped.problems).toMatchObject([{ code: "stopped", message: expect.stringContaining(message) }]);
  expect([stopped.rollback, stopped.paused]).toEqual([undefined, undefined]);
  expect(stuck.stderr()).not.toMatch(/To go (on|back)/);
  expect((await exits(2, ended(queued))).problems).toMatchObject([
    { code: "frozen", message: expect.stringMatching(/frozen by .+ at 20.+Z: cart is down/) },
  ]);
  expect(await liveVersions(sandbox)).toEqual(["v1", "v1"]);
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["settings"]);

  expect(await historyOf(sandbox)).toMatchObject([
    { images: [IMAGE] },
    { outcome: "interrupted", actor: "ana", images: [OTHER_IMAGE], stoppedBy: expect.stringContaining("cart is down") },
    { restores: 1, images: [IMAGE] },
  ]);
  expect((await sandbox.tiderun(["history", "app"])).stdout).toMatch(/interrupted, stopped .*\(ana\) +busybox:1.37/);
  expect(codesOf((await passes(ask(sandbox, ["plan", "app"], bad))).warnings)).toEqual(["frozen", "abandoned-version"]);
  expect((await eventsOf(sandbox)).map(({ reason }) => reason)).toEqual(["Deployed", "Frozen", "RolledBack"]);
});

test("a write that is under way lands before the rollback reads, and is undone", async ({
  sandbox,
  onTestFinished,
}) => {
  const { proxy, via, get } = await trialIn(sandbox, { onTestFinished });
  await passes(sandbox.deploy(idle("v1")));
  const slow = proxy.hold(writesTo("deployments"));
  const running = sandbox.startDeploy(idle("v2"), ...via);
  await slow.arrived;
  const rollback = startJson(sandbox, "rollback", "app");
  await until(async () => {
    const { answers, writes } = JSON.parse(
      (await get("Lease/tiderun.app")).metadata.annotations["tiderun.dev/takeover"] ?? "{}",
    );
    return answers >= 2 && writes === 1;
  });
  expect(rollback.events().map(({ type }) => type)).not.toContain("planned");
  const sent = proxy.requests.length;
  slow.release();

  await exits(1, ended(running));
  expect(actionsOf((await passes(ended(rollback))).resources)).toMatchObject({ "Deployment/web": "updated" });
  expect(await liveVersions(sandbox)).toEqual(["v1", "v1"]);
  expect(proxy.requests.slice(sent).filter(({ write, path }) => write && !path.includes("/leases"))).toEqual([]);
});

test("a deploy that slept through its rollback wakes to say who stopped it, and its task runs on", async ({
  sandbox,
  gate,
  get,
}) => {
  await passes(sandbox.deploy(idle("v1")));
  const manifests = [...idle("v2"), stagedJob("before", { gated: true })];
  const running = sandbox.start(["deploy", "app", "-f", "-", "-o", "ndjson"], { input: toYaml(manifests), env: {} });
  const held = await gate.held();
  running.signal("SIGSTOP");
  await hastenLapse(sandbox);
  await passes(ask(sandbox, ["rollback", "app", "-m", "wrong branch"]));
  await gate.open(...held);
  await until(async () => (await get("Job/migrate")).status.succeeded);

  running.signal("SIGCONT");
  expect((await exits(1, ended(running))).problems).toMatchObject([
    { message: expect.stringContaining("wrong branch") },
  ]);
  expect(await liveVersions(sandbox)).toEqual(["v1", "v1"]);
});

test("a deploy that first learns of its rollback from the record says who stopped it", async ({
  sandbox,
  gate,
  onTestFinished,
}) => {
  const { proxy, via } = await trialIn(sandbox, { onTestFinished });
  await passes(sandbox.deploy(idle("v1")));
  const running = sandbox.startDeploy([...idle("v2"), stagedJob("before", { gated: true })], ...via);
  const held = await gate.held();
  const checkpoint = proxy.hold(writesTo("secrets"));
  await gate.open(...held);
  const saving = await checkpoint.arrived;
  const renewals = proxy.hold(isRenewal);
  await renewals.arrived;
  await hastenLapse(sandbox);
  await passes(ask(sandbox, ["rollback", "app", "-m", "wrong branch"]));

  checkpoint.release();
  await until(() => proxy.requests.slice(proxy.requests.indexOf(saving)).some(isReadOfRecord));
  renewals.release();
  expect(saving.served).toBe(409);
  expect((await exits(1, ended(running))).problems).toMatchObject([
    { code: "stopped", message: expect.stringContaining("wrong branch") },
  ]);
  expect(await liveVersions(sandbox)).toEqual(["v1", "v1"]);
});

test.for(["an automatic rollback", "another rollback"])(
  "a rollback waits for %s, and then goes no further back",
  async (first, { sandbox, onTestFinished }) => {
    const { proxy, via } = await trialIn(sandbox, { onTestFinished });
    const isAutomatic = first === "an automatic rollback";
    for (const version of ["v1", "v2", ...(isAutomatic ? [] : ["v3"])]) await passes(sandbox.deploy(app(version)));
    const back = proxy.hold((request) => writesTo("configmaps")(request) && request.body.includes('"v2"'));
    const holder = isAutomatic
      ? sandbox.startDeploy(app("v3", { image: MISSING_IMAGE }), ...via)
      : startJson(sandbox, "rollback", "app", ...via);
    await back.arrived;
    const second = startJson(sandbox, "rollback", "app");
    expect((await second.event("lock-waiting")).rollingBack).toBe(isAutomatic || undefined);
    back.release();

    const ending = await exits(isAutomatic ? 1 : 0, ended(holder));
    expect((ending.rollback ?? ending).outcome).toBe("succeeded");
    expect(await passes(ended(second))).toMatchObject({ restored: 2, warnings: [{ code: "already-restored" }] });
    expect(await liveVersions(sandbox)).toEqual(["v2", "v2"]);
    if (isAutomatic)
      expect(
        (await eventsOf(sandbox))
          .slice(2)
          .map(({ type, reason }) => `${type} ${reason}`)
          .toSorted(),
      ).toEqual(["Normal RolledBack", "Warning DeployFailed"]);
  },
);

test.for(["rollback", "pause"])(
  "a deploy that fails as its lock is taken does not go on to its %s",
  async (onFailure, { sandbox, gate, onTestFinished }) => {
    const { proxy, via } = await trialIn(sandbox, { onTestFinished });
    await passes(sandbox.deploy(app("v1")));
    const running = sandbox.startDeploy(
      [...app("v2", { gated: true }), job({ gated: true })],
      ...via,
      "--on-failure",
      onFailure,
    );
    await gate.held(2);
    // With its renewals held up, the deploy sees the failure before it can hear of the takeover.
    const renewals = proxy.hold(isRenewal);
    await renewals.arrived;
    const sent = proxy.requests.length;
    const rollback = startJson(sandbox, "rollback", "app");
    await rollback.printed("took the lock");
    await gate.fail(...(await gate.held(1, "job-name=migrate")));
    await running.event(({ type, state }) => type === "health" && state === "failed");
    renewals.release();

    const stopped = await exits(1, ended(running));
    expect(codesOf(stopped.problems)).toContain("stopped");
    expect(proxy.requests.slice(sent).filter(({ write, path }) => write && !path.includes("/leases"))).toEqual([]);
    await passes(ended(rollback));
    expect(await liveVersions(sandbox)).toEqual(["v1", "v1"]);
  },
);

test("abort stops a running deploy, and leaves only the data whose rollout has finished", async ({ sandbox, gate }) => {
  const volumeClaimTemplates = [
    {
      metadata: { name: "data" },
      spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } },
    },
  ];
  const release = (version: string, gated = false) => [
    ...app(version, { gated }),
    statefulSet({ name: "done", version, spec: { volumeClaimTemplates } }),
    statefulSet({ name: "stuck", version, gated, spec: { volumeClaimTemplates } }),
  ];
  await passes(sandbox.deploy(release("v1")));
  expect(codesOf((await exits(2, ask(sandbox, ["abort", "app"]))).problems)).toEqual(["not-held"]);
  const running = sandbox.startDeploy(release("v2", true));
  await gate.held(2);
  await running.event(({ type, object, state }) => type === "health" && object.name === "done" && state === "ready");

  const aborted = await abort({ ...sandbox.options, release: "app", settle: 0, message: "errors" });
  expect(aborted).toMatchObject({ outcome: "succeeded", revision: 2, restored: 1 });
  expect(actionsOf(aborted.resources)).toMatchObject({ "StatefulSet/done": "kept", "StatefulSet/stuck": "updated" });
  expect((await exits(1, ended(running))).problems[0].message).toMatch(/stopped by tiderun abort, run by .*: errors/);
  expect(await liveVersions(sandbox)).toEqual(["v1", "v1"]);
  expect(await outcomesOf(sandbox)).toEqual(["succeeded", "aborted"]);
});

test.for(["abort", "rollback"])(
  "%s stops a deploy that has not written yet, and undoes nothing",
  async (command, { sandbox, onTestFinished }) => {
    const { proxy, via } = await trialIn(sandbox, { onTestFinished });
    for (const version of ["v1", "v2"]) await passes(sandbox.deploy(idle(version)));
    const check = proxy.hold(({ query }) => query.has("dryRun"));
    const running = sandbox.startDeploy(idle("v3"), ...via);
    await check.arrived;
    await passes(ask(sandbox, [command, "app"]));
    expect(codesOf((await exits(1, ended(running))).problems)).toEqual(["stopped"]);
    expect(await outcomesOf(sandbox)).toEqual(["succeeded", "succeeded"]);
    expect(await liveVersions(sandbox)).toEqual(["v2", "v2"]);
  },
);

test("a rollback undoes a deploy that has passed and still has the lock", async ({ sandbox, onTestFinished }) => {
  const { proxy, via } = await trialIn(sandbox, { onTestFinished });
  await passes(sandbox.deploy(idle("v1")));
  const unlocking = proxy.hold(({ method, path }) => method === "DELETE" && path.includes("/leases/"));
  const running = sandbox.startDeploy(idle("v2"), ...via);
  await unlocking.arrived;
  const rollback = startJson(sandbox, "rollback", "app");
  await rollback.printed("took the lock");
  unlocking.release();
  expect(await passes(ended(rollback))).toMatchObject({ revision: 3, restored: 1 });
  await ended(running);
  expect(await liveVersions(sandbox)).toEqual(["v1", "v1"]);
});

test("a second person's rollback goes no further back, during the first's post hook or after", async ({
  sandbox,
  gate,
}) => {
  const hook = job({ gated: true, annotations: { "helm.sh/hook": "post-rollback" } });
  for (const version of ["v1", "v2", "v3"]) await passes(sandbox.deploy([...idle(version), hook]));
  const first = sandbox.start(["rollback", "app", "-o", "ndjson"], { env: CI });
  const held = await gate.held();
  const second = startJson(sandbox, "rollback", "app");
  await second.event("lock-waiting");
  await gate.open(...held);
  await passes(ended(first));
  expect(await passes(ended(second))).toMatchObject({ restored: 2, warnings: [{ code: "already-restored" }] });

  expect((await exits(2, ask(sandbox, ["rollback", "app"]))).problems).toMatchObject([
    {
      code: "already-rolled-back",
      message: expect.stringContaining("(ana)"),
      hint: expect.stringContaining("--to-revision 1"),
    },
  ]);
  expect(await liveVersions(sandbox)).toEqual(["v2", "v2"]);
});

test("two people who share a cluster account are told apart by their logins", async ({ sandbox }) => {
  for (const version of ["v1", "v2", "v3"]) await passes(sandbox.deploy(idle(version)));
  const rollBackAs = (USER: string) => ended(sandbox.start(["rollback", "app", "-o", "ndjson"], { env: { USER } }));
  await passes(rollBackAs("first"));
  expect((await exits(2, rollBackAs("second"))).problems).toMatchObject([
    { code: "already-rolled-back", message: expect.stringContaining("(first@") },
  ]);
  expect(await passes(rollBackAs("first"))).toMatchObject({ restored: 1 });
});

test("a freeze is set under a running deploy, outlasts it, and refuses all that goes forward", async ({
  sandbox,
  gate,
  deploy,
}) => {
  const release = { ...sandbox.options, release: "app" };
  const blueGreen = (version: string) => [
    deployment({ version, annotations: { "tiderun.dev/strategy": "blue-green" } }),
    service(),
  ];
  const other = (...args: string[]) => ask(sandbox, args);
  expect(codesOf((await freeze(release)).problems)).toEqual(["release-not-found"]);
  const running = sandbox.startDeploy([...blueGreen("v1"), deployment({ name: "worker", gated: true })]);
  const held = await gate.held();
  expect(await freeze({ ...release, message: "sale" })).toMatchObject({ warnings: [{ code: "deploy-running" }] });
  await gate.open(...held);
  await passes(ended(running));
  expect((await sandbox.tiderun(["status", "app"])).stdout).toMatch(/frozen by .*: sale/);

  const next = [...blueGreen("v2"), deployment({ name: "worker", replicas: 0 })];
  const isRefused = async (command) => expect(codesOf((await exits(2, command)).problems)).toEqual(["frozen"]);
  await isRefused(deploy(next));
  await isRefused(other("delete", "app", "--yes"));
  await passes(other("rollout", "restart", "deploy/worker", "--no-wait"));
  await passes(deploy(next, "--ignore-freeze", "--no-promote"));
  await isRefused(other("promote", "app"));
  await passes(other("abort", "app", "--no-wait"));
  expect((await historyOf(sandbox)).map(({ ignoredFreeze }) => ignoredFreeze?.message)).toEqual([undefined, "sale"]);

  for (const _ of ["frozen", "not frozen"]) expect((await unfreeze(release)).outcome).toBe("succeeded");
  expect(codesOf((await passes(deploy(next, "--no-promote"))).warnings)).toContain("abandoned-version");
  await passes(other("freeze", "app"));
  await passes(other("promote", "app", "--ignore-freeze"));
  expect((await historyOf(sandbox)).at(-1)).toMatchObject({ outcome: "succeeded", ignoredFreeze: {} });
});

test("a freeze stops addons sync", async ({ sandbox, file }) => {
  file("addons/dns.yaml", configMap());
  await passes(ask(sandbox, ["addons", "sync", "addons"]));
  await passes(ask(sandbox, ["freeze", "addons"]));
  expect(codesOf((await exits(2, ask(sandbox, ["addons", "sync", "addons"]))).problems)).toEqual(["frozen"]);
});

test("--history-max sticks, and keeps what a rollback needs", async ({ sandbox, deploy, file }) => {
  const numbers = async () => (await historyOf(sandbox)).map(({ revision }) => revision);
  const settings = (version: string) => configMap({ data: { version } });
  const tooMany = { ...sandbox.options, release: "app", files: [file("a.yaml", settings("v1"))], historyMax: 201 };
  expect(codesOf((await deployRelease(tooMany)).problems)).toEqual(["usage"]);
  for (const version of ["v1", "v2", "v3"]) await passes(deploy(settings(version)));
  await passes(deploy(settings("v3"), "--history-max", "1"));
  expect(await numbers()).toEqual([2, 3]);
  await passes(deploy(settings("v4")));
  expect(await numbers()).toEqual([3, 4]);
  expect(await namesOf(sandbox, "Secret")).toEqual(["tiderun.app", "tiderun.app.v3.1", "tiderun.app.v4.1"]);
  expect(await passes(ask(sandbox, ["rollback", "app"]))).toMatchObject({ restored: 3 });
});

test("Events go on the workloads that changed, beside the lock's release, and a 403 is silent", async ({
  sandbox,
  onTestFinished,
}) => {
  const { proxy, via, deploy, get } = await trialIn(sandbox, { onTestFinished });
  const release = (version: string) => [...idle(version), secret(), deployment({ name: "same", replicas: 0 })];
  await passes(deploy(release("v1")));
  const isEvent = ({ write, path }) => write && path.endsWith("/events");
  const unlocking = proxy.hold(({ method, path }) => method === "DELETE" && path.includes("/leases/"));
  const announcing = proxy.hold(isEvent);
  const running = sandbox.startDeploy(release("v2"), ...via, "-m", "set correct-horse");
  await Promise.all([unlocking.arrived, announcing.arrived]);
  for (const held of [unlocking, announcing]) held.release();
  await passes(ended(running));
  await passes(deploy(release("v2")));

  expect((await eventsOf(sandbox)).slice(2)).toMatchObject([
    {
      reason: "Deployed",
      involvedObject: { apiVersion: "apps/v1", name: "web", uid: (await get("Deployment/web")).metadata.uid },
      message: expect.stringMatching(/^deploy of app revision 2 succeeded\. By .+: set (?!correct-horse)/),
    },
  ]);
  proxy.inject({ when: isEvent, fault: { status: 403 } });
  const { code, stderr } = await deploy(release("v3"), ...via);
  expect([code, proxy.requests.filter(isEvent).at(-1).status]).toEqual([0, 403]);
  expect(stderr).not.toMatch(/event|forbidden/i);
});

test("a rollback that was killed while it undid a deploy goes on as an undo", async ({ sandbox, onTestFinished }) => {
  const { proxy, via, deploy, get, patch } = await trialIn(sandbox, { onTestFinished });
  const untouched = configMap({ name: "flags" });
  await passes(deploy([...app("v1"), untouched]));
  await patch("ConfigMap/flags", { data: { hotfix: "on" } });
  await sandbox.kubectl("set", "env", "deploy/web", "VERSION=hotfix");
  await until(async () =>
    (await sandbox.list("ReplicaSet")).some((set) => versionOf(set) === "hotfix" && set.status.readyReplicas),
  );
  await exits(1, deploy([...app("v2", { image: MISSING_IMAGE }), untouched], "--on-failure", "keep"));

  const write = proxy.hold(writesTo("deployments"));
  const killed = startJson(sandbox, "rollback", "app", ...via);
  await write.arrived;
  killed.signal("SIGKILL");
  await killed.exited;
  await hastenLapse(sandbox);
  expect(await passes(ask(sandbox, ["rollback", "app"]))).toMatchObject({ revision: 4, restored: 1 });
  expect(await liveVersions(sandbox)).toEqual(["v1", "hotfix"]);
  expect((await get("ConfigMap/flags")).data.hotfix).toBe("on");
});
