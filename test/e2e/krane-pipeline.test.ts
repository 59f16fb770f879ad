import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { inject } from "vitest";
import {
  configMap,
  containerTest,
  deployment,
  expect,
  IMAGE,
  secret,
  service,
  test,
  toYaml,
  until,
} from "../support/index.ts";
import { ejsonKeys, ejsonWith, encrypted, kraneIn, listenForMetrics } from "../support/krane.ts";

const LINE = /^\[(INFO|WARN|ERROR|FATAL)\]\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d [+-]\d{4}\]\t/;
const PASSWORD = "correct-horse-battery";

const RUNNER = `name: task-runner
image: ${IMAGE}
command: [sh, -c, '<%= script %>']
env:
  - { name: PASSWORD, valueFrom: { secretKeyRef: { name: database, key: password } } }
`;
const TASKS = `apiVersion: v1
kind: Pod
metadata: { name: migrate-<%= deployment_id %> }
spec:
  restartPolicy: Never
  containers: [<%= partial "runner", script: "echo migrating #{db["name"]} to #{current_sha} with $PASSWORD" %>]
---
apiVersion: v1
kind: PodTemplate
metadata: { name: console }
template:
  metadata: { name: console }
  spec:
    containers: [<%= partial "runner", script: "exit 9" %>]
`;
const EXTRA = `<%- if extra == "yes" -%>\n${toYaml(configMap({ name: "extra" }))}<%- end -%>\n`;

containerTest("a whole pipeline, through a link named krane", async ({ sandbox }) => {
  const { apply, file, folder, get, list, namespace, options, spawn } = sandbox;
  await apply(ejsonKeys());
  file("k8s/web.yml", [deployment({ annotations: { "shipit.shopify.io/restart": "false" } }), service()]);
  file("k8s/tasks.yml.erb", TASKS);
  file("k8s/extra.yml.erb", EXTRA);
  file("k8s/partials/runner.yml.erb", RUNNER);
  file("k8s/secrets.ejson", ejsonWith({ password: encrypted(PASSWORD), _user: "shop" }));
  file("production.yml", "db: { name: orders }");
  symlinkSync(inject("cli"), join(folder, "krane"));
  const metrics = await listenForMetrics();
  async function shell(script: string) {
    const env = { ...metrics.env, NODE: process.execPath, PLACE: `${namespace} ${options.context}` };
    const ended = await spawn("sh", ["-c", `krane() { "$NODE" ./krane "$@"; }; ${script}`], { env }).exited;
    expect(
      ended.stderr
        .trimEnd()
        .split("\n")
        .filter((line) => !LINE.test(line)),
    ).toEqual([]);
    expect(ended.stderr).not.toContain(PASSWORD);
    expect(ended.stdout).toBe("");
    return ended;
  }
  const deploy = (sha: string, extra: string) =>
    shell(`krane render -f k8s --bindings @production.yml extra=${extra} --current-sha ${sha} |
      krane deploy $PLACE -f - k8s/secrets.ejson`);
  const namesOf = async (selector?: string) => (await list("Pod", selector)).map((pod) => pod.metadata.name);

  const first = await deploy("aaaaaaaa1", "yes");
  expect(first.code, first.stderr).toBe(0);
  expect(first.stderr).toMatch(
    /Phase 3: Predeploying[^]*migrating orders to aaaaaaaa1 with \*\*\*[^]*Phase 4: [^]*Deployment\/web created[^]*Result: SUCCESS/,
  );
  expect(first.stderr).not.toContain("deprecated");
  expect((await get("Secret/database")).data).toEqual({ password: btoa(PASSWORD), user: btoa("shop") });
  expect(JSON.stringify((await get("Secret/database")).metadata)).not.toContain(btoa(PASSWORD));
  expect(await get("ConfigMap/extra")).toBeDefined();
  await until(() => metrics.received.some((line) => line.startsWith("_e{")));
  const steps = "validate_configuration discover_resources validate_resources initial_status priority_resources";
  const tags = `#kubernetes.io/metadata.name:${namespace},namespace:${namespace},context:${options.context}`;
  expect(metrics.received.map((line) => line.replace(/duration:\d+(\.\d)?\|/, "duration|"))).toEqual(
    expect.arrayContaining([
      ...`${steps} normal_resources apply_all sync`.split(" ").map((name) => `Krane.${name}.duration|d|${tags}`),
      `Krane.resource.duration|d|${tags},type:Deployment,status:success`,
      `Krane.all_resources.duration|d|${tags},status:success`,
      `Krane.discover_resources.count:6|g|${tags}`,
      `Krane.priority_resources.count:3|g|${tags}`,
    ]),
  );

  const [server] = await namesOf("app=web");
  const second = await deploy("bbbbbbbb2", "no");
  expect(second.code, second.stderr).toBe(0);
  expect(await get("ConfigMap/extra")).toBeUndefined();
  await until(async () => (await namesOf()).length === 2);
  expect(await namesOf()).toEqual([expect.stringMatching(/^migrate-bbbbbbbb-[\da-f]{8}$/), server]);
  expect(await get("Secret/ejson-keys")).toBeDefined();

  const [restart, task, failing] = await Promise.all([
    shell("krane restart $PLACE"),
    shell(`krane run $PLACE -f console --env-vars A=1,2,B=3 --command sh -- -c 'echo "got $A and $B"'`),
    shell("krane run $PLACE --template console"),
  ]);
  expect([restart.code, task.code, failing.code], restart.stderr + task.stderr).toEqual([0, 0, 1]);
  expect((await namesOf("app=web")).filter((name) => name !== server)).toHaveLength(1);
  expect(task.stderr).toContain("\tgot 1,2 and 3\n");
  expect(failing.stderr).toMatch(/Result: FAILURE[^]*\tPod\/console-[\da-f]{16}: FAILED\n/);
  expect((await namesOf()).filter((name) => name.startsWith("console-"))).toHaveLength(2);
  for (const pattern of [/^Krane.restart.duration.*status:success/, /^Krane.task_runner.duration.*status:failure/])
    await until(() => metrics.received.some((line) => pattern.test(line)));
  metrics.close();
});

test("version, help and bad usage", async ({ tiderun }) => {
  const krane = (...words: string[]) => tiderun(["krane", ...words], { bare: true });
  const [version, help, bad] = await Promise.all([krane("version"), krane("help", "dep"), krane("deploy", "a")]);
  expect(version).toEqual({ code: 0, stdout: "krane 3.9.1\n", stderr: "" });
  expect(help).toMatchObject({ code: 0, stdout: expect.stringContaining("tiderun krane deploy NAMESPACE CONTEXT") });
  expect(bad).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(LINE) });
});

test("render evaluates only ERB files and stdin, and goes on after a failure", async ({ tiderun, file }) => {
  file("k8s/a.yml", "# kept\ntext: <%= 1 + 1 %>");
  file("k8s/b.yml.erb", 'kind: Secret\nstringData: { a: hunter2-hunter2 }\nb: <%= partial "broken" %>\n');
  file("k8s/partials/broken.yml.erb", "a: 1\nb: <%= nameless %>\n");
  const env = { TASK_ID: "task-7" };
  const input = "id: <%= deployment_id %>\n";
  const { code, stdout, stderr } = await tiderun(["krane", "render", "-f", "-", "k8s"], { bare: true, input, env });
  expect([code, stdout]).toEqual([1, "---\n# kept\ntext: <%= 1 + 1 %>\n---\nid: task-7\n"]);
  expect(stderr).toMatch(/broken.yml.erb:2[^]*nameless is not defined, from k8s.b.yml.erb:3/);
  expect(stderr).not.toContain("hunter2");
});

test("the way back to krane, and the way forward to a release", async ({ sandbox }) => {
  const { deploy, file, get, kubectl, list } = sandbox;
  const web = (annotations?: Record<string, string>) => deployment({ annotations });
  const kubectlApply = (objects: object[]) =>
    kubectl(
      "apply",
      "-f",
      file("old.yml", objects),
      "--prune",
      "--all",
      ...["ConfigMap", "Secret"].map((kind) => `--prune-allowlist=core/v1/${kind}`),
    );
  const keys = async (name: string) => Object.keys((await get(name))?.data ?? {});
  const data = (...names: string[]) => ({ data: Object.fromEntries(names.map((name) => [name, `value-${name}`])) });
  const big = configMap({ name: "big", data: { text: "x".repeat(300_000) } });

  await kubectlApply([
    web({ a: "1" }),
    configMap(data("a", "b", "c")),
    secret(data("a", "b", "c")),
    configMap({ name: "theirs" }),
  ]);
  const ours = [web({ b: "1" }), configMap(data("a", "b")), secret(data("a", "b")), configMap({ name: "ours" }), big];
  const first = await kraneIn(sandbox).deploy(ours);
  expect(first.code, first.stderr).toBe(0);
  expect(await get("ConfigMap/theirs")).toBeUndefined();
  expect([await keys("ConfigMap/settings"), await keys("Secret/credentials")]).toEqual([
    ["a", "b"],
    ["a", "b"],
  ]);
  expect((await get("Deployment/web")).metadata.annotations).not.toHaveProperty("a");
  const [pod] = await list("Pod");

  const last = [web(), configMap(data("a")), secret(data("a"))];
  await kubectlApply(last);
  expect([await get("ConfigMap/ours"), await get("ConfigMap/big")]).toEqual([undefined, undefined]);
  expect([await keys("ConfigMap/settings"), await keys("Secret/credentials")]).toEqual([["a"], ["a"]]);
  expect((await get("Deployment/web")).metadata.annotations).not.toHaveProperty("b");

  const again = await kraneIn(sandbox).deploy(last);
  expect(again.stderr).toMatch(/0 to change, 3 unchanged[^]*Phase 3: [^]*Phase 4: /);
  const native = await deploy(last);
  expect([native.code, native.result.warnings], native.stderr).toEqual([0, []]);
  expect((await kraneIn(sandbox).deploy(last)).stderr).toContain("belongs to the release");
  expect((await kraneIn(sandbox).deploy(last, "--adopt")).code).toBe(0);
  expect((await get("Deployment/web")).metadata.labels).toBeUndefined();
  expect((await list("Pod")).map(({ metadata }) => metadata.uid)).toEqual([pod.metadata.uid]);
  expect(await list("ReplicaSet")).toHaveLength(1);
});

test("the native deploy reads ERB and EJSON, and never prunes the keys", async ({ apply, file, get, tiderun }) => {
  await apply(ejsonKeys());
  file("k8s/a.yml.erb", toYaml(configMap({ data: { a: "<%= greeting.upcase %>-<%= current_sha %>" } })));
  file("k8s/secrets.ejson", ejsonWith({ password: encrypted(PASSWORD) }));
  const run = (command: string, ...more: string[]) =>
    tiderun([command, "app", "--bindings", "greeting=hi", "--current-sha", "abc", "-f", "k8s", ...more]);
  const plan = await run("plan");
  expect(plan.stdout).toContain("Secret/database");
  expect(plan.stdout + plan.stderr).not.toMatch(new RegExp(`${PASSWORD}|${btoa(PASSWORD)}`));
  expect((await run("deploy", file("keys.yml", ejsonKeys()))).code).toBe(0);
  expect((await get("ConfigMap/settings")).data).toEqual({ a: "HI-abc" });
  expect((await get("Secret/database")).data).toEqual({ password: btoa(PASSWORD) });
  expect((await run("deploy")).code).toBe(0);
  expect(await get("Secret/ejson-keys")).toBeDefined();
});

test.for([
  ["no keys", undefined, encrypted(PASSWORD), "no Secret ejson-keys"],
  ["a wrong key", ejsonKeys(new Uint8Array(32).fill(7)), encrypted(PASSWORD), "not the one for this file"],
  ["a damaged value", ejsonKeys(), encrypted(PASSWORD).replace(/:.{4}([^:]*)$/, ":AAAA$1"), "data.password cannot be"],
  ["plain text", ejsonKeys(), PASSWORD, "data.password is not encrypted"],
] as const)("secrets.ejson with %s is refused before any write", async ([, keys, password, message], { sandbox }) => {
  if (keys) await sandbox.apply(keys);
  sandbox.file("k8s/a.yml", configMap());
  sandbox.file("k8s/secrets.ejson", ejsonWith({ password }));
  const both = await Promise.all([
    kraneIn(sandbox).run("deploy", ["-f", "k8s"]),
    sandbox.tiderun(["deploy", "app", "-f", "k8s"]),
  ]);
  expect(both.map(({ code }) => code)).toEqual([1, 2]);
  for (const { stderr } of both) {
    expect(stderr).toContain(message);
    expect(stderr).not.toContain(PASSWORD);
  }
  expect(await sandbox.get("ConfigMap/settings")).toBeUndefined();
});
