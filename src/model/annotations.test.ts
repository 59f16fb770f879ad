import fc from "fast-check";
import { expect, test } from "vitest";
import { configMap, deployment } from "../../test/support/manifests.ts";
import { SEEDED } from "../../test/support/recorded.ts";
import { ANNOTATIONS, checkAnnotations, settingsOf } from "./annotations.ts";

const [OURS, KRANE, OLD] = ["tiderun.dev/", "krane.shopify.io/", "kubernetes-deploy.shopify.io/"];
const check = (annotations: Record<string, string>, spec = {}) =>
  checkAnnotations({ object: deployment({ annotations, spec }) });

test.each([
  [`${OURS}required-rollout`, "none", { requiredRollout: "none" }],
  [`${KRANE}required-rollout`, "90%", { requiredRollout: { percent: 90 } }],
  [`${OLD}required-rollout`, "3", { requiredRollout: { count: 3 } }],
  [`${OURS}timeout`, "1s", { timeout: 1000 }],
  [`${KRANE}timeout-override`, "PT24H", { timeout: 86_400_000 }],
  [`${OLD}timeout-override`, "1h30m", { timeout: 5_400_000 }],
  [`${OURS}stage`, "before", { stage: "before" }],
  [`${OURS}wait`, "false", { wait: false }],
  [`${OURS}prune`, "never", { prune: "never" }],
  [`${OURS}replace`, "false", { replace: false }],
  ["example.com/timeout", "soon", {}],
])("%s: %s", (key, value, settings) => {
  expect(settingsOf(deployment({ annotations: { [key]: value } }))).toEqual(settings);
  expect(check({ [key]: value })).toEqual({ problems: [], warnings: [] });
});

test.each([
  [`${OURS}required-rollout`, "101%", "maxUnavailable"],
  [`${KRANE}required-rollout`, "-1", "maxUnavailable"],
  [`${OLD}required-rollout`, "Full", "maxUnavailable"],
  [`${OURS}timeout`, "999ms", "24 hours"],
  [`${KRANE}timeout-override`, "24h1s", "24 hours"],
  [`${OURS}stage`, "first", "config, before, main, after"],
  [`${OURS}prune`, "false", "never"],
  [`${OURS}replace`, "yes", '"true"'],
  [`${OURS}timeuot`, "5m", "timeout"],
])("%s: %s is refused, with the full key and what is valid", (key, value, valid) => {
  const [problem] = check({ [key]: value }).problems;
  expect(problem?.message).toContain(key);
  expect(`${problem?.message} ${problem?.hint}`).toContain(valid);
});

test("all errors come together, and what has no effect only warns", () => {
  const annotations = {
    [`${OURS}required-rollout`]: "maxUnavailable",
    [`${OURS}wait`]: "no",
    [`${OLD}predeployed`]: "true",
  };
  const { problems, warnings } = check(annotations, { strategy: { type: "Recreate" } });
  expect([problems.length, warnings.length]).toEqual([2, 1]);
  const misplaced = configMap({ annotations: { [`${OURS}required-rollout`]: "none" } });
  expect(checkAnnotations({ object: misplaced })).toMatchObject({
    problems: [],
    warnings: [{ code: "ignored-annotation" }],
  });
});

test("our own prefix wins over krane's", () => {
  const annotations = { [`${OURS}timeout`]: "1m", [`${KRANE}timeout-override`]: "2m" };
  expect(settingsOf(deployment({ annotations })).timeout).toBe(60_000);
});

test("any value under any key is either used or reported", () => {
  // These two are only notes, which may say anything.
  const keys = Object.keys(ANNOTATIONS).filter((key) => !/\/(prunable|generated-for)$/.test(key));
  const values = fc.oneof(fc.string(), fc.json(), fc.stringMatching(/^[\d.]{1,12}[%smh]?$/));
  fc.assert(
    fc.property(fc.constantFrom(...keys), values, (key, value) => {
      const { problems, warnings } = check({ [key]: value });
      const isUsed = Object.keys(settingsOf(deployment({ annotations: { [key]: value } }))).length > 0;
      expect(isUsed || problems.length + warnings.length > 0).toBe(true);
    }),
    SEEDED,
  );
});
