// Deploys that lose contact with the API server, for a while or for good.
import { app, expectServing, failingJob, hastenLapse, runsOf, trialIn, writesTo } from "../support/fault-trial.ts";
import { containerTest, deployment, expect, openSandbox, privateCluster, test } from "../support/index.ts";

test.concurrent(
  "contact lost for good is exit 75, with what is known and no rollback",
  async ({ sandbox, onTestFinished }) => {
    const trial = await trialIn(sandbox, { onTestFinished });
    await trial.deploy(app("v1"));
    const next = app("v2", { gated: true });
    const running = trial.startDeploy(next, ...trial.via);
    await running.event(({ type, object }) => type === "health" && object.kind === "Deployment");
    trial.proxy.outage(true);
    await trial.gate.open(...(await trial.gate.held()));

    const { code, stderr } = await running.exited;
    const { result } = await running.event("finished");
    expect(code, stderr).toBe(75);
    expect(result).toMatchObject({
      outcome: "unknown",
      revision: 2,
      problems: [{ code: "unreachable", hint: expect.stringContaining("run the command again") }],
    });
    expect(result.rollback).toBeUndefined();
    expect(result.resources).toContainEqual(expect.objectContaining({ name: "migrate", state: "ready" }));
    expect(result.resources).toContainEqual(
      expect.objectContaining({ kind: "Deployment", action: "updated", state: "waiting" }),
    );
    expect(await trial.get("ConfigMap/only-v1")).toBeDefined();

    trial.proxy.outage(false);
    await hastenLapse(trial);
    expect((await trial.deploy(next, ...trial.via)).result).toMatchObject({ outcome: "succeeded", revision: 2 });
    await expectServing(trial, "v2");
    expect(await trial.get("ConfigMap/only-v1")).toBeUndefined();
    expect(runsOf(trial, "migrate")).toBe(1);
  },
);

test.concurrent(
  "a link that goes silent is replaced, and what was last seen on it gives no success",
  async ({ sandbox, onTestFinished }) => {
    const trial = await trialIn(sandbox, { onTestFinished });
    await trial.deploy(deployment());
    // The pod is ready and only time is left to pass: less of it than a silent link takes to be noticed.
    const running = trial.startDeploy(deployment({ version: "v2" }), "--settle", "12s", ...trial.via);
    await running.event(({ type, detail }) => type === "health" && detail.includes("stays up"));
    trial.proxy.silence();
    await trial.remove("Deployment/web");

    expect((await running.event("finished")).result).toMatchObject({
      outcome: "failed",
      problems: [{ code: "deleted", object: "Deployment/web" }],
      rollback: { toRevision: 1, outcome: "succeeded" },
    });
    expect(trial.proxy.connections()).toBeGreaterThan(1);
  },
);

test.concurrent("a good deploy and a bad one both outlast a restart of the API server", async ({ onTestFinished }) => {
  const cluster = await privateCluster();
  onTestFinished(cluster.stop);
  const open = async () => {
    const box = await openSandbox(cluster);
    onTestFinished(box.close);
    await box.deploy(app("v1"));
    return trialIn(box, { onTestFinished });
  };
  const [good, bad] = await Promise.all([open(), open()]);
  const next = app("v2", { gated: true });
  // The good one has no proxy, and so meets the server's own refusals.
  const runs = [good.startDeploy(next), bad.startDeploy([...next, failingJob()], ...bad.via)];
  for (const run of runs) await run.event(({ type, object }) => type === "health" && object.kind === "Deployment");
  const migration = await good.get("Job/migrate");

  await cluster.stopApiServer();
  await Promise.all(runs.map((run) => run.printed("Lost contact")));
  await cluster.startApiServer();
  for (const { gate } of [good, bad]) await gate.open(...(await gate.held(1, "app=web")));

  const [passed, failed] = await Promise.all(runs.map((run) => run.event("finished")));
  expect(passed.result).toMatchObject({ outcome: "succeeded", problems: [] });
  expect(failed.result).toMatchObject({
    problems: [{ code: "task-failed", object: "Job/smoke" }],
    rollback: { toRevision: 1, outcome: "succeeded" },
  });
  await Promise.all([expectServing(good, "v2"), expectServing(bad, "v1")]);
  expect((await good.get("Job/migrate")).metadata.uid).toBe(migration.metadata.uid);
  expect(["migrate", "smoke"].map((job) => runsOf(bad, job))).toEqual([1, 1]);
});

containerTest.concurrent(
  "a real crash is reported with its log through faults of every kind",
  async ({ sandbox, onTestFinished }) => {
    const { proxy, deploy, via, get } = await trialIn(sandbox, { onTestFinished });
    await deploy(deployment());
    const { template } = (await get("Deployment/web")).spec;
    proxy.inject({ when: writesTo("deployments"), times: 1, fault: "lose-reply" });
    for (const fault of [{ status: 429 }, { status: 500 }, { status: 503 }, "lose-reply"] as const)
      proxy.inject({ chance: 0.055, fault });
    proxy.inject({ when: ({ watch }) => watch, fault: { stop: "cut", after: 3000 } });

    const { code, result, stderr } = await deploy(
      deployment({ script: "echo no database; exit 3" }),
      "--max-restarts",
      "0",
      ...via,
    );
    expect(code, stderr).toBe(1);
    expect(result).toMatchObject({
      problems: [{ code: "crash-loop", logs: expect.arrayContaining(["no database"]) }],
      rollback: { toRevision: 1, outcome: "succeeded" },
    });
    expect((await get("Deployment/web")).spec.template).toEqual(template);
  },
);
