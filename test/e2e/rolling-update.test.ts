import { startFaultProxy } from "../support/fault-proxy.ts";
import {
  containerOf,
  containerTest,
  deployment,
  expect,
  IMAGE,
  type Json,
  OTHER_IMAGE,
  replicaSet,
  replicationController,
  service,
  test,
  until,
} from "../support/index.ts";
import type { Sandbox } from "../support/sandbox.ts";

const UPDATE = ["rolling-update", "web", "--image", OTHER_IMAGE];

const autoscaler = {
  apiVersion: "autoscaling/v2",
  kind: "HorizontalPodAutoscaler",
  metadata: { name: "web" },
  spec: { maxReplicas: 2, scaleTargetRef: { apiVersion: "v1", kind: "ReplicationController", name: "web" } },
};

const podsOf = async ({ list }: Sandbox) =>
  (await list("Pod", "app=web")).filter(({ metadata }) => !metadata.deletionTimestamp);
const uidsOf = async (box: Sandbox) => (await podsOf(box)).map(({ metadata }): string => metadata.uid).toSorted();
const imagesOf = async (box: Sandbox) => (await podsOf(box)).map((pod) => containerOf(pod).image);
const codesOf = (problems: Json[]) => problems.map(({ code }) => code);

async function running(box: Sandbox, controller: Json, ...others: Json[]) {
  await box.apply([controller, ...others]);
  const reference = `ReplicationController/${controller.metadata.name}`;
  await until(async () => (await box.get(reference)).status.readyReplicas === controller.spec.replicas);
}

async function run(box: Sandbox, ...args: string[]) {
  const { code, stdout, stderr } = await box.tiderun([...args, "-o", "json"]);
  return { code, stderr, result: JSON.parse(stdout) };
}

containerTest(
  "no request fails during the handover, the update or the way back",
  async ({ sandbox, traffic, get, kubectl, file }) => {
    const graceful = {
      replicas: 2,
      container: { lifecycle: { preStop: { sleep: { seconds: 5 } } } },
      pod: { terminationGracePeriodSeconds: 10 },
    };
    await running(sandbox, replicationController(graceful), service(), autoscaler);
    const stream = await traffic.stream("web");
    const next = file("next.yaml", replicationController({ ...graceful, version: "v2" }));
    const { code, stderr, result } = await run(sandbox, "rolling-update", "web", "-f", next);
    expect(code, stderr).toBe(0);
    expect(result.warnings).toEqual([]);
    expect(result.resources.map(({ kind, action }: Json) => `${action} ${kind}`)).toEqual([
      "created Deployment",
      "updated HorizontalPodAutoscaler",
      "pruned ReplicationController",
    ]);
    expect(stderr.match(/scaled/gi)).toHaveLength(4);
    await stream.saw("v2");
    expect(await get("ReplicationController/web")).toBeUndefined();
    expect((await get("Deployment/web")).spec.selector).toEqual({ matchLabels: { app: "web" } });
    expect((await get("HorizontalPodAutoscaler/web")).spec.scaleTargetRef).toEqual({
      apiVersion: "apps/v1",
      kind: "Deployment",
      name: "web",
    });
    expect(await kubectl("rollout", "history", "deployment/web", "--revision", "1")).toMatch(/VERSION:\s+v1/);

    // Going back a second time stays back.
    for (const restored of [1, 3]) {
      expect(await run(sandbox, "rolling-update", "web", "--rollback")).toMatchObject({
        code: 0,
        result: { restored },
      });
      expect((await podsOf(sandbox)).map((pod) => containerOf(pod).env[0].value)).toEqual(["v1", "v1"]);
    }
    const { failed, counts } = await stream.stop();
    expect(failed).toBe(0);
    expect(Object.keys(counts).toSorted()).toEqual(["v1", "v2"]);
  },
);

test("SIGKILL after each write loses no pod, and the next run goes on", async ({
  sandbox,
  options,
  start,
  get,
  gate,
  list,
}) => {
  await running(sandbox, replicationController({ replicas: 2 }), autoscaler);
  const before = await uidsOf(sandbox);
  const args = [
    "rolling-update",
    "web",
    "site",
    "-f",
    sandbox.file("next.yaml", replicationController({ replicas: 2, gated: true })),
  ];
  const proxy = await startFaultProxy(options.kubeconfig);
  const seen: string[] = [];
  let victim: ReturnType<typeof start> | undefined;
  proxy.afterWrite(async ({ method, path, body }) => {
    const write = `${method} ${path.split("/").slice(6 - Number(path.startsWith("/api/")))[0]}${body.includes("gate") ? " template" : ""}`;
    if (seen.includes(write)) return;
    seen.push(write);
    victim?.signal("SIGKILL");
    await victim?.exited;
  });
  try {
    while (!seen.at(-1)?.endsWith("template")) {
      victim = start([...args, "--kubeconfig", proxy.kubeconfig]);
      const { code, stderr } = await victim.exited;
      expect(code, stderr).toBeNull();
      const uids = await uidsOf(sandbox);
      expect(seen.at(-1)?.endsWith("template") ? uids.filter((uid) => before.includes(uid)) : uids).toEqual(before);
    }
  } finally {
    proxy.close();
  }
  expect(seen).toEqual(
    expect.arrayContaining([
      "POST deployments",
      "PATCH horizontalpodautoscalers",
      "DELETE replicationcontrollers",
      "POST replicasets",
    ]),
  );
  await gate.held();
  const old = (await podsOf(sandbox)).filter(({ metadata }) => before.includes(metadata.uid));
  expect(
    old.map(({ metadata, status }) => [metadata.ownerReferences[0].kind, status.containerStatuses[0].restartCount]),
  ).toEqual([
    ["ReplicaSet", 0],
    ["ReplicaSet", 0],
  ]);

  gate.openAll();
  expect(await run(sandbox, ...args)).toMatchObject({ code: 0 });
  expect((await get("Deployment/site")).status).toMatchObject({ replicas: 2, updatedReplicas: 2, readyReplicas: 2 });
  const revisions = (await list("ReplicaSet")).map(
    ({ metadata }): string => metadata.annotations["deployment.kubernetes.io/revision"],
  );
  expect(revisions.toSorted()).toEqual(["1", "2"]);
});

test("Ctrl-C pauses, a second run goes on, and --rollback works half way", async ({
  sandbox,
  start,
  get,
  gate,
  file,
}) => {
  await running(sandbox, replicationController({ replicas: 2 }));
  const args = ["rolling-update", "web", "-f", file("next.yaml", replicationController({ replicas: 2, gated: true }))];
  for (const step of ["first", "second"]) {
    const update = start([...args, "-o", "ndjson"]);
    await update.event("health");
    expect((await get("Deployment/web")).spec.paused).toBeUndefined();
    if (step === "second") {
      await gate.open(...(await gate.held()));
      await update.event(({ type, current, to }) => type === "scaled" && current && to === 2);
    }
    await gate.held();
    update.signal("SIGINT");
    const { code, stderr } = await update.exited;
    expect(code, stderr).toBe(130);
    expect(stderr).toContain("rolling-update web --rollback");
    expect((await get("Deployment/web")).spec.paused).toBe(true);
  }
  expect(await run(sandbox, "rolling-update", "web", "--rollback")).toMatchObject({ code: 0, result: { restored: 1 } });
  expect((await podsOf(sandbox)).map(({ spec }) => spec.containers[0].readinessProbe.httpGet.path)).toEqual(["/", "/"]);
});

test("a bad image is rolled back onto the very pods that were running", async ({ sandbox }) => {
  await running(sandbox, replicationController(), service());
  const before = await uidsOf(sandbox);
  const { code, result } = await run(
    sandbox,
    "rolling-update",
    "rc/web",
    "--image",
    "busybox:no-such-tag",
    "--poll-interval",
    "3s",
  );
  expect(code).toBe(1);
  expect(result).toMatchObject({
    problems: [{ code: "image-not-found" }],
    rollback: { toRevision: 1, outcome: "succeeded" },
  });
  expect(codesOf(result.warnings)).toEqual(["ignored-flag", "may-drop-requests"]);
  expect(await run(sandbox, "rolling-update", "web", "--rollback")).toMatchObject({ code: 0 });
  expect(await uidsOf(sandbox)).toEqual(before);
});

test("an old script, with a new name and label for each version, keeps working", async ({ sandbox, get, file }) => {
  const versioned = (version: string) => {
    const controller = replicationController({ version });
    controller.metadata.name = `web-${version}`;
    controller.spec.selector.version = controller.spec.template.metadata.labels.version = version;
    return controller;
  };
  await running(sandbox, versioned("v1"));
  for (const [old, next] of [
    ["v1", "v2"],
    ["v2", "v3"],
  ] as const) {
    const { code, stderr, result } = await run(
      sandbox,
      "rolling-update",
      `web-${old}`,
      "-f",
      file("next.yaml", versioned(next)),
    );
    expect(code, stderr).toBe(0);
    expect(codesOf(result.warnings)).toEqual(["label-kept"]);
    expect(containerOf(await get("Deployment/web-v1")).env[0].value).toBe(next);
  }
});

test("deployment/NAME takes the old flags", async ({ sandbox, apply, get }) => {
  const web = deployment();
  web.spec.template.spec.containers.push({ name: "side", image: IMAGE, command: ["sleep", "86400"] });
  await apply(web);
  const args = ["rolling-update", "deployment/web", "--image", OTHER_IMAGE];
  expect((await run(sandbox, ...args)).result.problems).toMatchObject([{ hint: expect.stringContaining("web, side") }]);
  const flags = ["--container", "side", "--image-pull-policy", "Always", "--update-period", "1s", "--timeout", "4m"];
  const { code, stderr } = await run(sandbox, ...args, ...flags);
  expect(code, stderr).toBe(0);
  const containers = [{ image: IMAGE }, { image: OTHER_IMAGE, imagePullPolicy: "Always" }];
  expect((await get("Deployment/web")).spec).toMatchObject({ minReadySeconds: 1, template: { spec: { containers } } });
});

test("a dry run and each refusal leave the ReplicationController as it is", async ({
  sandbox,
  get,
  file,
  apply,
  patch,
  remove,
  tiderun,
  kubeconfigFor,
}) => {
  await running(sandbox, replicationController());
  const refusal = async (...args: string[]) => {
    const { code, result, stderr } = await run(sandbox, ...args);
    expect(code, stderr).toBe(2);
    return result.problems[0].code;
  };
  const dryRun = await tiderun([...UPDATE, "--dry-run"]);
  expect(dryRun.stdout).toMatch(
    /create Deployment\/web[^]*\+\s+image: busybox:1.37[^]*remove ReplicationController\/web/,
  );
  expect(await refusal("rolling-update", "web")).toBe("usage");
  expect(await refusal(...UPDATE, "--rollback")).toBe("usage");
  expect(await refusal(...UPDATE, "--container", "nope")).toBe("unknown-container");
  expect(await refusal("rolling-update", "nope", "--image", IMAGE)).toBe("workload-not-found");
  expect(await refusal("rolling-update", "web", "--rollback")).toBe("revision-not-found");
  expect(await refusal("rolling-update", "web", "-f", file("two.yaml", [replicationController(), service()]))).toBe(
    "usage",
  );
  const invalid = file("invalid.yaml", replicationController({ container: { name: "Not Valid" } }));
  expect(await refusal("rolling-update", "web", "-f", invalid)).toBe("invalid-manifest");
  const rules = [{ apiGroups: ["", "apps"], resources: ["*"], verbs: ["get", "list", "watch", "create", "patch"] }];
  expect(await refusal(...UPDATE, "--kubeconfig", await kubeconfigFor({ rules }))).toBe("forbidden");

  const stray = replicaSet({ name: "stray", replicas: 0 });
  await apply({ ...stray, metadata: { name: "stray", labels: { app: "web" } } });
  expect(await refusal(...UPDATE)).toBe("not-taken-over");
  await remove("ReplicaSet/stray");
  // Its pods still run the old image, so an update that changed nothing would be a false success.
  await patch("ReplicationController/web", {
    spec: { template: { spec: { containers: [{ name: "web", image: OTHER_IMAGE }] } } },
  });
  expect(await refusal(...UPDATE)).toBe("not-taken-over");
  expect(await get("Deployment/web")).toBeUndefined();
  expect((await get("ReplicationController/web")).metadata.deletionTimestamp).toBeUndefined();
  expect(await imagesOf(sandbox)).toEqual([IMAGE]);
});
