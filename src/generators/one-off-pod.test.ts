import { expect, test } from "vitest";
import { defaultContainerOf, isolated, podFrom, withoutServing } from "./one-off-pod.ts";

const template = (containers, metadata = {}) => ({
  apiVersion: "v1",
  kind: "PodTemplate",
  metadata: { name: "outer", namespace: "n" },
  template: { metadata, spec: { containers } },
});
const labelled = podFrom(template([{ name: "a" }], { labels: { app: "web", team: "x" } }), { container: "a" }, "1");
const service = (selector, rest) => ({ apiVersion: "v1", kind: "Service", metadata: {}, spec: { selector, ...rest } });

test.each([
  [undefined, "outer-0123456789abcdef"],
  ["inner", "inner-0123456789abcdef"],
  ["a".repeat(50), `${"a".repeat(50)}-0123456789ab`],
  ["a".repeat(70), `${"a".repeat(54)}-01234567`],
])("a template named %s", (name, podName) => {
  expect(podFrom(template([{ name: "a" }], { name }), { container: "a" }, "0123456789abcdef").metadata.name).toBe(
    podName,
  );
});

test("only what is given is replaced, and a variable keeps its place", () => {
  const env = [
    { name: "A", valueFrom: {} },
    { name: "B", value: "$(A)" },
  ];
  const source = template([{ name: "a", command: ["x"], args: ["y"], env }, { name: "b" }]);
  expect(podFrom(source, { container: "a", args: ["z"], env: { C: "3", A: "1" } }, "1").spec.containers).toEqual([
    { name: "a", command: ["x"], args: ["z"], env: [{ name: "A", value: "1" }, env[1], { name: "C", value: "3" }] },
    { name: "b" },
  ]);
  expect(() => podFrom(source, { container: "c" }, "1")).toThrow("no container named c, only a, b");
});

test.each([
  [["a", "b"], undefined, "a"],
  [["a", "task-runner"], undefined, "task-runner"],
  [["task-runner", "b"], "b", "b"],
  [["a"], "gone", "a"],
])("the container among %j, with the default %s", (names, chosen, name) => {
  const annotations = { "kubectl.kubernetes.io/default-container": chosen };
  expect(
    defaultContainerOf(
      template(
        names.map((one) => ({ name: one })),
        { annotations },
      ),
    ),
  ).toBe(name);
});

test("a server loses its probes and host ports, and its other containers become sidecars", () => {
  const containers = [{ name: "proxy" }, { name: "a", livenessProbe: {}, ports: [{ containerPort: 1, hostPort: 1 }] }];
  expect(withoutServing({ spec: { containers, initContainers: [{ name: "init" }] } }, "a").spec).toEqual({
    initContainers: [{ name: "init" }, { name: "proxy", ports: [], restartPolicy: "Always" }],
    containers: [{ name: "a", ports: [{ containerPort: 1 }] }],
  });
});

test.each([
  [[], {}, { app: "web", team: "x" }],
  [[service({ app: "web" }), service({ team: "y" })], {}, { team: "x" }],
  [[service({ app: "web" })], { app: "web" }, { app: "web", team: "x" }],
  [undefined, { a: "b" }, { a: "b" }],
])("the labels that stay: %#", (neighbours, added, labels) => {
  expect(isolated(labelled, neighbours, added).metadata.labels).toEqual(labels);
});

test("a label is refused that would bring traffic to an unready pod", () => {
  const eager = service({ app: "web" }, { publishNotReadyAddresses: true });
  expect(() => isolated(labelled, [eager], { app: "web" })).toThrow("would select the pod");
});
