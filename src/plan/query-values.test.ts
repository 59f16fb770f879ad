import { expect, test } from "vitest";
import { named } from "../../test/support/recorded.ts";
import { anyPodPatternOf, podPatternOf } from "./query-values.ts";

const matches = (pattern: string, name: string): boolean => new RegExp(`^(?:${pattern})$`).test(name);
const pod = (name: string, generateName: string, kind: string): any => ({
  metadata: { name, generateName, ownerReferences: [{ kind }] },
});
const LONG = "a".repeat(52);

test.each([
  [[pod("web-5d8f-x2k4b", "web-5d8f-", "ReplicaSet")], "web-5d8f-qq7zz", "web-6c9b-x2k4b"],
  [[pod("db-1", "db-", "StatefulSet")], "db-1", "db-0"],
  [[pod("a.b-x2k4b", "a.b-", "DaemonSet")], "a.b-x2k4b", "aab-x2k4b"],
  [[pod(`${LONG}-5d8f6x2k4b`, `${LONG}-5d8f6c9b7d-`, "ReplicaSet")], `${LONG}-5d8f6x2k4b`, `${LONG}-5d8f6qq7zz`],
  [[], "-", ""],
])("the pattern for %j matches %s, and not %j", (pods, own, other) => {
  expect([own, other].map((name) => matches(podPatternOf(pods), name))).toEqual([true, false]);
});

test.each([
  ["Deployment", "web", "web-5d8f6c9b7d-x2k4b", "web-agent-x2k4b"],
  ["Deployment", LONG, `${LONG}-5d8f6x2k4b`, `${LONG}-agent`],
  ["StatefulSet", "db", "db-12", "db-backup-0"],
  ["DaemonSet", "agent", "agent-x2k4b", "agent-5d8f-x2k4b"],
])("any pod of the %s %s is %s, and not %s", (kind, name, own, other) => {
  const pattern = anyPodPatternOf(named("apps/v1", kind, name));
  expect([own, other].map((one) => matches(pattern, one))).toEqual([true, false]);
});
