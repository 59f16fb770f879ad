import { expect, test } from "vitest";
import { containerOf, deployment, secret, service } from "../../test/support/manifests.ts";
import { nameOf } from "../model/object.ts";
import { overlappingPairs } from "../plan/selector-overlap.ts";
import { render } from "./render.ts";
import { shard, type ShardOptions } from "./shard.ts";

const tracks = { stable: { replicas: 9 }, canary: { replicas: 1, image: "busybox:2", env: { VERSION: "no" } } };
const web = () => deployment({ container: { lifecycle: { preStop: { sleep: { seconds: 5 } } } } });
const object = (apiVersion: string, kind: string, spec: object) => ({
  apiVersion,
  kind,
  metadata: { name: "x" },
  spec,
});
const budget = (spec: object) => object("policy/v1", "PodDisruptionBudget", spec);
const autoscaler = (name: string) =>
  object("autoscaling/v2", "HorizontalPodAutoscaler", { scaleTargetRef: { kind: "Deployment", name } });

test("the tracks are disjoint, differ as asked, and stand where the original stood", async () => {
  const { manifests, omitted, warnings } = await shard({ objects: [secret(), web(), service()], tracks });
  expect(manifests.map(nameOf)).toEqual(["Deployment/web-stable", "Deployment/web-canary", "Service/web"]);
  expect([omitted, warnings, overlappingPairs(manifests)]).toEqual([["Secret/credentials"], [], []]);
  expect(containerOf(manifests[0])).toEqual(containerOf(web()));
  expect(containerOf(manifests[1])).toMatchObject({ image: "busybox:2", env: [{ name: "VERSION", value: "no" }] });
  expect(manifests[2]).toEqual(service());
});

test("shards can be weighed anew, each with its own template, or all be made from one of them", async () => {
  const { manifests: objects } = await shard({ objects: [web()], tracks });
  const even = await shard({ objects, tracks: { stable: { replicas: 5 }, canary: { replicas: 5 } } });
  expect(even.manifests.map((one) => containerOf(one).image)).toEqual(["busybox:1.36", "busybox:2"]);
  const { manifests } = await shard({ objects, target: "deploy/web-canary", tracks: { stable: { replicas: 10 } } });
  expect(manifests.map((one) => [nameOf(one), containerOf(one).image])).toEqual([
    ["Deployment/web-stable", "busybox:2"],
  ]);
});

test("a Service stops naming the track, unless another covers them all", async () => {
  const original = web();
  original.spec.template.metadata.labels.track = "stable";
  const pinned = service({ name: "pinned", spec: { selector: { app: "web", track: "stable" } } });
  expect((await shard({ objects: [original, pinned], tracks })).manifests[2]?.spec).toEqual(service().spec);
  expect((await shard({ objects: [original, pinned, service()], tracks })).manifests[2]).toEqual(pinned);
});

test("what annotations generated is written out once", async () => {
  const annotations = { "tiderun.dev/expose": "true", "tiderun.dev/expose-host": "a.example" };
  const { manifests } = await shard({ objects: [deployment({ annotations })], tracks });
  expect(manifests.slice(2).map(nameOf)).toEqual(["Service/web", "Ingress/web"]);
  expect(JSON.stringify(manifests)).not.toContain("tiderun.dev");
  expect((await render({ objects: manifests })).manifests).toEqual(manifests);
});

test("an image goes to the container that runs its repository, and else to the main one", async () => {
  const original = web();
  original.spec.template.spec.containers.unshift({ name: "proxy", image: "envoy:1" });
  const both = { a: { replicas: 1, image: "docker.io/library/envoy:2" }, b: { replicas: 1, image: "shop:1" } };
  const { manifests } = await shard({ objects: [original], tracks: both });
  expect(manifests).toMatchObject(
    [
      [{ image: both.a.image }, { image: "busybox:1.36" }],
      [{ image: "envoy:1" }, { image: "shop:1" }],
    ].map((containers) => ({ spec: { template: { spec: { containers } } } })),
  );
});

test.each<[object, string | undefined]>([
  [autoscaler("web"), "will be gone"],
  [autoscaler("web-stable"), "share of the requests"],
  [autoscaler("api"), undefined],
  [budget({ minAvailable: 1, selector: { matchLabels: { app: "web" } } }), "all tracks together"],
  [budget({ minAvailable: 10, selector: {} }), "block every eviction"],
  [budget({ selector: { matchLabels: { track: "stable" } } }), "does not cover Deployment/web-canary"],
  [budget({ selector: { matchLabels: { app: "api" } } }), undefined],
])("advice %#", async (neighbour, words) => {
  const { warnings } = await shard({ objects: [web(), neighbour], tracks });
  expect(warnings).toMatchObject(words ? [{ message: expect.stringContaining(words) }] : []);
});

test("it warns of what would cost requests", async () => {
  const { warnings } = await shard({ objects: [deployment({ container: { readinessProbe: undefined } })], tracks });
  expect(warnings).toMatchObject([{ code: "shard-traffic" }, { code: "shard-traffic" }]);
});

test.each<[Partial<ShardOptions>, string]>([
  [{ tracks: {} }, "No track is given"],
  [{ tracks: { a: { replicas: 0 } } }, "nothing would serve"],
  [{ tracks: { A: { replicas: 1 } } }, "track's name"],
  [{ tracks: { a: { replicas: 1, image: "shop:" } } }, "not an image"],
  [{ tracks: { a: { replicas: 1, images: { api: "shop" } } } }, "no container is named api"],
  [{ target: "sts/web" }, "not TYPE/NAME"],
  [{ target: "deploy/web", objects: [web(), deployment({ name: "web-canary" })] }, "would have its name"],
  [{ objects: [deployment({ annotations: { "tiderun.dev/strategy": "blue-green" } })] }, "blue-green"],
])("refusal %#", async (options, words) => {
  const problems = [{ message: expect.stringContaining(words) }];
  expect(await shard({ objects: [web()], tracks, ...options })).toMatchObject({ outcome: "refused", problems });
});
