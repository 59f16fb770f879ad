import { loadAll } from "js-yaml";
import * as support from "../support/index.ts";
import { containerTest, deployment, expect, type Json, service, test, until } from "../support/index.ts";

const EXPOSED = { "tiderun.dev/expose": "80", "tiderun.dev/expose-host": "shop.example.com" };

async function answerFrom({ get, traffic }: support.Sandbox, name: string): Promise<string> {
  await until(async () => (await get(`Endpoints/${name}`)).subsets[0].addresses);
  return until(() => traffic.request(name), { what: `an answer from Service/${name}` });
}

containerTest("the Service for each kind of live workload answers", async ({ sandbox, apply, tiderun }) => {
  const { statefulSet, daemonSet, replicaSet, replicationController: rc, serverPod: pod } = support;
  const kinds = Object.entries({ deploy: deployment, sts: statefulSet, ds: daemonSet, rs: replicaSet, rc, pod });
  await apply(kinds.map(([type, build]) => build({ name: `my-${type}`, version: type })));
  for (const [type] of kinds) {
    const { code, stdout, stderr } = await tiderun(["expose", `${type}/my-${type}`, "--port", "80"]);
    expect(code, stderr).toBe(0);
    await apply(loadAll(stdout) as Json[]);
  }
  const answers = await Promise.all(kinds.map(([type]) => answerFrom(sandbox, `my-${type}`)));
  expect(answers).toEqual(kinds.map(([type]) => type));
});

test("for a live Service it prints an Ingress that the server takes", async ({ apply, tiderun, get }) => {
  await apply(service());
  const { stdout } = await tiderun(["expose", "svc", "web", "--host", "*.example.com", "--tls-secret", "tls"]);
  expect(loadAll(stdout)).toMatchObject([{ kind: "Ingress" }]);
  await apply(loadAll(stdout) as Json[]);
  const { spec } = await get("networking.k8s.io/v1/Ingress/web");
  expect(spec.rules[0].http.paths[0].backend).toEqual({ service: { name: "web", port: { number: 80 } } });
  const missing = await tiderun(["expose", "sts/web"]);
  expect([missing.code, missing.stdout]).toEqual([2, ""]);
  expect(missing.stderr).toContain("workload-not-found");
});

containerTest("annotations give a release a Service and an Ingress, which go with them", async ({ sandbox }) => {
  const { tiderun, deploy, file, get } = sandbox;
  const path = file("web.yaml", deployment({ annotations: EXPOSED }));
  const { changes } = JSON.parse((await tiderun(["plan", "app", "-f", path, "-o", "json"])).stdout);
  expect(changes.map(({ kind }: Json) => kind).toSorted()).toEqual(["Deployment", "Ingress", "Service"]);
  const { code, stderr } = await tiderun(["deploy", "app", "-f", path]);
  expect(code, stderr).toBe(0);
  expect(await answerFrom(sandbox, "web")).toBe("v1");

  const rendered = await tiderun(["render", "-f", path], { bare: true });
  const again = await deploy(rendered.stdout);
  expect(again.result.resources.map(({ action }: Json) => action)).toEqual(["unchanged", "unchanged", "unchanged"]);

  expect((await deploy(deployment())).code).toBe(0);
  expect([await get("Service/web"), await get("networking.k8s.io/v1/Ingress/web")]).toEqual([undefined, undefined]);
});

test("a written Service of the same name is refused, before any write", async ({ deploy, get }) => {
  const { code, result } = await deploy([deployment({ annotations: EXPOSED }), service()]);
  expect(code).toBe(2);
  expect(result.problems).toMatchObject([{ code: "expose-conflict", object: "Service/web" }]);
  expect(await get("Deployment/web")).toBeUndefined();
});

test("a live Service that was made by hand is overwritten only with --adopt", async ({ apply, deploy }) => {
  await apply(service());
  const annotated = deployment({ annotations: EXPOSED });
  expect((await deploy(annotated, "--no-wait")).result.problems).toMatchObject([{ code: "expose-conflict" }]);
  expect((await deploy(annotated, "--no-wait", "--adopt")).code).toBe(0);
});
