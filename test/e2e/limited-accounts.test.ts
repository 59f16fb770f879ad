import { readFileSync } from "node:fs";
import { configMap, deployment, expect, type Json, test } from "../support/index.ts";
import { MISSING_IMAGE } from "../support/verdicts.ts";

const rule = (group: string, resources: string, verbs: string, names?: string) => ({
  apiGroups: [group],
  resources: resources.split(" "),
  verbs: verbs.split(" "),
  resourceNames: names?.split(" "),
});

test("a Role that names its objects is enough to deploy, roll back, edit and delete them", async ({ sandbox }) => {
  const { deploy, tiderun, get, kubeconfigFor } = sandbox;
  const rulesWith = (...more: object[]) => [
    ...more,
    rule("", "secrets", "get list create update patch delete"),
    rule("coordination.k8s.io", "leases", "create"),
    rule("coordination.k8s.io", "leases", "get update delete", "tiderun.app"),
    rule("", "pods pods/log events", "get list watch"),
    rule("apps", "replicasets", "list watch"),
    rule("apps", "deployments", "get list watch create patch delete", "one two"),
    rule("", "configmaps", "get create patch delete", "a b c d e f"),
    rule("", "configmaps", "get", "foreign"),
  ];
  const account = ["--kubeconfig", await kubeconfigFor({ rules: rulesWith() })];
  const maps = ["a", "b", "c", "d", "e", "f"].map((name) => configMap({ name }));
  const app = (image?: string) => [deployment({ name: "one" }), deployment({ name: "two", image })];
  const imageOfTwo = async () => (await get("Deployment/two")).spec.template.spec.containers[0].image;

  expect((await deploy([...maps, ...app()], ...account)).result).toMatchObject({ outcome: "succeeded", problems: [] });
  const good = await imageOfTwo();

  // This account may list every Deployment, so only its watch is turned down.
  const lister = await kubeconfigFor({ rules: rulesWith(rule("apps", "deployments", "list")) });
  const failed = await deploy([...maps, ...app(MISSING_IMAGE)], "--kubeconfig", lister);
  expect(failed.result).toMatchObject({ outcome: "failed", rollback: { outcome: "succeeded" } });
  expect(await imageOfTwo()).toBe(good);

  const refused = await deploy([...maps, ...app(), configMap({ name: "foreign" })], ...account);
  expect(refused.result).toMatchObject({
    outcome: "refused",
    problems: [{ code: "forbidden", hint: "Add that to its role, at least for foreign." }],
  });

  for (const line of [
    "rollout restart deploy/one deploy/two",
    "rollout status deploy/one deploy/two",
    "set image deploy/one *=busybox:1.37",
    "rollout undo deploy/one",
    "rollout history deploy/one",
  ])
    expect({ line, ...(await tiderun([...line.split(" "), ...account])) }).toMatchObject({ line, code: 0 });

  expect((await deploy([...maps.slice(1), ...app()], ...account)).code).toBe(0);
  expect(await get("ConfigMap/a")).toBeUndefined();
  expect(await tiderun(["rollback", "app", ...account])).toMatchObject({ code: 0 });
  expect(await get("ConfigMap/a")).toBeDefined();
  expect(await tiderun(["delete", "app", "--yes", ...account])).toMatchObject({ code: 0 });
  expect([await get("ConfigMap/b"), await get("Deployment/one")]).toEqual([undefined, undefined]);
});

test("get and patch on one Deployment are enough to change it with no verdict", async ({ sandbox }) => {
  await sandbox.apply(deployment());
  const kubeconfig = await sandbox.kubeconfigFor({ rules: [rule("apps", "deployments", "get patch", "web")] });
  const run = (line: string) => sandbox.tiderun([...line.split(" "), "--kubeconfig", kubeconfig]);
  for (const line of [
    "rollout pause deploy/web",
    "rollout resume deploy/web --no-wait",
    "rollout restart deploy/web --no-wait",
    "set image deploy/web *=busybox:1.37 --no-wait",
  ])
    expect({ line, ...(await run(line)) }).toMatchObject({ line, code: 0 });
  for (const line of ["set image deploy/web *=busybox:1.36", "rollout resume deploy/web"])
    expect({ line, ...(await run(line)) }).toMatchObject({
      line,
      code: 2,
      stderr: expect.stringContaining("forbidden"),
    });
  const { spec } = await sandbox.get("Deployment/web");
  expect([spec.paused, spec.template.spec.containers[0].image]).toEqual([undefined, "busybox:1.37"]);
});

test("a token and a server are enough with no kubeconfig, and the token is never shown or stored", async ({
  sandbox,
}) => {
  const { namespace, file, kubeconfigFor, list } = sandbox;
  const { clusters, users } = JSON.parse(readFileSync(await kubeconfigFor({ clusterRole: "cluster-admin" }), "utf8"));
  const [{ cluster }, { token }] = [clusters[0], users[0].user];
  const authority = file("ca.crt", atob(cluster["certificate-authority-data"]));
  const flags = ["--server", cluster.server, "--token", token, "--certificate-authority", authority];
  const env = { KUBECONFIG: file("empty", "") };
  const printed: string[] = [];
  const run = async (...words: string[]) => {
    const { code, stdout, stderr } = await sandbox.tiderun(words, { bare: true, env });
    printed.push(stdout, stderr);
    return { code, output: stdout + stderr };
  };
  const place = [...flags, "--request-timeout", "1m", "-n", namespace];

  const first = await run("deploy", "app", "-f", file("good.yaml", deployment()), "-v", ...place);
  expect(first).toEqual({ code: 0, output: expect.stringContaining(`server ${cluster.server}`) });
  const broken = file("broken.yaml", deployment({ image: MISSING_IMAGE }));
  const failed = await run("deploy", "app", "-f", broken, "--on-failure", "keep", ...place);
  expect(failed.code).toBe(1);
  expect(failed.output).toContain(`rollback app --server ${cluster.server} --token ... --certificate-authority`);
  expect(failed.output).not.toContain("--context");
  expect((await run(...place, "history", "app", "-o", "ndjson", "-v")).code).toBe(0);
  expect(await run("__complete", "history", ...place, "")).toEqual({ code: 0, output: "app\n:4\n" });
  const kraned = ["krane", "deploy", namespace, "ci", "--no-prune", "-f", file("map.yaml", configMap()), ...flags];
  expect(await run(...kraned)).toMatchObject({ code: 0 });
  const wrong = await run("history", "app", ...place, "--token", `${token}x`);
  expect(wrong.output).toContain("did not accept the credentials of --token");

  const history = await run("history", "app", "-o", "json", ...place);
  const stored: Json[] = (await Promise.all(["Secret", "Deployment", "Event"].map((kind) => list(kind)))).flat();
  expect(history.code).toBe(0);
  expect(printed.join() + JSON.stringify(stored)).not.toContain(token.slice(-20));
});
