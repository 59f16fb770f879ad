import { expect, test } from "vitest";
import { checkAnnotations } from "../../model/annotations.ts";
import { isIgnoredByKrane, scopeProblems } from "./checks.ts";

test.each([
  ["example.com/v1", "Widget", []],
  ["rbac.authorization.k8s.io/v1", "ClusterRole", ["wrong-scope"]],
])("a cluster-scoped %s %s in a deploy to a namespace", (apiVersion, kind, codes) => {
  const problems = scopeProblems([{ object: { apiVersion, kind, metadata: { name: "a" } } }], "prod");
  expect(problems.map(({ code }) => code)).toEqual(codes);
});

test.each([
  ["StatefulSet", "krane.shopify.io/required-rollout", true],
  ["Deployment", "krane.shopify.io/required-rollout", false],
  ["Deployment", "kubernetes-deploy.shopify.io/timeout-override", true],
  ["Deployment", "krane.shopify.io/timeout-override", false],
  ["Deployment", "tiderun.dev/wait", false],
])("on a %s, a bad %s is only a warning: %s", (kind, key, isIgnored) => {
  const object = { apiVersion: "apps/v1", kind, metadata: { name: "a", annotations: { [key]: "bad" } } };
  expect(checkAnnotations({ object }).problems.map(isIgnoredByKrane)).toEqual([isIgnored]);
});
