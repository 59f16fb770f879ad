// The workload commands on healthy workloads that kubectl made.
import { deployment, expect, IMAGE, OTHER_IMAGE, statefulSet, test, until } from "../support/index.ts";
import { handleFor, KINDS } from "../support/rollouts.ts";

const RESTARTED_AT = "kubectl.kubernetes.io/restartedAt";

test.for(KINDS)(
  "$kind: set image, history, undo and restart agree with kubectl",
  async ({ kind, build }, { sandbox, kubectl }) => {
    const app = handleFor(sandbox, kind);
    const agreedHistory = async () => {
      await kubectl("rollout", "status", app.target);
      const rows = (await kubectl("rollout", "history", app.target)).matchAll(/^(\d+) +(.*?) *$/gm);
      const ours = await app.ok("rollout history @");
      expect(ours.map(({ revision, changeCause = "<none>" }) => [`${revision}`, changeCause])).toEqual(
        [...rows].map((row) => row.slice(1)),
      );
      return ours.map(({ revision, images, current }) => `${revision} ${images.app}${current ? " current" : ""}`);
    };
    await app.create(build());
    expect((await app.ok("rollout status @")).resources).toMatchObject([{ kind, state: "ready" }]);
    expect((await app.run("rollout undo @")).result.problems).toMatchObject([{ code: "revision-not-found" }]);

    await app.ok(`set image @ app=${OTHER_IMAGE}`);
    expect(await agreedHistory()).toEqual([`1 ${IMAGE}`, `2 ${OTHER_IMAGE} current`]);
    const [second] = await app.ok("rollout history @ --revision 2");
    expect(second.changeCause).toBe(`tiderun set image app=${OTHER_IMAGE}`);
    expect(second.since.diff.split("\n").filter((line) => /^[+-]/.test(line))).toEqual([
      `-    image: ${IMAGE}`,
      `+    image: ${OTHER_IMAGE}`,
    ]);

    await kubectl("annotate", app.target, "team=newer");
    expect(await app.ok("rollout undo @")).toMatchObject({ restored: 1, resources: [{ state: "ready" }] });
    expect((await app.pods()).map(({ spec }) => spec.containers[0].image)).toEqual([IMAGE]);
    expect((await app.live()).metadata.annotations.team).toBe("newer");
    expect(await agreedHistory()).toEqual([`2 ${OTHER_IMAGE}`, `3 ${IMAGE} current`]);

    await kubectl("rollout", "undo", app.target);
    await app.ok("rollout status @ --revision 4");
    expect(await agreedHistory()).toEqual([`3 ${IMAGE}`, `4 ${OTHER_IMAGE} current`]);
    expect(await app.run("rollout status @ --revision 3")).toMatchObject({
      code: 1,
      result: { problems: [{ code: "superseded" }] },
    });

    const before = await app.podUids();
    await app.ok("rollout restart @");
    const [pod, ...others] = await app.pods();
    expect([before.includes(pod.metadata.uid), others]).toEqual([false, []]);
    expect(pod.metadata.annotations[RESTARTED_AT]).toMatch(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/);
  },
);

test.for(KINDS)("$kind: a pause holds a new image back until resume", async ({ kind, build }, { sandbox }) => {
  const app = handleFor(sandbox, kind);
  await app.create(build());
  await app.ok("rollout status @");
  const [{ spec }, uids] = [await app.live(), await app.podUids()];

  expect(await app.ok("rollout pause @")).toMatchObject({ resources: [{ action: "updated" }], paused: [{ kind }] });
  expect((await app.ok("rollout pause @")).resources).toMatchObject([{ action: "unchanged" }]);
  expect((await app.ok(`set image @ app=${OTHER_IMAGE}`)).resources).toMatchObject([{ state: "unverified" }]);
  expect((await app.run("rollout restart @")).result.problems).toMatchObject([{ code: "workload-paused" }]);
  await until(async () => {
    const { metadata, status } = await app.live();
    return status.observedGeneration === metadata.generation;
  });
  expect(await app.podUids()).toEqual(uids);

  expect((await app.ok("rollout resume @")).resources).toMatchObject([{ action: "updated", state: "ready" }]);
  expect((await app.pods()).map((pod) => pod.spec.containers[0].image)).toEqual([OTHER_IMAGE]);
  expect({ ...(await app.live()).spec, template: undefined }).toEqual({ ...spec, template: undefined });
  expect((await app.ok("rollout resume @")).resources).toMatchObject([{ action: "unchanged" }]);
});

test.for(KINDS)(
  "$kind: the next deploy leaves nothing of these commands but restartedAt",
  async ({ kind, build }, { sandbox, deploy }) => {
    const app = handleFor(sandbox, kind);
    const idle = { replicas: 0, pod: { nodeSelector: { absent: "true" } } };
    const withExtra = build({ ...idle, container: { env: [{ name: "EXTRA", value: "1" }] } });
    for (const manifest of [withExtra, build(idle)]) expect((await deploy(manifest)).code).toBe(0);
    const deployed = await app.live();

    expect((await app.ok("rollout undo @")).warnings).toContainEqual(
      expect.objectContaining({ code: "release-managed" }),
    );
    for (const line of [`set image @ app=${OTHER_IMAGE}`, "rollout restart @", "rollout pause @"]) await app.ok(line);
    const stamp = (await app.live()).spec.template.metadata.annotations[RESTARTED_AT];
    const { code, stderr } = await deploy(build(idle), "--resume");
    expect(code, stderr).toBe(0);

    const { spec, metadata } = await app.live();
    const { template } = deployed.spec;
    template.metadata.annotations = { ...template.metadata.annotations, [RESTARTED_AT]: stamp };
    expect(spec).toEqual(deployed.spec);
    expect(Object.keys(metadata.annotations)).toEqual(Object.keys(deployed.metadata.annotations));
    expect(metadata.labels).toEqual(deployed.metadata.labels);
  },
);

test.for(KINDS.slice(1))(
  "$kind: OnDelete is restarted one pod at a time",
  async ({ kind, build }, { sandbox, gate, start }) => {
    const app = handleFor(sandbox, kind);
    const stop = gate.openAll();
    await app.create(
      build({
        replicas: 2,
        gated: true,
        spec: { updateStrategy: { type: "OnDelete" } },
      }),
    );
    await app.ok("rollout status @");
    await stop();
    const old = await app.podUids();

    const restart = start(["rollout", "restart", app.target]);
    for (let left = old.length - 1; left >= 0; left--) {
      const held = await gate.held();
      expect((await app.podUids()).filter((uid) => old.includes(uid))).toHaveLength(left);
      await gate.open(...held);
    }
    expect(await restart.exited).toMatchObject({ code: 0 });
  },
);

test.for(KINDS)(
  "$kind: history survives an orphaning delete, and a dry run's object can be applied",
  async ({ kind, build }, { sandbox, kubectl, tiderun, file }) => {
    const app = handleFor(sandbox, kind);
    const idle = (image) => build({ image, replicas: 0, pod: { nodeSelector: { absent: "true" } } });
    for (const [index, image] of [IMAGE, OTHER_IMAGE].entries()) {
      await app.create(idle(image));
      await app.ok(`rollout status @ --revision ${index + 1}`);
    }
    await kubectl("delete", app.target, "--cascade=orphan");
    await app.create(idle(OTHER_IMAGE));
    expect(await app.ok("rollout history @")).toMatchObject([{ revision: 1 }, { revision: 2, current: true }]);

    const printed = await Promise.all(
      ["--dry-run", "--dry-run=client"].map((flag) => tiderun(["rollout", "undo", app.target, flag, "-o", "yaml"])),
    );
    expect(printed[1].stdout).toBe(printed[0].stdout);
    expect(await app.image()).toBe(OTHER_IMAGE);
    await kubectl("apply", "-f", file("undone.yaml", printed[0].stdout));
    expect(await app.image()).toBe(IMAGE);
  },
);

test("targets, * and init containers; and one bad name or target writes nothing", async ({
  sandbox,
  apply,
  list,
  file,
}) => {
  const { run, ok } = handleFor(sandbox, "Deployment");
  const pod = { initContainers: [{ name: "setup", image: IMAGE, command: ["true"] }] };
  const manifests = [deployment({ replicas: 0, pod }), statefulSet({ replicas: 0, pod })];
  for (const { metadata } of manifests) metadata.labels = { tier: "shop" };
  await apply(manifests);
  const images = async () =>
    [...(await list("Deployment")), ...(await list("StatefulSet"))].flatMap(({ spec: { template } }) =>
      [...template.spec.initContainers, ...template.spec.containers].map(({ image }) => image),
    );

  const refusals = {
    "set image deploy/web web=a:2 nope=b:2": "unknown-container",
    "set image deploy/web web=a:": "usage",
    "set image deploy/web": "usage",
    "set image deploy/web sts/absent web=a:2": "workload-not-found",
    "rollout status -l tier=absent": "workload-not-found",
    "rollout undo -l tier=shop --to-revision 1": "usage",
    "rollout history deploy web --revision 9": "revision-not-found",
  };
  for (const [line, code] of Object.entries(refusals)) {
    expect(await run(line), line).toMatchObject({ code: 2, result: { problems: [{ code }] } });
  }
  for (const line of ["set image -l tier=shop *=a:2", "rollout restart --all", "rollout pause sts db"]) {
    expect((await ok(`${line} --dry-run`)).changes[0].diff, line).toMatch(/^\+/m);
  }
  expect(await images()).toEqual([IMAGE, IMAGE, IMAGE, IMAGE]);

  await ok("set image -l tier=shop *=a:2 db=b:2");
  expect(await images()).toEqual(["a:2", "a:2", "a:2", "b:2"]);
  await ok(`set image -f ${file("shop.yaml", manifests)} setup=c:3 --no-wait`);
  expect(await images()).toEqual(["c:3", "a:2", "c:3", "b:2"]);
});

test("a missing permission is named before anything is written", async ({ sandbox, apply, kubeconfigFor }) => {
  const app = handleFor(sandbox, "Deployment");
  await apply(deployment({ name: "app", replicas: 0 }));
  const rules = [{ apiGroups: ["apps"], resources: ["deployments", "replicasets"], verbs: ["get", "list", "patch"] }];
  const line = `set image @ app=${OTHER_IMAGE} --kubeconfig ${await kubeconfigFor({ rules })}`;
  const { code, stderr } = await app.run(line);
  expect([code, await app.image()]).toEqual([2, IMAGE]);
  expect(stderr).toMatch(/may not list, watch pods/);
  await app.ok(`${line} --no-wait`);
  expect(await app.image()).toBe(OTHER_IMAGE);
});

test("a blue-green Deployment's plain name means the version that has the traffic", async ({ sandbox, apply }) => {
  const version = (hash, active) => {
    const annotations = { "tiderun.dev/version-of": "app", "tiderun.dev/active": active };
    const manifest = deployment({ name: `app-${hash}`, replicas: 0, annotations });
    return { ...manifest, metadata: { ...manifest.metadata, labels: { "tiderun.dev/version": hash } } };
  };
  await apply([version("a", "false"), version("b", "true")]);
  expect((await handleFor(sandbox, "Deployment").ok("rollout status @")).resources).toMatchObject([{ name: "app-b" }]);
});
