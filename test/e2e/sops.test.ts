// Files encrypted with the real sops and age.
import { readFileSync } from "node:fs";
import { learnSecretsOf } from "../../src/watch/pod-secrets.ts";
import { actionsOf, encrypter, runJson, writeChart } from "../support/charts.ts";
import { withSession } from "../support/engine.ts";
import { fakeClock } from "../support/fake-clock.ts";
import { trialIn } from "../support/fault-trial.ts";
import { kraneIn } from "../support/krane.ts";
import {
  configMap,
  containerOf,
  containerTest,
  deployment,
  expect,
  job,
  secret,
  test,
  until,
} from "../support/index.ts";

test("what was encrypted is masked wherever it lands, also by commands that have only the record", async ({
  sandbox,
}) => {
  const { get, patch } = sandbox;
  const encrypt = await encrypter(sandbox);
  const env = [{ name: "URL", value: "db://app:{{ .Values.db.password }}@db" }];
  writeChart(sandbox, {
    web: deployment({ container: { env } }),
    pin: configMap({ name: "pin", data: { pin: "{{ .Values.pin }}" } }),
  });
  const write = async (age: string, short: string) => {
    await encrypt("values.yaml", { db: { password: `${age}-hunter2` }, pin: short });
    const data = { token: `${age}-hunter3`, short, shown_unencrypted: `${age}-public` };
    await encrypt("k8s/settings.yaml", [configMap({ data }), secret()]);
  };
  sandbox.file("k8s/.sops.yaml", { creation_rules: [] });
  const input = ["app", "--chart", "shop", "--values", "values.yaml", "-f", "k8s"];
  const run = async (...args: string[]) => {
    const finished = await runJson(sandbox, [...args, "-v"]);
    expect(finished.all, args.join(" ")).not.toMatch(/hunter|q[7-9]\b(?<=\Wq.)|ENC\[/);
    expect(finished.result.problems ?? [], args.join(" ")).toEqual([]);
    return finished;
  };

  await write("old", "q7");
  await run("deploy", ...input);
  expect((await get("ConfigMap/settings")).data).toMatchObject({ token: "old-hunter3", short: "q7" });
  expect(containerOf(await get("Deployment/web")).env[0].value).toBe("db://app:old-hunter2@db");
  // Encrypting again gives other ciphertext for the same values.
  await write("old", "q7");
  const again = (await run("deploy", ...input)).result;
  expect([again.revision, actionsOf(again)]).toEqual([1, []]);

  await write("new", "q8");
  const plan = await run("plan", ...input);
  expect(plan.result.changes.find(({ name }: { name: string }) => name === "settings").source).toBe(
    "k8s/settings.yaml:1",
  );
  for (const shown of ["old-public", "new-public", "db://app:***(values.yaml db.password)@db", "***(values.yaml pin"])
    expect(plan.all).toContain(shown);
  await run("deploy", ...input);

  expect((await run("rollback", "app", "--dry-run")).all).toContain("old-public");
  const omitted = ["ConfigMap/pin", "ConfigMap/settings", "Deployment/web", "Secret/credentials"];
  expect((await run("history", "app", "--revision", "1")).result.omitted.toSorted()).toEqual(omitted);
  expect((await run("export", "app")).result.omitted.toSorted()).toEqual(omitted);
  await run("export", "app", "--as-template");
  expect((await run("rollout", "history", "deployment/web", "--revision", "2")).all).toContain("db.password");
  expect((await run("rollout", "undo", "deployment/web", "--dry-run")).all).toContain("db.password");

  const revisionsAs = (format: string) => sandbox.tiderun(["rollout", "history", "deployment/web", "-o", format]);
  expect((await revisionsAs("name")).stdout).toMatch(/^(replicaset.apps\/web-\w+\n){2}$/);
  const { stdout, stderr } = await revisionsAs("yaml");
  expect(stderr).toContain("Left out, to keep their values secret: ReplicaSet/web-");
  expect(stdout).not.toContain("hunter");

  sandbox.file("web.yaml", deployment());
  for (const [line, object] of [
    ["shard deployment/web stable=1", "Deployment/web-stable"],
    ["shard stable=1 -f web.yaml k8s", "ConfigMap/settings"],
    ["set image --local web=busybox:1.37 -f web.yaml k8s", "Secret/credentials"],
  ] as const) {
    const { code, all, result } = await runJson(sandbox, line.split(" "));
    expect(all, line).not.toContain("hunter");
    expect([code, result.problems], line).toEqual([2, expect.arrayContaining([expect.objectContaining({ object })])]);
  }
  await patch("ConfigMap/settings", { data: { token: "by-hand", short: "zz" } });
  expect((await run("drift", "app")).all).toContain("by-hand");
});

test("an encrypted image or host is masked in a status, a list and both histories", async ({ sandbox }) => {
  const encrypt = await encrypter(sandbox);
  const web = deployment({ image: "hunter2.example.com/web:1" });
  const route = {
    apiVersion: "networking.k8s.io/v1",
    kind: "Ingress",
    metadata: { name: "web" },
    spec: {
      rules: [{ host: "hunter3.example.com" }],
      defaultBackend: { service: { name: "web", port: { number: 80 } } },
    },
  };
  await sandbox.apply(web);
  await encrypt("web.yaml", [web, route], "--encrypted-regex", "^(image|host)$");
  await runJson(sandbox, ["deploy", "app", "-f", "web.yaml", "--no-wait"]);
  // This account may read the record, but not find it in a list.
  const rules = [
    { apiGroups: ["apps", "networking.k8s.io"], resources: ["*"], verbs: ["list"] },
    { apiGroups: [""], resources: ["secrets"], verbs: ["get"] },
  ];
  const limited = `--kubeconfig ${await sandbox.kubeconfigFor({ rules })}`;
  const lines = ["status app", `status app ${limited}`, `status ${limited}`, "list", "history app"];
  for (const line of [...lines, "rollout history deployment/web"]) {
    const { all } = await runJson(sandbox, line.split(" "));
    expect(all, line).toContain("***");
    expect(all, line).not.toContain("hunter");
  }
});

containerTest(
  "an encrypted value that a pod prints is masked, in a deploy and in later commands",
  async ({ sandbox }) => {
    const encrypt = await encrypter(sandbox);
    const script = 'echo "bad password $VERSION" | tee /dev/termination-log; exit 1';
    await encrypt("web.yaml", deployment({ script, version: "hunter2" }), "--encrypted-regex", "^value$");
    for (const args of [
      ["deploy", "app", "-f", "web.yaml", "--max-restarts", "0"],
      ["rollout", "status", "deployment/web", "--max-restarts", "0"],
      ["status", "app"],
      ["run", "deployment/web"],
    ]) {
      const { all } = await runJson(sandbox, args);
      expect(all, args[0]).toContain("bad password ***");
      expect(all, args[0]).not.toContain("hunter2");
    }
  },
);

containerTest("what one release decrypted is masked by another, and by the krane commands", async ({ sandbox }) => {
  const encrypt = await encrypter(sandbox);
  const krane = kraneIn(sandbox);
  const script = 'echo "bad password $VERSION $greeting" | tee /dev/termination-log; exit 1';
  const { template } = job({ script, version: "hunter2", container: { name: "task-runner" } }).spec;
  const task = { apiVersion: "v1", kind: "PodTemplate", metadata: { name: "task" }, template };
  await encrypt(
    "app.yaml",
    [task, configMap({ data: { greeting: "hunter3" } })],
    "--encrypted-regex",
    "^(value|data)$",
  );
  await runJson(sandbox, ["deploy", "app", "-f", "app.yaml"]);

  const reader = job({ script, container: { envFrom: [{ configMapRef: { name: "settings" } }] } });
  const [run, deploy, plan] = await Promise.all([
    krane.run("run", ["--template", "task"]),
    krane.deploy({ ...reader, spec: { ...reader.spec, backoffLimit: 0 } }, "--no-prune"),
    sandbox.tiderun(["plan", "other", "--adopt", "-f", sandbox.file("other.yaml", configMap())]),
  ]);
  const printed = [run, deploy, plan].map(({ stdout, stderr }) => stdout + stderr);
  expect(printed).toEqual(
    ["bad password ***", "bad password v1 ***", 'greeting: "***(app.yaml data.greeting)"'].map((text) =>
      expect.stringContaining(text),
    ),
  );
  expect(printed.join()).not.toContain("hunter");
});

containerTest("a value in one release's ConfigMap is masked when another's pod prints it", async ({ sandbox }) => {
  const encrypt = await encrypter(sandbox);
  await encrypt("app.yaml", configMap({ data: { greeting: "hunter2" } }), "--encrypted-regex", "^data$");
  await runJson(sandbox, ["deploy", "app", "-f", "app.yaml"]);
  const script = 'echo "bad password $greeting" > /dev/termination-log; exit 1';
  const container = { envFrom: [{ configMapRef: { name: "settings" } }] };
  const { spec } = deployment({ script, container }).spec.template;
  const input = [
    "other",
    "-f",
    sandbox.file("other.yaml", { apiVersion: "v1", kind: "Pod", metadata: { name: "web" }, spec }),
  ];
  await runJson(sandbox, ["deploy", ...input, "--no-wait"]);
  await until(async () => (await sandbox.get("Pod/web")).status.containerStatuses[0].lastState.terminated.message);

  for (const args of [["status", "other"], ["status"], ["deploy", ...input, "--max-restarts", "0"]]) {
    const { all } = await runJson(sandbox, args);
    expect(all, args.join(" ")).toContain("***");
    expect(all, args.join(" ")).not.toContain("hunter2");
  }
});

test("a pod's ConfigMaps cost one read of their record, and its output is held back if that fails", async ({
  sandbox,
  onTestFinished,
}) => {
  const { proxy } = await trialIn(sandbox, { onTestFinished });
  const encrypt = await encrypter(sandbox);
  const names = ["one", "two", "three"];
  const maps = names.map((name) => configMap({ name, data: { greeting: `hunter-${name}` } }));
  await encrypt("app.yaml", maps, "--encrypted-regex", "^data$");
  await runJson(sandbox, ["deploy", "app", "-f", "app.yaml"]);
  const reader = deployment({ container: { envFrom: names.map((name) => ({ configMapRef: { name } })) } });
  reader.metadata.namespace = sandbox.namespace;
  const learnAs = (kubeconfig: string) =>
    withSession({ ...sandbox, options: { ...sandbox.options, kubeconfig } }, async (session) => {
      // The limit on a read is not what is tested here.
      const unread = await learnSecretsOf({ ...session, clock: fakeClock() }, reader);
      return [unread, session.redactor.text("hunter-two")];
    });
  const isOfRecord = ({ path }) => path.endsWith("/secrets/tiderun.app");

  expect(await learnAs(proxy.kubeconfig)).toEqual([[], "***"]);
  expect(proxy.requests.filter(isOfRecord)).toHaveLength(1);
  proxy.inject({ when: isOfRecord, fault: { status: 500, message: "error decoding" } });
  expect(await learnAs(proxy.kubeconfig)).toEqual([["one of the pod's ConfigMaps"], "hunter-two"]);
  // An account that may read neither is not kept from the logs.
  expect(await learnAs(await sandbox.kubeconfigFor({}))).toEqual([[], "hunter-two"]);
});

test("when one release takes over another's objects, both mask what either decrypted", async ({ sandbox }) => {
  const encrypt = await encrypter(sandbox);
  const deployAs = async (release: string, value: string) => {
    const manifests = [configMap({ data: { greeting: value } }), deployment({ version: `${value}-env`, replicas: 0 })];
    await encrypt("app.yaml", manifests, "--encrypted-regex", "^(value|data)$");
    return (await runJson(sandbox, ["deploy", release, "--adopt", "-f", "app.yaml"])).result;
  };
  const expectMasked = async (line: string, shown: string) => {
    const { all } = await runJson(sandbox, line.split(" "));
    expect(all, line).toContain(shown);
    expect(all, line).not.toContain("hunter");
  };
  await deployAs("old", "hunter2");
  expect((await deployAs("new", "hunter3")).revision).toBe(2);
  expect((await deployAs("new", "hunter3")).revision).toBe(2);
  await expectMasked("drift old", "***(app.yaml data.greeting");

  expect((await runJson(sandbox, ["delete", "old", "--yes"])).code).toBe(0);
  await expectMasked("history new --revision 1", "ConfigMap/settings");
  await expectMasked("rollback new --to-revision 1 --dry-run", "***(app.yaml data.greeting");
  await expectMasked("rollout history deployment/web --revision 1", "***(app.yaml");
  await expectMasked("rollback new --to-revision 1", "succeeded");
  await expectMasked("export new", "ConfigMap/settings");
});

test("ciphertext is never applied, and a missing key or program is named", async ({ sandbox }) => {
  const { file, folder, get } = sandbox;
  const encrypt = await encrypter(sandbox);
  const onlyData = ["--encrypted-regex", "^data$"];
  const path = await encrypt("base/settings.yaml", configMap({ data: { token: "hunter2" } }), ...onlyData);
  const text = readFileSync(path, "utf8");
  await encrypt("generated/app.env", "TOKEN=hunter2\n");
  file("base/kustomization.yaml", { resources: ["settings.yaml"], namePrefix: "x-" });
  file("generated/kustomization.yaml", { secretGenerator: [{ name: "app", envs: ["app.env"] }] });
  file("edited.yaml", text.replace("name: settings", "name: edited"));
  file("stripped.yaml", text.replace(/^sops:[^]*/m, ""));
  writeChart(sandbox, { settings: configMap() });

  const cases = [
    [["-k", "base"], {}, "base/settings.yaml:1", "data.token is still encrypted"],
    [["-k", "generated"], {}, "generated/kustomization.yaml", "data.TOKEN is still encrypted"],
    [["-f", "stripped.yaml"], {}, "stripped.yaml:1", "still encrypted"],
    [["-f", "-"], { input: text }, "stdin:1", "still encrypted"],
    [["--chart", "shop", "--values", "-"], { input: text }, "stdin:1", "only a file on disk"],
    [["-f", "edited.yaml"], {}, "edited.yaml", "MAC mismatch"],
    [["-f", path], { env: { SOPS_AGE_KEY_FILE: file("none.key", "") } }, path, "age1"],
    [["-f", path], { env: { PATH: folder } }, path, "sops is not on PATH"],
  ] as const;
  for (const [flags, options, source, words] of cases) {
    const { code, result, all } = await runJson(sandbox, ["deploy", "app", ...flags], options);
    expect([code, result.problems], all).toMatchObject([2, [{ source, message: expect.stringContaining(words) }]]);
    expect(all).not.toMatch(/hunter2|[\dA-F]{64}/);
  }
  expect(await get("Secret/tiderun.app")).toBeUndefined();

  const annotations = { "tiderun.dev/sops": "keep" };
  file("kept.yaml", configMap({ annotations, data: { "app.yaml": text } }));
  await encrypt("as.json", JSON.stringify(configMap({ name: "json" })));
  await encrypt("as.yaml.enc", configMap({ name: "binary" }));
  await runJson(sandbox, ["deploy", "app", "-f", "kept.yaml", "as.json", "as.yaml.enc"]);
  expect((await get("ConfigMap/settings")).data).toEqual({ "app.yaml": text });
  for (const name of ["json", "binary"]) expect((await get(`ConfigMap/${name}`)).data).toEqual({ greeting: "hello" });
});
