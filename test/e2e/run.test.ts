import { run } from "../../src/commands/run.ts";
import {
  containerOf,
  containerTest,
  deployment,
  expect,
  job,
  type Json,
  replicaSet,
  secret,
  SERVE,
  service,
  test,
  until,
} from "../support/index.ts";

const cronJob = (options = {}): Json => ({
  apiVersion: "batch/v1",
  kind: "CronJob",
  metadata: { name: "report" },
  spec: { schedule: "0 0 1 1 *", suspend: true, jobTemplate: { spec: job(options).spec } },
});

containerTest(
  "the whole log goes to stdout, and the container's code is the exit code",
  async ({ apply, list, tiderun }) => {
    const web = deployment({
      replicas: 0,
      container: { livenessProbe: { exec: { command: ["false"] }, periodSeconds: 1, failureThreshold: 1 } },
    });
    web.spec.template.spec.containers.push({ ...containerOf(deployment({ name: "proxy" })) });
    await apply(web);
    const script = 'echo "$VERSION $A"; seq 20000; sleep 2; echo same; echo same; printf last; exit 42';
    const { code, stdout, stderr } = await tiderun(["run", "deploy/web", "--env", "A=x,y=z", "--", "sh", "-c", script]);
    expect(code, stderr).toBe(42);
    const numbers = Array.from({ length: 20_000 }, (_, i) => i + 1);
    expect(stdout).toBe(["v1 x,y=z", ...numbers, "same", "same", "last", ""].join("\n"));
    expect(stderr).not.toMatch(/same|log-incomplete/);
    await until(async () => (await list("Pod")).length === 0);
  },
);

containerTest("the pod gets no traffic and no owner, and Ctrl-C deletes it", async ({ apply, list, start }) => {
  const web = deployment({ replicas: 0 });
  web.spec.template.metadata.labels = { app: "web", tier: "front", team: "shop" };
  const greedy = replicaSet({ name: "greedy", replicas: 0 });
  greedy.spec.selector.matchLabels = greedy.spec.template.metadata.labels = { tier: "front" };
  await apply([web, service(), greedy]);
  const runs = [[], ["--label", "app=web"]].map((flags) =>
    start(["run", "deployment/web", "--keep", ...flags, "--", "sh", "-c", SERVE]),
  );
  for (const running of runs) await running.printed("serving v1");

  const pods = await list("Pod");
  expect(pods.map(({ metadata }) => metadata.labels)).toEqual(
    expect.arrayContaining([{ team: "shop" }, { team: "shop", app: "web" }]),
  );
  expect(pods.map(({ metadata }) => metadata.ownerReferences)).toEqual([undefined, undefined]);
  await until(async () => (await list("Pod", "app=web"))[0].status.containerStatuses[0].ready);
  const endpoints = await until(
    async () => (await list("discovery.k8s.io/v1/EndpointSlice")).find((slice) => slice.endpoints?.length)?.endpoints,
  );
  expect(endpoints).toMatchObject([{ conditions: { ready: false, serving: false } }]);

  for (const running of runs) running.signal("SIGINT");
  for (const running of runs) expect((await running.exited).code).toBe(130);
  await until(async () => (await list("Pod")).length === 0);
});

containerTest("the library runs a CronJob's own command, and masks Secrets", async ({ apply, get, options }) => {
  const container = { envFrom: [{ secretRef: { name: "credentials" } }] };
  await apply([secret(), cronJob({ script: 'echo "using $password"', container })]);
  const lines: string[] = [];
  const result = await run({
    ...options,
    from: "cj/report",
    keep: true,
    onEvent: (event) => void lines.push(...(event.type === "log" ? [event.line] : [])),
  });
  expect(result).toMatchObject({ outcome: "succeeded", exitCode: 0, container: "migrate", warnings: [] });
  expect(lines).toEqual(["using ***"]);
  expect((await get(`Pod/${result.pod}`)).status.phase).toBe("Succeeded");
});

containerTest("a pod that cannot start fails at once, and is deleted", async ({ apply, list, tiderun }) => {
  await apply({ apiVersion: "v1", kind: "PodTemplate", metadata: { name: "console" }, template: job().spec.template });
  const [image, command] = await Promise.all([
    tiderun(["run", "console", "--image", "Not A Name:", "-o", "json"]),
    tiderun(["run", "podtemplate/console", "-o", "json", "--", "no-such-program"]),
  ]);
  expect([image.code, JSON.parse(image.stdout).problems]).toMatchObject([1, [{ code: "invalid-image" }]]);
  expect([command.code, JSON.parse(command.stdout)]).toMatchObject([128, { exitCode: 128, warnings: [] }]);
  await until(async () => (await list("Pod")).length === 0);
});

test("bad requests are refused, and a timeout ends the pod", async ({ apply, list, options }) => {
  await apply(cronJob({ gated: true }));
  const codeOf = async (more: object) => (await run({ ...options, from: "cronjob/report", ...more })).problems[0]?.code;
  const requests = [
    { from: "service/web" },
    { from: "cronjob/gone" },
    { container: "gone" },
    { labels: { "a b": "c" } },
    { timeout: "1s" },
  ];
  expect(await Promise.all(requests.map(codeOf))).toEqual([
    "usage",
    "template-not-found",
    "unknown-container",
    "invalid-manifest",
    "timeout",
  ]);
  await until(async () => (await list("Pod")).length === 0);
});
