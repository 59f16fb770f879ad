// Kustomize, the variables of CI systems, and the documented role.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../scripts/bundle.ts";
import {
  configMap,
  containerOf,
  containerTest,
  deployment,
  expect,
  job,
  type Json,
  secret,
  service,
  test,
  toYaml,
  until,
} from "../support/index.ts";

const actions = (result: Json) => result.resources.map(({ action, kind, name }: Json) => `${action} ${kind}/${name}`);

test("-k: a hash-suffixed ConfigMap comes, goes, and is back after a rollback", async ({
  file,
  get,
  list,
  tiderun,
}) => {
  file("base/web.yaml", deployment({ container: { envFrom: [{ configMapRef: { name: "settings" } }] } }));
  const used = async (): Promise<string> => containerOf(await get("Deployment/web")).envFrom[0].configMapRef.name;
  const run = async (...args: string[]) => {
    const { stdout, stderr } = await tiderun([...args, "-o", "json"]);
    expect(JSON.parse(stdout), stderr).toMatchObject({ outcome: "succeeded", problems: [], warnings: [] });
    return actions(JSON.parse(stdout));
  };
  const deploy = (greeting: string) => {
    const configMapGenerator = [{ name: "settings", literals: [`GREETING=${greeting}`] }];
    file("base/kustomization.yaml", { resources: ["web.yaml"], configMapGenerator });
    return run("deploy", "app", "-k", "base");
  };

  await deploy("one");
  const first = await used();
  expect(first).toMatch(/^settings-\w{10}$/);
  const changed = await deploy("two");
  const second = await used();
  expect(changed).toEqual(expect.arrayContaining([`created ConfigMap/${second}`, "updated Deployment/web"]));

  // While an old pod is still ending, its ConfigMap is left for the next deploy.
  await until(async () => (await list("Pod", "app=web")).length === 1);
  expect([...changed, ...(await deploy("two"))]).toContain(`pruned ConfigMap/${first}`);
  expect(await get(`ConfigMap/${first}`)).toBeUndefined();

  expect(await run("rollback", "app")).toContain(`created ConfigMap/${first}`);
  expect(await used()).toBe(first);
  expect((await get(`ConfigMap/${first}`)).data).toEqual({ GREETING: "one" });
});

containerTest(
  "the documented role is enough to deploy, fail, roll back, prune and delete",
  async ({ deploy, file, get, kubectl, list, namespace, options, tiderun }) => {
    await kubectl("apply", "-f", join(ROOT, "examples/deployer-role.yaml"));
    const config = JSON.parse(readFileSync(options.kubeconfig, "utf8"));
    config.users[0].user = { token: (await kubectl("create", "token", "deployer")).trim() };
    const as = ["--kubeconfig", file("deployer.json", JSON.stringify(config))];
    await until(() => kubectl(...as, "auth", "can-i", "create", "jobs"));
    const run = async (...args: string[]) => {
      const { code, stdout, stderr } = await tiderun([...args, ...as, "-o", "json"]);
      expect(code, stderr).toBe(0);
      return JSON.parse(stdout);
    };

    const migration = job({ annotations: { "tiderun.dev/stage": "before" } });
    const lasting = [service(), secret(), migration];
    const first = await deploy([deployment(), configMap(), ...lasting], ...as);
    expect(first.result, first.stderr).toMatchObject({ outcome: "succeeded", warnings: [] });
    expect(first.stderr).toContain("ran v1");

    const broken = deployment({ script: "echo no database; exit 1" });
    const failed = await deploy(
      [broken, configMap(), configMap({ name: "new" }), ...lasting],
      "--max-restarts=0",
      ...as,
    );
    expect(failed.result, failed.stderr).toMatchObject({
      outcome: "failed",
      problems: [{ code: "crash-loop", logs: ["no database"] }],
      rollback: { toRevision: 1, outcome: "succeeded", problems: [] },
    });
    expect(await get("ConfigMap/new")).toBeUndefined();

    const smaller = file("smaller.yaml", [deployment(), ...lasting]);
    expect((await run("plan", "app", "-f", smaller)).changes).toMatchObject([{ action: "pruned", name: "settings" }]);
    expect(actions(await run("deploy", "app", "-f", smaller))).toContain("pruned ConfigMap/settings");
    expect(actions(await run("rollback", "app"))).toContain("created ConfigMap/settings");
    const users = (await run("history", "app")).map(({ user }: Json) => user);
    expect(users).toEqual(Array(4).fill(`system:serviceaccount:${namespace}:deployer`));

    expect(await run("delete", "app", "--yes")).toMatchObject({ warnings: [] });
    expect([...(await list("Secret")), ...(await list("Service")), ...(await list("Deployment"))]).toEqual([]);
  },
);

const COMMIT = "0123456789abcdef0123456789abcdef01234567";

test.for([
  [
    "GitHub Actions",
    { GITHUB_SHA: COMMIT, GITHUB_SERVER_URL: "https://example.com", GITHUB_REPOSITORY: "a/b", GITHUB_RUN_ID: "7" },
    "https://example.com/a/b/actions/runs/7",
  ],
  [
    "GitLab CI",
    { CI_COMMIT_SHA: COMMIT, CI_PIPELINE_URL: "https://example.com/a/b/-/pipelines/7" },
    "https://example.com/a/b/-/pipelines/7",
  ],
] as const)("a revision made on %s records its commit and run", async ([, env, pipeline], { tiderun }) => {
  const elsewhere = { CI_COMMIT_SHA: undefined, CI_PIPELINE_URL: undefined };
  const deploy = (greeting: string, variables: object) =>
    tiderun(["deploy", "app", "-f", "-"], {
      input: toYaml(configMap({ data: { greeting } })),
      env: { ...elsewhere, ...variables },
    });
  await deploy("hello", env);
  await deploy("goodbye", {});
  await tiderun(["rollback", "app"], { env });

  const revisions = JSON.parse((await tiderun(["history", "app", "-o", "json"])).stdout);
  expect(revisions.map((revision: Json) => [revision.commit, revision.pipeline])).toEqual([
    [COMMIT, pipeline],
    [undefined, undefined],
    [COMMIT, pipeline],
  ]);
  expect((await tiderun(["history", "app", "-v"])).stdout).toContain(`(01234567) ${pipeline}`);
});
