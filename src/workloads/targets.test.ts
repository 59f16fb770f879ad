import { expect, test } from "vitest";
import { nameOf } from "../model/object.ts";
import { parseTargets } from "./targets.ts";

const scope = { namespace: "prod" };
const words = (line) => ({ words: line.split(" ").filter(Boolean) });
const manifest = (kind, metadata) => ({ object: { apiVersion: "apps/v1", kind, metadata }, source: "a.yaml:1" });

test.each([
  ["deployment/web", "Deployment/web"],
  ["deploy/web sts/db ds/agent", "Deployment/web StatefulSet/db DaemonSet/agent"],
  ["Deployment.apps/web deployments.v1.apps/api.v2", "Deployment/web Deployment/api.v2"],
  ["statefulsets db cache", "StatefulSet/db StatefulSet/cache"],
  ["deploy,ds web", "Deployment/web DaemonSet/web"],
])("%s", (line, names) => {
  expect(parseTargets(words(line), scope).ids.map(nameOf).join(" ")).toBe(names);
});

test.each([
  [{ selector: "app=web" }, ["Deployment", "StatefulSet", "DaemonSet"]],
  [{ ...words("sts,ds,sts"), selector: "app=web" }, ["StatefulSet", "DaemonSet"]],
  [{ ...words("deploy"), all: true }, ["Deployment"]],
])("%j selects among kinds", (targets, kinds) => {
  expect(parseTargets(targets, scope).types.map(({ kind }) => kind)).toEqual(kinds);
});

test("files give their workloads, each in its own namespace", () => {
  const manifests = [
    manifest("Deployment", { name: "web" }),
    manifest("ReplicaSet", { name: "other" }),
    manifest("DaemonSet", { name: "agent", namespace: "system" }),
  ];
  expect(parseTargets({ manifests }, scope).ids).toMatchObject([
    { name: "web", namespace: "prod" },
    { name: "agent", namespace: "system" },
  ]);
  expect(() => parseTargets({ manifests }, { ...scope, explicit: true })).toThrow(/a.yaml:1.*system.*prod/);
});

test.each([
  [words(""), /No workload/],
  [words("deployment"), /No name follows/],
  [words("web"), /"web" is not deployment/],
  [words("pod/web"), /"pod" is not deployment/],
  [words("deploy/"), /not a valid name/],
  [words("deploy/../secrets"), /not a valid name/],
  [words("deploy/web api"), /"api" lacks its type/],
  [{ ...words("deploy/web"), selector: "a=b" }, /cannot be combined/],
  [{ ...words("deploy web"), all: true }, /cannot be combined/],
  [{ ...words("deploy"), selector: " " }, /selector is empty/],
  [{ ...words("deploy/web"), manifests: [] }, /cannot be combined/],
  [{ manifests: [manifest("ReplicaSet", { name: "web" })] }, /hold no Deployment/],
])("%j is refused", (targets, why) => {
  expect(() => parseTargets(targets, scope)).toThrow(why);
});
