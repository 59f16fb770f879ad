import { readFileSync } from "node:fs";
import { join } from "node:path";
import { load } from "js-yaml";
import { deploy as deployRelease, plan } from "../../src/index.ts";
import { configMap, deployment, expect, job, OTHER_IMAGE, secret, service, test } from "../support/index.ts";
import type { Sandbox } from "../support/sandbox.ts";

async function save({ tiderun, file, folder }: Sandbox, manifests: object[] | string, ...flags: string[]) {
  const planned = await tiderun(["plan", "app", "-f", file("app.yaml", manifests), "--save", "plan.json", ...flags]);
  expect(planned.code, planned.stderr).toBe(0);
  return { ...planned, text: readFileSync(join(folder, "plan.json"), "utf8") };
}

const PLAN = ["--plan", "plan.json"];

test.concurrent("a namespaced account deploys an approved plan, and not over a hotfix", async ({ sandbox }) => {
  const { deploy, kubectl, get, kubeconfigFor, patch, file } = sandbox;
  const role = readFileSync("examples/deployer-role.yaml", "utf8").split("---\n")[1]!;
  const account = ["--kubeconfig", await kubeconfigFor({ rules: (load(role) as { rules: object[] }).rules })];
  const container = { envFrom: [{ secretRef: { name: "credentials" } }] };
  const app = (password: string, version = "v1") => [
    configMap(),
    secret({ data: { password } }),
    deployment({ version, container }),
    service(),
  ];
  const refused = async (manifests: object[], ...flags: string[]) => {
    const { code, result } = await deploy(manifests, ...PLAN, ...account, ...flags);
    expect(code).toBe(2);
    return result.problems.map(({ object, message }: Record<string, string>) => [object, message].join(" ").trim());
  };

  const first = await save(sandbox, app("first-password"), ...account);
  expect(first.stderr).toMatch(/no salt yet.*Secret\/credentials data\.password/s);
  expect(JSON.parse(first.text).plans[0]).toMatchObject({ keyedBy: "ConfigMap/kube-root-ca.crt", after: "none" });
  expect((await deploy(app("other-password"), ...PLAN, ...account)).code).toBe(0);
  expect(await refused(app("other-password"))).toEqual([expect.stringContaining("is for a first deploy")]);

  const next = app("second-password", "v2");
  const second = await save(sandbox, next, ...account);
  expect(first.text + second.text).not.toMatch(new RegExp(`-password|${btoa("second-passw")}|busybox`));
  expect(await refused(app("third-password", "v2"), "--prune-data")).toEqual([
    "the plan was made without --prune-data",
    "Secret/credentials its manifest is not the one that was approved: data.password",
  ]);

  await kubectl("set", "image", "deployment/web", `web=${OTHER_IMAGE}`);
  await patch("ConfigMap/settings", { data: { greeting: "hotfix" } });
  const record = await get("Secret/tiderun.app");
  expect((await refused(next)).toSorted()).toEqual([
    "ConfigMap/settings the plan was to leave it alone, and the deploy would update it: data.greeting",
    "Deployment/web it has changed in the cluster since the plan: spec.template.spec.containers[web].image",
  ]);
  expect(await get("Secret/tiderun.app")).toEqual(record);
  expect((await get("ConfigMap/settings")).data.greeting).toBe("hotfix");

  const { text } = await save(sandbox, next, ...account);
  await kubectl("annotate", "service/web", "note=left-alone");
  file("cut.json", text.slice(0, 200));
  expect(await refused(next, "--plan", "cut.json")).toEqual([expect.stringContaining("cut short")]);
  expect((await deploy(next.toReversed(), ...PLAN, ...account)).result).toMatchObject({
    outcome: "succeeded",
    revision: 2,
  });
  expect((await refused(next))[0]).toBe("the plan follows revision 1 (succeeded), and the release is at 2 (succeeded)");
});

test.concurrent("a plan holds for generated values and names, blue-green, and an autoscaler", async ({ sandbox }) => {
  const { deploy, api, namespace } = sandbox;
  const annotations = { "tiderun.dev/strategy": "blue-green", "tiderun.dev/drain": "0s" };
  const app = (name: string) => [
    {
      apiVersion: "template.openshift.io/v1",
      kind: "Template",
      metadata: { name: "app" },
      parameters: [{ name, generate: "expression", from: "[a-z]{20}" }],
      objects: [
        { ...secret({ data: {} }), stringData: { url: `db://me:\${${name}}@db` } },
        deployment({ annotations, container: { envFrom: [{ secretRef: { name: "credentials" } }] } }),
        deployment({ name: "worker", version: name }),
        service(),
        { ...job(), metadata: { generateName: "migrate-" } },
      ],
    },
  ];
  await save(sandbox, app("FIRST"));
  expect((await deploy(app("FIRST"), ...PLAN)).result).toMatchObject({ outcome: "succeeded", problems: [] });

  const { text } = await save(sandbox, app("SECOND"), "--no-promote");
  expect(JSON.parse(text).plans[0].objects).toContainEqual(
    expect.objectContaining({ object: "Secret/credentials", byKeyAlone: ["data.url"] }),
  );
  const scale = `/apis/apps/v1/namespaces/${namespace}/deployments/worker/scale?fieldManager=keda-operator`;
  await api("PATCH", scale, { spec: { replicas: 2 } }, "application/merge-patch+json");
  expect((await deploy(app("SECOND"), ...PLAN, "--no-promote")).result).toMatchObject({ held: true, problems: [] });
});

test.concurrent("a plan holds when the release's autoscaler resizes the stable version", async ({ sandbox }) => {
  const { deploy, kubectl, list } = sandbox;
  const annotations = { "tiderun.dev/strategy": "canary", "tiderun.dev/canary-steps": "hold, 50%:1s" };
  const autoscaler = {
    apiVersion: "autoscaling/v1",
    kind: "HorizontalPodAutoscaler",
    metadata: { name: "web" },
    spec: { maxReplicas: 4, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" } },
  };
  const app = (version: string) => [
    deployment({ version, annotations, spec: { replicas: undefined } }),
    service(),
    autoscaler,
  ];
  expect((await deploy(app("v1"))).code).toBe(0);
  await save(sandbox, app("v2"));
  await kubectl("scale", `deployment/${(await list("Deployment"))[0].metadata.name}`, "--replicas", "2");
  expect((await deploy(app("v2"), ...PLAN)).result).toMatchObject({ held: true, problems: [] });
});

test.concurrent("a first plan is refused where its only key would be public", async ({ sandbox }) => {
  const rules = [{ apiGroups: [""], resources: ["secrets"], verbs: ["*"] }];
  const account = ["--kubeconfig", await sandbox.kubeconfigFor({ rules })];
  const args = ["plan", "app", "-f", sandbox.file("app.yaml", [secret()]), "--save", "plan.json", ...account];
  expect(await sandbox.tiderun(args)).toMatchObject({ code: 2, stderr: expect.stringContaining("kube-root-ca.crt") });
});

test.concurrent("the library gives and takes a plan as data, for one cluster", async ({ sandbox }) => {
  const namespace = `${sandbox.namespace}-new`;
  sandbox.removeLater(`Namespace/${namespace}`);
  const options = { ...sandbox.options, namespace, release: "app", objects: [configMap()], createNamespace: true };
  const saved = JSON.parse(JSON.stringify((await plan({ ...options, save: true })).saved));

  const stale = await deployRelease({ ...options, objects: [configMap({ data: { greeting: "bye" } })], plan: saved });
  expect(stale.problems).toMatchObject([{ code: "plan-stale", object: "ConfigMap/settings" }]);
  expect(await sandbox.get(`Namespace/${namespace}`)).toBeUndefined();
  expect(await deployRelease({ ...options, plan: saved })).toMatchObject({ outcome: "succeeded", revision: 1 });

  const again = (await plan({ ...options, save: true })).saved;
  await sandbox.api("DELETE", `/api/v1/namespaces/${namespace}/secrets/tiderun.app`);
  await deployRelease(options);
  const { problems } = await deployRelease({ ...options, plan: again });
  expect(problems).toMatchObject([{ message: expect.stringContaining("made for another cluster") }]);
});

test.concurrent(
  "a chart's random values do not spoil a plan for a canary, whose hold is no drift",
  async ({ sandbox }) => {
    const { tiderun, file, folder } = sandbox;
    const annotations = { "tiderun.dev/strategy": "canary", "tiderun.dev/canary-steps": "25%:1s, hold" };
    const web = deployment({ annotations, replicas: 2, version: "{{ .Values.version }}" });
    web.spec.template.metadata.annotations = { "checksum/secret": "{{ randAlphaNum 9 | sha256sum }}" };
    file("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    file("chart/templates/app.yaml", [web, { ...secret({ data: {} }), stringData: { key: "{{ randAlphaNum 20 }}" } }]);
    file("service.yaml", service());
    const run = (command: string, version: string, ...flags: string[]) =>
      tiderun([
        command,
        "app",
        "--chart",
        "chart",
        "--set",
        `version=${version}`,
        "-f",
        folder,
        ...flags,
        "-o",
        "json",
      ]);

    for (const version of ["v1", "v2"]) {
      const planned = await run("plan", version, "--save", "plan.json");
      expect(JSON.parse(planned.stdout).warnings, planned.stderr).toContainEqual(
        expect.objectContaining({ code: "bound-by-key" }),
      );
      expect(JSON.parse((await run("deploy", "v9", ...PLAN)).stdout).problems).toMatchObject([
        { code: "plan-stale", message: expect.stringContaining("env[VERSION].value") },
      ]);
      const deployed = await run("deploy", version, ...PLAN);
      expect(deployed.code, deployed.stderr).toBe(0);
      expect(JSON.parse(deployed.stdout).held ?? false).toBe(version === "v2");
    }
    const { code, stdout } = await tiderun(["drift", "app"]);
    expect(code, stdout).toBe(0);
  },
);
