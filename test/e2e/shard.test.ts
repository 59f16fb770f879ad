import { loadAll } from "js-yaml";
import { containerTest, deployment, expect, IMAGE, type Json, service, test, until } from "../support/index.ts";

const namesIn = (yaml: string) => (loadAll(yaml) as Json[]).map(({ kind, metadata }) => `${kind}/${metadata.name}`);

containerTest("no request fails during a shard, or while merging back", async ({ deploy, tiderun, traffic, list }) => {
  const draining = {
    container: { lifecycle: { preStop: { sleep: { seconds: 5 } } } },
    pod: { terminationGracePeriodSeconds: 10 },
  };
  const original = deployment({ ...draining, annotations: { "tiderun.dev/expose": "true" } });
  const onlyTracks = (...tracks: string[]) =>
    until(async () => {
      const pods = await list("Pod", "app=web");
      const present = pods.map(({ metadata }: Json) => String(metadata.labels.track ?? "none"));
      return present.toSorted().join() === tracks.join();
    });
  expect((await deploy(original)).code).toBe(0);
  const stream = await traffic.stream("web");

  const sharded = await tiderun(["shard", "deployment/web", "stable=1", "canary=1", "--env", "canary:VERSION=v2"]);
  expect(namesIn(sharded.stdout)).toEqual(["Deployment/web-stable", "Deployment/web-canary", "Service/web"]);
  expect(sharded.stdout).not.toMatch(/tiderun\.dev|applyset|clusterIP|namespace/);
  const split = await deploy(sharded.stdout);
  expect(split.code, split.stderr).toBe(0);
  await stream.saw("v2");
  await onlyTracks("canary", "stable");

  const merged = await deploy(original);
  expect(merged.code, merged.stderr).toBe(0);
  await onlyTracks("none");
  const { counts, answers } = await stream.stop();
  expect(Object.keys(counts).toSorted()).toEqual(["v1", "v2"]);
  expect(answers.at(-1)).toBe("v1");
});

test("from what kubectl made, it prints no defaults, and names what needs attention", async ({ kubectl, tiderun }) => {
  await kubectl("create", "deployment", "web", "--image", IMAGE, "--port", "8080", "--replicas", "0");
  await Promise.all([
    kubectl("expose", "deployment", "web"),
    kubectl("autoscale", "deployment", "web", "--max", "3"),
    kubectl("create", "pdb", "web", "--selector", "app=web", "--min-available", "1"),
    kubectl("create", "ingress", "shop", "--rule", "shop.example.com/=web:8080"),
  ]);
  const { stdout, stderr } = await tiderun(["shard", "deploy/web", "a=2", "b=1"]);
  expect(namesIn(stdout)).toEqual(["Deployment/web-a", "Deployment/web-b", "Service/web", "Ingress/shop"]);
  const [first, , front] = loadAll(stdout) as Json[];
  const labels = { app: "web", track: "a" };
  expect(first).toEqual({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "web-a", labels },
    spec: {
      replicas: 2,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: { containers: [{ name: "busybox", image: IMAGE, ports: [{ containerPort: 8080 }] }] },
      },
    },
  });
  expect(front.spec).toEqual({ selector: { app: "web" }, ports: [{ port: 8080 }] });
  expect(stderr).toContain("HorizontalPodAutoscaler/web [shard-autoscaler]");
  expect(stderr).toContain("PodDisruptionBudget/web [shard-budget]");
  expect(stderr).toContain("Deployment/web is in no release");
});

test("it says what the account may not list", async ({ apply, kubeconfigFor, tiderun }) => {
  await apply([deployment({ replicas: 0 }), service()]);
  const rules = [{ apiGroups: ["apps", ""], resources: ["deployments", "services"], verbs: ["list"] }];
  const { code, stderr } = await tiderun([
    "shard",
    "deploy/web",
    "a=1",
    "--kubeconfig",
    await kubeconfigFor({ rules }),
  ]);
  expect(code, stderr).toBe(0);
  expect(stderr).toMatch(/may not list .*poddisruptionbudgets/);
});

test("arguments may follow -f, and a variation must name a track", async ({ file, tiderun }) => {
  const path = file("web.yaml", [deployment(), deployment({ name: "api" })]);
  const { stdout } = await tiderun(["shard", "-f", path, "deploy/api", "a=1", "--image", "a:api=shop:2"]);
  expect(namesIn(stdout)).toEqual(["Deployment/web", "Deployment/api-a"]);
  expect(stdout).toContain("image: shop:2");
  const { code, stderr } = await tiderun(["shard", "deploy/api", "a=1", "-f", path, "--image", "api=shop:2"]);
  expect(code).toBe(2);
  expect(stderr).toContain("api is not among the tracks given (a)");
});
