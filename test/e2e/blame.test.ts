// A deploy fails for what it broke, before any write where that can be known, and for nothing else.
import { shop, versionsIn } from "../support/blue-green.ts";
import {
  claim,
  configMap,
  containerTest,
  daemonSet,
  deployment,
  expect,
  type Json,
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
  livePods,
  MISSING_IMAGE,
  namesOf,
  passes,
  versionOf,
} from "../support/verdicts.ts";

const ingress = (name: string, annotations?: object) => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "Ingress",
  metadata: { name: "front", annotations },
  spec: { defaultBackend: { service: { name, port: { number: 80 } } } },
});

test("an Ingress may not lose its backend, in a plan or in a deploy, unless that is meant", async ({
  sandbox,
  deploy,
  get,
}) => {
  const app = [deployment(), service()];
  await passes(deploy([...app, ingress("web")]));
  for (const command of [
    () => ask(sandbox, ["plan", "app"], [...app, ingress("wbe")]),
    () => deploy([deployment(), ingress("web")]),
  ])
    expect((await exits(2, command())).problems).toMatchObject([{ code: "missing-backend", object: "Ingress/front" }]);
  expect(await get("Service/web")).toBeDefined();
  const { warnings } = await passes(deploy([...app, ingress("wbe", { "tiderun.dev/wait": "false" })]));
  expect(codesOf(warnings)).toEqual(["missing-backend"]);
});

test("a prune may not cut off an Ingress or a Service outside the release", async ({ apply, deploy, remove }) => {
  const api = deployment({ name: "api" });
  await passes(deploy([deployment(), service(), api]));
  await apply([ingress("web"), service({ name: "api" })]);
  expect((await exits(2, deploy(deployment()))).problems).toMatchObject([
    { object: "Ingress/front" },
    { object: "Service/api" },
  ]);
  await Promise.all([remove("Ingress/front"), remove("Service/api")]);
  await passes(deploy(deployment()));
});

test("a Service may not move to a port number that nothing declares", async ({ deploy }) => {
  const app = (targetPort: number, version = "v1") => [
    deployment({ version }),
    service({ spec: { ports: [{ port: 80, targetPort }] } }),
  ];
  await passes(deploy(app(8080)));
  expect(codesOf((await exits(2, deploy(app(8081)))).problems)).toEqual(["undeclared-port"]);
  expect(codesOf((await passes(deploy(app(8081, "v2")))).warnings)).toEqual(["undeclared-port"]);
});

test("a Service that selects nothing fails however often it is deployed", async ({ deploy }) => {
  for (const _ of [1, 2]) expect(codesOf((await exits(1, deploy(service()))).problems)).toEqual(["selects-nothing"]);
});

test("a Service may select by labels that pods gain later", async ({ deploy }) => {
  const selecting = (name: string, labels: object) => service({ name, spec: { selector: { app: "db", ...labels } } });
  const first = selecting("first", { "statefulset.kubernetes.io/pod-name": "db-0" });
  const { resources } = await passes(deploy([statefulSet(), first, selecting("leader", { role: "leader" })]));
  expect(resources).toMatchObject([
    { state: "ready" },
    { name: "first", state: "ready" },
    { name: "leader", state: "unverified" },
  ]);
});

test("a label on a workload that was already broken fails no deploy", async ({
  sandbox,
  deploy,
  gate,
  get,
  remove,
  startDeploy,
}) => {
  const release = (version: string, options: object = {}): Json[] => {
    const worker = deployment({ name: "worker", gated: true, ...options });
    return [deployment({ version }), { ...worker, metadata: { name: "worker", labels: { chart: version } } }];
  };
  const first = startDeploy(release("v1"));
  const [pod] = await gate.held();
  await gate.open(pod);
  await passes(ended(first));
  await remove(`Pod/${pod}`);
  await until(
    async () =>
      !(await get("Deployment/worker")).status.readyReplicas && (await livePods(sandbox, "worker")).length > 0,
  );

  expect(codesOf((await passes(deploy(release("v2")))).warnings)).toEqual(["already-unhealthy"]);
  expect(versionOf(await get("Deployment/web"))).toBe("v2");
  const { problems } = await exits(3, deploy(release("v3", { image: MISSING_IMAGE }), "--timeout", "10s"));
  expect(problems).toMatchObject([{ object: "Deployment/worker" }]);
});

containerTest(
  "an app may crash while its database starts, and gets its restarts afterwards",
  async ({ gate, startDeploy }) => {
    const app = deployment({ script: "exit 1" });
    const running = startDeploy([statefulSet({ gated: true }), service({ name: "db" }), app], "--max-restarts", "0");
    await running.event(
      ({ type, detail }) => type === "health" && detail.includes("does not count while StatefulSet/db"),
    );
    await gate.open(...(await gate.held()));
    const { problems, resources } = await exits(1, ended(running));
    expect([problems, resources]).toMatchObject([
      [{ object: "Deployment/web" }],
      [{ name: "db", state: "ready" }, {}, {}],
    ]);
  },
);

test.for([
  [
    "host port",
    (name: string, annotations?: Json) =>
      daemonSet({
        name,
        annotations,
        container: { ports: [{ containerPort: 8080, hostPort: 20_000 + (process.pid % 9000) }] },
      }),
  ],
  [
    "single-writer claim",
    (name: string, annotations?: Json) =>
      deployment({
        name,
        annotations,
        pod: { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] },
      }),
  ],
] as const)(
  "a renamed workload gets its predecessor's %s only with replace",
  async ([held, workload], { sandbox, deploy }) => {
    const common = [claim({ annotations: { "tiderun.dev/wait": "false" } }), configMap()];
    const { kind } = workload("old");
    await passes(deploy([...common, workload("old")]));
    expect((await exits(2, deploy([...common, workload("new")]))).problems).toMatchObject([
      { code: "predecessor-clash", message: expect.stringContaining(held) },
    ]);

    const next = workload("new", { "tiderun.dev/replace": "true" });
    const broken = structuredClone(next);
    broken.spec.template.spec.containers[0].image = MISSING_IMAGE;
    await exits(1, deploy([...common, broken]));
    expect(await namesOf(sandbox, kind)).toEqual(["old"]);
    expect(actionsOf((await passes(deploy([...common, next]))).resources)).toMatchObject({ [`${kind}/old`]: "pruned" });
    await sandbox.remove(`${kind}/new`);
  },
);

test("a blue-green Deployment with no replicas moves on, and is not what a rollback prefers", async ({
  sandbox,
  deploy,
}) => {
  const annotations = { "tiderun.dev/drain": "0s" };
  await passes(deploy(shop({ annotations })));
  await passes(deploy(shop({ annotations, version: "v2", replicas: 0 })));
  expect(await versionsIn(sandbox)).toEqual(["v2"]);
  await passes(deploy(shop({ annotations, version: "v3" })));
  expect((await passes(ask(sandbox, ["rollback", "app"]))).restored).toBe(1);
});
