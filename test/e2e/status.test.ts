import {
  claim,
  configMap,
  containerTest,
  daemonSet,
  deployment,
  expect,
  job,
  type Json,
  secret,
  SERVE,
  service,
  statefulSet,
  test,
  until,
} from "../support/index.ts";

const ingress = (name, backend, port) => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "Ingress",
  metadata: { name },
  spec: {
    rules: [
      {
        host: `${name}.example`,
        http: { paths: [{ path: "/", pathType: "Prefix", backend: { service: { name: backend, port } } }] },
      },
    ],
  },
});

const outline = (nodes: Json[], depth = 0): string[] =>
  nodes.flatMap(({ kind, name, revision, state, children }) => [
    `${" ".repeat(depth)}${revision ? `revision ${revision}` : kind === "Pod" ? kind : `${kind}/${name}`} ${state}`,
    ...outline(children, depth + 1),
  ]);
const codesIn = ({ findings }) => findings.map(({ severity, object, code }) => `${severity} ${object} ${code}`);

test("a healthy release is a tree with no findings, read with one list a kind", async ({
  deploy,
  tiderun,
  apply,
  kubeconfigFor,
  namespace,
}) => {
  const app = [
    deployment(),
    service(),
    ingress("front", "web", { number: 80 }),
    job(),
    statefulSet(),
    daemonSet(),
    claim(),
    secret(),
  ];
  const [{ code, stderr }, viewer] = await Promise.all([deploy(app), kubeconfigFor({ clusterRole: "view" })]);
  expect(code, stderr).toBe(0);
  await apply(service({ name: "stray" }));

  const [traced, text, mermaid, whole, everywhere, viewed] = await Promise.all([
    tiderun(["status", "app", "--exit-code", "-o", "ndjson", "-v"]),
    tiderun(["status", "app"]),
    tiderun(["status", "app", "-o", "mermaid"]),
    tiderun(["status", "--exit-code", "-o", "json"]),
    tiderun(["status", "-A", "-o", "json"]),
    tiderun(["status", "app", "--kubeconfig", viewer]),
  ]);
  expect(traced.code, traced.stderr).toBe(0);
  const events = traced.stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const { tree, findings, releases } = events.at(-1).result;
  expect(findings).toEqual([]);
  expect(releases).toMatchObject([
    { name: "app", latest: { revision: 1, outcome: "succeeded" }, held: false, paused: [] },
  ]);
  expect(outline(tree.exposed)).toEqual([
    "Ingress/front unverified",
    " Service/web ready",
    "  Deployment/web ready",
    "   revision 1 ready",
    "    Pod ready",
  ]);
  expect(outline(tree.jobs)).toEqual(["Job/migrate ready", " Pod ready"]);
  expect(outline(tree.unexposed)).toEqual([
    "DaemonSet/agent ready",
    " revision 1 ready",
    "  Pod ready",
    "StatefulSet/db ready",
    " revision 1 ready",
    "  Pod ready",
  ]);
  expect(outline(tree.others)).toEqual(["PersistentVolumeClaim/data unverified"]);

  const requests = events.filter(({ type }) => type === "request");
  expect(new Set(requests.map(({ method }) => method))).toEqual(new Set(["GET"]));
  // Each kind of route, where the cluster has them, has its own definition to read.
  const paths = requests
    .filter(({ status }) => status === 200)
    .map(({ path }) => (path.includes("/customresourcedefinitions") ? path : path.split("?")[0]));
  expect(paths).toContain(`/api/v1/namespaces/${namespace}/pods`);
  expect(paths).toEqual([...new Set(paths)]);

  expect(text.stdout).toMatch(/Ingress\/front +front\.example\/ → web:80.*\n└─ ✔ Service\/web +80 → http\n/);
  expect(text.stdout).toMatch(/No findings\.\n$/);
  expect(mermaid.stdout).toMatch(/^flowchart LR\n[^]*n2\["Service\/web<br>80 → http"\]:::ready[^]*n1 --> n2/);

  expect(whole.code).toBe(1);
  expect(codesIn(JSON.parse(whole.stdout))).toEqual(["error Service/stray selects-nothing"]);
  expect(everywhere.code).toBe(0);
  expect(JSON.parse(everywhere.stdout).findings).toContainEqual(
    expect.objectContaining({ namespace, object: "Service/stray" }),
  );

  expect(viewed.stdout).toContain("Release app");
  expect(viewed.stdout).toMatch(/may not list them: .*Secret.*\n✔ No findings/);
});

test("broken references are errors, and doubtful set-ups are warnings", async ({ apply, tiderun, get }) => {
  const autoscaler = (name, target) => ({
    apiVersion: "autoscaling/v2",
    kind: "HorizontalPodAutoscaler",
    metadata: { name },
    spec: { maxReplicas: 2, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: target } },
  });
  const selecting = (name, app, targetPort) =>
    service({ name, spec: { selector: { app }, ports: [{ port: 80, targetPort }] } });
  const twin = deployment({ replicas: 0 });
  twin.metadata.name = "twin";
  const env = [{ name: "A", valueFrom: { configMapKeyRef: { name: "settings", key: "absent" } } }];
  await apply([
    deployment(),
    twin,
    configMap(),
    deployment({
      name: "needy",
      replicas: 0,
      container: {
        env,
        envFrom: [{ secretRef: { name: "keys" } }, { configMapRef: { name: "extras", optional: true } }],
      },
      pod: { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] },
    }),
    service(),
    selecting("typo", "neddy", 8080),
    selecting("named", "web", "https"),
    selecting("numbered", "web", 80),
    ingress("lost", "nowhere", { number: 80 }),
    ingress("portless", "web", { number: 8080 }),
    autoscaler("aimless", "gone"),
    autoscaler("blind", "web"),
    {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: { name: "strict" },
      spec: { minAvailable: 1, selector: { matchLabels: { app: "web" } } },
    },
  ]);
  await until(async () => (await get("PodDisruptionBudget/strict")).status.currentHealthy === 1);

  const { code, stdout } = await tiderun(["status", "-o", "json"]);
  const result = JSON.parse(stdout);
  expect(code).toBe(0);
  expect(codesIn(result).toSorted()).toEqual([
    "error Deployment/needy missing-reference",
    "error Deployment/needy missing-reference",
    "error Deployment/needy missing-reference",
    "error HorizontalPodAutoscaler/aimless missing-scale-target",
    "error Ingress/lost missing-backend",
    "error Ingress/portless missing-backend",
    "error Service/named unknown-target-port",
    "error Service/typo selects-nothing",
    "warning Deployment/twin overlapping-selectors",
    "warning HorizontalPodAutoscaler/blind missing-requests",
    "warning PodDisruptionBudget/strict blocks-eviction",
    "warning Service/numbered undeclared-port",
  ]);
  const about = (object) => result.findings.filter((finding) => finding.object === object);
  expect(about("Service/typo")[0].hint).toContain("app=needy, on the pods of Deployment/needy");
  expect(about("Deployment/needy").map(({ message }) => message)).toEqual([
    'ConfigMap "settings" has no key "absent"',
    'Secret "keys" does not exist',
    'PersistentVolumeClaim "data" does not exist',
  ]);
});

containerTest(
  "it gives the verdict's causes, and masks a Secret in a container's last words",
  async ({ apply, start, tiderun }) => {
    const envFrom = [{ secretRef: { name: "credentials" } }];
    await apply([
      secret(),
      deployment({ name: "typo", image: "busybox:no-such-tag" }),
      job({ script: 'echo "bad login $password" >/dev/termination-log; exit 3', container: { envFrom } }),
      deployment({
        name: "once",
        script: `test -e /state/ran || { touch /state/ran; exit 7; }; ${SERVE}`,
        container: { volumeMounts: [{ name: "state", mountPath: "/state" }] },
        pod: { volumes: [{ name: "state", emptyDir: {} }] },
      }),
    ]);
    const wanted = [
      "error Deployment/typo image-not-found",
      "error Job/migrate task-failed",
      "warning Deployment/once recent-restart",
    ];
    const watching = start(["status", "--watch", "-o", "ndjson"]);
    await watching.event((event) => event.type === "status" && codesIn(event.report).join() === wanted.join());
    const { code, stdout, stderr } = await tiderun(["status", "--exit-code"]);
    expect(code).toBe(1);
    expect(stdout).toContain("exited with code 3 (bad login ***)");
    expect(stdout).toMatch(/kubectl logs once-\S+ -c once --previous/);
    expect(stdout + stderr + watching.stdout()).not.toContain("correct-horse");
  },
);

test("--watch follows a release as it is locked, held, paused and robbed", async ({
  deploy,
  startDeploy,
  start,
  gate,
  patch,
  remove,
}) => {
  const annotations = { "tiderun.dev/strategy": "blue-green" };
  const app = (options) => [
    deployment({ annotations, ...options }),
    service(),
    deployment({ name: "idle", replicas: 0 }),
    configMap(),
  ];
  expect((await deploy(app({}))).code).toBe(0);
  const watching = start(["status", "app", "--watch", "-o", "ndjson"]);
  const shows = (check) =>
    watching.event((event) => event.type === "status" && check(event.report.releases[0], event.report));
  await shows((release) => !release.lock);

  const second = startDeploy(app({ version: "v2", gated: true }), "--no-promote");
  const pods = await gate.held();
  await shows(({ lock }) => lock?.holder.startsWith("tiderun deploy") && !lock.stale);
  await gate.open(...pods);
  expect((await second.exited).code).toBe(0);
  await shows(({ held, lock }, report) => held && !lock && report.findings.length === 0);

  await patch("Deployment/idle", { spec: { paused: true } });
  await remove("ConfigMap/settings");
  await shows(
    ({ paused }, report) =>
      paused[0] === "Deployment/idle" && codesIn(report).includes("warning ConfigMap/settings object-missing"),
  );
  watching.signal("SIGINT");
  expect((await watching.exited).code).toBe(130);
});

test("a release's custom resource is judged as a deploy would judge it", async ({
  deploy,
  tiderun,
  patch,
  namespace,
  removeLater,
}) => {
  const group = `${namespace}.example.com`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  removeLater(`CustomResourceDefinition/widgets.${group}`);
  const { code, stderr } = await deploy([
    {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `widgets.${group}` },
      spec: {
        group,
        scope: "Namespaced",
        names: { kind: "Widget", plural: "widgets" },
        versions: [{ name: "v1", served: true, storage: true, schema }],
      },
    },
    { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "one" } },
  ]);
  expect(code, stderr).toBe(0);
  await patch(`${group}/v1/Widget/one`, { status: { phase: "Failed" } });
  const { stdout } = await tiderun(["status", "app", "-o", "json"]);
  expect(codesIn(JSON.parse(stdout))).toEqual(["error Widget/one resource-failed"]);
});

test("a wrong name, or an account that sees nothing, is never shown as healthy", async ({
  tiderun,
  kubeconfigFor,
  namespace,
}) => {
  const blind = await kubeconfigFor({});
  const cases = [
    [["nope"], "release-not-found"],
    [["-n", `${namespace}-typo`], "namespace-missing"],
    [["--kubeconfig", blind], "forbidden"],
  ] as const;
  await Promise.all(
    cases.map(async ([args, problem]) => {
      const { code, stdout } = await tiderun(["status", ...args, "-o", "json"]);
      expect([code, JSON.parse(stdout).problems[0].code]).toEqual([2, problem]);
    }),
  );
});
