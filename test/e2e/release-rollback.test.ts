import { type Json, tolerate } from "../../rig/api.ts";
import {
  claim,
  configMap,
  containerOf,
  containerTest,
  deployment,
  expect,
  IMAGE,
  secret,
  service,
  statefulSet,
  test,
  until,
} from "../support/index.ts";
import {
  actionsOf,
  ask,
  codesOf,
  ended,
  exits,
  historyOf,
  livePods,
  MISSING_IMAGE,
  namesOf,
  passes,
  podUids,
  statesOf,
  uidOf,
  usesConfig,
  usesSecret,
  versionOf,
  withShortestLimit,
} from "../support/verdicts.ts";

containerTest("a failed deploy leaves everything as it was before", async ({ sandbox, deploy, get }) => {
  const web = (image: string) => deployment({ image, container: usesConfig() });
  await passes(deploy([web(IMAGE), configMap(), configMap({ name: "dropped" })]));
  const [pods, dropped] = [await podUids(sandbox), await uidOf(sandbox, "ConfigMap/dropped")];

  const next = [web(MISSING_IMAGE), configMap({ data: { greeting: "bye" } }), configMap({ name: "added" })];
  const { code, result, stderr } = await deploy(next);
  expect(code, stderr).toBe(1);
  expect(result).toMatchObject({ outcome: "failed", revision: 2, rollback: { toRevision: 1, outcome: "succeeded" } });
  expect(result.problems).toMatchObject([{ code: "image-not-found", object: "Deployment/web" }]);
  expect(stderr).toMatch(/was not found[^]*ConfigMap\/settings/);

  expect(await podUids(sandbox)).toEqual(pods);
  expect(containerOf(await get("Deployment/web")).image).toBe(IMAGE);
  expect((await get("ConfigMap/settings")).data).toEqual({ greeting: "hello" });
  expect(await uidOf(sandbox, "ConfigMap/dropped")).toBe(dropped);
  expect(await get("ConfigMap/added")).toBeUndefined();
  expect(await historyOf(sandbox)).toMatchObject([
    { revision: 1, outcome: "succeeded" },
    { revision: 2, outcome: "failed", rollback: { toRevision: 1, outcome: "succeeded" } },
  ]);
});

test("after good, failed and failed, rollback returns to the good one", async ({ sandbox, deploy, get }) => {
  await passes(deploy(deployment()));
  const broken = (version: string) => deployment({ version, image: MISSING_IMAGE });

  const kept = await exits(1, deploy(broken("v2"), "--on-failure", "keep"));
  expect(kept.rollback).toBeUndefined();
  expect(versionOf(await get("Deployment/web"))).toBe("v2");
  // Nothing is written this time, and it is still not green.
  await exits(1, deploy(broken("v2"), "--on-failure", "keep"));

  await exits(1, deploy(broken("v3"), "--on-failure", "pause"));
  const paused = await get("Deployment/web");
  expect([versionOf(paused), paused.spec.paused]).toEqual(["v3", true]);

  expect(await passes(ask(sandbox, ["rollback", "app"]))).toMatchObject({ revision: 4, restored: 1 });
  expect((await get("Deployment/web")).spec.paused).toBeFalsy();
  expect((await livePods(sandbox, "web")).map(versionOf)).toEqual(["v1"]);
});

test("a failed first deploy keeps its objects, and says so", async ({ sandbox, deploy, get }) => {
  const { code, result, stderr } = await deploy([deployment({ image: MISSING_IMAGE }), configMap()]);
  expect(code, stderr).toBe(1);
  expect(result.rollback).toBeUndefined();
  expect(stderr).toMatch(/objects are kept/);
  expect([await get("Deployment/web"), await get("ConfigMap/settings")]).not.toContain(undefined);
  expect(codesOf((await exits(2, ask(sandbox, ["rollback", "app"]))).problems)).toEqual(["revision-not-found"]);
});

test("a StatefulSet stuck on a pod that is never ready is restored", async ({ sandbox, deploy }) => {
  await passes(deploy(statefulSet()));
  const stuck = statefulSet({ version: "v2", gated: true, annotations: { "tiderun.dev/timeout": "8s" } });
  const result = await exits(70, deploy(stuck));
  expect(result).toMatchObject({ outcome: "timed-out", rollback: { toRevision: 1, outcome: "succeeded" } });
  const pods = await livePods(sandbox, "db");
  expect(pods.map((pod) => [versionOf(pod), pod.status.containerStatuses[0].ready])).toEqual([["v1", true]]);
});

test("a worker that was already broken reverts no hotfix, and fails no rollback", async ({ sandbox }) => {
  const { deploy, gate, get } = sandbox;
  const worker = deployment({ name: "worker", gated: true });
  const stop = gate.openAll();
  await passes(deploy([deployment(), worker]));
  await stop();
  await gate.fail((await livePods(sandbox, "worker"))[0].metadata.name);
  await until(async () => !(await get("Deployment/worker")).status.availableReplicas);

  const hotfix = await passes(deploy([deployment({ version: "v2" }), worker]));
  expect(hotfix.warnings).toMatchObject([{ code: "already-unhealthy", object: "Deployment/worker" }]);
  expect(statesOf(hotfix)["Deployment/worker"]).not.toBe("ready");

  const failed = await exits(1, deploy([deployment({ image: MISSING_IMAGE }), worker]));
  expect(failed.rollback).toMatchObject({ toRevision: 2, outcome: "succeeded" });
  expect(versionOf(await get("Deployment/web"))).toBe("v2");
});

test("a timeout on a rollout that is still advancing rolls nothing back", async ({ sandbox }) => {
  const { result, live } = await withShortestLimit(sandbox, async ({ deploy, startDeploy, gate, get }, limit) => {
    await passes(deploy(deployment({ replicas: 0 })));
    const next = deployment({ version: "v2", replicas: 2, gated: true });
    await passes(deploy(next, "--no-wait"));
    const [first] = await gate.held(2);
    const running = startDeploy(next, "--timeout", limit);
    const sees = async (ready: number) => {
      const isOver = ({ type }: Json) => type === "rolling-back" || type === "finished";
      return !isOver(await running.event((event) => isOver(event) || event.progress?.ready === ready));
    };
    if (!(await sees(0))) return undefined;
    await gate.open(first!).catch(tolerate(404));
    if (!(await sees(1))) return undefined;
    return { result: await exits(70, ended(running)), live: await get("Deployment/web") };
  });
  expect(result.rollback).toBeUndefined();
  expect(codesOf(result.warnings)).toContain("not-rolled-back");
  expect(versionOf(live)).toBe("v2");
});

containerTest("a rollback that fails too exits 3, and the same deploy is then still not green", async ({ sandbox }) => {
  const { apply, deploy, remove } = sandbox;
  const web = deployment({ container: usesSecret() });
  await apply(secret());
  await passes(deploy(web));
  await remove("Secret/credentials");
  await remove("Deployment/web");

  const first = await deploy(web, "--grace", "1s");
  expect(first.result.problems).toMatchObject([{ code: "missing-reference" }]);
  expect(first.code).not.toBe(0);
  expect(first.result.rollback?.outcome, "nothing is serving").not.toBe("succeeded");
  expect((await deploy(web, "--grace", "1s")).result.outcome, "the same deploy again").toBe("failed");

  const next = await exits(3, deploy(deployment({ image: MISSING_IMAGE }), "--grace", "1s"));
  expect(next.rollback).toMatchObject({ outcome: "failed", problems: [{ code: "missing-reference" }] });
});

test("an automatic rollback deletes only what the failed deploy added", async ({ sandbox, deploy }) => {
  await passes(deploy([configMap(), configMap({ name: "spared" })]));
  await passes(deploy(configMap({ data: { greeting: "two" } }), "--no-prune"));
  const result = await exits(1, deploy([configMap(), configMap({ name: "added" }), claim(), service()], "--no-prune"));
  expect(result.rollback.outcome).toBe("succeeded");
  expect(actionsOf(result.rollback.resources)["PersistentVolumeClaim/data"]).toBe("kept");
  expect(await namesOf(sandbox, "PersistentVolumeClaim")).toEqual(["data"]);
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["settings", "spared"]);
});

test("a revision that passed early is good only once it is found complete", async ({ sandbox, deploy, gate, get }) => {
  await passes(deploy(deployment({ gated: true }), "--no-wait"));
  const held = await gate.held();
  expect(await historyOf(sandbox)).toMatchObject([{ outcome: "succeeded", good: false }]);
  await gate.open(...held);
  await until(async () => (await get("Deployment/web")).status.availableReplicas);
  const failed = await exits(1, deploy([deployment({ gated: true }), service({ name: "stray" })]));
  expect(failed.rollback).toMatchObject({ toRevision: 1, outcome: "succeeded" });
});
