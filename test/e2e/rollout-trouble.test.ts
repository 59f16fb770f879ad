// The workload commands when a rollout fails, hangs or is interrupted.
import { deployment, expect, IMAGE, OTHER_IMAGE, statefulSet, test, until } from "../support/index.ts";
import { handleFor, KINDS } from "../support/rollouts.ts";

const codesOf = (problems) => problems.map(({ code }) => code);

/** Creates a gated workload, and lets only its first pods through. */
async function gatedApp(sandbox, kind, manifest) {
  const app = handleFor(sandbox, kind);
  const stop = sandbox.gate.openAll();
  await app.create(manifest);
  await app.ok("rollout status @");
  await stop();
  return app;
}

test.for(KINDS)(
  "$kind: a bad image is rolled back, and undo skips it",
  async ({ kind, build }, { sandbox, kubectl }) => {
    const app = handleFor(sandbox, kind);
    await app.create(build());
    await app.ok("rollout status @");

    const { code, result, stderr } = await app.run("set image @ app=NOT_AN_IMAGE");
    expect(code, stderr).toBe(1);
    expect(result).toMatchObject({
      problems: [{ code: "invalid-image" }],
      rollback: { toRevision: 1, outcome: "succeeded" },
    });
    expect((await app.pods()).map(({ spec }) => spec.containers[0].image)).toEqual([IMAGE]);
    expect((await app.run("rollout undo @")).result.problems[0].message).toMatch(/failed: 2 \(invalid-image\)/);

    // This time nobody of ours is watching, and a StatefulSet is left stuck on its bad pod.
    await kubectl("set", "image", app.target, "app=NOR_THIS");
    for (const line of ["rollout status @", "rollout status @ --watch=false"]) {
      expect(await app.run(line)).toMatchObject({ code: 1, result: { problems: [{ code: "invalid-image" }] } });
    }
    expect(await app.ok("rollout undo @")).toMatchObject({ restored: 3, resources: [{ state: "ready" }] });
    await kubectl("rollout", "status", app.target);

    await app.ok(`set image @ app=${OTHER_IMAGE}`);
    await kubectl("set", "image", app.target, "app=NOR_THIS");
    await app.run("rollout status @");
    await kubectl("set", "image", app.target, "app=NOR_THAT");
    const undone = await app.ok("rollout undo @ --no-wait");
    await kubectl("rollout", "status", app.target);
    expect([codesOf(undone.warnings), await app.image()]).toEqual([["failed-revision"], OTHER_IMAGE]);
  },
);

test.for(KINDS)(
  "$kind: retry refuses until the rollout has failed, and keeps the revision",
  async ({ kind, build }, { sandbox, gate, start }) => {
    const app = await gatedApp(sandbox, kind, build({ gated: true }));
    const refused = { code: 2, result: { problems: [{ code: "not-failed" }] } };
    expect(await app.run("rollout retry @")).toMatchObject(refused);
    await app.ok(`set image @ app=${OTHER_IMAGE} --no-wait`);
    const [name] = await gate.held();
    const stuck = (await sandbox.get(`Pod/${name}`)).metadata.uid;
    expect(await app.run("rollout retry @")).toMatchObject(refused);
    expect((await app.run("rollout status @ --watch=false")).code).toBe(70);
    expect((await app.run(`set image @ app=${OTHER_IMAGE} --timeout 1s`)).code).toBe(70);

    const healthy = (await app.podUids()).filter((uid) => uid !== stuck);
    const retry = start(["rollout", "retry", app.target, "-o", "ndjson"]);
    await retry.event("applied");
    const [successor] = await gate.held();
    expect((await sandbox.get(`Pod/${successor}`)).metadata.uid).not.toBe(stuck);
    expect(await app.podUids()).toEqual(expect.arrayContaining(healthy));
    await gate.open(successor);
    expect(await retry.exited).toMatchObject({ code: 0 });
    const history = await app.ok("rollout history @");
    expect(history.map(({ revision, failure }) => [revision, failure])).toEqual([
      [1, undefined],
      [2, undefined],
    ]);
  },
);

test("a passed progress deadline fails status, and fools neither retry nor undo", async ({
  sandbox,
  gate,
  kubectl,
  patch,
  start,
}) => {
  const app = await gatedApp(sandbox, "Deployment", deployment({ name: "app", gated: true }));
  const expire = async () => {
    await patch("Deployment/app", { spec: { progressDeadlineSeconds: 1 } });
    // tiderun's own clock may run out first, but only the controller's condition outlasts the short deadline.
    await until(async () => {
      const { metadata, status } = await app.live();
      const isCurrent = status.observedGeneration === metadata.generation && status.replicas === 2;
      return isCurrent && status.conditions.some(({ reason }) => reason === "ProgressDeadlineExceeded");
    });
    expect(codesOf((await app.run("rollout status @")).result.problems)).toEqual(["progress-deadline"]);
    await patch("Deployment/app", { spec: { progressDeadlineSeconds: 600 } });
  };
  await kubectl("set", "image", app.target, `app=${OTHER_IMAGE}`);
  await gate.held();
  await expire();
  const retry = start(["rollout", "retry", app.target, "-o", "ndjson"]);
  await retry.event("applied");
  await gate.open(...(await gate.held()));
  expect(await retry.exited).toMatchObject({ code: 0 });

  await kubectl("rollout", "restart", app.target);
  await gate.held();
  await expire();
  gate.openAll(`pod-template-hash=${(await app.ok("rollout history @"))[0].name.split("-")[1]}`);
  expect(await app.ok("rollout undo @ --to-revision 1")).toMatchObject({ resources: [{ state: "ready" }] });
});

test.for(KINDS)(
  "$kind: retry with no pod to delete tries again, under the same revision",
  async ({ kind, build }, { sandbox, apply, remove, get }) => {
    const app = handleFor(sandbox, kind);
    await apply({ apiVersion: "v1", kind: "ResourceQuota", metadata: { name: "none" }, spec: { hard: { pods: "0" } } });
    await until(async () => (await get("ResourceQuota/none")).status.hard);
    await app.create(build());
    expect(codesOf((await app.run("rollout status @ --grace 1s")).result.problems)).toEqual(["pod-rejected"]);
    const { labels } = (await app.live()).metadata;

    const { result, stderr } = await app.run("rollout retry @ --grace 1s");
    expect(codesOf(result.problems)).toEqual(["pod-rejected"]);
    expect(stderr).toMatch(kind === "Deployment" ? /replacing ReplicaSet/ : /waking its controller/);
    await remove("ResourceQuota/none");
    await app.ok("rollout status @ --revision 1 --grace 5m");
    expect((await app.live()).metadata.labels).toEqual(labels);
  },
);

test.for(KINDS)(
  "$kind: Ctrl-C pauses set image, and undo goes back from there",
  async ({ kind, build }, { sandbox, gate, start }) => {
    const app = await gatedApp(sandbox, kind, build({ gated: true }));
    const { spec } = await app.live();
    const update = start(["set", "image", app.target, `app=${OTHER_IMAGE}`, "-o", "json"]);
    await gate.held();
    update.signal("SIGINT");
    const { code, stdout, stderr } = await update.exited;
    expect([code, JSON.parse(stdout).paused]).toMatchObject([130, [{ kind }]]);
    expect(stderr).toContain(`rollout resume ${app.target}`);
    expect((await app.ok("rollout status @")).resources[0].detail).toMatch(/paused/);

    gate.openAll();
    await app.ok("rollout undo @");
    expect((await app.live()).spec).toEqual(spec);
  },
);

test("a StatefulSet paused half-way keeps each pod at its version", async ({ sandbox, gate, remove, get }) => {
  const app = await gatedApp(sandbox, "StatefulSet", statefulSet({ name: "app", replicas: 2, gated: true }));
  await app.ok(`set image @ app=${OTHER_IMAGE} --no-wait`);
  await gate.held();
  await app.ok("rollout pause @");

  gate.openAll();
  const old = await app.podUids();
  await Promise.all([remove("Pod/app-0"), remove("Pod/app-1")]);
  await until(async () => (await app.podUids()).filter((uid) => !old.includes(uid)).length === 2);
  const pods = [await get("Pod/app-0"), await get("Pod/app-1")];
  expect(pods.map(({ spec }) => spec.containers[0].image)).toEqual([IMAGE, OTHER_IMAGE]);
});

test("status --revision ends when another template arrives, and --on-failure pause pauses", async ({
  sandbox,
  kubectl,
  start,
}) => {
  const app = await gatedApp(sandbox, "Deployment", deployment({ name: "app", gated: true }));
  await kubectl("rollout", "restart", app.target);
  const status = start(["rollout", "status", app.target, "--revision", "2", "-o", "ndjson"]);
  await status.event("health");
  const update = await app.run(`set image @ app=${OTHER_IMAGE} --timeout 1s --on-failure pause`);
  expect([update.code, (await app.live()).spec.paused]).toEqual([70, true]);
  expect(await status.exited).toMatchObject({ code: 1, stderr: expect.stringContaining("superseded") });
});

test("when one of several workloads fails, all go back, and none is an undo's target", async ({ sandbox, apply }) => {
  const { run, ok } = handleFor(sandbox, "Deployment");
  await apply([deployment(), deployment({ name: "worker" })]);
  await ok("rollout status --all");
  const { result } = await run("set image --all web=NOT_AN_IMAGE worker=NOR_THIS");
  expect(result.rollback).toMatchObject({
    outcome: "succeeded",
    resources: [{ state: "ready" }, { state: "ready" }],
  });
  for (const name of ["web", "worker"]) expect((await run(`rollout undo deploy/${name}`)).code).toBe(2);
});
