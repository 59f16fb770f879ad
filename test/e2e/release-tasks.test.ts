import { configMap, containerTest, deployment, expect, job, taskPod, test } from "../support/index.ts";
import {
  actionsOf,
  ask,
  codesOf,
  ended,
  exits,
  historyOf,
  passes,
  uidOf,
  usesConfig,
  versionOf,
} from "../support/verdicts.ts";

const BEFORE = { "tiderun.dev/stage": "before" };

containerTest("a migration runs first, and its failure leaves the workloads untouched", async ({ sandbox }) => {
  const { deploy, gate, get } = sandbox;
  const release = (version: string) => [
    deployment({ version, replicas: 0 }),
    job({ version, gated: true, annotations: BEFORE }),
  ];
  const first = sandbox.startDeploy(release("v1"));
  await first.event(({ type, line }) => type === "log" && line === "ran v1");
  expect(await get("Deployment/web")).toBeUndefined();
  await gate.open(...(await gate.held()));
  await passes(ended(first));
  const { generation } = (await get("Deployment/web")).metadata;

  const second = sandbox.startDeploy(release("v2"));
  await gate.fail(...(await gate.held()));
  const failed = await exits(1, ended(second));
  expect(failed.problems).toMatchObject([{ code: "task-failed", object: "Job/migrate", logs: ["ran v2"] }]);
  expect(failed.rollback.outcome).toBe("succeeded");
  expect((await get("Deployment/web")).metadata.generation).toBe(generation);
  expect(versionOf(await get("Job/migrate")), "the automatic rollback ran no Job").toBe("v2");

  gate.openAll();
  expect(actionsOf((await passes(deploy(release("v2")))).resources)["Job/migrate"]).toBe("replaced");
  expect(versionOf(await get("Deployment/web"))).toBe("v2");
});

test("a Job that succeeded runs again only when it or its config changes", async ({ sandbox, deploy, get }) => {
  const release = (version: string, greeting = "hello") => [
    deployment({ version, replicas: 0 }),
    configMap({ data: { greeting } }),
    job({ annotations: BEFORE, container: usesConfig() }),
  ];
  await passes(deploy(release("v1")));
  const uid = await uidOf(sandbox, "Job/migrate");
  await passes(deploy(release("v2")));
  expect(await uidOf(sandbox, "Job/migrate")).toBe(uid);

  await sandbox.remove("Job/migrate");
  await passes(deploy(release("v3")));
  expect(await get("Job/migrate")).toBeUndefined();

  await passes(deploy(release("v4", "bye")));
  expect((await get("Job/migrate")).status.succeeded).toBe(1);

  await sandbox.remove("Job/migrate");
  await passes(ask(sandbox, ["rollback", "app"]));
  expect(versionOf(await get("Deployment/web"))).toBe("v3");
  expect(await get("Job/migrate")).toBeUndefined();
});

containerTest("a Job that is cleaned up at once still gives its verdict", async ({ deploy }) => {
  const brief = (script: string) => job({ script, annotations: BEFORE, spec: { ttlSecondsAfterFinished: 0 } });
  await passes(deploy(brief("true")));
  expect(actionsOf((await passes(deploy(brief("true")))).resources)).toEqual({ "Job/migrate": "unchanged" });
  for (let run = 0; run < 2; run++)
    expect(codesOf((await exits(1, deploy(brief("exit 4")))).problems)).toEqual(["task-failed"]);
});

containerTest("an after task runs for each new revision, and its failure rolls back", async ({ sandbox, deploy }) => {
  const smoke = (script = "true") => taskPod({ script, annotations: { "tiderun.dev/stage": "after" } });
  const web = (version: string) => deployment({ version, replicas: 0 });
  await passes(deploy([web("v1"), smoke()]));
  const uid = await uidOf(sandbox, "Pod/task");
  await passes(deploy([web("v1"), smoke()]));
  expect(await uidOf(sandbox, "Pod/task")).toBe(uid);
  await passes(deploy([web("v2"), smoke()]));
  expect(await uidOf(sandbox, "Pod/task")).not.toBe(uid);

  const { problems } = await exits(1, deploy([web("v3"), smoke("echo no cart; exit 1")]));
  expect(problems).toMatchObject([{ code: "task-failed", logs: ["no cart"] }]);
  expect(versionOf(await sandbox.get("Deployment/web"))).toBe("v2");
});

test("a Job that --no-wait never saw succeed runs again once it is gone", async ({ sandbox, deploy }) => {
  await passes(deploy(job({ gated: true }), "--no-wait"));
  await sandbox.remove("Job/migrate");
  expect(await historyOf(sandbox)).toMatchObject([{ good: false }]);
  expect(actionsOf((await passes(deploy(job({ gated: true }), "--no-wait"))).resources)).toEqual({
    "Job/migrate": "created",
  });
});
