import { expect, test } from "vitest";
import { containerOf, deployment } from "../../test/support/manifests.ts";
import { observed } from "../../test/support/recorded.ts";
import { supersededHealth } from "./superseded.ts";

const restart = { "kubectl.kubernetes.io/restartedAt": "now" };

test.each<[string, boolean, (web: any) => unknown]>([
  ["scales it", false, (web) => (web.spec.replicas = 5)],
  ["restarts it", false, (web) => (web.spec.template.metadata.annotations = restart)],
  ["injects a sidecar", false, (web) => web.spec.template.spec.containers.unshift({ name: "proxy" })],
  ["sets another image", true, (web) => (containerOf(web).image = "other")],
  ["undoes it", true, (web) => (web.spec = deployment().spec)],
])("when someone %s mid-rollout, superseded is %s", (_, expected, edit) => {
  const declared = deployment({ version: "v2" });
  const current = structuredClone(observed(declared));
  current.metadata.generation++;
  edit(current);
  expect(supersededHealth(declared, observed(deployment()), observed(declared), current) !== undefined).toBe(expected);
});
