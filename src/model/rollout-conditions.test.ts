import { expect, test } from "vitest";
import { checkRolloutConditions, evaluateRolloutConditions, parseRolloutConditions } from "./rollout-conditions.ts";

const object = {
  metadata: { labels: { "app.kubernetes.io/name": "db", "tier-name": "gold" } },
  status: {
    count: 3,
    up: true,
    conditions: [
      { type: "Failed", status: "True", message: "no disk" },
      { type: "a.b-c", status: "False" },
    ],
  },
};
const succeeding = (...success_conditions) => JSON.stringify({ success_conditions });
const evaluate = (text) => evaluateRolloutConditions(parseRolloutConditions(text), object);

test.each([
  ['$.status.conditions[?(@.type == "Failed")].status', "True"],
  ["$.status.conditions[?(@.type=='Failed')].status", "True"],
  ["$.status.conditions.[?(@.type == 'a.b-c')].status", "False"],
  ["$.status.conditions[?(@.type != 'Failed' && @.status == 'False')].type", "a.b-c"],
  ["$.status.conditions[?(@['type'] == 'Failed')].message", "no disk"],
  ["$.status.conditions[*].type", "Failed"],
  ["$.status.conditions[-1].status", "False"],
  ["$.status.conditions[(@.length-1)].status", "False"],
  ["$..message", "no disk"],
  ["$.metadata.labels['app.kubernetes.io/name']", "db"],
  ["$.metadata.labels.tier-name", "gold"],
  ["status.count", 3],
  [".status.up", true],
  ["$.status.absent", null],
])("%s is %j", (path, value) => {
  expect(evaluate(succeeding({ path, value })).unmet).toEqual([]);
  expect(evaluate(succeeding({ path, value: "other" })).unmet).toHaveLength(1);
});

test("values are not coerced", () => {
  expect(evaluate(succeeding({ path: "$.status.count", value: "3" })).unmet).toEqual(['$.status.count is "3"']);
});

test("true stands for Ready and Failed", () => {
  expect(evaluate(" True\n")).toEqual({ failures: ["no disk"], unmet: [expect.stringContaining("Ready")] });
});

test("a custom message wins over a path to one", () => {
  const failure = { path: "$.status.up", value: true, error_msg_path: "$..message", custom_error_msg: "call us" };
  const text = JSON.stringify({ success_conditions: [failure], failure_conditions: [failure] });
  expect(evaluate(text).failures).toEqual(["call us"]);
});

test.each([
  ["{", /not valid JSON/],
  ["false", /not a JSON object/],
  ["{}", /at least one/],
  ['{"success_conditions": {}}', /must be a list/],
  [succeeding({ path: "$.a" }), /success_conditions\[0\] needs/],
  [succeeding({ value: 1 }), /\[0\]\.path must be/],
  [succeeding({ path: "$.a[", value: 1 }), /not a valid JSONPath/],
  [succeeding({ path: "$.a[?(@.b =~ /c/)]", value: 1 }), /search\(/],
])("%s is refused", (text, why) => {
  expect(checkRolloutConditions(text)).toMatch(why);
});
