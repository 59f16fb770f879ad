import { loadAll } from "js-yaml";
import {
  claim,
  configMap,
  containerTest,
  daemonSet,
  deployment,
  expect,
  IMAGE,
  job,
  type Json,
  openSandbox,
  OTHER_IMAGE,
  secret,
  SERVE,
  serverPod,
  service,
  statefulSet,
  test,
  toYaml,
  until,
} from "../support/index.ts";

const namesIn = (yaml: string) => loadAll(yaml).map(({ kind, metadata }: Json) => `${kind}/${metadata.name}`);
const plain = (value) => JSON.parse(JSON.stringify(value));
const envFrom = [{ configMapRef: { name: "settings" } }, { secretRef: { name: "credentials" } }];
const paths = (...services) =>
  services.map((name) => ({
    path: `/${name}`,
    pathType: "Prefix",
    backend: { service: { name, port: { number: 80 } } },
  }));
const ingress = (...services) => ({
  apiVersion: "networking.k8s.io/v1",
  kind: "Ingress",
  metadata: { name: "front" },
  spec: { rules: [{ host: "shop.example", http: { paths: paths(...services) } }] },
});

containerTest("an exported app serves from another namespace", async ({ sandbox, onTestFinished }) => {
  const { deploy, tiderun, target } = sandbox;
  const other = await openSandbox(target);
  onTestFinished(() => other.close());
  const web = deployment({
    annotations: { "tiderun.dev/strategy": "blue-green" },
    script: `VERSION="$greeting $password"; ${SERVE}`,
    container: { envFrom, volumeMounts: [{ name: "data", mountPath: "/data" }] },
    pod: { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] },
  });
  const app = [configMap(), secret(), claim(), web, service({ spec: { type: "NodePort" } })];
  const first = await deploy(app);
  expect(first.code, first.stderr).toBe(0);

  const [guarded, whole, namespace] = await Promise.all([
    tiderun(["export", "app"]),
    tiderun(["export", "app", "--include-secrets"]),
    tiderun(["export", "--include-secrets"]),
  ]);
  expect(guarded.stderr).toBe("Left out, to keep their values secret: Secret/credentials\n");
  expect(namesIn(guarded.stdout)).toEqual([
    "ConfigMap/settings",
    "PersistentVolumeClaim/data",
    "Deployment/web",
    "Service/web",
  ]);
  expect(loadAll(whole.stdout)).toEqual(plain(app));
  expect(namespace.stdout).toBe(whole.stdout);

  const second = await other.deploy(whole.stdout);
  expect(second.code, second.stderr).toBe(0);
  expect(await (await other.traffic.stream("web")).stop()).toMatchObject({
    answers: expect.arrayContaining(["hello correct-horse"]),
  });
});

test("what kubectl made comes back as it was written", async ({ kubectl, file, tiderun, get, patch, apply }) => {
  const volumeClaimTemplates = [{ metadata: { name: "disk" }, spec: claim().spec }];
  const jobTemplate = { spec: job().spec };
  const written = [
    deployment({ replicas: 0, spec: { strategy: { type: "Recreate" } }, container: { imagePullPolicy: "Always" } }),
    statefulSet({ spec: { volumeClaimTemplates } }),
    daemonSet(),
    serverPod({ name: "bare" }),
    {
      apiVersion: "batch/v1",
      kind: "CronJob",
      metadata: { name: "yearly" },
      spec: { schedule: "0 0 29 2 *", jobTemplate },
    },
    job(),
    service({ name: "db", spec: { clusterIP: "None" } }),
    service({ spec: { type: "LoadBalancer" } }),
  ];
  await kubectl("apply", "-f", file("all.yaml", written));
  await patch("Deployment/web", { spec: { paused: true } });
  await until(() => get("PersistentVolumeClaim/disk-db-0"));
  expect((await get("Service/web")).spec.ports[0].nodePort).toBeGreaterThan(0);
  const { stdout, stderr } = await tiderun(["export"]);
  expect(stderr).toBe("");
  expect(loadAll(stdout)).toEqual(plain(written));

  const subsets = [{ addresses: [{ ip: "192.0.2.1" }], ports: [{ port: 80, protocol: "TCP" }] }];
  const endpoints = { apiVersion: "v1", kind: "Endpoints", metadata: { name: "outside" }, subsets };
  await apply([service({ name: "outside", spec: { selector: undefined } }), endpoints]);
  const again = loadAll((await tiderun(["export"])).stdout);
  expect(again.filter(({ kind }: Json) => kind.startsWith("Endpoint"))).toEqual([endpoints]);
});

test("a selector's export follows references, and says what it lacks", async ({ apply, tiderun, namespace }) => {
  const web = deployment({
    replicas: 0,
    container: { envFrom: [...envFrom, { configMapRef: { name: "gone" } }] },
    pod: { serviceAccountName: "robot" },
  });
  web.metadata.labels = { team: "shop" };
  const rbac = (kind, rest) => ({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind,
    metadata: { name: "reader" },
    ...rest,
  });
  await apply([
    web,
    configMap({ data: { database: `db.${namespace}.svc` } }),
    configMap({ name: "unrelated" }),
    secret(),
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "robot" } },
    rbac("Role", { rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }] }),
    rbac("RoleBinding", {
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "Role", name: "reader" },
      subjects: [{ kind: "ServiceAccount", name: "robot", namespace }],
    }),
    service(),
    service({ name: "api" }),
    ingress("web", "api"),
  ]);
  const [found, none, malformed] = await Promise.all(
    ["team=shop", "team=nobody", "team in ("].map((selector) => tiderun(["export", "-l", selector, "-o", "json"])),
  );
  const { manifests, omitted, warnings } = JSON.parse(found.stdout);
  expect(namesIn(toYaml(manifests))).toEqual([
    "ServiceAccount/robot",
    "Role/reader",
    "RoleBinding/reader",
    "ConfigMap/settings",
    "Deployment/web",
    "Service/web",
    "Ingress/front",
  ]);
  expect(manifests[2].subjects).toEqual([{ kind: "ServiceAccount", name: "robot" }]);
  expect(omitted).toEqual(["Secret/credentials"]);
  expect(warnings.map(({ object, message }) => `${object}: ${message}`)).toEqual([
    `ConfigMap/settings: it names the namespace ${namespace}`,
    "Deployment/web: it needs ConfigMap/gone, which does not exist",
    "Ingress/front: it needs Service/api, which is not a part of this app",
  ]);
  expect([none, malformed].map(({ code, stdout }) => [code, JSON.parse(stdout).problems[0].code])).toEqual([
    [2, "no-objects"],
    [2, "usage"],
  ]);
});

test("--as-template deploys with other values", async ({ deploy, tiderun, onTestFinished }) => {
  const other = await openSandbox();
  onTestFinished(() => other.close());
  const annotations = { "tiderun.dev/expose": "true", "tiderun.dev/expose-host": "shop.example" };
  const script = "echo ${WEB_IMAGE}";
  const first = await deploy([
    deployment({ replicas: 0, annotations, container: { envFrom } }),
    configMap({ data: { script } }),
    secret(),
  ]);
  expect(first.code, first.stderr).toBe(0);

  const { stdout } = await tiderun(["export", "app", "--as-template"]);
  expect(stdout).not.toMatch(/correct-horse|Y29ycmVjdC1ob3JzZQ|tiderun\.dev|applyset/);
  const [template]: Json[] = loadAll(stdout);
  expect(template.parameters.map(({ name, value }) => [name, value])).toEqual([
    ["CREDENTIALS_PASSWORD", undefined],
    ["WEB_IMAGE_2", IMAGE],
    ["WEB_REPLICAS", "0"],
    ["WEB_HOST", "shop.example"],
  ]);
  expect((await other.deploy(stdout)).result.problems).toMatchObject([{ code: "invalid-parameter" }]);

  const values = ["CREDENTIALS_PASSWORD=0755", `WEB_IMAGE_2=${OTHER_IMAGE}`, "WEB_REPLICAS=1", "WEB_HOST=test.example"];
  const second = await other.deploy(stdout, ...values.flatMap((value) => ["-p", value]));
  expect(second.code, second.stderr).toBe(0);
  expect((await other.get("Deployment/web")).spec).toMatchObject({
    replicas: 1,
    template: { spec: { containers: [{ image: OTHER_IMAGE }] } },
  });
  expect((await other.get("Ingress/web")).spec.rules[0].host).toBe("test.example");
  expect((await other.get("Secret/credentials")).data).toEqual({ password: btoa("0755") });
  expect((await other.get("ConfigMap/settings")).data).toEqual({ script });
});

test("a Template's generated password stays the same, and shows in no output", async ({
  deploy,
  tiderun,
  get,
  file,
}) => {
  const template = (version) => ({
    apiVersion: "template.openshift.io/v1",
    kind: "Template",
    metadata: { name: "shop" },
    parameters: [{ name: "PASSWORD", generate: "expression", from: "[a-zA-Z0-9]{24}" }],
    objects: [
      { apiVersion: "v1", kind: "Secret", metadata: { name: "credentials" }, stringData: { password: "${PASSWORD}" } },
      configMap({ data: { url: `db://shop:\${PASSWORD}@db/${version}` } }),
      deployment({ replicas: 0, version: `${version} \${PASSWORD}` }),
    ],
  });
  const stored = async () => (await get("Secret/credentials")).data.password;
  const runs: Json[] = [await deploy(template("v1"), "-v")];
  const encoded = await stored();
  const password = atob(encoded);
  expect(password).toMatch(/^[a-zA-Z0-9]{24}$/);

  runs.push(await tiderun(["plan", "app", "-f", file("v2.yaml", template("v2"))]));
  expect(runs[1].stdout).toContain("db://shop:***(Secret/credentials password)@db/v2");
  runs.push(await deploy(template("v2"), "-v"));
  expect(await stored()).toBe(encoded);
  expect((await get("ConfigMap/settings")).data.url).toBe(`db://shop:${password}@db/v2`);

  const commands = [
    "export app --as-template",
    "export app",
    "export -o json",
    "status app -v",
    "history app --revision 2",
    "rollback app --dry-run",
  ];
  runs.push(...(await Promise.all(commands.map((command) => tiderun(command.split(" "))))));
  expect(runs[3].stdout).toContain("db://shop:${PASSWORD}@db/v2");
  for (const { code, stdout, stderr } of runs) {
    expect(code, stderr).toBe(0);
    for (const spelling of [password, encoded]) expect(stdout + stderr).not.toContain(spelling);
  }
});

test("a generated value is kept out of the export of another namespace that its release reaches", async ({
  deploy,
  onTestFinished,
}) => {
  const other = await openSandbox();
  onTestFinished(() => other.close());
  const reaching = configMap({ data: { password: "${PASSWORD}" } });
  reaching.metadata.namespace = "${THERE}";
  const parameters = [
    { name: "PASSWORD", generate: "expression", from: "[a-z]{24}" },
    { name: "THERE", value: other.namespace },
  ];
  const { code, stderr } = await deploy(
    {
      apiVersion: "template.openshift.io/v1",
      kind: "Template",
      metadata: { name: "t" },
      parameters,
      objects: [reaching],
    },
    "--yes",
  );
  expect(code, stderr).toBe(0);
  const { stdout } = await other.tiderun(["export", "-o", "json"]);
  expect(JSON.parse(stdout)).toMatchObject({ manifests: [], omitted: ["ConfigMap/settings"] });
});
