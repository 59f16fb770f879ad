import { blueGreen, runsOf, shop, startDrain, versionsIn } from "../support/blue-green.ts";
import {
  configMap,
  containerTest,
  deployment,
  expect,
  job,
  secret,
  SERVE,
  service,
  test,
  until,
} from "../support/index.ts";

const MISSING = "busybox:no-such-tag";
const NO_DRAIN = { "tiderun.dev/drain": "0s" };

const AUTOSCALER = {
  apiVersion: "autoscaling/v2",
  kind: "HorizontalPodAutoscaler",
  metadata: { name: "web" },
  spec: { scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" }, maxReplicas: 5 },
};
const BUDGET = {
  apiVersion: "policy/v1",
  kind: "PodDisruptionBudget",
  metadata: { name: "web" },
  spec: { maxUnavailable: 1, selector: { matchLabels: { app: "web" } } },
};
const FOLLOWERS = [AUTOSCALER, BUDGET];

containerTest(
  "a good deploy, a failed one and a rollback lose no request",
  async ({ sandbox, deploy, tiderun, traffic, gate }) => {
    expect((await deploy(shop())).code).toBe(0);
    const stream = await traffic.stream("web");

    const failed = await deploy(shop({ version: "bad", image: MISSING }));
    expect(failed.result).toMatchObject({ outcome: "failed", rollback: { toRevision: 1, outcome: "succeeded" } });
    expect(await versionsIn(sandbox)).toEqual(["v1"]);

    // The smoke test holds the deploy while the new version is ready and has no traffic.
    const smoke = job({ name: "smoke", gated: true, annotations: { "tiderun.dev/stage": "after" } });
    const deploying = deploy([...shop({ version: "v2" }), smoke]);
    const [pod] = await gate.held(1, "app=smoke");
    await until(async () => (await traffic.request("web-preview")) === "v2");
    expect((await stream.stop()).counts).toEqual({ v1: expect.any(Number) });

    const second = await traffic.stream("web");
    await gate.open(pod);
    const good = await deploying;
    expect(good.code, good.stderr).toBe(0);
    expect(await versionsIn(sandbox)).toEqual(["v2"]);
    await second.saw("v2");

    const back = await tiderun(["rollback", "app"]);
    expect(back.code, back.stderr).toBe(0);
    expect(await versionsIn(sandbox)).toEqual(["v1"]);
    expect(runsOf((await second.stop()).answers)).toEqual(["v1", "v2", "v1"]);
  },
);

containerTest(
  "a hold is aborted, replaced and promoted, and its config never reaches the old pods",
  async ({ sandbox, deploy, tiderun, traffic, list, remove, logs }) => {
    const container = { envFrom: [{ configMapRef: { name: "settings" } }, { secretRef: { name: "credentials" } }] };
    const release = (colour: string) => [
      ...shop({
        replicas: 2,
        container,
        script: `VERSION=$COLOUR; ${SERVE}`,
        pod: { terminationGracePeriodSeconds: 10 },
      }),
      configMap({ data: { COLOUR: colour } }),
      secret(),
    ];
    const outcomes = async () =>
      JSON.parse((await tiderun(["history", "app", "-o", "json"])).stdout).map(({ outcome }) => outcome);
    expect((await deploy(release("blue"))).code).toBe(0);
    const [old] = await list("Pod", "app=web");

    const held = await deploy(release("green"), "--no-promote");
    expect(held.result, held.stderr).toMatchObject({ outcome: "succeeded", held: true });
    expect(await outcomes()).toEqual(["succeeded", "held"]);
    const known = new Set((await list("Pod", "app=web")).map(({ metadata }) => metadata.name));
    await remove(`Pod/${old.metadata.name}`);
    const said = await until(async () =>
      logs((await list("Pod", "app=web")).find(({ metadata }) => !known.has(metadata.name)).metadata.name),
    );
    expect(said).toContain("serving blue");
    await until(async () => !(await list("Pod", "app=web")).some(({ metadata }) => metadata.uid === old.metadata.uid));

    const stream = await traffic.stream("web");
    expect((await tiderun(["abort", "app"])).code).toBe(0);
    expect(await list("Deployment")).toHaveLength(1);
    expect((await tiderun(["promote", "app"])).stderr).toContain("not-held");

    expect((await deploy(release("red"), "--no-promote")).code).toBe(0);
    expect((await deploy(release("teal"), "--no-promote")).code).toBe(0);
    expect(await list("Deployment")).toHaveLength(2);
    const promoted = await tiderun(["promote", "app"]);
    expect(promoted.code, promoted.stderr).toBe(0);
    await stream.saw("teal");
    expect(runsOf((await stream.stop()).answers)).toEqual(["blue", "teal"]);
    expect(await outcomes()).toEqual(["succeeded", "aborted", "aborted", "succeeded"]);
    expect(await versionsIn(sandbox)).toHaveLength(1);
    const colours = (await list("ConfigMap")).flatMap(({ data }) => data.COLOUR ?? []);
    expect(colours).toEqual(["teal", "teal"]);
  },
);

containerTest(
  "the strategy is turned on and off with no failed request",
  async ({ sandbox, deploy, tiderun, traffic, get }) => {
    const container = { envFrom: [{ configMapRef: { name: "settings" } }] };
    const settings = (level: string) => configMap({ data: { level } });
    expect((await deploy([deployment({ container }), service(), settings("one")])).code).toBe(0);
    const first = await traffic.stream("web");
    const on = [...shop({ version: "v2", container }), settings("two")];

    expect((await deploy(on, "--no-promote")).code).toBe(0);
    await until(async () => (await traffic.request("web-preview")) === "v2");
    expect((await get("ConfigMap/settings")).data.level).toBe("one");
    const aborted = await tiderun(["abort", "app"]);
    expect(aborted.code, aborted.stderr).toBe(0);
    expect((await get("Service/web")).spec.selector).toEqual({ app: "web" });
    expect((await first.stop()).counts).toEqual({ v1: expect.any(Number) });

    const stream = await traffic.stream("web");
    const turnedOn = await deploy(on);
    expect(turnedOn.code, turnedOn.stderr).toBe(0);
    expect(await get("Deployment/web")).toBeUndefined();
    expect((await get("ConfigMap/settings")).data.level).toBe("two");
    await stream.saw("v2");

    const turnedOff = await deploy([deployment({ version: "v3", container }), service(), settings("two")]);
    expect(turnedOff.code, turnedOff.stderr).toBe(0);
    await stream.saw("v3");
    expect(runsOf((await stream.stop()).answers)).toEqual(["v1", "v2", "v3"]);
    expect(await versionsIn(sandbox)).toEqual(["v3"]);
    expect((await get("Service/web")).spec.selector).toEqual({ app: "web" });
    expect(await get("Service/web-preview")).toBeUndefined();
  },
);

containerTest(
  "a signal at each step leaves the Service answering, and the next deploy finishes",
  async ({ sandbox, deploy, startDeploy, traffic, get, patch }) => {
    expect((await deploy(shop())).code).toBe(0);
    const stream = await traffic.stream("web");
    const stops = [
      ["main", "SIGKILL"],
      ["switch", "SIGINT"],
      ["switch", "SIGKILL"],
      ["drain", "SIGKILL"],
    ] as const;
    for (const [stage, signal] of stops) {
      const running = startDeploy(shop({ version: "v2", annotations: { "tiderun.dev/drain": "1h" } }));
      // An earlier run may have got past this stage before its signal arrived.
      await running.event(({ type, name }) => type === "stage" && (name === stage || name === "drain"));
      running.signal(signal);
      await running.exited;
      if (await get("Lease/tiderun.app")) await patch("Lease/tiderun.app", { spec: { leaseDurationSeconds: 1 } });
    }
    const last = await deploy(shop({ version: "v2" }));
    expect(last.code, last.stderr).toBe(0);
    await stream.saw("v2");
    expect(runsOf((await stream.stop()).answers)).toEqual(["v1", "v2"]);
    expect(await versionsIn(sandbox)).toEqual(["v2"]);
  },
);

test("a failure during the drain switches straight back, even with --on-failure keep", async ({
  sandbox,
  deploy,
  gate,
  get,
}) => {
  expect((await deploy([...shop(), ...FOLLOWERS])).code).toBe(0);
  const { selector } = (await get("Service/web")).spec;
  const { running, pod } = await startDrain(sandbox, FOLLOWERS, "--on-failure", "keep");
  expect((await get("Service/web")).spec.selector).not.toEqual(selector);
  await gate.fail(pod);
  expect((await running.exited).code).toBe(1);
  expect(running.events().at(-1).result.problems).toMatchObject([{ code: "switch-failed" }]);
  expect((await get("Service/web")).spec.selector).toEqual(selector);
  const name = `web-${selector["tiderun.dev/version"]}`;
  expect((await get("HorizontalPodAutoscaler/web")).spec.scaleTargetRef.name).toBe(name);
  expect((await get("PodDisruptionBudget/web")).spec.selector.matchLabels).toEqual(selector);
  const again = await deploy([...shop({ version: "v3", annotations: NO_DRAIN }), ...FOLLOWERS]);
  expect(again.code, again.stderr).toBe(0);
});

test("a plain deploy that replaces a hold unties the Service before its pods roll", async ({
  sandbox,
  deploy,
  startDeploy,
  gate,
  get,
}) => {
  expect((await deploy([deployment(), service()])).code).toBe(0);
  expect((await deploy(shop({ version: "v2" }), "--no-promote")).result.held).toBe(true);
  const running = startDeploy([deployment({ version: "v3", gated: true }), service()]);
  const [pod] = await gate.held();
  await until(async () => !(await get("Service/web")).spec.selector["pod-template-hash"], { seconds: 30 });
  expect(await versionsIn(sandbox)).toEqual(["v3"]);
  await gate.open(pod);
  expect((await running.exited).code, running.stderr()).toBe(0);
});

test("with no revision to return to, abort spares the version that has the traffic", async ({
  sandbox,
  deploy,
  startDeploy,
  tiderun,
  gate,
}) => {
  const first = startDeploy(shop({ gated: true }));
  const [pod] = await gate.held();
  first.signal("SIGINT");
  await first.exited;
  await gate.open(pod);
  expect((await deploy(shop({ version: "v2" }), "--no-promote")).result.held).toBe(true);
  expect((await tiderun(["abort", "app"])).code).toBe(0);
  expect(await versionsIn(sandbox)).toEqual(["v1"]);
});

test("Deployments switch together, at the live count, and autoscalers and budgets follow", async ({
  deploy,
  startDeploy,
  tiderun,
  gate,
  get,
  list,
  patch,
}) => {
  const annotations = NO_DRAIN;
  const release = (version: string, gated = false, apiReplicas = 1) => [
    blueGreen({ version, annotations }),
    blueGreen({ name: "api", version, annotations, gated, replicas: apiReplicas }),
    service(),
    service({ name: "api" }),
    ...FOLLOWERS,
  ];
  const pointers = async () => {
    const [web, api, autoscaler, budget] = await Promise.all(
      ["Service/web", "Service/api", "HorizontalPodAutoscaler/web", "PodDisruptionBudget/web"].map((name) => get(name)),
    );
    const version = web.spec.selector["tiderun.dev/version"];
    expect(autoscaler.spec.scaleTargetRef.name).toBe(`web-${version}`);
    expect(budget.spec.selector.matchLabels["tiderun.dev/version"]).toBe(version);
    return { web: `web-${version}`, api: `api-${api.spec.selector["tiderun.dev/version"]}` };
  };
  expect((await deploy(release("v1"))).code).toBe(0);
  const before = await pointers();
  expect((await deploy(release("v1", false, 2))).code).toBe(0);
  expect(await pointers()).toEqual(before);
  expect((await get(`Deployment/${before.api}`)).spec.replicas).toBe(2);
  await patch(`Deployment/${before.web}`, { spec: { replicas: 2 } }, "scale");

  const running = startDeploy(release("v2", true));
  await running.event(
    ({ type, object, state }) =>
      type === "health" && object.name.startsWith("web-") && object.kind === "Deployment" && state === "ready",
  );
  const [pod] = await gate.held();
  expect(await pointers()).toEqual(before);
  await gate.open(pod);
  expect((await running.exited).code, running.stderr()).toBe(0);

  const after = await pointers();
  expect((await list("Deployment")).map(({ metadata, spec }) => [metadata.name, spec.replicas])).toEqual([
    [after.api, 1],
    [after.web, 2],
  ]);
  const status = await tiderun(["rollout", "status", "deployment/web", "-o", "json"]);
  expect(JSON.parse(status.stdout).resources).toMatchObject([{ name: after.web, state: "ready" }]);
  const again = await deploy(release("v2", true));
  expect(again.result.resources.filter(({ action }) => action !== "unchanged")).toEqual([]);
});

test("what would send traffic early is refused before any write", async ({ deploy, apply, list, remove }) => {
  await apply(service({ name: "outsider", spec: { selector: { app: "web" } } }));
  const outside = await deploy(shop());
  expect(outside.code).toBe(2);
  expect(outside.result.problems).toMatchObject([
    { code: "early-traffic", message: expect.stringContaining("Service/outsider") },
  ]);
  await remove("Service/outsider");

  await apply(deployment({ replicas: 0 }));
  expect((await deploy(shop())).result.problems).toMatchObject([
    { code: "early-traffic", hint: expect.stringContaining("Deploy once without") },
  ]);
  expect(await list("Deployment")).toHaveLength(1);
  expect(await list("Service")).toEqual([]);
});
