import { expect, test } from "vitest";
import { render } from "./render.ts";

const config = (name, annotations) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name, annotations } });

test("gives the objects, and the annotations' warnings", async () => {
  const objects = [config("a", { "tiderun.dev/required-rollout": "full" })];
  expect(await render({ objects })).toMatchObject({
    outcome: "succeeded",
    manifests: objects,
    warnings: [{ code: "ignored-annotation" }],
  });
});

test("refuses with the problems of both loading and annotations, and gives no objects", async () => {
  const objects = [config("a", { size: 1 }), config("b", { "tiderun.dev/timeout": "soon" }), config("c", {})];
  expect(await render({ objects })).toMatchObject({
    outcome: "refused",
    manifests: [],
    problems: [{ code: "invalid-manifest" }, { code: "invalid-annotation" }],
  });
});

test("can be interrupted", async () => {
  expect((await render({ objects: [config("a", {})], signal: AbortSignal.abort() })).outcome).toBe("interrupted");
});
