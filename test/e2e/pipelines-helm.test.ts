// `helm template | tiderun deploy -f -`, with the real Helm.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { helm, writeChart } from "../support/charts.ts";
import {
  configMap,
  containerTest,
  deployment,
  expect,
  job,
  type Json,
  type Sandbox,
  secret,
  SERVE,
  service,
  test,
  toYaml,
  until,
} from "../support/index.ts";

async function deployChart(sandbox: Sandbox, ...flags: string[]) {
  const input = await helm(sandbox, "template", "app", "./shop", "-n", sandbox.namespace, ...flags);
  const running = sandbox.startDeploy(input, "--max-restarts", "0");
  const { stderr } = await running.exited;
  const events = running.events();
  // Each write, and the moment at which each Job was seen complete.
  const steps = events.flatMap(({ type, object, state }) => {
    if (type === "applied") return [object.name];
    return type === "health" && state === "ready" && object.kind === "Job" ? [`${object.name} done`] : [];
  });
  return { result: events.at(-1).result, steps, stderr };
}

const hook = (events: string, weight?: number) => ({
  "helm.sh/hook": events,
  "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded",
  ...(weight !== undefined && { "helm.sh/hook-weight": String(weight) }),
});
const VERSION = "{{ .Values.version }}";

test("the chart from `helm create` deploys, without its test, and then has nothing to change", async ({ sandbox }) => {
  await helm(sandbox, "create", "shop");
  // The chart has no value for a command, and busybox serves nothing without one.
  const template = readFileSync(join(sandbox.folder, "shop/templates/deployment.yaml"), "utf8");
  const command = `command: ${JSON.stringify(["sh", "-c", SERVE])}`;
  writeChart(sandbox, {
    deployment: template.replace(/^( +)imagePullPolicy/m, (all, pad) => `${pad}${command}\n${all}`),
  });
  const values = [
    "image.repository=busybox,image.tag=1.36,service.port=8080,readinessProbe.periodSeconds=1",
    "ingress.enabled=true,autoscaling.enabled=true",
  ].flatMap((value) => ["--set", value]);

  const { result, stderr } = await deployChart(sandbox, ...values);
  expect(result.outcome, stderr).toBe("succeeded");
  expect(result.resources.map(({ kind }: Json) => kind).toSorted()).toEqual([
    "Deployment",
    "HorizontalPodAutoscaler",
    "Ingress",
    "Service",
    "ServiceAccount",
  ]);
  expect(result.warnings).toMatchObject([
    { code: "ignored-input", message: expect.stringContaining("Pod/app-shop-test-connection (test)") },
  ]);
  expect((await sandbox.get("Deployment/app-shop")).status.readyReplicas).toBe(1);
  expect(await deployChart(sandbox, ...values)).toMatchObject({ steps: [], result: { revision: 1 } });
});

test("hooks run one at a time by weight, on an install or an upgrade as they say", async ({ sandbox }) => {
  writeChart(sandbox, {
    settings: configMap({ data: { version: VERSION } }),
    web: deployment({ version: VERSION }),
    hooks: [
      job({ name: "a-heavy", version: VERSION, annotations: hook("pre-install", 10) }),
      job({ name: "b-light", version: VERSION, annotations: hook("pre-install", -5) }),
      job({ name: "backup", version: VERSION, annotations: hook("pre-upgrade", 2) }),
      job({ name: "migrate", version: VERSION, annotations: hook("post-install, pre-upgrade", 10) }),
      job({ name: "farewell", annotations: hook("pre-delete") }),
      job({ name: "undo", annotations: hook("post-rollback") }),
    ],
  });

  const install = await deployChart(sandbox, "--set", "version=v1");
  expect(install.steps.join(", "), install.stderr).toBe(
    "settings, b-light, b-light done, a-heavy, a-heavy done, web, migrate, migrate done",
  );
  expect(install.result).toMatchObject({ outcome: "succeeded", warnings: [] });

  const upgrade = await deployChart(sandbox, "--set", "version=v2");
  expect(upgrade.steps.join(", "), upgrade.stderr).toBe("settings, backup, backup done, migrate, migrate done, web");
  expect(upgrade.result.outcome).toBe("succeeded");
  expect(await sandbox.list("Job")).toEqual([]);
});

test("an upgrade hook runs for each new revision, though its own template is the same", async ({ sandbox }) => {
  writeChart(sandbox, {
    settings: configMap({ data: { version: VERSION } }),
    backup: job({ name: "backup", annotations: hook("pre-install,pre-upgrade") }),
  });
  for (const version of ["v1", "v2"]) {
    const { steps, stderr } = await deployChart(sandbox, "--set", `version=${version}`);
    expect(steps, stderr).toEqual(["settings", "backup", "backup done"]);
  }
  expect(await deployChart(sandbox, "--set", "version=v2")).toMatchObject({ steps: [], result: { revision: 2 } });
});

test("empty fields, an aggregated role and a delete hook's twin deploy, and again", async ({ sandbox }) => {
  const { get, namespace: name, removeLater } = sandbox;
  const role = (metadata: object, rest: object) => ({
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata,
    ...rest,
  });
  const labels = { [name]: "true" };
  for (const each of [name, `${name}-part`]) removeLater(`ClusterRole/${each}`);
  writeChart(sandbox, {
    web: deployment({ replicas: 0, container: { env: null, resources: null }, pod: { priorityClassName: "" } }),
    service: service({ spec: { clusterIP: "", ports: [{ port: 80, targetPort: "http", nodePort: null }] } }),
    settings: [configMap(), configMap({ annotations: hook("pre-delete") })],
    roles: [
      role({ name }, { aggregationRule: { clusterRoleSelectors: [{ matchLabels: labels }] }, rules: [] }),
      role({ name: `${name}-part`, labels }, { rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }] }),
    ],
  });
  const first = await deployChart(sandbox);
  expect(first.result.outcome, first.stderr).toBe("succeeded");
  await until(async () => (await get(`ClusterRole/${name}`)).rules?.length);
  const second = await deployChart(sandbox);
  expect(second, second.stderr).toMatchObject({ steps: [], result: { outcome: "succeeded", revision: 1 } });
});

test("a key that an install hook made at random lasts, and its users are not restarted", async ({ sandbox }) => {
  const key = toYaml(secret({ name: "key", annotations: hook("pre-install") }));
  writeChart(sandbox, {
    key: key.replace(/password: .*/, "password: {{ randAlphaNum 32 | b64enc }}"),
    web: deployment({ container: { envFrom: [{ secretRef: { name: "key" } }] } }),
    settings: configMap({ data: { version: VERSION } }),
  });
  await deployChart(sandbox, "--set", "version=v1");
  const { data } = await sandbox.get("Secret/key");

  const { steps, result, stderr } = await deployChart(sandbox, "--set", "version=v2");
  expect(result.outcome, stderr).toBe("succeeded");
  expect((await sandbox.get("Secret/key")).data).toEqual(data);
  expect(steps).toEqual(["settings"]);
});

containerTest(
  "a failed hook names its template, holds back the rest, and runs on the next try",
  async ({ sandbox }) => {
    const seed = job({ name: "seed", script: "echo seeding; {{ .Values.command }}", annotations: hook("pre-install") });
    writeChart(sandbox, { "jobs/seed": seed, web: deployment() });

    const { result, stderr } = await deployChart(sandbox, "--set-string", "command=false");
    expect(result.problems, stderr).toMatchObject([
      { code: "task-failed", object: "Job/seed", source: expect.stringMatching(/^shop\/templates\/jobs\/seed\.yaml/) },
    ]);
    expect(await sandbox.get("Deployment/web")).toBeUndefined();
    expect((await deployChart(sandbox, "--set-string", "command=true")).steps).toEqual(["seed", "seed done", "web"]);
  },
);
