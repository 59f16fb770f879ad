import { expect, test } from "vitest";
import { choose, unversioning } from "./choose.ts";
import { portable } from "./portable.ts";
import { asTemplate } from "./template.ts";

const make = (apiVersion, kind, rest = {}, metadata = {}): any => ({
  apiVersion,
  kind,
  metadata: { name: "a", ...metadata },
  ...rest,
});
const podWith = (container) => ({ containers: [container] });

test.each([
  [
    "a fixed node port",
    "v1",
    "Service",
    { type: "NodePort", ports: [{ port: 80, targetPort: 81, nodePort: 30_001 }] },
    { type: "NodePort", ports: [{ port: 80, targetPort: 81 }] },
  ],
  [
    "a pull policy that the tag implies",
    "v1",
    "Pod",
    podWith({ image: "host:5000/web", imagePullPolicy: "Always" }),
    podWith({ image: "host:5000/web" }),
  ],
  ["one that it does not", "v1", "Pod", podWith({ image: "web:latest", imagePullPolicy: "IfNotPresent" }), "same"],
  [
    "a partition",
    "apps/v1",
    "StatefulSet",
    { updateStrategy: { type: "RollingUpdate", rollingUpdate: { partition: 2 } } },
    "same",
  ],
  ["one completion by two pods", "batch/v1", "Job", { completions: 1, parallelism: 2 }, "same"],
  ["a selector of its own", "batch/v1", "Job", { manualSelector: true, selector: { matchLabels: { a: "b" } } }, "same"],
  ["a selector of everything", "policy/v1", "PodDisruptionBudget", { selector: {} }, "same"],
  ["a familiar name", "serving.knative.dev/v1", "Service", { type: "ClusterIP", clusterIP: "x" }, "same"],
])("an object with %s", (_, apiVersion, kind, spec, expected) => {
  expect(portable(make(apiVersion, kind, { spec }), "home").spec).toEqual(expected === "same" ? spec : expected);
});

test("a Secret's annotation that repeats its value does not reach a Template", () => {
  const annotations = { copy: '{"stringData":{"key":"correct-horse"}}', team: "shop" };
  const secret = make("v1", "Secret", { data: { key: btoa("correct-horse") } }, { annotations });
  expect(portable(secret, "home").metadata.annotations).toEqual({ team: "shop" });
});

test.each([true, false])("a Template holds Secret values only when asked to: %s", (includeSecrets) => {
  const secret = make("v1", "Secret", { data: { "tls.key": btoa("text"), blob: "/w==", empty: "" } });
  const template: any = asTemplate([secret], { name: "t", includeSecrets, generated: [] });
  expect(template.objects[0]).toMatchObject({
    stringData: { "tls.key": "${A_TLS_KEY}", empty: "" },
    data: { blob: "${A_BLOB_BASE64}" },
  });
  expect(template.parameters.map(({ value }) => value)).toEqual(
    includeSecrets ? ["text", "/w=="] : [undefined, undefined],
  );
});

test("of a held blue-green deploy, the version with the traffic is exported, and its autoscaler follows", () => {
  const version = (name, creationTimestamp, more = {}) =>
    make(
      "apps/v1",
      "Deployment",
      { spec: { image: `${name}:1` } },
      { name, creationTimestamp, annotations: { "tiderun.dev/version-of": "web", ...more } },
    );
  const objects = [
    version("web-1111", "2030", { "tiderun.dev/active": "true" }),
    version("web-2222", "2031"),
    make("autoscaling/v2", "HorizontalPodAutoscaler", { spec: { scaleTargetRef: { name: "web-2222" } } }),
  ];
  expect(objects.flatMap(unversioning(objects))).toMatchObject([
    { metadata: { name: "web" }, spec: { image: "web-1111:1" } },
    { spec: { scaleTargetRef: { name: "web" } } },
  ]);
});

test("the default account is exported only where someone has set it up", () => {
  const account = (namespace, rest) => make("v1", "ServiceAccount", rest, { name: "default", namespace });
  const all = [account("x", { imagePullSecrets: [] }), account("y", {})];
  expect(choose(all, all).objects).toEqual([all[0]]);
});
