// The test plays the operator, by writing status.
import { expect, test } from "../support/index.ts";

function setUp({ namespace, removeLater, patch, startDeploy }, annotations = {}) {
  const group = `${namespace}.example.com`;
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const definition = {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `widgets.${group}`, annotations },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind: "Widget", plural: "widgets" },
      versions: [{ name: "v1", served: true, storage: true, schema, subresources: { status: {} } }],
    },
  };
  removeLater(`CustomResourceDefinition/widgets.${group}`);
  return {
    report: (status) => patch(`${group}/v1/Widget/w`, [{ op: "add", path: "/status", value: status }], "status"),
    /** Resolves once the widget is being judged. */
    deploy: async (size, ...flags) => {
      const widget = { apiVersion: `${group}/v1`, kind: "Widget", metadata: { name: "w" }, spec: { size } };
      const running = startDeploy([definition, widget], "--on-failure", "keep", ...flags);
      await running.event(({ type, object }) => type === "health" && object.kind === "Widget");
      const result = async () => (await running.event("finished")).result;
      return {
        ...running,
        result,
        widget: async () => (await result()).resources.find(({ kind }) => kind === "Widget"),
      };
    },
  };
}

const says = (observedGeneration, type, status, reason) => ({
  observedGeneration,
  conditions: [{ type, status, reason, message: "from the operator" }],
});

test("only status of our own generation decides, and a retried error gets its grace", async ({ sandbox }) => {
  const { deploy, report } = setUp(sandbox);
  const first = await deploy(1, "--settle", "5m");
  await report(says(1, "Ready", "False", "SyncError"));
  await first.event(({ type, detail }) => type === "health" && detail.includes("SyncError"));
  await report(says(1, "Ready", "True"));
  expect(await first.widget()).toMatchObject({ state: "ready" });

  const second = await deploy(2, "--grace", "1s");
  await report(says(2, "Ready", "False", "SyncError"));
  expect(await second.result()).toMatchObject({
    outcome: "failed",
    problems: [{ code: "resource-failed", object: "Widget/w", message: expect.stringContaining("from the operator") }],
  });
});

test("with no status, or one that the write did not change, it is unverified", async ({ sandbox }) => {
  const { deploy, report } = setUp(sandbox);
  expect(await (await deploy(1, "--settle", "1s")).widget()).toMatchObject({ state: "unverified" });
  await report({ phase: "Ready" });
  expect(await (await deploy(2, "--settle", "1s")).widget()).toMatchObject({ state: "unverified" });
});

test("the CRD's own conditions come first", async ({ sandbox }) => {
  const conditions = {
    success_conditions: [{ path: "$.status.mode", value: "serving" }],
    failure_conditions: [{ path: "$.status.mode", value: "broken", custom_error_msg: "it broke" }],
  };
  const { deploy, report } = setUp(sandbox, {
    "krane.shopify.io/instance-rollout-conditions": JSON.stringify(conditions),
  });
  const running = await deploy(1);
  await report({ ...says(1, "Ready", "True"), mode: "broken" });
  expect((await running.result()).problems).toMatchObject([{ message: "it broke" }]);
});
