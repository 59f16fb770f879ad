// The server can refuse a write that passed its dry run, and a deletion has no dry run at all.
import { shop, startDrain, versionsIn } from "../support/blue-green.ts";
import { guard, untilRefused } from "../support/guard.ts";
import {
  configMap,
  deployment,
  expect,
  OTHER_IMAGE,
  replicationController,
  service,
  statefulSet,
  test,
  until,
} from "../support/index.ts";
import { actionsOf, ask, codesOf, ended, exits, namesOf, passes } from "../support/verdicts.ts";

const settings = (greeting: string) => configMap({ data: { greeting } });
const extra = (name: string) => configMap({ name });
const GUARDED = { code: "not-pruned", message: expect.stringContaining("it is guarded") };

test("a write that is refused after its dry run rolls the others back", async ({ sandbox, apply, deploy, get }) => {
  await passes(deploy(settings("one")));
  await until(() => get("ConfigMap/kube-root-ca.crt"));
  const quota = (configmaps: number) =>
    apply({ apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "few" }, spec: { hard: { configmaps } } });
  await quota(2);
  await untilRefused(sandbox, "exceeded quota", "create", "configmap", "third");
  // Now there is room for either new ConfigMap, but not for both.
  await quota(3);
  await until(() => sandbox.kubectl("create", "configmap", "third", "--dry-run=server").catch(() => false));

  const result = await exits(1, deploy([settings("two"), extra("a"), extra("b")]));
  expect(result.problems).toMatchObject([{ code: "apply-failed", message: expect.stringContaining("exceeded quota") }]);
  expect(result.rollback).toMatchObject({ toRevision: 1, outcome: "succeeded" });
  expect(await namesOf(sandbox, "ConfigMap")).toEqual(["settings"]);
  expect((await get("ConfigMap/settings")).data).toEqual({ greeting: "one" });

  expect(codesOf((await exits(2, ask(sandbox, ["rollback", "app"]))).problems)).toEqual(["already-rolled-back"]);
  const again = await passes(ask(sandbox, ["rollback", "app", "--to-revision", "1"]));
  expect([again.restored, codesOf(again.warnings)]).toEqual([1, ["already-restored"]]);
});

test("what cannot be pruned is kept and named, and goes with a later deploy", async ({ sandbox, deploy }) => {
  await passes(deploy([settings("one"), extra("old")]));
  const lift = await guard(sandbox, "ConfigMap/old");
  const { resources, warnings } = await passes(deploy(settings("one")));
  expect(actionsOf(resources)["ConfigMap/old"]).toBe("kept");
  expect(warnings).toMatchObject([GUARDED]);
  await lift();
  expect(actionsOf((await passes(deploy(settings("one")))).resources)["ConfigMap/old"]).toBe("pruned");
});

test("delete fails on what it may not delete, and finishes when run again", async ({ sandbox, deploy }) => {
  await passes(deploy([settings("one"), extra("last")]));
  const lift = await guard(sandbox, "ConfigMap/last");
  const { problems, resources } = await exits(1, ask(sandbox, ["delete", "app", "--yes"]));
  expect(problems).toMatchObject([{ ...GUARDED, object: "ConfigMap/last" }]);
  expect(actionsOf(resources)).toEqual({ "ConfigMap/settings": "pruned", "ConfigMap/last": "kept" });
  await lift();
  await passes(ask(sandbox, ["delete", "app", "--yes"]));
  expect([await namesOf(sandbox, "ConfigMap"), await namesOf(sandbox, "Secret")]).toEqual([[], []]);
});

test("a predecessor that cannot make way fails the deploy, which is rolled back", async ({ sandbox, deploy, get }) => {
  const web = deployment({ replicas: 0 });
  const front = (name: string, nodePort?: number) =>
    service({
      name,
      annotations: { "tiderun.dev/replace": "true" },
      spec: { type: "NodePort", selector: { app: "web" }, ports: [{ port: 80, nodePort }] },
    });
  await passes(deploy([web, settings("one"), front("old")]));
  const { nodePort } = (await get("Service/old")).spec.ports[0];
  const lift = await guard(sandbox, "Service/old");
  const result = await exits(1, deploy([web, settings("two"), front("new", nodePort)]));
  await lift();
  expect(result).toMatchObject({
    problems: [{ ...GUARDED, object: "Service/old" }],
    rollback: { outcome: "succeeded" },
  });
  expect(await namesOf(sandbox, "Service")).toEqual(["old"]);
  expect((await get("ConfigMap/settings")).data).toEqual({ greeting: "one" });
});

test("a controller that may not be deleted is not handed over, and keeps its autoscaler", async ({ sandbox, get }) => {
  const scaleTargetRef = { apiVersion: "v1", kind: "ReplicationController", name: "web" };
  await sandbox.apply([
    replicationController({ replicas: 0 }),
    {
      apiVersion: "autoscaling/v2",
      kind: "HorizontalPodAutoscaler",
      metadata: { name: "web" },
      spec: { maxReplicas: 2, scaleTargetRef },
    },
  ]);
  const lift = await guard(sandbox, "ReplicationController/web");
  const { problems } = await exits(2, ask(sandbox, ["rolling-update", "web", "--image", OTHER_IMAGE]));
  await lift();
  expect(problems).toMatchObject([{ ...GUARDED, code: "not-taken-over", object: "ReplicationController/web" }]);
  expect(await namesOf(sandbox, "Deployment")).toEqual([]);
  expect((await get("HorizontalPodAutoscaler/web")).spec.scaleTargetRef).toEqual(scaleTargetRef);
});

test("a restart fails on a pod that it may not delete", async ({ sandbox, deploy }) => {
  await passes(deploy(statefulSet({ spec: { updateStrategy: { type: "OnDelete" } } })));
  const lift = await guard(sandbox, "Pod/db-0");
  const { problems } = await exits(1, ask(sandbox, ["rollout", "restart", "statefulset/db"]));
  await lift();
  expect(problems).toMatchObject([{ ...GUARDED, code: "apply-failed", object: "Pod/db-0" }]);
});

test("a switch that one Service refuses is taken back from the other", async ({
  sandbox,
  deploy,
  startDeploy,
  gate,
  get,
}) => {
  const side = service({ name: "side", spec: { selector: { app: "web" }, ports: [{ port: 80, targetPort: 8080 }] } });
  // Labelled from the start, so that guarding it is no edit for the rollback to look into.
  side.metadata.labels = { guard: sandbox.namespace };
  await passes(deploy([...shop(), side]));
  const { selector } = (await get("Service/web")).spec;
  const running = startDeploy([...shop({ version: "v2", gated: true }), side]);
  const [pod] = await gate.held();
  const lift = await guard(sandbox, "Service/side", "UPDATE");
  await gate.open(pod);
  const result = await exits(1, ended(running));
  await lift();
  expect(result).toMatchObject({
    problems: [
      {
        code: "apply-failed",
        object: "Service/side",
        message: expect.stringMatching(/^ValidatingAdmissionPolicy .* it is guarded$/),
      },
    ],
    rollback: { outcome: "succeeded" },
  });
  for (const name of ["web", "side"]) expect((await get(`Service/${name}`)).spec.selector).toEqual(selector);
  expect(await versionsIn(sandbox)).toEqual(["v1"]);
});

test("a Service that cannot be switched back needs a person, and keeps its pods", async ({
  sandbox,
  deploy,
  gate,
  get,
}) => {
  await passes(deploy(shop()));
  const { selector } = (await get("Service/web")).spec;
  const { running, pod } = await startDrain(sandbox);
  const lift = await guard(sandbox, "Service/web", "UPDATE");
  await gate.fail(pod);
  const { problems } = await exits(3, ended(running));
  expect(problems).toContainEqual(
    expect.objectContaining({ ...GUARDED, code: "switch-failed", object: "Service/web" }),
  );
  expect(await versionsIn(sandbox)).toEqual(expect.arrayContaining(["v1", "v2"]));

  await lift();
  await passes(ask(sandbox, ["rollback", "app"]));
  expect((await get("Service/web")).spec.selector).toEqual(selector);
  expect(await versionsIn(sandbox)).toEqual(["v1"]);
});
