// Command lines from scripts that were written for kubectl and oc. Where it can be, the real kubectl is the judge.
import { loadAll } from "js-yaml";
import manifest from "../../package.json" with { type: "json" };
import { configMap, containerOf, deployment, expect, job, type Json, statefulSet, test } from "../support/index.ts";
import type { Sandbox } from "../support/sandbox.ts";
import { MISSING_IMAGE } from "../support/verdicts.ts";

const NEXT = "busybox:1.37";
const CAUSE = "kubernetes.io/change-cause";

const cronJob = (): Json => ({
  apiVersion: "batch/v1",
  kind: "CronJob",
  metadata: { name: "tick" },
  spec: { schedule: "0 0 29 2 *", jobTemplate: { spec: job().spec } },
});
const imageOf = (object: Json): string => containerOf(object.spec.jobTemplate ?? object).image;

async function printed({ tiderun }: Sandbox, line: string): Promise<string> {
  const { code, stdout, stderr } = await tiderun(line.split(" "));
  expect(code, `${line}\n${stderr}`).toBe(0);
  return stdout;
}

test("version", async ({ tiderun }) => {
  for (const words of [["version"], ["version", "--client=true"]])
    expect(await tiderun(words, { bare: true })).toEqual({ code: 0, stdout: `${manifest.version}\n`, stderr: "" });
});

test("the rollout commands print what kubectl prints with -o name and -o yaml", async ({ sandbox }) => {
  const { apply, get, kubectl } = sandbox;
  await apply([deployment({ replicas: 0 }), statefulSet({ replicas: 0 })]);
  await printed(sandbox, "rollout status deploy/web sts/db -v 2");
  const change = `set image deploy/web sts/db *=${NEXT} -o name --dry-run=none --record --field-manager=ci`;
  expect(await printed(sandbox, change)).toBe("deployment.apps/web\nstatefulset.apps/db\n");
  expect(await printed(sandbox, change)).toBe("");
  expect(await printed(sandbox, "rollout restart deploy/web -oname --field-manager=cron")).toBe(
    "deployment.apps/web\n",
  );
  const managers = (await get("Deployment/web")).metadata.managedFields.map(({ manager }: Json) => manager);
  expect(managers).toEqual(expect.arrayContaining(["ci", "cron"]));
  await printed(sandbox, "rollout status deploy/web -w=false -v=2");

  const outline = ({ kind, metadata, spec }: Json) => [kind, metadata.name, metadata.managedFields, spec.template];
  for (const target of ["deploy/web", "sts/db"]) {
    const both = async (flags: string): Promise<string[]> => {
      const line = `rollout history ${target} ${flags}`;
      return [await printed(sandbox, line), await kubectl(...line.split(" "))];
    };
    const [names, theirNames] = await both("-o name");
    expect(names).toBe(theirNames);
    for (const flags of ["-o yaml", "-o=yaml --revision=1"]) {
      const [ours, theirs] = (await both(flags)).map((text) => loadAll(text).map(outline));
      expect(theirs).not.toEqual([]);
      expect(ours).toEqual(theirs);
    }
  }
});

test("set image on a CronJob, which goes back with a workload that fails", async ({ sandbox }) => {
  const { apply, get, tiderun } = sandbox;
  await apply([cronJob(), deployment()]);
  await printed(sandbox, "rollout status deploy/web");
  expect(await printed(sandbox, `set image cj/tick *=${NEXT} --record=false -o name`)).toBe("cronjob.batch/tick\n");
  const changed = await get("batch/v1/CronJob/tick");
  expect([imageOf(changed), changed.metadata.annotations?.[CAUSE]]).toEqual([NEXT, undefined]);

  const failed = await tiderun(["set", "image", "cronjob.batch/tick", "deploy/web", `*=${MISSING_IMAGE}`]);
  expect(failed.code, failed.stderr).toBe(1);
  expect(imageOf(await get("batch/v1/CronJob/tick"))).toBe(NEXT);
  expect((await tiderun(["rollout", "restart", "cj/tick"])).code).toBe(2);
});

test("set image --local prints every manifest, with no cluster", async ({ file, tiderun }) => {
  const path = file("all.yaml", [deployment(), cronJob(), configMap()]);
  const local = (...words: string[]) =>
    tiderun(["set", "image", "--local", ...words], { bare: true, env: { KUBECONFIG: "/nowhere" } });
  const [plain, recorded, ...refused] = await Promise.all([
    local("-f", path, `*=${NEXT}`, "-o", "yaml", "--dry-run=client"),
    local("-f", path, `*=${NEXT}`, "--record"),
    local("-f", path, "typo=a"),
    local("deploy/web", "*=a"),
  ]);
  const [web, tick, settings] = loadAll(plain.stdout) as Json[];
  expect([imageOf(web), imageOf(tick), web.metadata.annotations]).toEqual([NEXT, NEXT, undefined]);
  expect(settings.data).toEqual(configMap().data);
  expect((loadAll(recorded.stdout) as Json[])[0].metadata.annotations[CAUSE]).toContain(NEXT);
  expect(refused).toMatchObject([
    { code: 2, stdout: "", stderr: expect.stringContaining("No container is named typo") },
    { code: 2, stdout: "", stderr: expect.stringContaining("from files alone") },
  ]);
});

test("expose takes kubectl's flags, and says that it created nothing", async ({ apply, get, kubectl, tiderun }) => {
  await apply(deployment({ replicas: 0 }));
  const essence = (text: string) => {
    const [{ metadata, spec }] = loadAll(text) as Json[];
    return [metadata.name, metadata.labels, spec];
  };
  const flagSets = [
    "--protocol UDP -l a=b,example.com/c=d",
    "--port 53 --protocol=UDP --selector app=dns --cluster-ip None --session-affinity ClientIP --field-manager ci",
    "--port 53 --protocol SCTP --type LoadBalancer --load-balancer-ip 192.0.2.1 --external-ip 192.0.2.2",
  ];
  for (const flags of flagSets) {
    const words = `expose deployment web --dry-run=client -o yaml ${flags}`.split(" ");
    const { stdout, stderr } = await tiderun(words);
    expect(stderr).toContain("Printed Service/web, and created nothing");
    expect(essence(stdout)).toEqual(essence(await kubectl(...words)));
  }
  expect((await tiderun(["expose", "deploy/web", "-o", "name"])).stdout).toBe("service/web\n");
  expect(await get("Service/web")).toBeUndefined();
  for (const flag of ["--protocol=http", "--labels=a", "--cluster-ip=none"])
    expect((await tiderun(["expose", "deploy/web", flag])).stderr).toContain(`${flag.split("=")[0]} is`);
});

test("a Template takes --ignore-unknown-parameters", async ({ file, tiderun }) => {
  const objects = [deployment({ name: "${NAME}" })];
  const path = file("t.yaml", { apiVersion: "v1", kind: "Template", parameters: [{ name: "NAME" }], objects });
  const given = ["-p", "NAME=shop", "--param-file", file("all.env", "OTHER=1\n"), "-f", path];
  for (const command of ["render", "expose"]) {
    const run = (flag: string) => tiderun([command, flag, ...given], { bare: true });
    expect(await run("--ignore-unknown-parameters=false")).toMatchObject({ code: 2 });
    expect(await run("--ignore-unknown-parameters")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("name: shop"),
    });
  }
});
